"""The sequence of checks that turns a measured track into one that can be scored."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from ethobot_core.errors import InputError
from ethobot_core.experiment.quality import Quality, TrackLimits
from ethobot_core.experiment.tracks import Track, compute_median_interval
from ethobot_core.plausibility.clock import find_time_steps
from ethobot_core.plausibility.jitter import smooth_jitter
from ethobot_core.plausibility.jumps import find_jumps
from ethobot_core.types import Floats, Mask

MAX_REPEATED_FRACTION = 0.25
"""With more conflicting repeats than this, the true samples cannot be identified."""

_MAX_JUMP_RATE = 0.12
"""False runs per sample."""
_MAX_COORDINATE = 1e12
_MIN_GAP_S = 0.5
_WARNING_GAP_S = 2.0
_MAX_AMBIGUOUS_GAP_S = 20.0
_ARRIVAL_WINDOWS_S = (0.5, 2.0)
_ARRIVAL_COVERAGE = 0.55
_MAX_TRACKER_DELAY_S = 1.5
"""A shorter absence at either end of a file is the tracker's, and counts as a gap."""


def screen_track(
    track: Track, limits: TrackLimits, start_s: float = 0.0, duration_s: float = np.inf
) -> tuple[Track, Quality]:
    """Reject a track's implausible samples, and correct its clock.

    Args:
        track: The samples, in time order.
        limits: What the body can do, and where.
        start_s: With `limits.is_inside`, the time to skip after the first row.
        duration_s: With `limits.is_inside`, the length of the trial.

    Returns:
        The track, with NaN for rejected positions, and the record of what changed. With
        `limits.is_inside`, the track is cropped to the trial and starts at time 0; it retains
        the positions outside the arena, for plots.

    Raises:
        InputError: Times repeat with different positions, as they do for several bodies.
    """
    is_invalid = np.abs(track.x) + np.abs(track.y) > _MAX_COORDINATE
    quality = Quality(len(track), invalid_samples=int(is_invalid.sum()))
    track = drop_repeated_times(track.mask_rows(is_invalid), limits.tolerance)
    quality += Quality(repeated_samples=quality.sample_count - len(track))

    steps = find_time_steps(track.time, track.points, limits.tolerance)
    track = dataclasses.replace(track, time=track.time - np.cumsum(steps))
    quality += describe_clock_steps(steps[steps != 0])

    is_usable = track.has_position
    if limits.is_inside:
        is_usable[is_usable] = limits.is_inside(track.points[is_usable])
        quality += Quality(outside_samples=int(track.has_position.sum() - is_usable.sum()))
    is_jump, jump_quality = _find_jump_rows(track, is_usable, limits)
    track, is_usable = track.mask_rows(is_jump), is_usable & ~is_jump
    quality += jump_quality

    if limits.is_inside and is_usable.any():
        whole_track = track
        track, is_usable, coverage = _crop_to_trial(track, is_usable, start_s, duration_s)
        start_s += coverage.lead_in_s
        quality += _check_gaps(whole_track, limits.tolerance, start_s, start_s + duration_s)
    else:
        # The gap after a false first detection is not part of the trial.
        first_s = track.time[is_usable][0] if is_usable.any() else -np.inf
        coverage = measure_coverage(np.maximum(track.time, first_s), is_usable)
    if limits.smooths_jitter:
        track, smoothing = _smooth_track(track, is_usable)
        quality += smoothing
    return track, quality + coverage


def describe_clock_steps(steps_s: Iterable[float]) -> Quality:
    """Return the record of clock steps that were removed, given the size of each in s."""
    sizes = [f"{step:+.2f} s" for step in steps_s]
    note = f"removed clock steps of {', '.join(sizes[:3])}{' and more' if sizes[3:] else ''}"
    return Quality(clock_steps=len(sizes), notes=(note,) if sizes else ())


def drop_repeated_times(track: Track, tolerance: float) -> Track:
    """Of several rows with one time, keep the one nearest to the interpolated track.

    Raises:
        InputError: Many of the dropped rows are over `tolerance` from the retained one.
    """
    if (np.diff(track.time) > 0).all():
        return track
    _, starts, counts = np.unique(track.time, return_index=True, return_counts=True)
    is_single = np.repeat(counts == 1, counts) & track.has_position
    reference = track[is_single if is_single.any() else starts]
    expected = np.interp(track.time, reference.time, reference.points)
    kept = track[np.lexsort((np.abs(track.points - expected), track.time))[starts]]
    is_conflict = np.abs(track.points - np.repeat(kept.points, counts)) > tolerance
    if is_conflict.sum() > MAX_REPEATED_FRACTION * len(kept):
        raise InputError(
            f"{np.sum(counts > 1):,} times are repeated with different positions, first "
            f"{track.time[is_conflict][0]:g} s; expected one row for each body and time. If a "
            "column tells several animals apart, name it `animal`"
        )
    return kept


