"""Measure pose error on rendered scenes, recall on real images, and calibration error."""

import os
import re
import time
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ethobot_core.experiment.tracks import wrap_angle
from ethobot_core.types import Floats
from tag_tracker.body_tracker import BodyTracker
from tag_tracker.calibration.camera_model import Camera, CameraPose
from tag_tracker.calibration.intrinsics import calibrate_camera
from tag_tracker.config import Body, TrackerSetup
from tag_tracker.detection.family import UNIT_CORNERS, Pixels
from tag_tracker.detection.search import Detections, run_pupil_detector
from tag_tracker.emulation.renderer import Renderer
from tag_tracker.io.frame_sources import open_source
from tag_tracker.tracker import TagTracker

FRAME_COUNT = 60
TAG_HEIGHTS = (0.0, 0.05, 0.1, 0.2)
DISTORTION = (-0.25, 0.08, 0.001, -0.0005, 0.0)


def format_rms(errors: list[Floats]) -> str:
    """Format the RMS of rows of x (m), y (m) and yaw (rad) errors."""
    x, y, yaw = np.transpose(errors)
    distance_mm = 1000 * np.sqrt(np.mean(x**2 + y**2))
    angle_deg = np.degrees(np.sqrt(np.mean(wrap_angle(yaw) ** 2)))
    return f"{distance_mm:.2f} mm and {angle_deg:.3f} degrees RMS"


def solve_pnp_poses(frame: Pixels, setup: TrackerSetup) -> dict[str, Floats]:
    """Return the baseline's poses: pupil-apriltags corners, and PnP on each tag separately."""
    camera, pose = setup.require_calibration()
    poses = {}
    for tag in run_pupil_detector(frame, 1.0):
        body = setup.bodies[tag.tag_id]
        square = np.pad(UNIT_CORNERS * body.size, ((0, 0), (0, 1)))
        corners, distortion = tag.corners[::-1] - 0.5, np.array(camera.distortion)
        _, rvec, tvec = cv2.solvePnP(
            square, corners, camera.matrix, distortion, flags=cv2.SOLVEPNP_IPPE_SQUARE
        )
        x, y, _ = pose.origin + pose.rotation @ tvec.ravel()
        heading = pose.rotation @ cv2.Rodrigues(rvec)[0][:, 0]
        poses[body.name] = np.array([x, y, np.arctan2(heading[1], heading[0])])
    return poses


def measure_pose_error(
    label: str, camera: Camera, camera_height: float, floor_size: Floats, tag_size: float
) -> None:
    """Print the error of eight tags at random poses, under a camera tilted by 10 degrees."""
    orientation = Rotation.from_euler("xyz", [180 + 8, 6, 2], degrees=True)
    axis = orientation.apply([0, 0, 1])
    camera_pose = CameraPose(tuple(camera_height * axis / axis[2]), tuple(orientation.as_quat()))
    bodies = [Body(f"tag_{index}", index, tag_size, TAG_HEIGHTS[index % 4]) for index in range(8)]
    setup = TrackerSetup(camera, camera_pose, bodies)
    renderer, tracker = Renderer(setup, blur=1.0, noise=3.0), BodyTracker(setup)
    rng = np.random.default_rng(0)
    cell_size = floor_size / [4, 2]
    errors, pnp_errors = [], []
    for index in range(FRAME_COUNT):
        cells = rng.permutation(np.indices((4, 2)).reshape(2, -1).T)
        offsets = rng.uniform(tag_size, cell_size - tag_size, (8, 2))
        positions = cells * cell_size + offsets - floor_size / 2
        poses = np.column_stack([positions, rng.uniform(-np.pi, np.pi, 8)])
        expected = {body.name: pose for body, pose in zip(bodies, poses, strict=True)}
        frame = renderer.render(expected)
        measured = tracker.update(frame, index).poses
        errors += [np.array(pose) - expected[name] for name, pose in measured.items()]
        if index % 4 == 0:
            pnp_poses = solve_pnp_poses(frame, setup)
            pnp_errors += [pose - expected[name] for name, pose in pnp_poses.items()]
    print(f"{label}: {format_rms(errors)}, on {len(errors)} of {8 * FRAME_COUNT} tags")
    pnp_rms = format_rms(pnp_errors)
    print(f"  pupil-apriltags and PnP: {pnp_rms}, on {len(pnp_errors)} of {2 * FRAME_COUNT}")


