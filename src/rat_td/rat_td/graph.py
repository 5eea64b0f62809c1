"""The rats graph: a plant, and a policy node and a motion node for each robot."""

import dataclasses

from ethobot_core.config.base import needs_direct_node
from ethobot_core.graph import Command, Controller, Graph, NodeSpec
from ethobot_core.graph.controller import make_controller_spec
from ethobot_core.graph.standard_channels import make_drive_command
from rat_td import rig
from rat_td.channels import ControllerInputs, MotionInputs, get_rat_channels, get_rat_name
from rat_td.config import RATE_HZ, RatsConfig
from rat_td.controllers.laws import make_robot_settings
from rat_td.model import get_arena_size
from rat_td.nodes.controller_node import MotionController, MotionSettings, PolicyController
from rat_td.nodes.plant_node import RatsPlant, ReplayController
from rat_td.robot_description import (
    MAX_SETPOINTS,
    MAX_SPEED,
    MAX_TURN_RATE,
    MIN_SETPOINTS,
    URDF_TEXT,
    make_link_frames,
)
from rat_td.simulation.gazebo_world import make_gazebo_world


def build_graph(config: RatsConfig) -> Graph:
    """Return the nodes and channels of one trial."""
    rats = range(1, config.team_size + 1)
    robots = [get_rat_channels(rat) for rat in rats]
    sensors = tuple(channel for robot in robots for channel in (robot.pose, robot.joint_states))
    commands = tuple(command for rat in rats for command in _make_commands(rat))
    controllers = [spec for rat in rats for spec in _make_controller_specs(config, rat)]
    if config.partner_kind == "replay":
        trigger, output = get_rat_channels(1).pose, get_rat_channels(2).pose
        controllers.insert(
            0, NodeSpec("/rat_2/replay", ReplayController, config, (trigger,), (output,))
        )
    actuators = tuple(command.channel for command in commands)
    return Graph(
        rate_hz=RATE_HZ,
        duration=config.duration,
        plant=NodeSpec("/plant", RatsPlant, config, actuators, sensors),
        controllers=tuple(controllers),
        commands=commands,
        watched=sensors,
        bodies=rig.make_bodies(config.team_size),
        arena=rig.make_arena(get_arena_size(config)),
        barrier=rig.make_barrier(config.avoidance.touch_speed),
        # MuJoCo resets a state that has diverged, which moves the robots within one tick.
        divergence_speed=3 * MAX_SPEED,
        frames=tuple(
            frame
            for rat, robot in zip(rats, robots, strict=True)
            for frame in make_link_frames(get_rat_name(rat), robot.joint_states.topic)
        ),
        robot_descriptions={f"/{get_rat_name(rat)}/robot_description": URDF_TEXT for rat in rats},
        world=make_gazebo_world(config),
    )


def _make_commands(rat: int) -> tuple[Command, Command]:
    channels = get_rat_channels(rat)
    low, high = tuple(MIN_SETPOINTS.tolist()), tuple(MAX_SETPOINTS.tolist())
    drive = make_drive_command(channels.cmd_vel, MAX_SPEED, MAX_TURN_RATE)
    return drive, Command(channels.joint_command, low, high, hold_on_stop=True)


def _make_controller_specs(config: RatsConfig, rat: int) -> list[NodeSpec[Controller]]:
    name, own, is_live = get_rat_name(rat), get_rat_channels(rat), config.partner_kind == "live"
    partner = dataclasses.replace(get_rat_channels(2 if rat == 1 else 1).pose, sporadic=is_live)
    sensors = ControllerInputs(own.pose, own.joint_states, partner)
    requests = tuple(command.request for command in _make_commands(rat))
    policy = make_robot_settings(config, rat)
    if needs_direct_node(policy.controller):  # It replaces both of the robot's nodes.
        return [
            make_controller_spec(f"/{name}/controller", PolicyController, policy, sensors, requests)
        ]
    motion = MotionSettings(get_arena_size(config), config.avoidance, is_live)
    return [
        NodeSpec(f"/{name}/policy", PolicyController, policy, sensors, (own.action,)),
        NodeSpec(
            f"/{name}/motion",
            MotionController,
            motion,
            MotionInputs(own.action, *sensors),
            requests,
        ),
    ]
