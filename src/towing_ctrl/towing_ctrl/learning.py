"""The towing experiment's default reward, and its plant for a vector environment."""

import math
from typing import Any

import numpy as np

from ethobot_core.experiment.learning import Learning, Transition, VectorPlant
from ethobot_core.experiment.vector_simulation import write_signals
from ethobot_core.kernels.jit import inline_kernel
from ethobot_core.kernels.structured_arrays import as_record
from ethobot_core.messages import YAW, X
from ethobot_core.types import Floats, Ints
from towing_ctrl.channels import LOAD_POSE
from towing_ctrl.config import TowingConfig
from towing_ctrl.simulation.plant import advance_plants
from towing_ctrl.simulation.sensors import read_sensors
from towing_ctrl.simulation.state import make_initial_state

_ROTATION_COST = 0.1
"""In m/s per rad."""


def compute_towing_reward(transition: Transition) -> Floats:
    """Return the load's progress along x in m, less a cost for its rotation.

    A failure is charged a rotation of π for the remaining time.
    """
    before, after = transition.before[LOAD_POSE.topic], transition.after[LOAD_POSE.topic]
    rotation = np.abs(after[:, YAW]) * transition.dt
    rotation += math.pi * transition.has_failed * transition.remaining_s
    return np.asarray(after[:, X] - before[:, X] - _ROTATION_COST * rotation)


def _make_state(config: TowingConfig) -> tuple[Any, ...]:
    return as_record(config.plant), *make_initial_state(config), config.distance or math.inf


@inline_kernel
def _advance(state: tuple[Any, ...], commands: Floats, trials: Ints, dt: float) -> None:
    plants, loads, teams, _ = state
    advance_plants((plants, loads, teams), commands, trials, dt)


@inline_kernel
def _sense(state: tuple[Any, ...], trial: int, signals: Floats) -> bool:
    plants, loads, teams, goals = state
    load = loads[trial]
    column = write_signals(signals, trial, 0, (load.x, load.y, 0.0, load.yaw))
    for index in range(teams.shape[1]):
        robot = teams[trial, index]
        (force, angle, speed), force_counts, pot_counts = read_sensors(plants[trial], load, robot)
        column = write_signals(signals, trial, column, (robot.x, robot.y, 0.0, robot.yaw))
        readings = force, angle, speed, robot.yaw_rate, force_counts, pot_counts
        column = write_signals(signals, trial, column, readings)
    return bool(load.x >= goals[trial])


LEARNING = Learning(compute_towing_reward, VectorPlant(_make_state, _advance, _sense))
