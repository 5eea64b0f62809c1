"""Counts of exits and dwell times per Markov state, and the statistics derived from them.

A Markov state is an area with the direction of arrival; the two arms of each type are pooled.
States 0 to 19 are (open, closed) x (outward, inward) x depth. States 20 and 21 are the centre,
entered from an open and from a closed arm. A `counts` array has one row per state, and summarises
a trial of an animal, the robot or the grid model.
"""

import numpy as np
from numpy.typing import NDArray

from ethobot_core.types import Floats
from rat_maze_ga.analysis.areas import (
    AREA_ARM,
    AREA_COUNT,
    AREA_DEPTH,
    AREAS_PER_ARM,
    ARM_COUNT,
    CENTRE,
    CENTRE_ZONE,
    CLOSED_ZONE,
    HEADING_BETWEEN,
    NEIGHBOUR,
    NO_INDEX,
    OPEN_ZONE,
)

FIRST_CENTRE_STATE = 4 * AREAS_PER_ARM
STATE_COUNT = FIRST_CENTRE_STATE + 2

AHEAD, BACK, SIDEWAYS, TIME, ARRIVALS, FIRST_DWELL_BIN = range(6)
"""The columns of `counts`: three exits, time in s, arrivals, then a histogram of dwell times."""
EXIT_COUNT = 3
DWELL_EDGES_S = (0.75, 1.75, 4.25, 10.25)
COUNTS_SHAPE = (STATE_COUNT, FIRST_DWELL_BIN + len(DWELL_EDGES_S) + 1)
_EXIT_BY_QUARTER_TURNS = (AHEAD, SIDEWAYS, BACK, SIDEWAYS)

STATISTIC_NAMES = (
    *("entries_open", "entries_closed", "time_open_s", "time_closed_s", "time_centre_s"),
    *("extremity_open", "extremity_closed", "transitions_open", "transitions_closed"),
)


def _compute_state(has_walls: int, area: int, heading: int) -> int:
    if area == CENTRE:
        return FIRST_CENTRE_STATE + has_walls * heading % 2
    is_closed, is_inward = has_walls * AREA_ARM[area] % 2, heading != AREA_ARM[area]
    return int(AREAS_PER_ARM * (2 * is_closed + is_inward) + AREA_DEPTH[area] - 1)


MARKOV_STATE = np.vectorize(_compute_state)(*np.indices((2, AREA_COUNT, ARM_COUNT)))
"""The state, indexed by [has_walls, area, heading]."""


def _build_next_states() -> NDArray[np.int64]:
    states, next_states = MARKOV_STATE[1], np.full((STATE_COUNT, EXIT_COUNT), NO_INDEX)
    for area, heading_in, heading_out in np.ndindex(AREA_COUNT, ARM_COUNT, ARM_COUNT):
        is_along_arm = area == CENTRE or heading_in % 2 == AREA_ARM[area] % 2
        if is_along_arm and (next_area := NEIGHBOUR[area, heading_out]) != NO_INDEX:
            exit_index = _EXIT_BY_QUARTER_TURNS[(heading_out - heading_in) % ARM_COUNT]
            next_states[states[area, heading_in], exit_index] = states[next_area, heading_out]
    return next_states


NEXT_STATE = _build_next_states()
"""The next state in the standard maze or `NO_INDEX`, indexed by [state, exit]."""
STATE_ZONE = np.repeat([OPEN_ZONE, CLOSED_ZONE, CENTRE_ZONE], [2 * AREAS_PER_ARM] * 2 + [2])
_STATE_POSITION = np.array([*np.tile(range(1, 6), 2), *np.tile(range(6, 11), 2), 0, 0])
"""Each state without its direction: 0 is the centre, 1 to 5 are open and 6 to 10 are closed."""


def add_visits(counts: Floats, areas: NDArray[np.int64], times: Floats, has_walls: int) -> None:
    """Add the fields of a `Visits` to `counts`. This runs both as plain Python and compiled."""
    last_index = len(areas) - 1
    # The first arrival is not observed, so the first move counts as AHEAD.
    heading_in = HEADING_BETWEEN[areas[0], areas[1]] if last_index and areas[0] != CENTRE else 0
    for index in range(last_index + 1):
        state = MARKOV_STATE[has_walls, areas[index], heading_in]
        dwell_s = times[index + 1] - times[index]
        counts[state, TIME] += dwell_s
        counts[state, ARRIVALS] += index > 0
        dwell_bin = FIRST_DWELL_BIN
        for edge in DWELL_EDGES_S:
            dwell_bin += int(dwell_s > edge)
        counts[state, dwell_bin] += 1
        if index < last_index:
            heading_out = HEADING_BETWEEN[areas[index], areas[index + 1]]
            counts[state, _EXIT_BY_QUARTER_TURNS[(heading_out - heading_in) % ARM_COUNT]] += 1
            heading_in = heading_out


def compute_statistics(counts: Floats) -> Floats:
    """Compute the paper's nine statistics, ordered as `STATISTIC_NAMES`. Leading axes are kept."""
    arms = counts[..., :FIRST_CENTRE_STATE, :].reshape(*counts.shape[:-2], 2, 2 * AREAS_PER_ARM, -1)
    arrivals = arms[..., ARRIVALS]
    centre_s = counts[..., FIRST_CENTRE_STATE:, TIME].sum(axis=-1, keepdims=True)
    entries, extremity = arrivals[..., 0], arrivals[..., AREAS_PER_ARM - 1]
    transitions = arrivals.sum(axis=-1) - entries
    return np.concatenate([entries, arms[..., TIME].sum(-1), centre_s, extremity, transitions], -1)


def compute_reversal_rate(counts: Floats) -> float:
    """Compute the fraction of exits from depths 1 to 4 that go back. NaN if there is no exit."""
    exits = counts[_STATE_POSITION % AREAS_PER_ARM > 0, :EXIT_COUNT]
    return float(exits[:, BACK].sum() / exits.sum()) if exits.any() else np.nan


def compute_transition_matrix(counts: Floats) -> Floats:
    """Compute transition probabilities, indexed by [from, to]. A row without exits is NaN."""
    matrix = np.zeros((_STATE_POSITION.max() + 1,) * 2)
    states, exits = np.nonzero(NEXT_STATE != NO_INDEX)
    cells = _STATE_POSITION[states], _STATE_POSITION[NEXT_STATE[states, exits]]
    np.add.at(matrix, cells, counts[states, exits])
    totals = matrix.sum(axis=1, keepdims=True)
    return matrix / np.where(totals > 0, totals, np.nan)


def compute_dwell_distribution(counts: Floats) -> Floats:
    """Compute the fraction of visits in each dwell-time bin of `DWELL_EDGES_S`."""
    histogram: Floats = counts[:, FIRST_DWELL_BIN:].sum(axis=0)
    return histogram / float(histogram.sum())
