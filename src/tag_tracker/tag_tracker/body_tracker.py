"""Compute the poses of the configured bodies from a frame, and the cause of each missing pose."""

import enum
import math
from typing import NamedTuple

import numpy as np

from ethobot_core.errors import InputError
from tag_tracker.calibration.camera_model import MAX_SIDE_PX
from tag_tracker.calibration.reference_monitor import MAX_DRIFT_PX, ReferenceMonitor
from tag_tracker.config import Body, TrackerSetup
from tag_tracker.detection.family import TAG_COUNT, Pixels
from tag_tracker.detection.geometry import Pose, fit_squares
from tag_tracker.detection.search import NO_DETECTIONS, Detections
from tag_tracker.tracker import TagTracker, warm_up_kernels

DUPLICATE_TIMEOUT_S = 1.0  # A body has no pose for this long after its id is detected twice.

_MAX_PIXELS = 64_000_000
_SIZE_TOLERANCE = 0.15
_MAX_REFINED_RESIDUAL = 0.07  # Allows a tilt of about 35 degrees.
_MAX_UNREFINED_RESIDUAL = 0.015  # Stricter, since an occlusion may have displaced the corners.
_CAMERA_MOVED_MESSAGE = (
    f"the camera has moved: the reference tags are over {MAX_DRIFT_PX:g} px from their calibrated "
    "positions; repeat `ethobot calibrate arena`"
)


class FrameError(InputError):
    """One frame is unusable. Errors with the same `code` (default: `message`) are reported once."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code or message


class LossCause(enum.Enum):
    """Why a body has no pose. Each value is a message template."""

    NOT_VISIBLE = "is not in view"
    DUPLICATE_ID = "is detected twice; remove the duplicate"
    UNCALIBRATED = "is outside the calibrated region; recalibrate with the board in the corners"
    CAMERA_MOVED = "cannot be located, since the camera has moved"
    NOT_SQUARE = "is not square: it is tilted, bent or partly occluded"
    WRONG_SIZE = "measures {:.0f} mm, not {:.0f} mm; check `size`, `height` and the calibration"


class PoseLoss(NamedTuple):
    """A missing pose, with its message for the user."""

    cause: LossCause
    message: str


class Observation(NamedTuple):
    """The tags and body poses in one frame."""

    tags: Detections
    tag_poses: list[Pose | None]
    """For each tag, its body's pose, or its own pose if no bodies are configured."""
    poses: dict[str, Pose]
    losses: dict[str, PoseLoss]
    camera_fault: str = ""
    """Why no tag of this frame has a pose, if the calibration no longer holds."""


