"""The cable experiment's default reward, and its plant for a vector environment."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ethobot_core.experiment.learning import Learning, Transition, VectorPlant
from ethobot_core.experiment.vector_simulation import write_signals
from ethobot_core.kernels.jit import inline_kernel
from ethobot_core.kernels.structured_arrays import as_record
from ethobot_core.types import Floats, Ints
from gfs_cable.analysis.metrics import PENALTY
from gfs_cable.channels import GROUND_TRUTH, TARGET_POSE
from gfs_cable.config import RATE_HZ, CableConfig, CircleSettings
from gfs_cable.simulation import plant
from gfs_cable.simulation.sensors import make_camera, measure_position


@dataclass(frozen=True)
class _Target:
    x: float
    y: float
    circle: CircleSettings


def compute_tracking_reward(transition: Transition) -> Floats:
    """Return the negative of this step's part of the cost of eq. 10, in m s."""
    before, after = (
        np.hypot(*(signals[GROUND_TRUTH.topic][:, :2] - signals[TARGET_POSE.topic][:, :2]).T)
        for signals in (transition.before, transition.after)
    )
    return np.asarray(-transition.dt * (before + after) / 2 - PENALTY * transition.remaining_s)


def _make_state(config: CableConfig) -> tuple[Any, ...]:
    scenario = config.make_scenario()
    x, y = scenario.target.tolist()
    return (
        plant.make_params(config),
        *plant.make_initial_state(config, scenario),
        make_camera(config.sensor, scenario.start, config.seed),
        as_record(_Target(x, y, config.circle)),
    )


@inline_kernel
def _advance(state: tuple[Any, ...], commands: Floats, trials: Ints, dt: float) -> None:
    params, effectors, teams, _, _ = state
    for trial in trials:
        for index in range(teams.shape[1]):
            teams[trial, index].voltage = commands[trial, index, 0]
    plant.advance_plants(params, effectors, teams, trials)


@inline_kernel
def _sense(state: tuple[Any, ...], trial: int, signals: Floats) -> bool:
    all_params, effectors, teams, cameras, targets = state
    params, effector, target = all_params[trial], effectors[trial], targets[trial]
    x, y = measure_position(cameras[trial], effector)
    column = write_signals(signals, trial, 0, (x, y, 0.0, 0.0))
    column = write_signals(signals, trial, column, plant.read_ground_truth(effector))
    for index in range(teams.shape[1]):
        signals[trial, column + index] = plant.read_tension(params, effector, teams[trial, index])
    radius, angle = (
        target.circle.radius,
        2 * math.pi / target.circle.period * (effector.tick / RATE_HZ),
    )
    pose = target.x + radius * math.cos(angle), target.y + radius * math.sin(angle), 0.0, 0.0
    write_signals(signals, trial, column + teams.shape[1], pose)
    return plant.is_constraint_violated(params, effector)


LEARNING = Learning(
    compute_tracking_reward, VectorPlant(_make_state, _advance, _sense, is_graph_seeded=True)
)