def print_recall(label: str, frames: list[tuple[str, Pixels]], results: list[Detections]) -> None:
    """Match `results` with pupil-apriltags at decimation 1, by position and then by id."""
    total = matched = wrong_id_count = 0
    extra_tags = []
    for (name, frame), tags in zip(frames, results, strict=True):
        unmatched_rows = set(range(len(tags.ids)))
        for reference in run_pupil_detector(frame, 1.0):
            distances = np.linalg.norm(tags.centres - (reference.center - 0.5), axis=1)
            rows = np.flatnonzero(distances < 3)
            total += 1
            matched += reference.tag_id in tags.ids[rows]
            wrong_id_count += np.count_nonzero(tags.ids[rows] != reference.tag_id)
            unmatched_rows -= set(rows.tolist())
        extra_tags += [f"{tags.ids[row]} in {Path(name).name}" for row in unmatched_rows]
    print(f"{label}: {matched} of {total} ({matched / total:.1%}), {wrong_id_count} wrong ids")
    if extra_tags:
        print(f"  and {len(extra_tags)} more: {', '.join(extra_tags)}")


def read_images(*directories: Path) -> list[tuple[str, Pixels]]:
    frames = [frame for directory in directories for frame in open_source(str(directory)).frames]
    return [(frame.source, np.asarray(frame.pixels)) for frame in frames]


def main() -> None:
    cv2.setNumThreads(1)
    full_hd = Camera(1920, 1080, 1100, 1100, 965, 535, DISTORTION)
    measure_pose_error("2 x 2 m at 1080p, 8 cm tags", full_hd, 2.4, np.array([2.0, 2.0]), 0.08)
    hd = Camera(1280, 720, 900, 900, 645, 355, DISTORTION)
    measure_pose_error("2 x 2 m at 720p, 10 cm tags", hd, 2.9, np.array([2.0, 2.0]), 0.1)
    measure_pose_error("4 x 1 m lane at 720p, 8 cm tags", hd, 3.0, np.array([4.0, 1.0]), 0.08)

    data = Path(os.environ["ETHOBOT_DATA"]) / "tags"
    sequence, tracker = read_images(data / "sequence"), TagTracker()
    tracker_start = time.thread_time()
    results = [tracker.update(frame, index / 30) for index, (_, frame) in enumerate(sequence)]
    pupil_start = time.thread_time()
    for _, frame in sequence:
        run_pupil_detector(frame, 2.0)
    ratio = (time.thread_time() - pupil_start) / (pupil_start - tracker_start)
    print_recall(f"Sequence ({ratio:.0f} times faster than decimation 2)", sequence, results)
    photos = read_images(data / "mapping", data / "duckietown", data / "nasa_cubes")
    print_recall("Photographs", photos, [tracker.detect_tags(frame) for _, frame in photos])
    results = [TagTracker().update(frame, 0.0) for _, frame in photos]
    print_recall("Photographs, each as a stream's first frame", photos, results)

    fit, _ = calibrate_camera([open_source(str(data / "chessboard"))])
    published = re.findall(r"f[xy] = ([\d.]+)", (data / "chessboard" / "calib.txt").read_text())
    for actual, expected in zip((fit.camera.fx, fit.camera.fy), map(float, published), strict=True):
        print(
            f"Focal length: {actual:.1f} px against {expected:.1f} ({actual / expected - 1:+.2%})"
        )


if __name__ == "__main__":
    main()
