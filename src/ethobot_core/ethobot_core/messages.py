"""Codecs between a vector of SI values and a standard ROS message.

Codecs use attribute access only, so they work on rclpy messages and on messages read from a bag.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

NANOSECONDS_PER_SECOND = 1_000_000_000
# Accepts a bag's columns as well as scalars. Unlike np.arctan2, it is bit-identical for both.
_atan2 = np.frompyfunc(math.atan2, 2, 1)
_POSE_FIELDS = (*(f"position.{axis}" for axis in "xyz"), *(f"orientation.{q}" for q in "xyzw"))


class MessageCodec(ABC):
    """A message type, and the names of the values that a channel stores in it."""

    ros_type: str
    names: tuple[str, ...]

    @abstractmethod
    def encode(self, message: Any, values: list[float]) -> None:
        """Write `values` into `message`."""

    @abstractmethod
    def decode(self, message: Any) -> Sequence[float]:
        """Read the values from `message`, in the order of `names`."""


@dataclass(frozen=True)
class FieldCodec(MessageCodec):
    """Values in named fields of a stamped message, such as `twist.linear.x`."""

    ros_type: str
    names: tuple[str, ...]

    def encode(self, message: Any, values: list[float]) -> None:
        for (get_parent, attribute), value in zip(self._accessors, values, strict=True):
            setattr(get_parent(message), attribute, value)

    def decode(self, message: Any) -> Sequence[float]:
        return [getattr(get_parent(message), name) for get_parent, name in self._accessors]

    @cached_property
    def _accessors(self) -> list[tuple[Any, str]]:
        paths = [name.rpartition(".") for name in self.names]
        return [(attrgetter(path) if path else _get_root, name) for path, _, name in paths]


@dataclass(frozen=True)
class PoseCodec(MessageCodec):
    """A position in m and a yaw angle in rad."""

    ros_type: str = "geometry_msgs/msg/PoseStamped"
    names: tuple[str, ...] = ("x", "y", "z", "yaw")

    def encode(self, message: Any, values: list[float]) -> None:
        position, orientation = message.pose.position, message.pose.orientation
        position.x, position.y, position.z, yaw = values
        orientation.z, orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)

    def decode(self, message: Any) -> Sequence[float]:
        position, q = message.pose.position, message.pose.orientation
        yaw = _atan2(2 * (q.w * q.z + q.x * q.y), q.w * q.w + q.x * q.x - q.y * q.y - q.z * q.z)
        return position.x, position.y, position.z, yaw


@dataclass(frozen=True)
class JointStateCodec(MessageCodec):
    """Position, velocity or effort of named joints, ordered by quantity and then by joint."""

    joints: tuple[str, ...]
    quantities: tuple[str, ...] = ("position",)
    ros_type: str = "sensor_msgs/msg/JointState"

    def __post_init__(self) -> None:
        names = tuple(f"{joint}.{kind}" for kind in self.quantities for joint in self.joints)
        object.__setattr__(self, "names", self.joints if len(self.quantities) == 1 else names)

    def encode(self, message: Any, values: list[float]) -> None:
        count = len(self.joints)
        message.name = list(self.joints)
        for index, quantity in enumerate(self.quantities):
            setattr(message, quantity, values[index * count : (index + 1) * count])

    def decode(self, message: Any) -> Sequence[float]:
        values: list[float] = []
        for quantity in self.quantities:
            by_joint = dict(zip(message.name, getattr(message, quantity), strict=False))
            values += [by_joint.get(joint, math.nan) for joint in self.joints]
        return values


def numbers(*names: str) -> MessageCodec:
    """Create a codec for arbitrary named values.

    Args:
        names: The values' names.

    Returns:
        A codec for JointState, the stamped standard message whose values plotting tools label.
    """
    return JointStateCodec(names)


POSE = PoseCodec()
X, Y, Z, YAW = range(4)
"""Indices into the values of a pose."""
TWIST = FieldCodec("geometry_msgs/msg/TwistStamped", ("twist.linear.x", "twist.angular.z"))
ODOMETRY = FieldCodec("nav_msgs/msg/Odometry", ("twist.twist.linear.x", "twist.twist.angular.z"))
ODOMETRY_POSE = FieldCodec(ODOMETRY.ros_type, tuple(f"pose.pose.{name}" for name in _POSE_FIELDS))
QUATERNION_POSE = FieldCodec(POSE.ros_type, tuple(f"pose.{name}" for name in _POSE_FIELDS))
FORCE = FieldCodec("geometry_msgs/msg/WrenchStamped", ("wrench.force.x",))


def get_stamp_ns(message: Any) -> int:
    """Return the header stamp of `message` in nanoseconds."""
    stamp = message.header.stamp
    return int(stamp.sec * NANOSECONDS_PER_SECOND + stamp.nanosec)


def _get_root(message: Any) -> Any:
    return message
