"""Cleaning of animal tracks: implausible frames, identity swaps, jumps and short gaps.

Keypoints are [animal, frame, keypoint, axis]. All lengths are in body lengths.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ethobot_core.experiment.quality import Quality, TrackLimits
from ethobot_core.experiment.trial import Trial
from ethobot_core.kernels.jit import kernel
from ethobot_core.messages import X, Y, Z
from ethobot_core.plausibility.jumps import find_jumps
from ethobot_core.plausibility.stage import measure_coverage
from ethobot_core.types import Floats, Row
from rat_td.analysis.kinematics import to_complex
from rat_td.channels import get_rat_name
from rat_td.config import RatsConfig, TrackingSettings
from rat_td.robot_description import BODY_LENGTH, CENTRE, HEAD, TAIL

_REQUIRED_KEYPOINTS = [TAIL, CENTRE, HEAD]
_MIN_SEGMENT_LENGTH, _MAX_SEGMENT_LENGTH = 0.1, 1.0
_MIN_CENTRE_DISTANCE = 0.1
_MIN_JUMP = 0.25
_MAX_FALSE_S = 0.5  # A longer run between jumps is usually a true track with swapped identities.
_MIN_PAIR_SHARE = 0.25  # that of two animals that are each missing half of the time
_SWAP_MARGIN = 0.3
_IDENTITY_TIMEOUT_S = 1.0  # time for which an animal's last position identifies it


def clean_keypoints(
    time: Floats, points: Floats, settings: TrackingSettings
) -> tuple[Floats, Row, Quality]:
    """Return the cleaned keypoints, the fraction of frames that each step changed, and counts."""
    points = points.copy()
    is_tracked = _find_complete_frames(points)
    points[_find_implausible_frames(points)] = np.nan
    is_plausible = _find_complete_frames(points)
    swap_count = 0
    if len(points) == 2:
        is_swapped = _find_swapped_frames(time, np.ascontiguousarray(points[:, :, CENTRE, :Z]))
        points[:, is_swapped] = points[::-1, is_swapped]
        swap_count = int(np.count_nonzero(np.diff(is_swapped)))
    interval = float(np.median(np.diff(time)))
    max_step = max(settings.max_speed * interval, _MIN_JUMP)
    was_complete = _find_complete_frames(points)
    limits, jump_count = _make_limits(settings, body_length=1.0), 0
    for animal, is_complete in zip(points, was_complete, strict=True):
        frames = np.flatnonzero(is_complete)
        is_false, _ = find_jumps(time[frames], to_complex(animal[frames, CENTRE]), limits)
        animal[frames[is_false]] = np.nan
        jump_count += int(is_false.sum())
        for track in animal.swapaxes(0, 1):
            _interpolate_gaps(time, track, settings.max_gap + 1.001 * interval, max_step)
    is_usable = _find_complete_frames(points)
    points[~is_usable] = np.nan
    quality = Quality(
        invalid_samples=int((is_tracked & ~is_plausible).sum()),
        jump_samples=jump_count,
        notes=(f"corrected {swap_count} identity swaps",) if swap_count else (),
    )
    coverage = measure_coverage(time, is_usable)
    if (pair_share := float(is_usable.all(axis=0).mean())) < _MIN_PAIR_SHARE:
        fault = f"mostly missing: both animals are usable in only {pair_share:.0%} of the frames"
        quality += Quality(faults=(fault,))
    shares: Row = {
        "missing_share": float(1 - is_tracked.mean()),
        "implausible_share": float((is_tracked & ~is_plausible).mean()),
        "jump_share": float((was_complete & ~is_usable).mean()),
        "bridged_share": float((is_usable & ~was_complete).mean()),
        "dropped_share": float(1 - is_usable.mean()),
        "both_usable_share": pair_share,
        "identity_swaps": swap_count,
    }
    return points, shares, quality + coverage


def get_track_limits(trial: Trial[RatsConfig]) -> dict[str, TrackLimits]:
    """Return the limits of the rats in a bag. A replayed partner was cleaned when it was read."""
    config = trial.config
    limits = _make_limits(config.tracking, BODY_LENGTH)
    return {
        get_rat_name(rat): limits for rat in ((1,) if config.partner_kind == "replay" else (1, 2))
    }


def _make_limits(settings: TrackingSettings, body_length: float) -> TrackLimits:
    max_speed, tolerance = settings.max_speed * body_length, _MIN_JUMP * body_length
    return TrackLimits(max_speed, tolerance, allows_relocation=True, max_false_s=_MAX_FALSE_S)


def _find_complete_frames(points: Floats) -> NDArray[np.bool_]:
    return np.asarray(np.isfinite(points[:, :, _REQUIRED_KEYPOINTS, X]).all(axis=2))


def _find_implausible_frames(points: Floats) -> NDArray[np.bool_]:
    """Flag frames with an impossible body shape, or with one animal detected twice."""
    lengths = np.abs(np.diff(to_complex(points[:, :, _REQUIRED_KEYPOINTS]), axis=2))
    is_implausible = ((lengths < _MIN_SEGMENT_LENGTH) | (lengths > _MAX_SEGMENT_LENGTH)).any(axis=2)
    if len(points) == 2:
        first, second = to_complex(points[:, :, CENTRE])
        is_implausible |= np.abs(first - second) < _MIN_CENTRE_DISTANCE
    return np.asarray(is_implausible)


@kernel
def _find_swapped_frames(time: Floats, centres: Floats) -> NDArray[np.bool_]:
    """Flag frames in which swapped identities match the animals' last positions better."""
    is_swapped = np.zeros(len(time), np.bool_)
    last_position, last_time = np.zeros((2, 2)), np.full(2, -math.inf)
    swap = 0
    for frame in range(len(time)):
        gain = 0.0
        for track in range(2):
            x, y = centres[track, frame, X], centres[track, frame, Y]
            if not math.isnan(x + y):
                for animal in range(2):
                    distance = 1.0  # assumed for an animal whose last position has timed out
                    if time[frame] - last_time[animal] < _IDENTITY_TIMEOUT_S:
                        last_x, last_y = last_position[animal]
                        distance = math.hypot(x - last_x, y - last_y)
                    gain += distance if animal == track ^ swap else -distance
        if gain > _SWAP_MARGIN:
            swap ^= 1
        is_swapped[frame] = swap == 1
        for track in range(2):
            x, y = centres[track, frame, X], centres[track, frame, Y]
            if not math.isnan(x + y):
                last_position[track ^ swap, X], last_position[track ^ swap, Y] = x, y
                last_time[track ^ swap] = time[frame]
    return is_swapped


def _interpolate_gaps(time: Floats, track: Floats, max_interval_s: float, max_step: float) -> None:
    """Interpolate short gaps, and set the sample after each jump to NaN, in place."""
    valid = np.flatnonzero(np.isfinite(track[:, X] + track[:, Y]))
    if len(valid) < 2:
        return
    is_short = np.diff(time[valid]) <= max_interval_s
    is_jump = is_short & (np.abs(np.diff(to_complex(track[valid]))) > max_step)
    missing = np.setdiff1d(np.arange(valid[0], valid[-1]), valid, assume_unique=True)
    missing = missing[(is_short & ~is_jump)[np.searchsorted(valid, missing) - 1]]
    for axis in range(track.shape[1]):
        track[missing, axis] = np.interp(time[missing], time[valid], track[valid, axis])
    track[valid[1:][is_jump]] = np.nan
