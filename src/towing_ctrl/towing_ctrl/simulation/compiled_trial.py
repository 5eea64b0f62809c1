"""Trials in a compiled loop, with the same plant and control laws as the graph."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ethobot_core.experiment.trial import Trial, make_trial_from_ticks
from ethobot_core.graph import compute_last_tick
from ethobot_core.graph.barrier import BarrierModel, filter_twists, make_barrier_model
from ethobot_core.graph.controller import load_team
from ethobot_core.kernels.borrow import borrow_arrays
from ethobot_core.kernels.jit import kernel
from ethobot_core.kernels.reference import KernelReference
from ethobot_core.kernels.structured_arrays import as_record, stack_records
from ethobot_core.messages import YAW, X, Y
from ethobot_core.types import Floats, Ints
from towing_ctrl.channels import LOAD_POSE, get_robot_channels
from towing_ctrl.config import RATE_HZ, TowingConfig
from towing_ctrl.controllers.user import USER_INTERFACE, to_twist
from towing_ctrl.nodes.controller_node import make_robot_settings
from towing_ctrl.rig import BARRIER, make_bodies
from towing_ctrl.simulation.plant import PlantBatch, advance_plants
from towing_ctrl.simulation.sensors import read_sensors
from towing_ctrl.simulation.state import make_initial_state


class _TrialLog(NamedTuple):
    """Signals by trial and tick. Poses and commands are those of the load, then of each robot."""

    poses: Floats
    forces: Floats
    angles: Floats
    commands: Floats


def run_compiled_trial(config: TowingConfig) -> Trial[TowingConfig]:
    """Simulate a trial, and return its poses, rope values and commands."""
    return run_compiled_batch([config])[0]


def run_compiled_batch(configs: Sequence[TowingConfig]) -> list[Trial[TowingConfig]]:
    """Simulate trials that differ only in their seed, together and with the same results."""
    first, team_size = configs[0], configs[0].team_size
    teams = [
        load_team([make_robot_settings(config, i + 1) for i in range(team_size)], USER_INTERFACE)
        for config in configs
    ]
    plants = [(as_record(config.plant), *make_initial_state(config)) for config in configs]
    shape = len(configs), compute_last_tick(first.duration, RATE_HZ) + 1
    widths = (team_size + 1, 4), (team_size,), (team_size,), (team_size + 1, 2)
    log = _TrialLog(*(np.zeros((*shape, *width)) for width in widths))
    tick_counts = _run_loop(
        cast(PlantBatch, tuple(map(stack_records, zip(*plants, strict=True)))),
        teams[0].law,
        teams[0].params,
        stack_records([team.states for team in teams]),
        make_barrier_model(BARRIER, make_bodies(first), ()),
        first.distance or math.inf,
        log,
    )
    return [
        _make_trial(config, _TrialLog(*(rows[index, : tick_counts[index]] for rows in log)))
        for index, config in enumerate(configs)
    ]


def _make_trial(config: TowingConfig, log: _TrialLog) -> Trial[TowingConfig]:
    values_by_topic = {LOAD_POSE.topic: log.poses[:, 0]}
    for index in range(config.team_size):
        channels = get_robot_channels(index + 1)
        values_by_topic[channels.pose.topic] = log.poses[:, index + 1]
        values_by_topic[channels.inputs.rope_force.topic] = log.forces[:, index, None]
        values_by_topic[channels.inputs.rope_angle.topic] = log.angles[:, index, None]
        values_by_topic[channels.cmd_vel.topic] = log.commands[:, index + 1]
    return make_trial_from_ticks(config, RATE_HZ, values_by_topic)


@kernel
def _run_loop(
    batch: PlantBatch,
    law: KernelReference,
    params: Any,
    states: Any,
    barrier: BarrierModel,
    goal_x: float,
    log: _TrialLog,
) -> Ints:
    """Fill `log`, and return each trial's tick count."""
    batch, states, barrier, log = borrow_arrays((batch, states, barrier, log))
    (plants, loads, teams), (poses, forces, angles, commands) = batch, log
    trial_count, max_tick_count, team_size = forces.shape
    tick_counts, running = np.zeros(trial_count, np.int64), np.arange(trial_count)
    twists, obstacles = np.empty((trial_count, team_size, 2)), np.empty(team_size + 1, np.int64)
    running_count = trial_count
    for tick in range(max_tick_count):
        candidate_count, running_count = running_count, 0
        for candidate in range(candidate_count):
            trial = running[candidate]
            load, pose, command = loads[trial], poses[trial, tick], commands[trial, tick]
            is_last = tick == max_tick_count - 1 or load.x >= goal_x
            pose[0, X], pose[0, Y], pose[0, YAW] = load.x, load.y, load.yaw
            for index in range(team_size):
                robot, body = teams[trial, index], index + 1
                pose[body, X], pose[body, Y], pose[body, YAW] = robot.x, robot.y, robot.yaw
                observation = read_sensors(plants[trial], load, robot)[0]
                forces[trial, tick, index] = observation.force
                angles[trial, tick, index] = observation.angle
                if not is_last:
                    action = law.call(params, states[trial, index], observation, 1 / RATE_HZ)
                    command[body, 0], command[body, 1] = to_twist(action)
            tick_counts[trial] += 1
            if not is_last:
                filter_twists(barrier, pose, command, obstacles)
                for index in range(team_size):
                    twists[trial, index, 0] = command[index + 1, 0]
                    twists[trial, index, 1] = command[index + 1, 1]
                running[running_count], running_count = trial, running_count + 1
        if running_count == 0:
            break
        advance_plants(batch, twists, running[:running_count], 1 / RATE_HZ)
    return tick_counts
