"""Track every frame of a source, and collect counts and warnings."""

import math
import time
from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ethobot_core.errors import InputError, RunError
from ethobot_core.types import Floats, Row, Signal
from tag_tracker.body_tracker import BodyTracker, FrameError, LossCause, Observation
from tag_tracker.config import TrackerSetup
from tag_tracker.detection.family import Pixels
from tag_tracker.io.frame_sources import FrameSource, open_bag
from tag_tracker.io.frame_times import TimeFault


class TrackedFrame(NamedTuple):
    """A frame and its measurements. `time` is in s, or None for a photograph."""

    number: int
    source: str
    time: float | None
    pixels: Pixels
    observation: Observation


class TrackingPipeline:
    """Iterates over the usable frames of the first `duration` seconds, in constant memory."""

    def __init__(
        self, source: FrameSource, tracker: BodyTracker, duration: float = math.inf
    ) -> None:
        self._source, self._tracker, self._duration = source, tracker, duration
        self.frame_count = self.tracked_count = 0
        self.tracking_time_s = 0.0  # Excludes decoding.
        self.source_error: RunError | None = None  # The frames before this error remain valid.
        self._first_warnings: dict[Hashable, str] = {}
        self._repeat_counts: Counter[Hashable] = Counter()
        self._file_rows: dict[str, Counter[str]] = defaultdict(Counter)

    def __iter__(self) -> Iterator[TrackedFrame]:
        try:
            yield from self._track_frames()
        except RunError as error:
            if not self.tracked_count:
                raise
            self.source_error = error
        if not self.tracked_count:
            raise InputError(next(iter(self.warnings), f"{self._source.name}: no frames"))

    @property
    def warnings(self) -> list[str]:
        """The first occurrence of each kind of warning, with its repeat count."""
        warnings = self._first_warnings.copy()
        for key, count in self._repeat_counts.items():
            warnings[key] += f" (repeated in {count} more frames)"
        time_warnings = [
            f"{self._source.name}: {fault.value.format(count)}"
            for fault, count in (self._source.time_faults or {}).items()
            if count
        ]
        return [*warnings.values(), *self._source.warnings, *time_warnings]

    @property
    def time_fault_counts(self) -> dict[str, int]:
        """The count of each fault of a video's timestamps by column name; empty for no video."""
        counts = self._source.time_faults
        return {} if counts is None else {fault.column: counts[fault] for fault in TimeFault}

    @property
    def rows(self) -> list[Row]:
        """One row of counts per input file."""
        columns = "frames", "frames_measured", "detections"
        return [
            {"source": source, **{key: counts[key] for key in columns}, **self.time_fault_counts}
            for source, counts in self._file_rows.items()
        ]

    def _track_frames(self) -> Iterator[TrackedFrame]:
        first_time = None
        for number, (name, frame_time, pixels) in enumerate(self._source.frames):
            first_time = frame_time if first_time is None else first_time
            if frame_time is not None and frame_time - (first_time or 0) >= self._duration:
                return
            self.frame_count += 1
            counts = self._file_rows[name]
            counts["frames"] += 1
            location, start_time = f"{name}, frame {number}", time.perf_counter()
            try:
                if isinstance(pixels, FrameError):
                    raise pixels
                observation = self._tracker.update(pixels, frame_time)
            except FrameError as error:
                self._add_warning(error.code, f"{location}: {error}")
                continue
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
            self.tracking_time_s += time.perf_counter() - start_time
            self.tracked_count += 1
            counts["frames_measured"] += 1
            counts["detections"] += len(observation.tags.ids)
            if observation.camera_fault:
                self._add_warning(LossCause.CAMERA_MOVED, f"{location}: {observation.camera_fault}")
            for body, (cause, message) in observation.losses.items():
                if cause not in (LossCause.NOT_VISIBLE, LossCause.CAMERA_MOVED):
                    self._add_warning((body, cause), f"{location}: no pose for {body}: {message}")
            yield TrackedFrame(number, name, frame_time, pixels, observation)

    def _add_warning(self, key: Hashable, message: str) -> None:
        if key in self._first_warnings:
            self._repeat_counts[key] += 1
        else:
            self._first_warnings[key] = message


def track_bag(
    path: Path, setup: TrackerSetup, topic: str | None = None
) -> tuple[dict[str, Signal], list[str]]:
    """Return pose signals (x, y, z, yaw) by topic for the detected bodies, and warnings."""
    setup.require_calibration()
    pipeline = TrackingPipeline(open_bag(path, topic), BodyTracker(setup))
    buffers = {body.name: array("d") for body in setup.bodies}
    for frame in pipeline:
        for name, (x, y, yaw) in frame.observation.poses.items():
            buffers[name].extend((frame.time or 0.0, x, y, 0.0, yaw))
    if pipeline.source_error is not None:
        raise pipeline.source_error
    tables = {name: np.reshape(buffer, (-1, 5)) for name, buffer in buffers.items() if buffer}
    signals = {f"/{name}/pose": _sort_by_time(table) for name, table in tables.items()}
    missing = [f"{path}: {name} has no pose in any frame" for name in buffers if name not in tables]
    return signals, pipeline.warnings + missing


def _sort_by_time(table: Floats) -> Signal:
    """Sort rows by timestamp and keep the last of any duplicates, as the bag reader does."""
    newest_first = table[::-1]
    times, rows = np.unique(newest_first[:, 0], return_index=True)
    return Signal(times, newest_first[rows, 1:])
