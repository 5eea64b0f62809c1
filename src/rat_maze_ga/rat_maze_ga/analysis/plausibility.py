"""The maze's limits for the plausibility stage, and the check that an arena fits a track."""

import dataclasses

import numpy as np

from ethobot_core.errors import InputError
from ethobot_core.experiment.quality import Quality, TrackLimits
from ethobot_core.experiment.tracks import Track, compute_median_interval
from ethobot_core.experiment.trial import Trial
from ethobot_core.plausibility.stage import screen_track
from ethobot_core.types import Points
from rat_maze_ga.analysis.areas import AREAS_PER_ARM
from rat_maze_ga.analysis.arena import Arena, ArmCoordinates, make_robot_arena
from rat_maze_ga.channels import RAT
from rat_maze_ga.config import MazeConfig

# In arm lengths, so that they apply to tracks in pixels. Real animals reach 1.7 per second.
_MAX_SPEED, _TOLERANCE = 3.0, 0.15
_MAX_FIXED_EXTENT = 0.01
_MIN_FIXED_S = 10.0

_MAX_OUTSIDE_FRACTION = 0.5
_MAX_BESIDE_FRACTION = 0.4
_MAX_PAST_END_FRACTION = 0.15
_MAX_MISPLACEMENT = 2.5
"""In arm widths from the axis. Points further off are false detections, not a misplaced arena."""
_MIN_ARM_SAMPLES = 20


def get_track_limits(trial: Trial[MazeConfig]) -> dict[str, TrackLimits]:
    """Return the limits of the rat in a bag. ethobot's own recordings start on the maze."""
    limits = _make_limits(make_robot_arena(trial.config), trial.config)
    if trial.explicit_keys is None:
        limits = dataclasses.replace(limits, smooths_jitter=False, is_inside=None)
    return {RAT: limits}


def screen_animal(
    measured: Track, arena: Arena, config: MazeConfig, arena_source: str
) -> tuple[Track, Quality]:
    """Apply the plausibility stage to an animal's track.

    Args:
        measured: The track as it is in the file.
        arena: The maze, in the track's coordinates.
        config: Supplies `start`, `duration` and `margin`.
        arena_source: Where `arena` is defined, for error messages.

    Returns:
        The track from the start of the trial, at time 0, and the record of what changed.

    Raises:
        InputError: Times repeat, the arena does not fit, or the trial has no positions.
    """
    limits = _make_limits(arena, config)
    track, quality = screen_track(measured, limits, config.start, config.duration)
    if len(points := track.drop_missing().points) < 2:
        raise InputError(
            f"fewer than two positions between {config.start:g} s (`start`) and "
            f"{config.start + config.duration:g} s; the file spans {np.ptp(measured.time):g} s"
        )
    check_arena_fit(measured, track, arena, arena_source)
    scored_s = track.time[-1] + compute_median_interval(track.time)
    if scored_s < config.duration - 1:
        quality += Quality(notes=(f"only {scored_s:.0f} s of `duration` could be scored",))
    is_fixed = np.abs(points - points.mean()).max() < _MAX_FIXED_EXTENT * arena.arm_length
    if is_fixed and scored_s > _MIN_FIXED_S:
        quality += Quality(faults=("the tracked point never moves, so it is a fixed mark",))
    return track, quality


def check_arena_fit(measured: Track, scored: Track, arena: Arena, arena_source: str) -> None:
    """Reject an arena that is in another position, scale or unit than a track.

    Args:
        measured: The whole track, including the time before the animal arrives.
        scored: The part that is the trial.
        arena: The maze, in the track's coordinates.
        arena_source: Where `arena` is defined, for the error message.

    Raises:
        InputError: The track lies mostly outside the maze, beside its arms or past their ends.
    """
    points = measured.drop_missing().points
    if problem := _find_misfit(points, scored.drop_missing().points, arena):
        raise InputError(
            f"{problem} the maze of {arena_source}: the track spans {_format_extent(points)} and "
            f"the maze {_format_extent(np.array(arena.ends))}; both must be in the same coordinates"
        )


def _make_limits(arena: Arena, config: MazeConfig) -> TrackLimits:
    return TrackLimits(
        _MAX_SPEED * arena.arm_length,
        _TOLERANCE * arena.arm_length,
        allows_relocation=True,
        smooths_jitter=config.margin > 0,
        is_inside=lambda points: ~arena.locate_points(points).is_outside,
    )


def _find_misfit(all_points: Points, scored_points: Points, arena: Arena) -> str | None:
    located = arena.locate_points(scored_points)
    outside_fraction = arena.locate_points(all_points).is_outside.mean()
    # A long lead-in can lie outside, provided that the trial itself evidently fits.
    if outside_fraction > _MAX_OUTSIDE_FRACTION and not _explores_arms(located):
        return f"{outside_fraction:.0%} of the track lies outside"
    is_near_arm = (located.along > 0.5) & (located.across < _MAX_MISPLACEMENT)
    if is_near_arm.sum() >= max(_MIN_ARM_SAMPLES, 0.1 * len(scored_points)):
        along, across = located.along[is_near_arm], located.across[is_near_arm]
        if (fraction := np.mean(across > 0.5)) > _MAX_BESIDE_FRACTION:
            return f"for {fraction:.0%} of its time along them, the track runs beside the arms of"
        is_past_end = (along > AREAS_PER_ARM + 0.5) & (across <= 0.5)
        arm_count = len(set(located.arms[is_near_arm][is_past_end]))
        if is_past_end.mean() > _MAX_PAST_END_FRACTION / max(arm_count, 1) ** 2:
            return "the track runs past the ends of the arms of"
    # A track in a larger unit than the arena's would be scored as an animal that never moved.
    if located.along.max() < 0.5:
        for factor in (10, 100, 1000):
            if _explores_arms(arena.locate_points(scored_points * factor)):
                return f"the track is {factor} times too small for"
    return None


def _explores_arms(located: ArmCoordinates) -> bool:
    return bool(located.is_outside.mean() < 0.1) and len(set(located.arms[located.along > 2])) > 1


def _format_extent(points: Points) -> str:
    x, y = points.real, points.imag
    return f"x {x.min():.4g} to {x.max():.4g}, y {y.min():.4g} to {y.max():.4g}"
