"""The topics of the towing experiment."""

import functools
from typing import Generic, NamedTuple, TypeVar

from ethobot_core.graph import Channel
from ethobot_core.graph.standard_channels import (
    get_robot_name,
    make_cmd_vel_channel,
    make_odom_channel,
    make_pose_channel,
)
from ethobot_core.messages import FORCE, JointStateCodec, numbers

LOAD = "load"
LOAD_POSE = make_pose_channel(LOAD)

Item = TypeVar("Item")


class ControllerInputs(NamedTuple, Generic[Item]):
    """What a controller may subscribe to: the channels, or their values at one tick."""

    rope_force: Item
    rope_angle: Item
    odom: Item


class RobotChannels(NamedTuple):
    """One robot's channels."""

    pose: Channel
    inputs: ControllerInputs[Channel]
    counts: Channel
    cmd_vel: Channel


@functools.cache
def get_robot_channels(robot: int) -> RobotChannels:
    """Return the channels of robot number `robot`, counted from 1."""
    name = get_robot_name(robot)
    inputs = ControllerInputs(
        rope_force=Channel(f"/{name}/rope_force", FORCE, f"{name}/rope"),
        rope_angle=Channel(f"/{name}/rope_angle", JointStateCodec(("rope",))),
        odom=make_odom_channel(name),
    )
    counts = Channel(f"/{name}/counts", numbers("force", "potentiometer"))
    return RobotChannels(make_pose_channel(name), inputs, counts, make_cmd_vel_channel(name))
