"""Checks of a time axis: its unit, and steps of the clock that produced it."""

import numpy as np
from numpy.typing import NDArray

from ethobot_core.errors import InputError
from ethobot_core.experiment.tracks import compute_median_interval
from ethobot_core.messages import NANOSECONDS_PER_SECOND
from ethobot_core.tables import Table
from ethobot_core.types import Floats, Points

_MIN_ROWS = 20
_MAX_INTERVAL_S = 1.5
_MAX_COUNTER_SPAN_S = 1500.0
_MIN_INTERVAL_S, _MIN_SPAN_S = 0.004, 30.0

_MIN_STAMP_STEP_NS = NANOSECONDS_PER_SECOND // 4
_LATENCY_WINDOW = 40
"""The number of messages over which a change of latency must persist."""
_RATE_TOLERANCE = 0.05

_MIN_TIME_STEP_S = 1.0
_VELOCITY_WINDOWS_S = (0.4, 1.0, 4.0)
_VELOCITY_TOLERANCE = 0.4


def check_time_unit(table: Table, name: str, time: Floats) -> None:
    """Reject a time column without a unit whose values cannot be seconds.

    Args:
        table: The table that has the column.
        name: The column's name.
        time: Its values, read as s.

    Raises:
        InputError: The median step is too long or too short for a track.
    """
    time = time[np.isfinite(time)]
    if len(time) < _MIN_ROWS or table.has_time_unit(name):
        return
    step, span = compute_median_interval(time), np.ptp(time)
    is_frame_counter = step == 1 and span > _MAX_COUNTER_SPAN_S
    is_too_short = 0 < step < _MIN_INTERVAL_S and span < _MIN_SPAN_S
    if step > _MAX_INTERVAL_S or is_frame_counter or is_too_short:
        heading = table.headings[name]
        raise InputError(
            f"{table.path}: column `{heading}` advances in steps of {step:g}, which is implausible "
            f"for seconds; give its unit in the heading, as in `{heading} (ms)`, `{heading} (min)` "
            f"or `{heading} (s)`, or name it `frame` if it counts frames"
        )


def correct_stamp_steps(
    stamps: NDArray[np.int64], log_times: NDArray[np.int64]
) -> tuple[NDArray[np.int64], Floats]:
    """Remove the steps of a publisher's clock, using the recorder's clock as the reference.

    Args:
        stamps: One topic's header stamps in ns, in write order.
        log_times: The times at which the messages were recorded, in ns.

    Returns:
        The stamps, continuous with those nearest to their log times, and each step in s.
    """
    intervals = np.diff(stamps)
    if len(intervals) < 3 or np.ptp(intervals) < _MIN_STAMP_STEP_NS:
        return stamps, np.empty(0)
    interval = int(np.median(intervals))
    if interval <= 0:
        return stamps, np.empty(0)
    elapsed = (log_times - log_times[0]) * _estimate_clock_rate(stamps, log_times)
    offsets, steps = stamps - stamps[0] - elapsed, np.zeros(len(stamps), np.int64)
    for row in np.flatnonzero(np.abs(intervals - interval) > _MIN_STAMP_STEP_NS) + 1:
        step, excess = offsets[row] - offsets[row - 1], intervals[row - 1] - interval
        # Late or reordered messages change the offset only briefly.
        before, after = offsets[max(row - _LATENCY_WINDOW, 0) : row], offsets[row:]
        shift = np.median(after[:_LATENCY_WINDOW]) - np.median(before)
        if abs(step) > _MIN_STAMP_STEP_NS and abs(shift - step) < abs(step) / 2:
            steps[row] = excess if abs(excess - step) < _MIN_STAMP_STEP_NS else step
        elif max(excess, elapsed[row] - elapsed[row - 1]) < -_MIN_STAMP_STEP_NS:
            steps[row] = excess if _is_repeated_period(stamps, int(row), interval) else 0
    corrections = np.cumsum(steps)
    if steps.any():
        corrections -= corrections[np.abs(stamps - log_times).argmin()]
    return stamps - corrections, steps[steps != 0] / NANOSECONDS_PER_SECOND


def find_time_steps(time: Floats, points: Points, tolerance: float) -> Floats:
    """Find forward clock steps: gaps across which a body in steady motion does not advance.

    Args:
        time: Increasing times in s.
        points: The position at each time, or NaN.
        tolerance: The largest step that measurement noise can cause.

    Returns:
        For each sample, the step in s that precedes it, or 0.
    """
    steps, intervals = np.zeros(len(time)), np.diff(time)
    if not (intervals > _MIN_TIME_STEP_S).any():
        return steps
    interval_s = compute_median_interval(time)
    gaps = np.flatnonzero(intervals > max(_MIN_TIME_STEP_S, 5 * interval_s))
    for window_s in _VELOCITY_WINDOWS_S:
        lag = max(round(window_s / interval_s), 2)
        rows = gaps[(gaps >= lag) & (gaps + 1 + lag < len(time))]
        # Two windows on each side, so that a body that stops before the gap is not steady.
        starts = np.array([rows - lag, rows - lag // 2, rows + 1, rows + 1])
        ends = np.array([rows, rows, rows + 1 + lag // 2, rows + 1 + lag])
        velocities = (points[ends] - points[starts]) / (time[ends] - time[starts])
        velocity = velocities.mean(axis=0)
        speed = np.abs(velocity)
        is_steady = (np.abs(velocities - velocity) < _VELOCITY_TOLERANCE * speed).all(axis=0)
        is_moving = speed * window_s > tolerance / 2
        residual = np.abs(points[rows + 1] - points[rows] - velocity * interval_s)
        # After a stall, a camera delivers buffered frames, and then the track catches up.
        following = points[rows[:, None] + 1 + np.arange(lag + 1)]
        catches_up = np.abs(np.diff(following)).max(axis=1) > speed * intervals[rows] / 2
        rows = rows[is_steady & is_moving & ~catches_up & (residual < speed * _MIN_TIME_STEP_S / 4)]
        steps[rows + 1] = intervals[rows] - interval_s
    return steps


def _estimate_clock_rate(stamps: NDArray[np.int64], log_times: NDArray[np.int64]) -> float:
    """Return the stamps' rate relative to the log times, which differs in simulated time."""
    lag = min(_LATENCY_WINDOW, len(stamps) // 4)
    stamp_span, log_span = (np.median(times[lag:] - times[:-lag]) for times in (stamps, log_times))
    rate = float(stamp_span / log_span) if log_span > 0 else 1.0
    return rate if abs(rate - 1) > _RATE_TOLERANCE else 1.0


def _is_repeated_period(stamps: NDArray[np.int64], row: int, interval: int) -> bool:
    """Distinguish a clock that was set back from messages that are stored out of order."""
    following = stamps[row : row + _LATENCY_WINDOW]
    if len(following) < 3 or (np.diff(following) <= 0).any():
        return False
    return bool(np.abs(stamps[:row] - following[1]).min() < interval)
