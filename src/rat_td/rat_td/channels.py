"""The topics of the rats experiment."""

import dataclasses
import functools
from typing import Generic, NamedTuple, TypeVar

from ethobot_core.graph import Channel
from ethobot_core.graph.standard_channels import make_cmd_vel_channel, make_pose_channel
from ethobot_core.messages import JointStateCodec, numbers
from rat_td.controllers.behaviours import Action
from rat_td.robot_description import JOINTS

T = TypeVar("T")


class ControllerInputs(NamedTuple, Generic[T]):
    """The policy node's input channels, or their values."""

    pose: T
    joints: T
    partner: T


class MotionInputs(NamedTuple, Generic[T]):
    """The motion node's input channels, or their values."""

    action: T
    pose: T
    joints: T
    partner: T


class RatChannels(NamedTuple):
    """One rat's topics. An animal has only `pose`."""

    pose: Channel
    joint_states: Channel
    action: Channel
    cmd_vel: Channel
    joint_command: Channel


def get_rat_name(rat: int) -> str:
    """Return the namespace and body name of a rat. Rats are numbered from 1."""
    return f"rat_{rat}"


@functools.cache
def get_rat_channels(rat: int) -> RatChannels:
    """Return the topics of a rat, by its number."""
    name = get_rat_name(rat)
    return RatChannels(
        make_pose_channel(name),
        Channel(f"/{name}/joint_states", JointStateCodec(JOINTS)),
        Channel(f"/{name}/action", numbers(*(field.name for field in dataclasses.fields(Action)))),
        make_cmd_vel_channel(name),
        Channel(f"/{name}/joint_command", JointStateCodec(JOINTS)),
    )