class BodyTracker:
    """Converts frames to body poses, for both the ROS node and `ethobot track`."""

    def __init__(self, setup: TrackerSetup, *, always_search: bool = False) -> None:
        self.setup = setup
        self._always_search = always_search
        self._tracker = TagTracker()
        self._mounts = np.tile([setup.height, 0.0, 0.0, 0.0], (TAG_COUNT, 1))
        for body in setup.bodies:
            self._mounts[body.id] = body.height, *body.offset
        self._time = -math.inf
        self._duplicate_times: dict[int, float] = {}
        self._monitor: ReferenceMonitor | None = None
        if setup.camera and setup.pose and setup.pose.references:
            body_ids = {body.id for body in setup.bodies}
            self._monitor = ReferenceMonitor(setup.camera, setup.pose, body_ids)
        warm_up_kernels()
        self._fit_squares(NO_DETECTIONS)

    def update(self, frame: Pixels, time: float | None) -> Observation:
        """Measure the tags and bodies in the next frame.

        Args:
            frame: An 8-bit greyscale image.
            time: Capture time in s, or None for a photograph that is unrelated to other frames.

        Raises:
            FrameError: The frame is too large or mirrored, or `time` does not increase.
            InputError: The frame's size differs from the calibration's.
        """
        if frame.size > _MAX_PIXELS or max(frame.shape) > MAX_SIDE_PX:
            raise FrameError(
                f"the image size {frame.shape[1]} x {frame.shape[0]} is over the limit of "
                f"{_MAX_PIXELS // 10**6} megapixels or {MAX_SIDE_PX} px per side",
                code="too_large",
            )
        if self.setup.camera is not None:
            self.setup.camera.check_size(frame.shape)
        if time is None:
            self._duplicate_times.clear()
        else:
            self._advance_time(time)
        if time is None or self._always_search:
            tags = self._tracker.detect_tags(frame)
        else:
            tags = self._tracker.update(frame, time)
        if self._tracker.mirrored_count and not len(tags.ids):
            raise FrameError("the image is mirrored; turn off the camera's mirror or flip setting")
        if self._monitor and self._monitor.has_camera_moved(tags):
            losses = {
                body.name: _make_loss(body, LossCause.CAMERA_MOVED) for body in self.setup.bodies
            }
            return Observation(tags, [None] * len(tags.ids), {}, losses, _CAMERA_MOVED_MESSAGE)
        return self._locate_bodies(tags, time or 0.0)

    def _advance_time(self, time: float) -> None:
        previous, self._time = self._time, time
        if time < previous:
            self._tracker.reset()
            self._duplicate_times = dict.fromkeys(self._duplicate_times, time)
            raise FrameError(f"timestamp decreased from {previous:.3f} to {time:.3f} s", "rewind")
        if time == previous:
            raise FrameError(f"two frames have the same timestamp, {time:.3f} s", "repeat")

    def _fit_squares(self, tags: Detections) -> list[list[float]]:
        camera, pose = self.setup.camera, self.setup.pose
        if camera is None or pose is None:
            return []
        mounts = self._mounts.take(tags.ids, axis=0)
        squares = fit_squares(camera.lens, pose.rotation, pose.origin, tags.corners, mounts)
        return list(squares.tolist())

    def _locate_bodies(self, tags: Detections, time: float) -> Observation:
        ids, squares = tags.ids.tolist(), self._fit_squares(tags)
        result = Observation(tags, [None] * len(ids), {}, {})
        if not self.setup.bodies:
            for index, (x, y, yaw, _, _) in enumerate(squares):
                result.tag_poses[index] = (x, y, yaw) if math.isfinite(x) else None
        rows = {tag_id: row for row, tag_id in enumerate(ids)}
        if len(rows) < len(ids):
            self._duplicate_times |= {tag_id: time for tag_id in rows if ids.count(tag_id) > 1}
        is_refined = tags.is_refined.tolist()
        for body in self.setup.bodies:
            if time - self._duplicate_times.get(body.id, -math.inf) < DUPLICATE_TIMEOUT_S:
                result.losses[body.name] = _make_loss(body, LossCause.DUPLICATE_ID)
            elif (row := rows.get(body.id)) is None:
                result.losses[body.name] = _make_loss(body, LossCause.NOT_VISIBLE)
            elif squares:
                x, y, yaw, size, residual = squares[row]
                if loss := _check_square(body, size, residual, is_refined[row]):
                    result.losses[body.name] = loss
                else:
                    result.poses[body.name] = result.tag_poses[row] = x, y, yaw
        return result


def _check_square(body: Body, size: float, residual: float, is_refined: bool) -> PoseLoss | None:
    if not math.isfinite(size):
        return _make_loss(body, LossCause.UNCALIBRATED)
    if residual > (_MAX_REFINED_RESIDUAL if is_refined else _MAX_UNREFINED_RESIDUAL):
        return _make_loss(body, LossCause.NOT_SQUARE)
    if abs(size / body.size - 1) > _SIZE_TOLERANCE:
        return _make_loss(body, LossCause.WRONG_SIZE, 1000 * size, 1000 * body.size)
    return None


def _make_loss(body: Body, cause: LossCause, *values: float) -> PoseLoss:
    return PoseLoss(cause, f"tag {body.id} {cause.value.format(*values)}")
