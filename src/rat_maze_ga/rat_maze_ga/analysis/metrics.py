"""The columns of `trials.csv`, and the tables of visits and time bins."""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ethobot_core.errors import InputError
from ethobot_core.experiment import Measure
from ethobot_core.experiment.tracks import Track, compute_median_interval
from ethobot_core.experiment.trial import Trial, cache_per_trial
from ethobot_core.types import Floats, Row
from rat_maze_ga.analysis import areas, transition_counts
from rat_maze_ga.analysis.areas import CENTRE_ZONE, CLOSED_ZONE, OPEN_ZONE, ZONE_NAMES
from rat_maze_ga.analysis.arena import Arena, make_robot_arena
from rat_maze_ga.analysis.plausibility import check_arena_fit
from rat_maze_ga.analysis.readers import AnimalTrial
from rat_maze_ga.analysis.transition_counts import STATISTIC_NAMES, compute_statistics
from rat_maze_ga.analysis.visits import Visits, find_visits
from rat_maze_ga.channels import RAT
from rat_maze_ga.config import MazeConfig

_LABELS = (
    *("Open entries", "Closed entries", "Open time (s)", "Closed time (s)", "Centre time (s)"),
    *("Open extremity", "Closed extremity", "Open transitions", "Closed transitions"),
)
PAPER_MEASURES = tuple(itertools.starmap(Measure, zip(STATISTIC_NAMES, _LABELS, strict=True)))
OPEN_TIME = Measure("open_time_percent", "Open time (%)")
OPEN_ENTRIES = Measure("open_entries_percent", "Open entries (%)")
MEASURES = (
    OPEN_TIME,
    OPEN_ENTRIES,
    *PAPER_MEASURES,
    Measure("reversal_rate", "Reversals (%)", 100.0),
    Measure("latency_open_s", "Latency to open (s)"),
    Measure("distance_m", "Distance (m)"),
)

_FALL_HEIGHT_M = 0.05
_GAP_RATIO = 1.5
"""An interval longer than this multiple of the median interval has missing samples."""
_DISTANCE_STEP_S = 0.2
"""Distance is summed at this resolution, so that it does not depend on the frame rate."""


class TrialAnalysis(NamedTuple):
    """The intermediate results that scores and figures share."""

    track: Track
    """The track within the scored time window, which starts at time 0."""
    scored_track: Track
    """The samples of `track` that have a position on the maze."""
    arena: Arena
    visits: Visits


@cache_per_trial
def analyze_trial(trial: Trial[MazeConfig]) -> TrialAnalysis:
    """Locate the rat's track on the maze and find its visits."""
    config, track = trial.config, trial.tracks.of(RAT)
    if len(track.drop_missing()) < 2:
        raise InputError("the rat's track has fewer than two positions")
    if isinstance(trial, AnimalTrial):
        # An animal's last sample represents one more sampling interval.
        arena, end_s = trial.arena, track.time[-1] + compute_median_interval(track.time)
    else:
        track = dataclasses.replace(track, time=track.time - track.time[0])
        track = track.select_rows(track.time <= config.duration + 1e-6)
        arena, end_s = make_robot_arena(config), track.time[-1]
        if trial.explicit_keys is not None:
            check_arena_fit(trial.tracks.of(RAT), track, arena, "the keys `maze.*`")
    measured = track.drop_missing()
    arms, along, _, is_outside = arena.locate_points(measured.points)
    if is_outside.all():
        raise InputError("the rat's track lies outside the maze")
    # A hand or a reflection beside the maze would otherwise count as a run to an arm's end.
    is_inside = ~is_outside
    scored = measured.select_rows(is_inside)
    find = _compile_for_robot(trial, find_visits)
    visited, start_times = find(scored.time, arms[is_inside], along[is_inside], config.margin)
    visits = Visits(visited, np.append(start_times, min(end_s, config.duration)), arena.has_walls)
    return TrialAnalysis(track, scored, arena, visits)


