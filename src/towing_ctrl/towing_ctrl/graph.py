"""The towing graph: a plant, and for each robot a controller that subscribes to its own sensors."""

import functools
from collections.abc import Sequence

from ethobot_core.graph import Channel, Controller, Graph, NodeSpec
from ethobot_core.graph.controller import make_controller_spec
from ethobot_core.graph.scene import Frame, Limit, Rope
from ethobot_core.graph.standard_channels import get_base_frame, get_robot_name, make_drive_command
from ethobot_core.messages import numbers
from towing_ctrl import rig
from towing_ctrl.channels import LOAD, LOAD_POSE, get_robot_channels
from towing_ctrl.config import RATE_HZ, TowingConfig
from towing_ctrl.nodes.controller_node import TowingController, make_robot_settings
from towing_ctrl.nodes.plant_node import TowingPlant
from towing_ctrl.simulation.gazebo_world import make_gazebo_world


def build_graph(config: TowingConfig) -> Graph:
    """Describe the nodes and channels of one trial."""
    team = range(1, config.team_size + 1)
    robots = [get_robot_channels(robot) for robot in team]
    commands = tuple(
        make_drive_command(robot.cmd_vel, max_speed, rig.MAX_TURN_RATE)
        for robot, max_speed in zip(robots, config.max_speeds, strict=True)
    )
    sensors = (channel for robot in robots for channel in (robot.pose, *robot.inputs, robot.counts))
    motors = tuple(robot.cmd_vel for robot in robots)
    rope_offsets = list(enumerate(rig.compute_rope_offsets(config).tolist(), 1))
    return Graph(
        rate_hz=RATE_HZ,
        duration=config.duration,
        plant=NodeSpec("/plant", TowingPlant, config, motors, (LOAD_POSE, *sensors)),
        controllers=tuple(
            _describe_controller(config, robot, command.request)
            for robot, command in enumerate(commands, 1)
        ),
        commands=commands,
        watched=(LOAD_POSE,),
        bodies=rig.make_bodies(config),
        barrier=rig.BARRIER,
        goal=Limit(LOAD_POSE.topic, "x", high=config.distance) if config.distance else None,
        ropes=tuple(
            Rope((LOAD, rig.LOAD_WIDTH / 2, y), (get_robot_name(robot), -rig.HITCH_OFFSET, 0.0))
            for robot, y in rope_offsets
        ),
        frames=tuple(_make_rope_frame(robot, y) for robot, y in rope_offsets),
        divergence_speed=rig.compute_divergence_speed(config),
        world=make_gazebo_world(config),
    )


def _make_rope_frame(robot: int, offset: float) -> Frame:
    """Return the frame at a rope's end on the load, whose x axis points along the rope."""
    force, angle, _ = get_robot_channels(robot).inputs
    origin = (rig.LOAD_WIDTH / 2, offset, 0.0)
    return Frame(force.frame, get_base_frame(LOAD), origin, joint_topic=angle.topic, joint="rope")


@functools.cache
def _get_state_names(controller: str) -> Sequence[str]:
    """Cached, because a study builds the graph of every trial."""
    return TowingController(make_robot_settings(TowingConfig(controller), 1)).state_names


def _describe_controller(
    config: TowingConfig, robot: int, request: Channel
) -> NodeSpec[Controller]:
    name, settings = f"/{get_robot_name(robot)}/controller", make_robot_settings(config, robot)
    state_names = _get_state_names(settings.controller) if settings.law else ()
    internals = (Channel(f"{name}/internals", numbers(*state_names)),) if state_names else ()
    inputs = get_robot_channels(robot).inputs
    return make_controller_spec(name, TowingController, settings, inputs, (request,), internals)
