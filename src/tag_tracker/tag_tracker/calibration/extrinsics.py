"""Estimate the camera's pose from reference tags at measured positions on the floor."""

import dataclasses
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ethobot_core.config.yaml_loader import open_yaml, parse_yaml
from ethobot_core.errors import InputError
from ethobot_core.findings import Findings, Section, Table
from ethobot_core.types import Floats, Row
from tag_tracker.body_tracker import BodyTracker
from tag_tracker.calibration.camera_model import Camera, CameraPose, parse_reference
from tag_tracker.calibration.distortion import undistort_pixel
from tag_tracker.calibration.reference_monitor import MAX_DRIFT_PX
from tag_tracker.config import TrackerSetup
from tag_tracker.detection.geometry import SIZE, X, Y, fit_squares
from tag_tracker.detection.search import intersect_diagonals
from tag_tracker.io.annotation import annotate_frame
from tag_tracker.io.frame_sources import FrameSource
from tag_tracker.pipeline import TrackedFrame, TrackingPipeline
from tag_tracker.report import plot_image

_MIN_TAGS = 4
_MAX_FRAMES = 30
_MAX_RESIDUAL_FRACTION = 0.004  # Of the largest distance between two reference tags.
_MIN_ASPECT_RATIO = 0.05

References = dict[int, tuple[float, float]]  # Tag centres (x, y) in m, by tag id.


@dataclass(frozen=True)
class ArenaFit:
    """The camera's pose, with each reference tag's position residual and measured size in m."""

    pose: CameraPose
    references: References
    residuals: Floats
    sizes: Floats
    first_frame: TrackedFrame


def read_references(path: Path | None, assignments: Sequence[str]) -> References:
    """Read tag centres from a YAML file of `ID: [X, Y]` and from `ID=X,Y` assignments."""
    entries: list[tuple[str, str, Any]] = []
    if path is not None:
        with open_yaml(path) as content:
            entries += [(str(path), key, value) for key, value in content.items()]
    for assignment in assignments:
        key, _, text = assignment.partition("=")
        entries.append(("--tag", key, parse_yaml(text, "--tag") or ""))
    references: References = {}
    for source, key, value in entries:
        tag_id, x, y = parse_reference(source, key, value)
        if tag_id in references:
            raise InputError(f"{source}: tag {tag_id} is given twice")
        references[tag_id] = x, y
    if len(references) < _MIN_TAGS:
        raise InputError(
            f"at least {_MIN_TAGS} reference tags are required, got {len(references)}; "
            "specify each centre in metres, as in --tag 0=0,0 --tag 1=2,0"
        )
    positions = np.array(list(references.values()))
    for subset in itertools.combinations(positions, len(positions) - 1):
        length, width = np.linalg.svd(subset - np.mean(subset, axis=0), compute_uv=False)
        if width <= _MIN_ASPECT_RATIO * length:
            raise InputError("the reference tags are nearly collinear; put one near each corner")
    return references


def calibrate_arena(
    source: FrameSource, camera: Camera, references: References
) -> tuple[ArenaFit, list[str]]:
    """Fit the pose to the first frames of `source`; return it and warnings. Tag yaw is ignored."""
    pipeline = TrackingPipeline(source, BodyTracker(TrackerSetup(camera), always_search=True))
    frames = list(itertools.islice(pipeline, _MAX_FRAMES))
    corners = np.array([_get_median_corners(frames, tag_id, source.name) for tag_id in references])
    positions = np.array(list(references.values()))
    pose = _solve_pose(camera, corners, positions)
    floor_mounts = np.zeros((len(positions), 4))
    squares = fit_squares(camera.lens, pose.rotation, pose.origin, corners, floor_mounts)
    residuals = np.hypot(*(squares[:, [X, Y]] - positions).T)
    span = np.linalg.norm(positions[:, None] - positions, axis=2).max()
    if not residuals.max() <= _MAX_RESIDUAL_FRACTION * span:
        details = map("{:.0f} mm for tag {}".format, 1000 * residuals, references)
        raise InputError(
            f"no camera pose fits the reference positions; the residuals are {', '.join(details)}. "
            "Measure the tag centres again, and check the camera calibration"
        )
    measured = zip(references, *squares[:, [X, Y]].round(5).T.tolist(), strict=True)
    pose = dataclasses.replace(pose, references=tuple(measured))
    return ArenaFit(pose, references, residuals, squares[:, SIZE], frames[0]), pipeline.warnings


