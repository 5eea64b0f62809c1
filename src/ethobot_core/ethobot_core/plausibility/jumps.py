"""Detection of false positions, from the speed that it would take to reach them."""

import heapq
import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ethobot_core.experiment.quality import TrackLimits
from ethobot_core.experiment.tracks import compute_median_interval
from ethobot_core.types import Floats, Mask, Points

_BLOCK_S = 1.0
_SPEED_HEADROOM = 3.0
"""The ratio of the speed limit to the highest speed between blocks of `_BLOCK_S`."""
_MAX_STRAY_S = 0.5
"""A run this short needs no impossible speed to be false: a gap can hide the jump to it."""
_MAX_BURST_S = 5.0
_SPIKE_FRACTION = 1 / 3
"""No body reverses within one sample at this fraction of its maximum speed."""


class Jumps(NamedTuple):
    """The result of `find_jumps`."""

    is_false: Mask
    relocation_times: Floats
    """The times at which the remaining track jumps and does not return."""


@dataclass(eq=False)
class _Run:
    """A node of a linked list: the rows from `first` to `last`, of which `size` are retained."""

    first: int
    last: int
    size: int
    previous: "_Run | None" = None
    next: "_Run | None" = None
    is_listed: bool = True


def find_jumps(time: Floats, points: Points, limits: TrackLimits) -> Jumps:
    """Split a track at its discontinuities, and flag the runs that are false detections.

    Args:
        time: Increasing times in s.
        points: A finite position for each time.
        limits: The body's `max_speed` and the measurement's `tolerance`.

    Returns:
        The false samples, and the jumps for which neither side is evidently false.
    """
    is_false = _find_spikes(time, points, limits)
    if (np.abs(np.diff(points[~is_false])) <= limits.tolerance).all():
        return Jumps(is_false, np.empty(0))
    jump_filter = _JumpFilter(time[~is_false], points[~is_false], limits)
    is_false[~is_false] = jump_filter.find_false_samples()
    time, points = time[~is_false], points[~is_false]
    # A camera that catches up after dropped frames causes a small, harmless relocation.
    max_steps = 2 * limits.tolerance + jump_filter.max_speed * np.diff(time)
    is_jump = np.abs(np.diff(points)) > max_steps
    return Jumps(is_false, time[1:][is_jump])


def _find_spikes(time: Floats, points: Points, limits: TrackLimits) -> Mask:
    """Flag single samples that the track reaches and leaves at speed, in opposite directions."""
    steps = np.abs(np.diff(points))
    limit = _SPIKE_FRACTION * np.maximum(limits.tolerance, limits.max_speed * np.diff(time))
    is_fast, is_spike = steps > limit, np.zeros(len(time), np.bool_)
    rows = np.flatnonzero(is_fast[:-1] & is_fast[1:]) + 1
    net_steps = np.abs(points[rows + 1] - points[rows - 1])
    is_spike[rows] = net_steps < np.minimum(steps[rows - 1], steps[rows]) / 2
    return is_spike


def _estimate_max_speed(time: Floats, points: Points, interval_s: float) -> float:
    """Bound the speed from the track itself. Block medians ignore brief false detections."""
    block_size = max(round(_BLOCK_S / interval_s), 1)
    if (block_count := len(time) // block_size) < 3:
        return np.inf
    block_time, x, y = (
        np.median(values[: block_count * block_size].reshape(block_count, -1), axis=1)
        for values in (time, points.real, points.imag)
    )
    return _SPEED_HEADROOM * float(np.max(np.hypot(np.diff(x), np.diff(y)) / np.diff(block_time)))


class _JumpFilter:
    """Removes false runs, smallest first, and merges their neighbours where they connect."""

    def __init__(self, time: Floats, points: Points, limits: TrackLimits) -> None:
        self._time, self._points, self._tolerance = time, points, limits.tolerance
        self._max_false_s = limits.max_false_s
        self._interval_s = compute_median_interval(time)
        self._max_interval_s = max(_MAX_STRAY_S, 1.5 * self._interval_s)
        self._is_false = np.zeros(len(time), np.bool_)
        self.max_speed = min(limits.max_speed, _estimate_max_speed(time, points, self._interval_s))

    def find_false_samples(self) -> Mask:
        queue = [(run.size, run.first, run) for run in self._split_track()]
        heapq.heapify(queue)
        while queue:
            run = heapq.heappop(queue)[-1]
            if run.is_listed and self._is_false_run(run):
                self._is_false[run.first : run.last + 1] = True
                before, after = run.previous, run.next
                _link_runs(before, after)
                if before and after and not self._is_jump(before, after, self._max_interval_s):
                    merged = _Run(before.first, after.last, before.size + after.size)
                    before.is_listed = after.is_listed = False
                    _link_runs(before.previous, merged)
                    _link_runs(merged, after.next)
                    heapq.heappush(queue, (merged.size, merged.first, merged))
        return self._is_false

    def _split_track(self) -> list[_Run]:
        intervals = np.minimum(np.diff(self._time), self._max_interval_s)
        is_break = np.abs(np.diff(self._points)) > self._tolerance + self.max_speed * intervals
        starts = [0, *(np.flatnonzero(is_break) + 1).tolist(), len(self._time)]
        runs = [_Run(first, end - 1, end - first) for first, end in itertools.pairwise(starts)]
        for before, after in itertools.pairwise(runs):
            _link_runs(before, after)
        return runs

    def _is_false_run(self, run: _Run) -> bool:
        pairs = [(a, b) for a, b in ((run.previous, run), (run, run.next)) if a and b]
        if not pairs:
            return False
        steps = [complex(self._points[b.first] - self._points[a.last]) for a, b in pairs]
        length, net_length = sum(map(abs, steps)), abs(sum(steps))
        duration_s, is_at_end = run.size * self._interval_s, len(pairs) == 1
        if duration_s <= _MAX_STRAY_S and (is_at_end or length - net_length > self._tolerance):
            return True
        if duration_s > self._max_false_s or not all(self._is_jump(a, b) for a, b in pairs):
            return False
        if run.size > sum(other.size for other in (run.previous, run.next) if other):
            return duration_s > _MAX_BURST_S and self._is_stationary(run)
        returns = net_length < length / 4
        return duration_s <= _MAX_BURST_S or returns or self._is_stationary(run)

    def _is_jump(self, before: _Run, after: _Run, max_interval_s: float = np.inf) -> bool:
        interval_s = min(self._time[after.first] - self._time[before.last], max_interval_s)
        distance = abs(self._points[after.first] - self._points[before.last])
        return bool(distance > self._tolerance + self.max_speed * interval_s)

    def _is_stationary(self, run: _Run) -> bool:
        rows = slice(run.first, run.last + 1)
        points = self._points[rows][~self._is_false[rows]]
        return bool(np.abs(points - points.mean()).max() < self._tolerance / 2)


def _link_runs(before: _Run | None, after: _Run | None) -> None:
    if before:
        before.next = after
    if after:
        after.previous = before
