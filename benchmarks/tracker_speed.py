"""Compare the tracker's time, recall and reacquisition with pupil-apriltags and OpenCV's ArUco.

Everything runs on one thread and is timed in CPU time, on frames that are already decoded.
"""

import functools
import itertools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from tag_tracker.body_tracker import BodyTracker
from tag_tracker.calibration.camera_model import Camera, CameraPose
from tag_tracker.config import Body, TrackerSetup
from tag_tracker.detection.family import TAG_COUNT, Pixels
from tag_tracker.detection.geometry import project_map_points
from tag_tracker.detection.search import run_pupil_detector
from tag_tracker.emulation.renderer import Renderer

FPS, FRAME_COUNT, BASELINE_STRIDE = 30, 600, 20
NOISE, BLUR, SEED = 3.0, 1.0, 0
CAMERA_HEIGHT, FLOOR_WIDTH, TAG_HEIGHT = 2.0, 2.4, 0.05
TRACKER, PUPIL = "tag_tracker", "pupil-apriltags"

Detector = Callable[[Pixels], list[int]]
LabelledFrames = Iterator[tuple[Pixels, set[int], set[int]]]  # Frame, present ids, unoccluded ids.


def render_floor(width: int, height: int, rng: np.random.Generator) -> Pixels:
    """Render an unevenly lit, textured floor with strips of tape and dark objects."""
    lighting = cv2.resize(rng.uniform(110, 170, (3, 4)), (width, height))
    texture = cv2.resize(rng.normal(0, 4, (height // 8, width // 8)), (width, height))
    image = (lighting + texture).astype(np.uint8)
    for _ in range(20):
        x, y, dx, dy = rng.integers(0, [width, height, 60, 60]).tolist()
        cv2.rectangle(image, (x, y), (x + dx + 10, y + dy + 10), int(rng.integers(20, 90)), -1)
    for x, y in rng.integers(0, [width, height], (2, 2)).tolist():
        cv2.line(image, (x, 0), (x, height), 220, 8)
        cv2.line(image, (0, y), (width, y), 40, 8)
    return image


def make_scene(width: int, height: int, tag_count: int) -> tuple[TrackerSetup, LabelledFrames]:
    """Return tags that circle at up to 0.5 m/s and spin at up to 3 rad/s, under an occluder."""
    rng = np.random.default_rng([width, tag_count, SEED])
    focal = width * CAMERA_HEIGHT / FLOOR_WIDTH
    camera = Camera(width, height, focal, focal, width / 2, height / 2, (-0.05, 0.01, 0, 0, 0))
    pose = CameraPose((0, 0, CAMERA_HEIGHT))
    ids = rng.choice(TAG_COUNT, tag_count, replace=False).tolist()
    sizes_px = np.linspace(30, 60, tag_count)
    sizes = sizes_px * (CAMERA_HEIGHT - TAG_HEIGHT) / focal
    bodies = [Body(f"tag_{i}", i, size, TAG_HEIGHT) for i, size in zip(ids, sizes, strict=True)]
    setup = TrackerSetup(camera, pose, bodies)
    columns, rows = (3, 2) if tag_count <= 6 else (7, 4)
    pitch = 0.95 * FLOOR_WIDTH * np.array([1 / columns, height / width / rows])
    cells = rng.permutation(list(itertools.product(range(columns), range(rows))))[:tag_count]
    centres = (cells - [(columns - 1) / 2, (rows - 1) / 2]) * pitch
    radii = pitch.min() / 2 - 0.9 * sizes
    orbit_rates = rng.uniform(0.1, 0.5, tag_count) / radii * rng.choice([-1, 1], tag_count)
    yaw_rates, phases = rng.uniform(-3, 3, (2, tag_count))
    renderer = Renderer(setup, BLUR, NOISE, background=render_floor(width, height, rng))

    def render_frames() -> LabelledFrames:
        for now in np.arange(FRAME_COUNT) / FPS:
            angles = orbit_rates * now + phases
            positions = centres + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
            poses = np.column_stack([positions, yaw_rates * now + phases]).tolist()
            # The first tag appears after 3 s, far from where any other tag was lost.
            present = range(1 if now < 3 else 0, tag_count)
            image = renderer.draw_bodies({bodies[index].name: poses[index] for index in present})
            occluder = 0.5 + np.array([0.5 * math.sin(0.7 * now), 0.35 * math.sin(0.45 * now)])
            occluder, radius = (occluder * [width, height]).astype(int), width // 20
            cv2.circle(image, occluder.tolist(), radius, 165, -1)
            points = np.column_stack([positions, np.full(tag_count, TAG_HEIGHT)])
            distances = np.linalg.norm(project_map_points(camera, pose, points) - occluder, axis=1)
            is_visible = distances > radius + 0.9 * sizes_px
            visible_ids = {ids[index] for index in present if is_visible[index]}
            yield renderer.add_blur_and_noise(image), {ids[index] for index in present}, visible_ids

    return setup, render_frames()


def make_aruco_detector(downscale: float, **settings: float) -> Detector:
    """Return OpenCV's detector, applied after dividing the frame's size by `downscale`."""
    parameters = cv2.aruco.DetectorParameters()
    for name, value in settings.items():
        setattr(parameters, name, value)
    family = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11)
    detector = cv2.aruco.ArucoDetector(family, parameters)

    def detect_ids(frame: Pixels) -> list[int]:
        if downscale > 1:
            method, scale = cv2.INTER_AREA if downscale == 2 else cv2.INTER_LINEAR, 1 / downscale
            frame = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=method)
        ids = detector.detectMarkers(frame)[1]
        return [] if ids is None else ids.ravel().tolist()

    return detect_ids


def make_baselines(width: int) -> dict[str, Detector]:
    """Return pupil-apriltags at decimation 2, and every candidate OpenCV configuration."""
    detectors: dict[str, Detector] = {
        PUPIL: lambda frame: [tag.tag_id for tag in run_pupil_detector(frame, 2.0)],
        "defaults": make_aruco_detector(1),
    }
    for window, constant in itertools.product((7, 13), (7, 15)):
        make_single_pass = functools.partial(
            make_aruco_detector,
            adaptiveThreshWinSizeMin=window,
            adaptiveThreshWinSizeMax=window,
            adaptiveThreshConstant=constant,
            minMarkerPerimeterRate=80 / width,
            minMarkerDistanceRate=0.02,
        )
        label = f"window {window}, constant {constant}"
        for downscale in (1, 1.5, 2):
            detectors[f"{label}, downscaled by {downscale}"] = make_single_pass(downscale)
        detectors[f"{label}, ArUco3"] = make_single_pass(
            1,
            useAruco3Detection=True,
            minSideLengthCanonicalImg=16,
            minMarkerLengthRatioOriginalImg=8 / width,
        )
    return detectors


def measure_scene(width: int, height: int, tag_count: int) -> None:
    setup, frames = make_scene(width, height, tag_count)
    tracker, baselines = BodyTracker(setup), make_baselines(width)
    times_ms: dict[str, list[float]] = defaultdict(list)
    hits: dict[str, list[bool]] = defaultdict(list)
    consecutive_misses: dict[int, int] = defaultdict(int)
    wrong_id_count = max_misses = 0
    for index, (frame, present_ids, visible_ids) in enumerate(frames):
        start_time = time.thread_time()
        observation = tracker.update(frame, index / FPS)
        times_ms[TRACKER].append(1000 * (time.thread_time() - start_time))
        wrong_id_count += len(set(observation.tags.ids.tolist()) - present_ids)
        for tag_id in present_ids:
            is_missed = tag_id in visible_ids and f"tag_{tag_id}" not in observation.poses
            consecutive_misses[tag_id] = consecutive_misses[tag_id] + 1 if is_missed else 0
        hits[TRACKER] += [consecutive_misses[tag_id] == 0 for tag_id in visible_ids]
        max_misses = max(max_misses, *consecutive_misses.values())
        for name, detect_ids in baselines.items() if index % BASELINE_STRIDE == 0 else ():
            start_time = time.thread_time()
            detected_ids = detect_ids(frame)
            times_ms[name].append(1000 * (time.thread_time() - start_time))
            hits[name] += [tag_id in detected_ids for tag_id in visible_ids]
    mean_ms = {name: float(np.mean(values)) for name, values in times_ms.items()}
    recall = {name: float(np.mean(values)) for name, values in hits.items()}
    opencv_names = [name for name in baselines if name != PUPIL]
    # OpenCV is scored on fewer frames, so its recall may be one percentage point lower.
    min_recall = min(recall[TRACKER], max(recall[name] for name in opencv_names)) - 0.01
    fastest = min((name for name in opencv_names if recall[name] >= min_recall), key=mean_ms.get)
    first_ms, *later_ms = times_ms[TRACKER]
    print(
        f"{height}p, {tag_count} tags: {mean_ms[TRACKER]:.3f} ms per frame "
        f"(p99 {np.percentile(later_ms, 99):.2f}, max {max(later_ms):.2f}, first {first_ms:.1f}), "
        f"recall {recall[TRACKER]:.2%}, {wrong_id_count} wrong ids, "
        f"reacquired within {max_misses / FPS:.2f} s"
    )
    for name, label in ((PUPIL, PUPIL), (fastest, f"OpenCV ({fastest})")):
        ratio = mean_ms[name] / mean_ms[TRACKER]
        print(f"  {ratio:5.1f} times {label}: {mean_ms[name]:.2f} ms, recall {recall[name]:.2%}")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    for (width, height), tag_count in itertools.product(((1280, 720), (1920, 1080)), (5, 25)):
        measure_scene(width, height, tag_count)
