"""The metrics of a towing trial, simulated or real. The load travels along the x axis."""

import math
from dataclasses import dataclass

import numpy as np

from ethobot_core.errors import InputError
from ethobot_core.experiment import Measure
from ethobot_core.experiment.tracks import Track, wrap_angle
from ethobot_core.experiment.trial import Trial
from ethobot_core.kernels.jit import kernel
from ethobot_core.types import Floats, Row
from towing_ctrl.channels import LOAD
from towing_ctrl.config import TowingConfig

SPEED = Measure("speed_m_s", "Speed (cm/s)", 100)
ROTATION = Measure("rotation_rms_rad", "RMS rotation (°)", math.degrees(1))
PEAK = Measure("rotation_peak_rad", "Peak rotation (°)", math.degrees(1))
SETTLING = Measure("settle_s", "Settling time (s)")
MEASURES = (SPEED, ROTATION, PEAK, SETTLING)

_MOTION_THRESHOLD_M = 0.01
_ROTATION_WINDOW_S = 0.5
_SETTLE_WINDOW_S, _SETTLE_BAND = 10.0, 0.1


@dataclass(frozen=True)
class Motion:
    """The load's track from its first 1 cm of travel until 1 cm before its maximum x."""

    track: Track
    rotation: Floats


def score_trial(trial: Trial[TowingConfig]) -> Row:
    """Compute a trial's row. The settling time is empty if `max_speeds` is not known."""
    motion, first = extract_load_motion(trial), trial.tracks.of(LOAD).drop_missing()[:1]
    row: Row = {
        "team_size": len(get_robot_bodies(trial)) or None,
        SPEED.column: compute_steady_speed(motion),
        ROTATION.column: float(np.sqrt(np.mean(motion.rotation**2))),
        PEAK.column: float(np.abs(motion.rotation).max()),
        SETTLING.column: None,
        "settled": None,
        "distance_m": float(motion.track.x[-1] - first.x[0]),
    }
    if trial.is_key_known("max_speeds"):
        settle = compute_settling_time(motion, min(trial.config.max_speeds)) - float(first.time[0])
        row |= {SETTLING.column: settle, "settled": not math.isnan(settle)}
    return row


def get_robot_bodies(trial: Trial[TowingConfig]) -> list[str]:
    """Return the names of the tracked robots."""
    return [body for body in trial.tracks.bodies if body.startswith("robot_")]


def extract_load_motion(trial: Trial[TowingConfig]) -> Motion:
    """Select the interval in which the load moves, or the full track if it barely moves."""
    track = trial.tracks.of(LOAD).drop_missing()
    track = track.select_rows(np.isfinite(track.yaw))
    if len(track) < 2:
        raise InputError("the load's track has fewer than two poses with a valid orientation")
    rotation = compute_running_median(
        wrap_angle(track.yaw), _get_half_width(track.time, _ROTATION_WINDOW_S)
    )
    start = int(np.argmax(track.x - track.x[0] > _MOTION_THRESHOLD_M))
    end = int(np.argmax(track.x > track.x.max() - _MOTION_THRESHOLD_M))
    moving = slice(start, end + 1) if end > start + 1 else slice(None)
    return Motion(track[moving], rotation[moving])


def compute_steady_speed(motion: Motion) -> float:
    """Return the least-squares slope of x in m/s, over the second half of the motion."""
    time = motion.track.time
    middle = min(int(np.searchsorted(time, (time[0] + time[-1]) / 2)), len(time) - 2)
    time, x = time[middle:] - time[middle:].mean(), motion.track.x[middle:]
    return float(np.sum(time * (x - x[0])) / np.sum(time * time))


def compute_settling_time(motion: Motion, target_speed: float) -> float:
    """Return the time after which the 10 s mean speed stays within 10% of the target, or NaN."""
    time, x = motion.track.time, motion.track.x
    has_window = time >= time[0] + _SETTLE_WINDOW_S
    speed = (
        x[has_window] - np.interp(time[has_window] - _SETTLE_WINDOW_S, time, x)
    ) / _SETTLE_WINDOW_S
    outside = np.flatnonzero(np.abs(speed - target_speed) > _SETTLE_BAND * target_speed)
    first = outside[-1] + 1 if len(outside) else 0
    return float(time[has_window][first]) if first < len(speed) else math.nan


def compute_sliding_speed(track: Track, times: Floats, window: float = 2.0) -> Floats:
    """Return the mean x velocity in m/s over `window` s around each time; NaN beyond the track."""
    before, after = (
        np.interp(times + shift, track.time, track.x, left=np.nan, right=np.nan)
        for shift in (-window / 2, window / 2)
    )
    return np.asarray((after - before) / window)


def _get_half_width(time: Floats, seconds: float) -> int:
    intervals = np.diff(time)
    median_interval = float(np.partition(intervals, len(intervals) // 2)[len(intervals) // 2])
    return min(round(seconds / 2 / median_interval), len(intervals) // 2)


@kernel
def compute_running_median(values: Floats, half_width: int) -> Floats:
    """Apply a median filter of 2 * `half_width` + 1 samples, with mirrored boundaries."""
    last, width = len(values) - 1, 2 * half_width + 1
    window, medians = np.full(width, np.inf), np.empty(len(values))
    for row in range(-half_width, last + half_width + 1):
        # Keep the window sorted: overwrite the removed value, then do one insertion sort step.
        removed_row = row - width
        removed = (
            values[last - abs(last - abs(removed_row))] if removed_row >= -half_width else np.inf
        )
        added, index = values[last - abs(last - abs(row))], 0
        while index < width - 1 and window[index] < removed:
            index += 1
        while index > 0 and window[index - 1] > added:
            window[index], index = window[index - 1], index - 1
        while index < width - 1 and window[index + 1] < added:
            window[index], index = window[index + 1], index + 1
        window[index] = added
        if row >= half_width:
            medians[row - half_width] = window[half_width]
    return medians
