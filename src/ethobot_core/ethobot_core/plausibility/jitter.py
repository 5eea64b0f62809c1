"""Smoothing of tracking noise, in the parts of a track where it exceeds the motion."""

import numpy as np

from ethobot_core.experiment.tracks import compute_median_interval
from ethobot_core.types import Floats, Mask, Points

_DETECTION_S, _MIN_DETECTION_STEPS = 3.0, 41
_SMOOTHING_S, _MIN_SMOOTHING_SAMPLES = 1.0, 11
# (Maximum autocorrelation, maximum lag ratio) to detect jitter, and to continue a detection.
_DETECTION_THRESHOLDS, _CONTINUATION_THRESHOLDS = (-0.3, 1.3), (-0.2, 2.0)
_MIN_REVERSAL_FRACTION = 0.25
_MAX_SHIFT_SDS = 4.0


def smooth_jitter(time: Floats, points: Points) -> Points:
    """Replace positions by a moving average where successive steps mostly cancel.

    The lag-1 autocorrelation of the steps is -0.5 for white noise around a resting body, and
    positive for locomotion, which is therefore left unchanged.

    Args:
        time: Increasing times in s.
        points: A finite position for each time.

    Returns:
        The positions, none of which has moved by over `_MAX_SHIFT_SDS` times the noise.
    """
    interval_s = compute_median_interval(time) or np.inf
    width = max(round(_DETECTION_S / interval_s), _MIN_DETECTION_STEPS) | 1
    if len(points) < width + 2:
        return points
    is_noisy, variance = _detect_jitter(points, width)
    if not is_noisy.any():
        return points
    # Each detection covers its whole window. A step has twice the variance of a position.
    coverage = _compute_moving_mean(is_noisy, width)
    rows = np.flatnonzero(coverage > 0.5 / width)
    noise = _compute_moving_mean(variance / 2 * is_noisy, width)[rows] / coverage[rows]
    width = max(round(_SMOOTHING_S / interval_s), _MIN_SMOOTHING_SAMPLES) | 1
    x, y = (
        _compute_moving_mean(_compute_moving_mean(values, width), width)[rows]
        for values in (points.real, points.imag)
    )
    means, smoothed = x + 1j * y, points.copy()
    is_near = np.abs(means - points[rows]) ** 2 <= _MAX_SHIFT_SDS**2 * noise
    smoothed[rows[is_near]] = means[is_near]
    return smoothed


def _detect_jitter(points: Points, width: int) -> tuple[Mask, Floats]:
    """Return whether noise dominates the window around each sample, and its mean squared step."""
    steps = np.diff(points)
    products, squares = np.pad((steps[1:] * steps[:-1].conj()).real, 1), np.abs(steps) ** 2
    has_reversals = _compute_moving_mean(products < 0, width) > _MIN_REVERSAL_FRACTION
    covariance = _compute_moving_mean(products, width)
    variance = _compute_moving_mean(np.pad((squares[1:] + squares[:-1]) / 2, 1), width)
    # White noise has the same second differences at every lag, whereas motion's grow with it.
    short, long = (
        _compute_moving_mean(_square_second_differences(points, lag), width)
        for lag in (1, width // 8)
    )
    is_detected, may_continue = (
        has_reversals & (covariance < max_correlation * variance) & (long < max_ratio * short)
        for max_correlation, max_ratio in (_DETECTION_THRESHOLDS, _CONTINUATION_THRESHOLDS)
    )
    run_ids = np.cumsum(~may_continue)
    return may_continue & np.isin(run_ids, run_ids[is_detected]), variance


def _square_second_differences(points: Points, lag: int) -> Floats:
    differences = points[2 * lag :] - 2 * points[lag:-lag] + points[: -2 * lag]
    return np.pad(np.abs(differences) ** 2, lag, mode="reflect")


def _compute_moving_mean(values: Floats | Mask, width: int) -> Floats:
    """Average over a centred window of odd `width`, with mirrored boundaries."""
    totals = np.append(0, np.cumsum(np.pad(values, width // 2, mode="reflect")))
    return np.asarray((totals[width:] - totals[:-width]) / width)
