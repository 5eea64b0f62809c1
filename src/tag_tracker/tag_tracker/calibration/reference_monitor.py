"""Detect that the camera has moved since its calibration, from the reference tags in view."""

from collections.abc import Collection

import numpy as np

from tag_tracker.calibration.camera_model import Camera, CameraPose
from tag_tracker.detection.geometry import project_map_points
from tag_tracker.detection.search import Detections

MAX_DRIFT_PX = 3.0
_MIN_TAGS = 2  # A single displaced tag is more likely to have been moved itself.


class ReferenceMonitor:
    """Compares the reference tags with their calibrated positions in the image.

    Args:
        camera: The intrinsics.
        pose: The calibrated pose, with its reference tags.
        body_ids: Tag ids that have since been assigned to bodies, and are ignored.
    """

    def __init__(self, camera: Camera, pose: CameraPose, body_ids: Collection[int]) -> None:
        self._has_moved = False
        self._expected_centres = {
            tag_id: complex(*project_map_points(camera, pose, np.array([[x, y, 0.0]]))[0])
            for tag_id, x, y in pose.references
            if tag_id not in body_ids
        }

    def has_camera_moved(self, tags: Detections) -> bool:
        """Return whether most of the reference tags in `tags` are displaced.

        While too few are in view, the last result holds.
        """
        ids = tags.ids.tolist()
        if len(self._expected_centres.keys() & ids) < _MIN_TAGS:
            return self._has_moved
        shifts: dict[int, float] = {}
        for tag_id, centre in zip(ids, tags.centres.tolist(), strict=True):
            if tag_id in self._expected_centres:
                shift = abs(complex(*centre) - self._expected_centres[tag_id])
                shifts[tag_id] = min(shift, shifts.get(tag_id, shift))
        self._has_moved = sum(shift > MAX_DRIFT_PX for shift in shifts.values()) > len(shifts) / 2
        return self._has_moved