def describe_arena_fit(fit: ArenaFit) -> tuple[list[Row], Findings]:
    """Return one row per reference tag, and the report's content."""
    residuals_mm, sizes_mm = 1000 * fit.residuals, 1000 * fit.sizes
    rows: list[Row] = [
        {"id": tag_id, "x_m": x, "y_m": y, "residual_mm": residual, "size_mm": size}
        for (tag_id, (x, y)), residual, size in zip(
            fit.references.items(), residuals_mm.tolist(), sizes_mm.tolist(), strict=True
        )
    ]
    rms_mm = float(np.sqrt(np.mean(residuals_mm**2)))
    height, tilt = fit.pose.position[2], float(np.degrees(np.arccos(-fit.pose.rotation[2, 2])))
    headline = (
        f"The camera is {height:.3f} m above the reference tags and tilted by {tilt:.1f}°. "
        f"The residual is {rms_mm:.2f} mm RMS, and at most {residuals_mm.max():.2f} mm."
    )
    image = annotate_frame(fit.first_frame.pixels, fit.first_frame.observation, ())
    u, v = fit.first_frame.observation.tags.centres.T
    table = Table("Sizes are measured with this pose, and should match the printed sizes.", rows)
    plot = plot_image("frame", "The first frame.", image, {"u_px": u, "v_px": v})
    summary = {"residual_mm": rms_mm, "camera_height_m": height, "tilt_deg": tilt}
    return rows, Findings(headline, [Section("The fit", [table, plot])], summary)


def _get_median_corners(frames: Sequence[TrackedFrame], tag_id: int, source: str) -> Floats:
    detections = [frame.observation.tags for frame in frames]
    corners_by_frame = [tags.corners[tags.ids == tag_id] for tags in detections]
    if max(map(len, corners_by_frame)) > 1:
        raise InputError(f"{source}: tag {tag_id} is detected twice; remove the duplicate")
    corners = np.concatenate(corners_by_frame)
    if not len(corners):
        ids = np.unique(np.concatenate([tags.ids for tags in detections]))
        id_list = ", ".join(map(str, ids)) or "none"
        raise InputError(f"{source}: tag {tag_id} is not in view; detected ids: {id_list}")
    median: Floats = np.median(corners, axis=0)
    if (drift := np.abs(corners - median).max()) > MAX_DRIFT_PX:
        raise InputError(
            f"{source}: tag {tag_id} moves by {drift:.1f} px between frames "
            f"(limit {MAX_DRIFT_PX:g} px); keep the tag and the camera still"
        )
    return median


def _solve_pose(camera: Camera, corners: Floats, positions: Floats) -> CameraPose:
    rays = np.array([[undistort_pixel(camera.lens, u, v) for u, v in quad] for quad in corners])
    if not np.isfinite(rays).all():
        raise InputError("a reference tag is outside the calibrated region of the image")
    points, centres = np.pad(positions, ((0, 0), (0, 1))), intersect_diagonals(rays)
    # The rays are undistorted and normalised, so PnP takes an identity camera matrix.
    _, rvec, tvec = cv2.solvePnP(points, centres, np.eye(3), np.zeros(5), flags=cv2.SOLVEPNP_SQPNP)
    rvec, tvec = cv2.solvePnPRefineLM(points, centres, np.eye(3), np.zeros(5), rvec, tvec)
    rotation = Rotation.from_rotvec(rvec.ravel()).inv()
    position = -rotation.apply(tvec.ravel())
    try:
        return CameraPose(tuple(position.tolist()), tuple(rotation.as_quat().tolist()))
    except InputError:
        raise InputError(
            "the reference positions put the camera below the floor: from above, y must point "
            "90° anticlockwise from x. Check the id of each position"
        ) from None
