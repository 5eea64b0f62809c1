"""The maze's default reward, and its plant for a vector environment."""

from typing import Any

import numpy as np

from ethobot_core.experiment.learning import Learning, Transition, VectorPlant
from ethobot_core.experiment.vector_simulation import write_signals
from ethobot_core.kernels.jit import inline_kernel
from ethobot_core.kernels.structured_arrays import as_record
from ethobot_core.types import Floats, Ints
from rat_maze_ga.channels import RAT_POSE
from rat_maze_ga.config import MazeConfig
from rat_maze_ga.simulation.plant import advance_plant, make_initial_state
from rat_maze_ga.simulation.sensors import read_sensors


def compute_travel_reward(transition: Transition) -> Floats:
    """Return the distance that the robot travelled, in m."""
    step = transition.after[RAT_POSE.topic][:, :2] - transition.before[RAT_POSE.topic][:, :2]
    return np.asarray(np.hypot(*step.T))


def _make_state(config: MazeConfig) -> tuple[Any, ...]:
    return (as_record(make_initial_state(config)),)


@inline_kernel
def _advance(state: tuple[Any, ...], commands: Floats, trials: Ints, dt: float) -> None:
    for trial in trials:
        advance_plant(state[0][trial], commands[trial, 0, 0], commands[trial, 0, 1], dt)


@inline_kernel
def _sense(state: tuple[Any, ...], trial: int, signals: Floats) -> bool:
    plant = state[0][trial]
    ranges, floor, speed, turn_rate = read_sensors(plant)
    column = write_signals(signals, trial, 0, (plant.x, plant.y, plant.z, plant.yaw))
    column = write_signals(signals, trial, column, ranges)
    column = write_signals(signals, trial, column, floor)
    write_signals(signals, trial, column, (speed, turn_rate))
    return bool(plant.z < 0)


LEARNING = Learning(compute_travel_reward, VectorPlant(_make_state, _advance, _sense))
