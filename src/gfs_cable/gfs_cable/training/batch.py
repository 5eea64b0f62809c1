"""Packs scenarios into arrays, so that one compiled call runs a controller on all of them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ethobot_core.graph.controller import ControlLaw
from ethobot_core.kernels.jit import kernel
from ethobot_core.kernels.structured_arrays import as_records, stack_records
from ethobot_core.messages import X, Y
from ethobot_core.types import Floats, Ints
from gfs_cable.analysis.metrics import FINAL_WINDOW_S, PENALTY, integrate_distance
from gfs_cable.config import RATE_HZ, CableConfig
from gfs_cable.controllers.limiter import LimiterState
from gfs_cable.simulation import plant
from gfs_cable.simulation.compiled_trial import Rigs, make_log, make_rigs, run_loop

_INITIAL_TARGET_REACH = 0.8


class BatchResults(NamedTuple):
    """The metrics of a batch, with one value per scenario."""

    distance_integral: Floats
    final_error: Floats
    remaining_s: Floats
    """The time by which a violated constraint shortened the trial."""
    constraint_ratio: Floats

    @property
    def cost(self) -> Floats:
        """The cost of eq. 10, in m s."""
        return self.distance_integral + PENALTY * self.remaining_s


_METRIC_COUNT = len(BatchResults._fields)


class _Group(NamedTuple):
    """The scenarios with one team size."""

    indices: Ints
    rigs: Rigs
    states: Any
    targets: Floats


class Batch:
    """One scenario per config. Until its `jump_times` entry (s), a target is at a random point."""

    def __init__(
        self,
        configs: Sequence[CableConfig],
        rng: np.random.Generator,
        jump_times: Sequence[float] = (),
    ) -> None:
        scenarios, initial_targets, camera_seeds = [], [], []
        for config in configs:
            scenarios.append(scenario := config.make_scenario(rng))
            bearing = rng.uniform(0, 2 * math.pi)
            initial_targets.append(scenario.workspace.compute_point(_INITIAL_TARGET_REACH, bearing))
            camera_seeds.append(int(rng.integers(2**32)))
        sizes = np.array([config.team_size for config in configs])
        jump_ticks = [round(time * RATE_HZ) for time in jump_times or [0.0] * len(configs)]
        self._count, self._groups = len(configs), []
        for size in np.unique(sizes):
            indices = np.flatnonzero(sizes == size)
            rows = [(configs[i], scenarios[i], camera_seeds[i]) for i in indices.tolist()]
            rigs = make_rigs(*zip(*rows, strict=True))
            targets = np.empty((len(indices), rigs.last_ticks.max() + 1, 2))
            for path, index in zip(targets, indices, strict=True):
                path[:] = scenarios[index].target
                path[: jump_ticks[index]] = initial_targets[index]
            states = stack_records([as_records([LimiterState()] * size)] * len(indices))
            self._groups.append(_Group(indices, rigs, states, targets))

    def run(self, law: ControlLaw, law_params: Any) -> BatchResults:
        """Run every scenario from its initial state, with `law_params` as a record."""
        results = np.empty((_METRIC_COUNT, self._count))
        for indices, initial_rigs, states, targets in self._groups:
            rigs = Rigs._make(map(np.array, initial_rigs))
            log = make_log(rigs)
            tick_counts = run_loop(rigs, law.reference, law_params, states.copy(), targets, log)
            results[:, indices] = _score_scenarios(rigs, targets, log.ground_truth, tick_counts)
        return BatchResults(*results)


@kernel
def _score_scenarios(rigs: Rigs, targets: Floats, truth: Floats, tick_counts: Ints) -> Floats:
    """Return one row per field of `BatchResults`."""
    results = np.empty((_METRIC_COUNT, len(tick_counts)))
    for trial, tick_count in enumerate(tick_counts):
        time, distance = np.empty(tick_count), np.empty(tick_count)
        for tick in range(tick_count):
            dx = truth[trial, tick, X] - targets[trial, tick, X]
            dy = truth[trial, tick, Y] - targets[trial, tick, Y]
            time[tick], distance[tick] = tick / RATE_HZ, math.sqrt(dx**2 + dy**2)
        integral, error = integrate_distance(time, distance, min(FINAL_WINDOW_S, time[-1] / 4))
        remaining_s = (rigs.last_ticks[trial] + 1 - tick_count) / RATE_HZ
        ratio = plant.compute_constraint_ratio(rigs.params[trial], rigs.effectors[trial])
        for row, value in enumerate((integral, error, remaining_s, ratio)):
            results[row, trial] = value
    return results
