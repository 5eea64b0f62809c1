"""The plausibility stage for a video's timestamps, which may be reordered, stepping or absent."""

import bisect
import enum
import itertools
from collections import Counter, deque
from collections.abc import Iterable, Iterator

from ethobot_core.errors import InputError
from tag_tracker.body_tracker import FrameError
from tag_tracker.detection.family import Pixels

TimedImage = tuple[float | None, Pixels | FrameError]

_MAX_REORDER_FRAMES = 16  # The limit of H.264 and H.265.
_MIN_GAP_S = 0.5
_MAX_UNTIMED_FRAMES = 30  # In a row.
_END = FrameError("end of video")


class TimeFault(enum.Enum):
    """A fault of a frame's timestamp. Each value is the template of its warning."""

    REORDERED = "{} timestamps were out of order, and were sorted into the order of the frames"
    REPEATED = "{} timestamps repeated the previous one, and were replaced from the frame rate"
    ABSENT = "{} timestamps were absent, and were replaced from the frame rate"
    STEPPED = "the clock stepped at {} frames, and the times continue at the frame rate"
    GAP = "the times skip ahead at {} frames; if the recording did not pause there, set `fps`"

    @property
    def column(self) -> str:
        """The name of this fault's count in trials.csv and summary.json."""
        return f"times_{self.name.lower()}"


class FrameTimeRepairer:
    """Converts a video's timestamps to strictly increasing times from 0, and counts the faults.

    Args:
        source: The video's name, for messages.
        frame_rate: The nominal rate in Hz, or 0 if the video declares none.
    """

    def __init__(self, source: str, frame_rate: float) -> None:
        self.fault_counts: Counter[TimeFault] = Counter()
        self._source = source
        self._period_s = 1 / frame_rate if frame_rate else 0.0
        self._max_step_s = max((_MAX_REORDER_FRAMES + 1.5) * self._period_s, _MIN_GAP_S)

    def repair_times(self, frames: Iterable[TimedImage]) -> Iterator[TimedImage]:
        """Yield (time in s, image) for each (timestamp in s, image), in presentation order.

        Raises:
            InputError: Too many consecutive timestamps are absent or repeated.
        """
        time, offset, untimed_count = -self._period_s, None, 0
        previous_stamp: float | None = None
        ordered = itertools.chain(self._sort_stamps(frames), [(None, _END)])
        for index, (frame, following) in enumerate(itertools.pairwise(ordered)):
            (stamp, image), (next_stamp, next_image) = frame, following
            if stamp is None and isinstance(image, FrameError):
                yield None, image
                continue
            expected_time = time + self._period_s
            if stamp is None or stamp == previous_stamp:
                untimed_count += 1
                is_single_image = index == 0 and next_image is _END
                if untimed_count > _MAX_UNTIMED_FRAMES or not (self._period_s or is_single_image):
                    raise InputError(
                        f"{self._source}: the timestamps are absent or constant from frame "
                        f"{index + 1 - untimed_count}; give the frame rate, as in --set fps=30"
                    )
                self.fault_counts[TimeFault.ABSENT if stamp is None else TimeFault.REPEATED] += 1
                time = expected_time
            elif offset is None or previous_stamp is None:
                time, offset, previous_stamp = expected_time, expected_time - stamp, stamp
            elif self._is_outlier(previous_stamp, stamp, next_stamp):
                self.fault_counts[TimeFault.STEPPED] += 1
                time = expected_time
            else:
                if stamp < previous_stamp:
                    self.fault_counts[TimeFault.STEPPED] += 1
                    offset = expected_time - stamp
                elif stamp + offset - time > self._max_step_s:
                    self.fault_counts[TimeFault.GAP] += 1
                # Replaced times may have overtaken the timestamps, which then catch up.
                time = max(stamp + offset, time + self._period_s / 100)
                previous_stamp, untimed_count = stamp, 0
            yield time, image

    def _is_outlier(self, previous: float, stamp: float, following: float | None) -> bool:
        """Return whether `stamp` alone departs from the sequence of its two neighbours."""
        is_continued = following is not None and 0 < following - previous <= self._max_step_s
        return is_continued and abs(stamp - previous) > self._max_step_s

    def _is_continuation(self, stamp: float, stamps: list[float]) -> bool:
        """Return whether `stamp` follows the sorted `stamps` or fills a gap in them."""
        if stamp > stamps[-1]:
            return stamp - stamps[-1] <= self._max_step_s
        index = bisect.bisect(stamps, stamp)
        return index > 0 and stamps[index] - stamps[index - 1] > 1.5 * self._period_s

    def _sort_stamps(self, frames: Iterable[TimedImage]) -> Iterator[TimedImage]:
        """Sort nearby timestamps, but not their images: AVI stores them in decoding order."""
        pending: deque[TimedImage] = deque()
        stamps: list[float] = []

        def pop_frames(remaining_count: int) -> Iterator[TimedImage]:
            while len(pending) > remaining_count:
                stored_stamp, image = pending.popleft()
                stamp = None if stored_stamp is None else stamps.pop(0)
                self.fault_counts[TimeFault.REORDERED] += stamp != stored_stamp
                yield stamp, image

        for stamp, image in frames:
            if stamp is not None:
                if stamps and stamp != stamps[-1] and not self._is_continuation(stamp, stamps):
                    yield from pop_frames(0)
                bisect.insort(stamps, stamp)
            pending.append((stamp, image))
            yield from pop_frames(_MAX_REORDER_FRAMES)
        yield from pop_frames(0)
