"""The grid model: a discrete simulation of the areas, without dynamics, for fast evolution."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ethobot_core.graph.controller import load_team
from ethobot_core.kernels.jit import kernel
from ethobot_core.kernels.reference import KernelReference
from ethobot_core.kernels.rng import make_rng
from ethobot_core.types import Floats
from rat_maze_ga.analysis.areas import AREA_ZONE, CENTRE, CLOSED_ZONE, NEIGHBOUR, NO_INDEX
from rat_maze_ga.analysis.transition_counts import COUNTS_SHAPE, add_visits
from rat_maze_ga.analysis.visits import Visits
from rat_maze_ga.config import MazeConfig
from rat_maze_ga.controllers import policy
from rat_maze_ga.controllers.policy import Observation, PolicyParams, PolicyState
from rat_maze_ga.model import WEIGHT_COUNTS

_CROSSING_DELAY_S = 0.3
"""The time from the continuous robot's departure until it is scored as in the next area."""
_HAS_WALL = (AREA_ZONE[:, :, None] == CLOSED_ZONE) & (NEIGHBOUR == NO_INDEX)
"""Indexed by [has_walls, area, heading]."""

_add_visits = kernel(add_visits)


class GridSimulator:
    """Runs the built-in policy of a config on the grid. An instance is not thread-safe."""

    def __init__(self, config: MazeConfig) -> None:
        settings = policy.make_robot_settings(config, np.zeros(WEIGHT_COUNTS[config.controller]))
        self._law, self._params, (self._state,) = load_team([settings])
        self.step_s = float(self._params.step_s)

    def simulate_visits(
        self, weights: Floats, duration: float, seeds: Iterable[int]
    ) -> list[Visits]:
        """Run `duration` s per seed. Each seed gives the same individual as on the robot."""
        self._state.weights[:] = weights
        has_walls, trials = bool(self._params.has_walls), []
        for seed in seeds:
            (rng_state,) = make_rng(seed, policy.ROBOT_NUMBER)
            areas, times = _run_trial(self._law, self._params, self._state, rng_state, duration)
            trials.append(Visits(areas, times, has_walls))
        return trials

    def simulate_counts(
        self, weights: Floats, duration: float, trial_count: int, seed: int
    ) -> Floats:
        """Return counts indexed by [row of `weights`, trial]. All rows use the same trial seeds."""
        rng_states = np.random.SeedSequence(seed).generate_state(trial_count, np.uint64)
        weights = np.ascontiguousarray(weights, float)
        return _run_batch(
            self._law, self._params, self._state, weights, rng_states, float(duration)
        )


@kernel
def _run_batch(
    law: KernelReference,
    params: PolicyParams,
    state: PolicyState,
    weights: Floats,
    rng_states: NDArray[np.unsignedinteger],
    duration: float,
) -> Floats:
    counts = np.zeros((len(weights), len(rng_states), *COUNTS_SHAPE))
    for row in range(len(weights)):
        for index in range(len(state.weights)):
            state.weights[index] = weights[row, index]
        for trial, rng_state in enumerate(rng_states):
            areas, times = _run_trial(law, params, state, rng_state, duration)
            _add_visits(counts[row, trial], areas, times, params.has_walls)
    return counts


@kernel
def _run_trial(
    law: KernelReference, params: PolicyParams, state: PolicyState, rng_state: int, duration: float
) -> tuple[NDArray[np.int64], Floats]:
    """Reset `state` to a new individual, and return the areas and times of its `Visits`."""
    state.rng[0], state.previous_action = rng_state, policy.STAY
    state.context[:] = 0.0
    policy.draw_traits(state.rng, state.traits)
    capacity = int(duration / params.step_s) + 3
    areas, times = np.empty(capacity, np.int64), np.empty(capacity)
    area, previous, heading = np.int64(CENTRE), np.int64(CENTRE), np.int64(0)
    areas[0], times[0] = CENTRE, 0.0
    step_count, visit_count = 0, 1
    while True:
        walls = (
            _HAS_WALL[params.has_walls, area, heading],
            _HAS_WALL[params.has_walls, area, (heading + 1) % 4],
            _HAS_WALL[params.has_walls, area, (heading + 2) % 4],
            _HAS_WALL[params.has_walls, area, (heading + 3) % 4],
        )
        observation = Observation(area, previous, heading, walls)  # type: ignore[arg-type]
        action = law.call(params, state, observation, params.step_s)
        step_count += policy.ACTION_STEP_COUNTS[action]
        arrival_time = (step_count - 1) * params.step_s + _CROSSING_DELAY_S
        if arrival_time >= duration:
            times[visit_count] = duration
            return areas[:visit_count], times[: visit_count + 1]
        heading = (heading + policy.ACTION_QUARTER_TURNS[action]) % 4
        if policy.ACTION_ADVANCES[action] and NEIGHBOUR[area, heading] != NO_INDEX:
            previous, area = area, NEIGHBOUR[area, heading]
            areas[visit_count], times[visit_count] = area, arrival_time
            visit_count += 1