def _find_jump_rows(track: Track, is_usable: Mask, limits: TrackLimits) -> tuple[Mask, Quality]:
    is_jump, usable = np.zeros(len(track), np.bool_), track.select_rows(is_usable)
    is_jump[is_usable], relocation_times = find_jumps(usable.time, usable.points, limits)
    jump_count, notes, faults = int(is_jump.sum()), list[str](), list[str]()
    if len(relocation_times):
        (notes if limits.allows_relocation else faults).append(
            f"the position jumps at an impossible speed and does not return, "
            f"{len(relocation_times)} times from {relocation_times[0] - track.time[0]:.1f} s"
        )
    # One long false run is easily identified, but among frequent ones some are missed.
    if np.count_nonzero(np.diff(is_jump[is_usable])) > 2 * _MAX_JUMP_RATE * len(usable):
        faults.append(f"{jump_count:,} of {len(usable):,} positions jump at an impossible speed")
    return is_jump, Quality(jump_samples=jump_count, notes=tuple(notes), faults=tuple(faults))


def _crop_to_trial(
    track: Track, is_usable: Mask, start_s: float, duration_s: float
) -> tuple[Track, Mask, Quality]:
    """Select `duration_s` from the body's arrival, or less if the body leaves before that."""
    time, notes = track.time - track.time[0] - start_s, []
    lead_in_s = _find_arrival(time[is_usable], compute_median_interval(time))
    if lead_in_s > _MAX_TRACKER_DELAY_S:
        time = time - lead_in_s
        notes.append(f"the trial starts after {lead_in_s:.1f} s, on arrival in the arena")
    else:
        lead_in_s = 0.0
    last_usable_s, end_s = time[is_usable][-1], min(time[-1], duration_s)
    if time[-1] > 2 * duration_s:
        notes.append(f"only {duration_s:g} s (`duration`) of {time[-1]:.0f} s are scored")
    is_in_trial = (time >= 0) & (time <= duration_s + 1e-6)
    track, is_usable = dataclasses.replace(track, time=time)[is_in_trial], is_usable[is_in_trial]
    if len(track) and end_s > track.time[-1] + 1e-6:
        # The window ends inside a gap, so a missing sample marks the trial's true end.
        columns = zip(vars(track).values(), [end_s, *[np.nan] * 4], strict=True)
        track = Track(*(np.append(values, last_value) for values, last_value in columns))
        is_usable = np.append(is_usable, False)
    coverage = measure_coverage(track.time, is_usable)
    if end_s - last_usable_s > _MAX_TRACKER_DELAY_S:
        is_in_trial = track.time <= last_usable_s
        track, is_usable = track[is_in_trial], is_usable[is_in_trial]
        notes.append(f"the trial ends at {last_usable_s:.1f} s, the last position in the arena")
    return track, is_usable, Quality(lead_in_s=round(lead_in_s, 3), notes=tuple(notes)) + coverage


def _find_arrival(usable_times: Floats, interval_s: float) -> float:
    """Return the first time from which most samples are usable, so a passing hand is ignored."""
    has_arrived = np.ones(len(usable_times), np.bool_)
    for window_s in _ARRIVAL_WINDOWS_S:
        ends = np.searchsorted(usable_times, usable_times + window_s)
        has_arrived &= (ends - np.arange(len(ends))) * interval_s >= _ARRIVAL_COVERAGE * window_s
    return float(usable_times[has_arrived.argmax()])


def _check_gaps(track: Track, tolerance: float, start_s: float, end_s: float) -> Quality:
    """Flag a long gap without rows or motion: the time on either side of it is ambiguous."""
    time, intervals = track.time[:-1] - track.time[0], np.diff(track.time)
    is_ambiguous = (intervals > _MAX_AMBIGUOUS_GAP_S) & (np.abs(np.diff(track.points)) < tolerance)
    if not len(rows := np.flatnonzero(is_ambiguous & (time >= start_s) & (time < end_s))):
        return Quality()
    fault = (
        f"the time steps by {intervals[rows[0]]:.0f} s at {time[rows[0]]:.1f} s while the position "
        "is unchanged; correct the clock step, or add empty rows if it is a gap"
    )
    return Quality(faults=(fault,))


def measure_coverage(time: Floats, is_usable: Mask) -> Quality:
    """Measure the share of `time` (s) that has no rows, or rows for which `is_usable` is false."""
    if len(time) < 2 or time[-1] == time[0]:
        return Quality(unusable_share=1.0)
    intervals, interval_s = np.diff(time), compute_median_interval(time)
    gaps = np.where(intervals > max(_MIN_GAP_S, 3 * interval_s), intervals - interval_s, 0)
    covered_share = float(is_usable.mean() * (1 - gaps.sum() / (time[-1] - time[0])))
    quality = Quality(unusable_share=1 - covered_share)
    if gaps.max() > _WARNING_GAP_S:
        start_s = time[gaps.argmax()] - time[0]
        note = f"no rows for {gaps.max():.1f} s from {start_s:.1f} s (a gap or a clock step)"
        quality += Quality(notes=(note,))
    return quality


def _smooth_track(track: Track, is_usable: Mask) -> tuple[Track, Quality]:
    points = track.points
    measured = points[is_usable]
    points[is_usable] = smooth_jitter(track.time[is_usable], measured)
    if not (count := int(np.count_nonzero(points[is_usable] != measured))):
        return track, Quality()
    quality = Quality(smoothed_samples=count, notes=(f"smoothed jitter in {count:,} samples",))
    return dataclasses.replace(track, x=points.real, y=points.imag), quality
