"""The cable graph: a plant, a target source and one independent controller per robot."""

from ethobot_core.graph import Channel, Command, Controller, Graph, NodeSpec
from ethobot_core.graph.controller import make_controller_settings, make_controller_spec
from ethobot_core.graph.scene import Body, Frame, Limit, Rectangle, Rope, Winch
from ethobot_core.graph.standard_channels import get_base_frame, get_odom_frame, get_robot_name
from ethobot_core.messages import numbers
from gfs_cable import channels
from gfs_cable.channels import EFFECTOR, EFFECTOR_POSE, TARGET, TARGET_POSE, get_robot_channels
from gfs_cable.config import RATE_HZ, CableConfig
from gfs_cable.controllers.observation import Observation
from gfs_cable.nodes.controller_node import CableController, ControllerInputs
from gfs_cable.nodes.plant_node import CablePlant
from gfs_cable.nodes.target_node import TargetInputs, TargetSettings, TargetSource
from gfs_cable.scenario import Scenario
from gfs_cable.simulation.gazebo_world import make_gazebo_world

_ARENA_MARGIN_M = 0.2


def build_graph(config: CableConfig) -> Graph:
    """Return the nodes, channels and safety limits of one trial."""
    scenario, limits = config.make_scenario(), config.limits
    anchors = [(x, y) for x, y in scenario.anchors.tolist()]
    tensions, voltages = zip(*map(get_robot_channels, range(1, len(anchors) + 1)), strict=True)
    commands = [Command(channel, (-limits.voltage,), (limits.voltage,)) for channel in voltages]
    controllers = (
        _make_robot_spec(config, robot, anchors[robot - 1], command.request)
        for robot, command in enumerate(commands, 1)
    )
    x_min, y_min = (scenario.anchors.min(axis=0) - _ARENA_MARGIN_M).tolist()
    x_max, y_max = (scenario.anchors.max(axis=0) + _ARENA_MARGIN_M).tolist()
    speed_per_volt = config.plant.spool_radius / config.plant.back_emf
    winches = tuple(
        Winch(anchor, voltage.topic, tension.topic, speed_per_volt)
        for anchor, voltage, tension in zip(anchors, voltages, tensions, strict=True)
    )
    plant_outputs = (EFFECTOR_POSE, channels.GROUND_TRUTH, *tensions)
    overload = "a cable is over its tension limit"
    return Graph(
        rate_hz=RATE_HZ,
        duration=config.duration,
        plant=NodeSpec("/plant", CablePlant, config, voltages, plant_outputs),
        controllers=(_make_target_spec(config, scenario), *controllers),
        commands=tuple(commands),
        watched=(EFFECTOR_POSE,),
        bodies=(Body(EFFECTOR, 0, size=(0.1, 0.1), winches=winches),),
        arena=(Rectangle(x_min, x_max, y_min, y_max),),
        limits=tuple(
            Limit(channel.topic, channel.codec.names[0], high=limits.tension, description=overload)
            for channel in tensions
        ),
        ropes=tuple(Rope(("", x, y), (EFFECTOR, 0, 0)) for x, y in anchors),
        frames=tuple(
            frame
            for robot, anchor in enumerate(anchors, 1)
            for frame in _make_robot_frames(get_robot_name(robot), anchor)
        ),
        world=make_gazebo_world(config, scenario),
    )


def _make_robot_frames(name: str, anchor: tuple[float, float]) -> tuple[Frame, Frame]:
    odom = Frame(get_odom_frame(name), EFFECTOR_POSE.frame, (*anchor, 0.0))
    return odom, Frame(get_base_frame(name), odom.name)


def _make_target_spec(config: CableConfig, scenario: Scenario) -> NodeSpec[Controller]:
    corners = tuple(map(tuple, scenario.workspace.corners.tolist()))
    settings = TargetSettings(tuple(scenario.target.tolist()), config.circle, corners)
    inputs = TargetInputs(EFFECTOR_POSE, channels.GOAL)
    return NodeSpec(f"/{TARGET}/source", TargetSource, settings, inputs, (TARGET_POSE,))


def _make_robot_spec(
    config: CableConfig, robot: int, anchor: tuple[float, float], request: Channel
) -> NodeSpec[Controller]:
    name = f"/{get_robot_name(robot)}/controller"
    settings = make_controller_settings(config, robot, {"anchor": anchor})
    inputs = ControllerInputs(EFFECTOR_POSE, TARGET_POSE)
    internals = Channel(f"{name}/internals", numbers(*Observation._fields))
    return make_controller_spec(name, CableController, settings, inputs, (request,), (internals,))
