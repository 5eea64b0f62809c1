"""The training scenarios and cost function of each preset."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ethobot_core.config import apply_overrides
from ethobot_core.types import Floats
from gfs_cable.analysis.metrics import TARGET_RADIUS_M
from gfs_cable.config import CableConfig, SensorSettings
from gfs_cable.controllers import fuzzy
from gfs_cable.controllers.limiter import make_limiter
from gfs_cable.fuzzy.rule_base import RuleBase
from gfs_cable.training.batch import Batch, BatchResults

_CAMERA = SensorSettings(noise=0.001, rate=30.0, delay=1)
_ROBOT_FAILURE = {"failure.robot": 1, "failure.time": 2.0}
_TRAINING_STREAM = 1
"""Separates the random training scenarios from those that any `seed` generates."""
# Training integrates more coarsely than scoring does.
_PHASE_STEP_RAD, _MAX_STEP_S = 0.25, 0.005


class ScenarioGroup(NamedTuple):
    """Training scenarios that are drawn with the same config overrides."""

    scenario_count: int
    weight: float
    """Scales each scenario's distance cost, but not its penalties in `compute_robust_cost`."""
    overrides: Mapping[str, Any]
    jump_time: float = 0.0
    """The time in s at which the target jumps."""


def _make_overrides(
    robots: int, duration: float, reach: tuple[float, float], **keys: Any
) -> dict[str, Any]:
    return {"robots": robots, "duration": duration, "reach": reach, **keys}


# Large teams settle quickly and are expensive to simulate, so their trials are short. Three robots
# lose a target near the edge only after the pretension has decayed, so their trials are long.
ROBUST_GROUPS = (
    ScenarioGroup(4, 1.0, _make_overrides(3, 8.0, (0.1, 0.8))),
    ScenarioGroup(3, 1.3, _make_overrides(5, 5.0, (0.1, 0.8))),
    ScenarioGroup(2, 2.0, _make_overrides(10, 3.0, (0.1, 0.8))),
    ScenarioGroup(1, 3.0, _make_overrides(25, 2.5, (0.1, 0.8))),
    ScenarioGroup(5, 0.02, _make_overrides(3, 20.0, (0.88, 0.96))),
    ScenarioGroup(1, 0.02, _make_overrides(10, 2.5, (0.6, 0.95))),
    ScenarioGroup(1, 0.02, _make_overrides(5, 8.0, (0.5, 0.8), **_ROBOT_FAILURE)),
    ScenarioGroup(1, 0.02, _make_overrides(3, 10.0, (0.5, 0.8)), jump_time=4.0),
    ScenarioGroup(1, 0.02, _make_overrides(5, 4.0, (0.5, 0.8)), jump_time=0.6),
    ScenarioGroup(1, 0.1, _make_overrides(25, 5.0, (0.1, 0.8), sensor=_CAMERA)),
)
PAPER_GROUPS = (
    ScenarioGroup(1, 1.0, _make_overrides(5, 20.0, (0.0, 0.8), topology="symmetric", surge=None)),
)


def compute_paper_cost(results: BatchResults, weights: Floats) -> float:
    """Return the weighted mean of eq. 10."""
    return float(np.average(results.cost, weights=weights))


def compute_robust_cost(results: BatchResults, weights: Floats) -> float:
    """Return eq. 10 extrapolated from short trials, with ramp penalties instead of steps.

    The ramps start before the target is lost or a constraint is violated, so the trained
    controller keeps a margin for scenarios outside the training set.
    """
    extrapolated_cost = np.minimum(results.distance_integral + 16.0 * results.final_error, 1.5)
    drift_penalty = 0.3 * np.clip(results.final_error / TARGET_RADIUS_M / 2 - 0.25, 0, 1)
    limit_ramp = np.clip((results.constraint_ratio - 0.95) / 0.05, 0, 1)
    limit_penalty = 0.5 * limit_ramp + 0.5 * (results.remaining_s > 0)
    costs = weights * extrapolated_cost + drift_penalty + limit_penalty
    return float(np.sum(costs) / weights.sum())


@dataclass(frozen=True)
class Objective:
    """A picklable cost function over `scenario_count` scenarios, cycling through `groups`."""

    identity: str
    scenario_count: int
    config: CableConfig = field(compare=False)
    groups: Sequence[ScenarioGroup] = field(compare=False)
    decode: Callable[[Floats, str], RuleBase] = field(compare=False)
    compute_cost: Callable[[BatchResults, Floats], float] = field(compare=False)
    fixed_seed: int | None = None
    """If set, every generation is evaluated on the same scenarios."""

    def __call__(self, genomes: Floats, seed: int) -> Floats:
        batch, weights = _sample_batch(self, seed if self.fixed_seed is None else self.fixed_seed)
        config, _ = _list_scenarios(self)[0]
        limiter = make_limiter(config.plant, config.limits, config.surge)
        rule_bases = (self.decode(genome, self.config.training.defuzzifier) for genome in genomes)
        results = (batch.run(fuzzy.LAW, fuzzy.make_params(rules, limiter)) for rules in rule_bases)
        return np.array([self.compute_cost(result, weights) for result in results])


@functools.lru_cache(maxsize=4)
def _sample_batch(objective: Objective, seed: int) -> tuple[Batch, Floats]:
    configs, groups = zip(*_list_scenarios(objective), strict=True)
    rng = np.random.default_rng([seed, _TRAINING_STREAM])
    batch = Batch(configs, rng, [group.jump_time for group in groups])
    return batch, np.array([group.weight for group in groups])


@functools.lru_cache(maxsize=4)
def _list_scenarios(objective: Objective) -> list[tuple[CableConfig, ScenarioGroup]]:
    cycle = [group for group in objective.groups for _ in range(group.scenario_count)]
    groups = (cycle[index % len(cycle)] for index in range(objective.scenario_count))
    return [(_make_config(objective.config, group, i), group) for i, group in enumerate(groups)]


def _make_config(config: CableConfig, group: ScenarioGroup, index: int) -> CableConfig:
    """Combine the user's rig and sensor with the group's team and task."""
    overrides = {"topology": "asymmetric" if index % 3 else "symmetric", **group.overrides}
    if config.sensor != SensorSettings():
        overrides.pop("sensor", None)
    max_frequency = config.plant.compute_max_frequency(overrides["robots"])
    overrides["plant.step"] = min(_PHASE_STEP_RAD / max_frequency, _MAX_STEP_S)
    rig = {key: getattr(config, key) for key in ("radius", "surge", "sensor", "limits", "plant")}
    return apply_overrides(CableConfig(robots=3, **rig), overrides)
