"""A trial in one compiled loop: the graph's plant and controller, without ROS."""

from typing import Any

import numpy as np

from ethobot_core.experiment.trial import Trial, make_trial_from_ticks
from ethobot_core.graph import compute_last_tick
from ethobot_core.graph.barrier import BarrierModel, filter_twists, make_barrier_model
from ethobot_core.graph.controller import load_team
from ethobot_core.kernels.jit import kernel
from ethobot_core.kernels.reference import KernelReference
from ethobot_core.kernels.structured_arrays import as_record
from ethobot_core.types import Floats
from rat_maze_ga import rig
from rat_maze_ga.channels import CMD_VEL, INTERNALS, LOST_LIMIT, RAT_POSE
from rat_maze_ga.config import RATE_HZ, MazeConfig
from rat_maze_ga.controllers import motion
from rat_maze_ga.controllers.policy import PAPER_STEP_S, make_robot_settings
from rat_maze_ga.controllers.user import USER_INTERFACE
from rat_maze_ga.model import load_weights
from rat_maze_ga.simulation.plant import PlantState, advance_plant, make_initial_state
from rat_maze_ga.simulation.sensors import read_sensors

_INTERNALS_SIZE = len(INTERNALS.codec.names)


def find_lost_time(trial: Trial[MazeConfig]) -> float | None:
    """Return the time in s at which the motion layer latched `lost`, or None."""
    time, internals = trial.signals[INTERNALS.topic]
    is_lost = internals[:, INTERNALS.codec.names.index(LOST_LIMIT.value_name)]
    return float(time[is_lost.argmax()]) if is_lost[-1] else None


def run_compiled_trial(config: MazeConfig) -> Trial[MazeConfig]:
    """Run a trial in which a lost robot remains stationary until `duration` has elapsed."""
    weights = None if config.controller_file else load_weights(config)
    law, params, states = load_team([make_robot_settings(config, weights)], USER_INTERFACE)
    step_s, weights_sum = (
        (PAPER_STEP_S, 0.0) if weights is None else (params.step_s, states[0].weights.sum())
    )
    poses, commands, internals = _run_loop(
        as_record(make_initial_state(config)),
        as_record(motion.MotionState(config.maze, config.motion, step_s)),
        law,
        params,
        states[0],
        weights_sum,
        make_barrier_model(rig.BARRIER, [rig.BODY], rig.make_arena(config.maze)),
        compute_last_tick(config.duration, RATE_HZ),
    )
    values = {RAT_POSE.topic: poses, CMD_VEL.topic: commands, INTERNALS.topic: internals}
    return make_trial_from_ticks(config, RATE_HZ, values)


@kernel
def _run_loop(
    plant: PlantState,
    motion_state: motion.MotionState,
    law: KernelReference,
    params: Any,
    policy_state: Any,
    weights_sum: float,
    barrier: BarrierModel,
    last_tick: int,
) -> tuple[Floats, Floats, Floats]:
    poses, commands = np.zeros((last_tick + 1, 4)), np.zeros((last_tick + 1, 2))
    internals = np.zeros((last_tick + 1, _INTERNALS_SIZE))
    obstacles = np.empty(1, np.int64)
    for tick in range(last_tick + 1):
        for index, value in enumerate((plant.x, plant.y, plant.z, plant.yaw)):
            poses[tick, index] = value
        readings = read_sensors(plant)
        if motion.update_state(motion_state, readings, tick / RATE_HZ):
            observation = motion.make_observation(motion_state, readings)
            action = law.call(params, policy_state, observation, motion_state.step_s)
            motion.start_action(motion_state, action)
        speed, turn_rate = motion.compute_command(motion_state, readings)
        for index, value in enumerate(motion.get_internals(motion_state, weights_sum)):
            internals[tick, index] = value
        if tick == last_tick or plant.z < 0:
            break
        commands[tick, 0], commands[tick, 1] = speed, turn_rate
        filter_twists(barrier, poses[tick : tick + 1], commands[tick : tick + 1], obstacles)
        advance_plant(plant, commands[tick, 0], commands[tick, 1], 1 / RATE_HZ)
    return poses[: tick + 1], commands[: tick + 1], internals[: tick + 1]
