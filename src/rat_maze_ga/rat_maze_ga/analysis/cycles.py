"""Detection of the periodic movement into which the paper's robots fell."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ethobot_core.types import Floats
from rat_maze_ga.analysis.visits import Visits
from rat_maze_ga.config import MazeConfig
from rat_maze_ga.simulation.grid import GridSimulator

STEP_COUNT = 3000
_MIN_REPETITIONS = 3


class Cycles(NamedTuple):
    """The result of `find_cycles`."""

    run_count: int
    lengths: list[int]
    """The period in moves, for each run that ended in a cycle."""

    def to_dict(self) -> dict[str, Any]:
        by_moves = dict(Counter(self.lengths))
        return {"steps": STEP_COUNT, "runs": self.run_count, "by_moves": by_moves}


def find_cycle_length(visits: Visits) -> int | None:
    """Return the period in moves of a trial's second half: 0 without moves, None if aperiodic."""
    tail = visits.areas[visits.times[:-1] > visits.times[-1] / 2]
    if not len(tail):
        return 0
    for period in np.flatnonzero(tail[: len(tail) // _MIN_REPETITIONS + 1] == tail[0])[1:]:
        if np.array_equal(tail[period:], tail[:-period]):
            return int(period)
    return None


def find_cycles(config: MazeConfig, weights: Floats, run_count: int = 200) -> Cycles:
    """Simulate runs of `STEP_COUNT` steps on the grid, with seeds from `config.seed` upward."""
    run_count = 1 if config.controller == "paper" else run_count  # `paper` is deterministic.
    grid, seeds = GridSimulator(config), range(config.seed, config.seed + run_count)
    lengths = map(find_cycle_length, grid.simulate_visits(weights, STEP_COUNT * grid.step_s, seeds))
    return Cycles(run_count, [length for length in lengths if length is not None])
