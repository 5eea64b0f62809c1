"""A whole trial in one compiled loop: the graph's plant, policies and motion, without ROS."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ethobot_core.errors import InputError
from ethobot_core.experiment.trial import Trial, make_trial_from_ticks
from ethobot_core.graph import compute_last_tick
from ethobot_core.graph.barrier import BarrierModel, filter_twists, make_barrier_model
from ethobot_core.graph.controller import load_team
from ethobot_core.kernels.jit import kernel
from ethobot_core.kernels.reference import KernelReference
from ethobot_core.kernels.structured_arrays import as_record, as_records
from ethobot_core.types import Floats
from rat_td import rig
from rat_td.channels import get_rat_channels
from rat_td.config import DT, RATE_HZ, RatsConfig, TorsoSettings
from rat_td.controllers import motion
from rat_td.controllers.behaviours import Observation
from rat_td.controllers.laws import make_robot_settings
from rat_td.controllers.user import USER_INTERFACE
from rat_td.model import Model, get_arena_size
from rat_td.robot_description import JOINT_COUNT, POSE_SIZE
from rat_td.simulation import plant
from rat_td.simulation.replayed_partner import load_replayed_poses


class Rollout(NamedTuple):
    """The signals of a trial, as [tick, rat, ...]."""

    poses: Floats
    joints: Floats
    twists: Floats
    contact_forces: Floats
    """The peak force on each robot's body since the previous tick, in N."""


def run_compiled_trial(config: RatsConfig, model: Model | None = None) -> Trial[RatsConfig]:
    """Simulate the policy, and return the trial that a bag of the same run would give."""
    rollout = simulate_rollout(config, model)
    signals = {get_rat_channels(rat).pose.topic: rollout.poses[:, rat - 1] for rat in (1, 2)}
    for index in range(config.team_size):
        channels = get_rat_channels(index + 1)
        signals[channels.joint_states.topic] = rollout.joints[:, index]
        signals[channels.cmd_vel.topic] = rollout.twists[:, index]
    return make_trial_from_ticks(config, RATE_HZ, signals)


def simulate_rollout(
    config: RatsConfig, model: Model | None = None, *, is_kinematic: bool = False
) -> Rollout:
    """Simulate the policy, with an unsaved `model` in place of `config.model` if given.

    With `is_kinematic`, the robots execute their commands exactly, which is much faster.
    """
    if config.partner_kind == "live":
        raise InputError("partner: `live` needs ROS; use `ethobot run`, or another partner")
    arena, robot_count = get_arena_size(config), config.team_size
    team = [make_robot_settings(config, index + 1) for index in range(robot_count)]
    if model is not None:
        team = [dataclasses.replace(rat, keys=rat.keys | {"model": model}) for rat in team]
    tick_count = compute_last_tick(config.duration, RATE_HZ) + 1
    shapes = (2, POSE_SIZE), (robot_count, JOINT_COUNT), (robot_count, 2), (robot_count,)
    rollout = Rollout(*(np.zeros((tick_count, *shape)) for shape in shapes))
    rollout.poses[0] = rig.draw_start_poses(arena, config.seed)
    if config.partner_kind == "replay":
        rollout.poses[:, 1] = load_replayed_poses(config)
    simulation = plant.Simulation(arena, rollout.poses[0, :robot_count])
    barrier = rig.make_barrier(config.avoidance.touch_speed)
    _run_loop(
        as_record(config.torso),
        simulation.physics,
        is_kinematic,
        *load_team(team, USER_INTERFACE),
        as_record(motion.MotionParams(config.avoidance, rig.compute_axle_bounds(arena))),
        as_records([motion.MotionState()] * robot_count),
        make_barrier_model(barrier, rig.make_bodies(robot_count), rig.make_arena(arena)),
        rollout,
    )
    return rollout


@kernel
def _run_loop(
    torso: TorsoSettings,
    physics: plant.Physics,
    is_kinematic: bool,
    law: KernelReference,
    policy_params: Any,
    policy_states: Sequence[Any],
    motion_params: motion.MotionParams,
    motion_states: Sequence[motion.MotionState],
    barrier: BarrierModel,
    rollout: Rollout,
) -> None:
    poses, joints, twists, contact_forces = rollout
    robot_count = len(motion_states)
    setpoints = np.zeros((robot_count, JOINT_COUNT))
    obstacles = np.empty(robot_count, np.int64)
    plant.read_sensors(physics, poses[0], joints[0])
    for tick in range(len(poses) - 1):
        for robot in range(robot_count):
            pose, partner = poses[tick, robot], poses[tick, 1 - robot]
            observation = Observation(tick * DT, pose, joints[tick, robot], partner)
            policy_state, state = policy_states[robot], motion_states[robot]
            law.call(policy_params, policy_state, observation, DT)
            motion.update_commands(motion_params, state, policy_state.action, observation)
            twists[tick, robot] = state.speed, state.turn_rate
            for joint in range(JOINT_COUNT):
                setpoints[robot, joint] = joints[tick + 1, robot, joint] = state.setpoints[joint]
        filter_twists(barrier, poses[tick, :robot_count], twists[tick], obstacles)
        if is_kinematic:
            for robot in range(robot_count):
                speed, turn_rate = twists[tick, robot]
                motion.integrate_pose(poses[tick, robot], speed, turn_rate, poses[tick + 1, robot])
        else:
            plant.advance_plant(torso, physics, twists[tick], setpoints)
            plant.read_sensors(physics, poses[tick + 1], joints[tick + 1])
            for robot in range(robot_count):
                contact_forces[tick + 1, robot] = physics.peak_contact_forces[robot]