def score_trial(trial: Trial[MazeConfig]) -> Row:
    """Compute a row of `trials.csv`: the paper's nine statistics and the standard measures."""
    track, scored_track, arena, visits = analyze_trial(trial)
    counts = visits.count_transitions(_compile_for_robot(trial, transition_counts.add_visits))
    paper = dict(zip(STATISTIC_NAMES, compute_statistics(counts).tolist(), strict=True))
    row: Row = {name: round(value, 3 if "time" in name else None) for name, value in paper.items()}
    entries = _find_entry_times(visits, OPEN_ZONE)
    open_times = visits.times[:-1][visits.zones == OPEN_ZONE]
    distance = float(_integrate_distance(scored_track)[1][-1])
    row |= {
        "reversal_rate": transition_counts.compute_reversal_rate(counts),
        OPEN_TIME.column: _to_percent(paper["time_open_s"], visits.times[-1]),
        OPEN_ENTRIES.column: _to_percent(len(entries), len(entries) + paper["entries_closed"]),
        "latency_open_s": round(float(open_times[0]), 3) if len(open_times) else None,
        "distance_m": arena.metres_per_unit and distance * arena.metres_per_unit,
        "distance_arms": distance / arena.arm_length,
        "scored_s": round(float(visits.times[-1]), 3),
        "missing_share": _compute_missing_fraction(track),
        "outside_share": 1 - len(scored_track) / len(track.drop_missing()),
    }
    if not isinstance(trial, AnimalTrial):
        row["fell"] = bool((track.z < track.z[0] - _FALL_HEIGHT_M).any())
    return row


def list_zone_visits(visits: Visits) -> list[Row]:
    """Return one row for each uninterrupted stay in an arm or in the centre."""
    arms = areas.AREA_ARM[visits.areas]
    starts = np.flatnonzero(np.append(True, arms[1:] != arms[:-1]))
    times = visits.times[[*starts, -1]].round(3).tolist()
    max_depths = np.maximum.reduceat(areas.AREA_DEPTH[visits.areas], starts).tolist()
    return [
        {
            "zone": ZONE_NAMES[zone],
            "arm": None if zone == CENTRE_ZONE else int(arms[starts[index]]) + 1,
            "entry_s": times[index],
            "exit_s": times[index + 1],
            "duration_s": round(times[index + 1] - times[index], 3),
            "deepest_area": max_depths[index],
        }
        for index, zone in enumerate(visits.zones[starts])
    ]


def compute_time_bins(analysis: TrialAnalysis, bin_s: float) -> list[Row]:
    """Compute entries, times and distance in bins of `bin_s` s. The last bin may be shorter."""
    visits = analysis.visits
    edges = np.append(np.arange(0, visits.times[-1] - 1e-6, bin_s), visits.times[-1])
    columns = {"from_s": edges[:-1], "to_s": edges[1:]}
    for zone in (OPEN_ZONE, CLOSED_ZONE):
        entry_times = _find_entry_times(visits, zone)
        columns[f"entries_{ZONE_NAMES[zone]}"] = np.histogram(entry_times, edges)[0]
    for zone in (OPEN_ZONE, CLOSED_ZONE, CENTRE_ZONE):
        total_s = np.append(0, np.cumsum(np.diff(visits.times) * (visits.zones == zone)))
        columns[f"time_{ZONE_NAMES[zone]}_s"] = np.diff(np.interp(edges, visits.times, total_s))
    columns[OPEN_TIME.column] = 100 * columns["time_open_s"] / np.diff(edges)
    distances = np.diff(np.interp(edges, *_integrate_distance(analysis.scored_track)))
    columns["distance_m"] = distances * (analysis.arena.metres_per_unit or np.nan)
    rows = zip(*(column.round(3).tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _compile_for_robot(trial: Trial[Any], function: Callable[..., Any]) -> Callable[..., Any]:
    """Robots run many trials. For animals, importing Numba takes longer than the scoring."""
    return function if isinstance(trial, AnimalTrial) else _compile_function(function)


@functools.cache
def _compile_function(function: Callable[..., Any]) -> Callable[..., Any]:
    from ethobot_core.kernels.jit import kernel

    return kernel(function)


def _find_entry_times(visits: Visits, zone: int) -> Floats:
    zones = visits.zones
    return np.asarray(visits.times[1:-1][(zones[:-1] == CENTRE_ZONE) & (zones[1:] == zone)])


def _integrate_distance(track: Track) -> tuple[Floats, Floats]:
    """Return times and the cumulative distance at each. A gap counts as a straight line."""
    steps = np.floor(track.time / _DISTANCE_STEP_S + 1e-6)
    rows = np.concatenate([[0], np.flatnonzero(steps[1:] != steps[:-1]) + 1, [-1]])
    points = track.x[rows] + 1j * track.y[rows]
    return track.time[rows], np.append(0, np.cumsum(np.abs(points[1:] - points[:-1])))


def _compute_missing_fraction(track: Track) -> float:
    """Count both rows without a position and rows omitted in gaps between timestamps."""
    intervals, expected_count = np.diff(track.time), float(len(track))
    if len(intervals) and intervals.max() > _GAP_RATIO * intervals.min():
        ratios = intervals / (compute_median_interval(track.time) or 1.0)
        expected_count += float((np.round(ratios[ratios > _GAP_RATIO]) - 1).sum())
    return 1 - len(track.drop_missing()) / expected_count


def _to_percent(part: float, total: float) -> float | None:
    return float(100 * part / total) if total else None
