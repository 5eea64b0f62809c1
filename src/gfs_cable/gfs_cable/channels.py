"""The topics of the cable experiment."""

import functools
from typing import NamedTuple

from ethobot_core.graph import Channel
from ethobot_core.graph.standard_channels import get_robot_name, make_pose_channel
from ethobot_core.messages import FORCE, POSE, numbers

EFFECTOR, TARGET = "effector", "target"
EFFECTOR_POSE = make_pose_channel(EFFECTOR)
TARGET_POSE = make_pose_channel(TARGET)
GOAL = Channel("/goal_pose", POSE, "map", sporadic=True)
"""A new target, which any node may publish at any time, such as RViz's 2D Goal Pose tool."""

CONSTRAINTS = ("length", "speed", "torque")
GROUND_TRUTH = Channel("/plant/truth", numbers("x", "y", *CONSTRAINTS))
"""The true position and the peak of each constrained quantity. Only `fast` publishes it."""


class RobotChannels(NamedTuple):
    """One robot's topics. A positive voltage winds the cable in."""

    tension: Channel
    voltage: Channel


@functools.cache
def get_robot_channels(robot: int) -> RobotChannels:
    """Return the topics of robot number `robot`, counted from 1."""
    name = get_robot_name(robot)
    return RobotChannels(
        Channel(f"/{name}/tension", FORCE, f"{name}/cable"),
        Channel(f"/{name}/voltage", numbers("winch")),
    )
