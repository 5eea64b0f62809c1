"""Track tags from frame to frame, in pixel coordinates.

Predictions only select where to search: every returned tag was measured in that frame.
"""

import math
from dataclasses import dataclass

import numpy as np

from ethobot_core.types import Floats
from tag_tracker.detection import search
from tag_tracker.detection.decoding import verify_tags
from tag_tracker.detection.family import Pixels, get_code_table, get_tag_image
from tag_tracker.detection.search import NO_DETECTIONS, Detections, scan_blobs, search_tags

_SCAN_BUDGET_PIXELS = 240_000  # Per frame; the full frame is scanned once the budget covers it.
_MAX_SCAN_INTERVAL_S = 0.2
_SEARCH_BACKOFF_S = 1.0  # After pupil-apriltags finds no clear tag in an undecoded quad.
_LOST_TAG_TIMEOUT_S = 0.5
_MAX_EXTRAPOLATION_S = 0.1
_SCAN_MARGIN = 0.8
_SEARCH_MARGIN = 0.2


@dataclass
class _LostTag:
    id: int
    corners: Floats
    velocity: Floats
    time: float
    is_refined: bool
    miss_count: int = 0

    def predict_window(self, time: float, margin: float) -> search.Window:
        corners = self.corners + self.velocity * min(time - self.time, _MAX_EXTRAPOLATION_S)
        return search.make_window(corners, margin)


class TagTracker:
    """Detects every 36h11 tag in a stream of greyscale frames."""

    def __init__(self) -> None:
        self._codes = get_code_table()
        self.reset()

    def reset(self) -> None:
        """Discard all state from earlier frames."""
        self.mirrored_count = 0  # Mirrored tags in the last full-frame scan.
        self._tags = NO_DETECTIONS
        self._velocities = NO_DETECTIONS.corners
        self._lost_tags: list[_LostTag] = []
        self._frame_shape: tuple[int, ...] = ()
        self._time = self._last_scan_time = self._next_search_time = -math.inf
        self._scan_budget = self._search_count = 0

    def detect_tags(self, frame: Pixels) -> Detections:
        """Search the full frame with both detectors, independently of earlier frames."""
        self.reset()
        if min(frame.shape) < search.MIN_IMAGE_SIDE_PX:
            return NO_DETECTIONS
        frame = search.as_read_only(frame)
        tags, _, self.mirrored_count = scan_blobs(frame, NO_DETECTIONS)
        return NO_DETECTIONS.merge_distinct(tags).merge_distinct(search_tags(frame))

    def update(self, frame: Pixels, time: float) -> Detections:
        """Return the tags in the stream's next frame, captured at `time` (s)."""
        if min(frame.shape) < search.MIN_IMAGE_SIDE_PX:
            return self.detect_tags(frame)
        frame = search.as_read_only(frame)
        if frame.shape != self._frame_shape or time <= self._time:
            self.reset()
            self._frame_shape = frame.shape
        tags, velocities = self._follow_tags(frame, time)
        followed_count = len(tags.ids)
        tags = self._recover_lost_tags(frame, time, tags)
        self._scan_budget += _SCAN_BUDGET_PIXELS
        if (
            self._scan_budget >= frame.size
            or time - self._last_scan_time >= _MAX_SCAN_INTERVAL_S
            or (self.mirrored_count > 0 and not len(tags.ids))
            or any(
                lost.miss_count == 1 and lost.id not in tags.ids[followed_count:]
                for lost in self._lost_tags
            )
        ):
            new_tags, quads, self.mirrored_count = scan_blobs(frame, tags)
            tags = self._search_undecoded_quads(frame, time, tags.merge_distinct(new_tags), quads)
            self._scan_budget, self._last_scan_time = 0, time
        if rows := range(followed_count, len(tags.ids)):
            new_velocities = [self._resume_track(tags, row, time) for row in rows]
            velocities = np.concatenate([velocities, new_velocities])
        self._tags, self._velocities, self._time = tags, velocities, time
        return tags

    def _follow_tags(self, frame: Pixels, time: float) -> tuple[Detections, Floats]:
        """Verify the previous tags at their constant-velocity prediction; mark the rest as lost."""
        previous, dt = self._tags, time - self._time
        if not len(previous.ids):
            return NO_DETECTIONS, NO_DETECTIONS.corners
        corners = previous.corners + self._velocities * dt
        is_verified = verify_tags(frame, corners, previous.ids, self._codes)
        tags = Detections(previous.ids, corners, is_verified)
        velocities = (corners - previous.corners) / dt
        if is_verified.all():
            return tags, velocities
        for row in np.flatnonzero(~is_verified):
            state = previous.corners[row], self._velocities[row], self._time
            self._lost_tags.append(_LostTag(previous.ids[row], *state, previous.is_refined[row]))
        return tags.select_rows(is_verified), velocities[is_verified]

    def _recover_lost_tags(self, frame: Pixels, time: float, tags: Detections) -> Detections:
        self._lost_tags = [
            lost
            for lost in self._lost_tags
            if time - lost.time <= _LOST_TAG_TIMEOUT_S or not lost.miss_count
        ]
        for lost in self._lost_tags:
            lost.miss_count += 1
            if lost.miss_count.bit_count() != 1:  # Exponential back-off: misses 1, 2, 4, 8...
                continue
            nearby = scan_blobs(frame, tags, lost.predict_window(time, _SCAN_MARGIN)).detections
            tags = tags.merge_distinct(nearby)
            # Only pupil-apriltags could decode an unrefined tag, so always retry with it.
            if lost.id not in nearby.ids and (lost.miss_count == 1 or not lost.is_refined):
                window = lost.predict_window(time, _SEARCH_MARGIN)
                tags = tags.merge_distinct(search_tags(frame, window))
        return tags

    def _search_undecoded_quads(
        self, frame: Pixels, time: float, tags: Detections, quads: Floats
    ) -> Detections:
        """Run pupil-apriltags on `quads` round-robin, backing off after one without a clear tag."""
        for _ in range(len(quads)):
            if time < self._next_search_time:
                break
            self._search_count += 1
            window = search.make_window(quads[self._search_count % len(quads)], _SEARCH_MARGIN)
            previous_count, tags = len(tags.ids), tags.merge_distinct(search_tags(frame, window))
            if len(tags.ids) == previous_count or not tags.is_refined[-1]:
                self._next_search_time = time + _SEARCH_BACKOFF_S
        return tags

    def _resume_track(self, tags: Detections, row: int, time: float) -> Floats:
        """Remove the nearest lost tag with this row's id, and return the corner velocity (px/s)."""
        corners: Floats = tags.corners[row]
        distances = {
            index: np.abs(lost.corners - corners).sum()
            for index, lost in enumerate(self._lost_tags)
            if lost.id == tags.ids[row]
        }
        if not distances:
            return np.zeros((4, 2))
        lost = self._lost_tags.pop(min(distances, key=distances.__getitem__))
        return (corners - lost.corners) / (time - lost.time)


def warm_up_kernels() -> None:
    """Compile or load the detection kernels, so that the first real frame is not delayed."""
    TagTracker().detect_tags(np.pad(np.kron(get_tag_image(0), np.ones((4, 4), np.uint8)), 8))
