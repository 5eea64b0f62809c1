"""Codecs for Gazebo's topics, and the `ros_gz_bridge` config that bridges them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ethobot_core.graph import Channel
from ethobot_core.messages import FieldCodec, MessageCodec

BRIDGE_NAMESPACE = "/_gazebo"
"""The underscore hides the bridged ROS topics, so they are neither listed nor recorded."""
WORLD_NAME = "ethobot"
CONTROL_SERVICE = f"/world/{WORLD_NAME}/control"
STEP_TOPIC = f"{BRIDGE_NAMESPACE}/step"
GZ_TO_ROS, ROS_TO_GZ = "GZ_TO_ROS", "ROS_TO_GZ"

_GZ_TYPES_BY_ROS_TYPE = {
    "geometry_msgs/msg/PoseStamped": "Pose",
    "geometry_msgs/msg/Twist": "Twist",
    "geometry_msgs/msg/WrenchStamped": "Wrench",
    "nav_msgs/msg/Odometry": "Odometry",
    "sensor_msgs/msg/Image": "Image",
    "sensor_msgs/msg/JointState": "Model",
    "sensor_msgs/msg/LaserScan": "LaserScan",
    "std_msgs/msg/Float64": "Double",
    "trajectory_msgs/msg/JointTrajectory": "JointTrajectory",
}
"""Every Jazzy release of `ros_gz_bridge` supports these pairs."""

FLOAT64 = FieldCodec("std_msgs/msg/Float64", ("data",))
UNSTAMPED_TWIST = FieldCodec("geometry_msgs/msg/Twist", ("linear.x", "angular.z"))


class SensorCodec(MessageCodec):
    """A decode-only codec, for a message that only Gazebo publishes."""

    def encode(self, message: Any, values: list[float]) -> None:
        raise TypeError(f"{type(self).__name__} can only decode {self.ros_type}")


class RangesCodec(SensorCodec):
    """The ranges of a laser scan in m. A ray without a return is infinite."""

    ros_type = "sensor_msgs/msg/LaserScan"

    def decode(self, message: Any) -> Sequence[float]:
        return list(message.ranges)


class BrightnessCodec(SensorCodec):
    """The mean intensity (0 to 1) of each image column. Gazebo's greyscale is linear."""

    ros_type = "sensor_msgs/msg/Image"

    def decode(self, message: Any) -> Sequence[float]:
        pixels = np.frombuffer(message.data, np.uint8).reshape(message.height, -1)
        return list(pixels.mean(axis=0) / 255)


@dataclass(frozen=True)
class EffortsCodec(MessageCodec):
    """One force or torque per joint in `names`, as a trajectory with a single point."""

    names: tuple[str, ...]
    ros_type: str = "trajectory_msgs/msg/JointTrajectory"

    def encode(self, message: Any, values: list[float]) -> None:
        from trajectory_msgs.msg import JointTrajectoryPoint

        message.joint_names, message.points = self.names, [JointTrajectoryPoint(effort=values)]

    def decode(self, message: Any) -> Sequence[float]:
        return list(message.points[0].effort)


def build_bridge_config(
    sensors: Iterable[Channel], motors: Iterable[Channel]
) -> list[dict[str, str]]:
    """Return the entries of `bridge.yaml`. Its ROS topics are relative names."""
    return [
        {
            "ros_topic_name": (BRIDGE_NAMESPACE + channel.topic).lstrip("/"),
            "gz_topic_name": channel.topic,
            "ros_type_name": channel.codec.ros_type,
            "gz_type_name": f"gz.msgs.{_GZ_TYPES_BY_ROS_TYPE[channel.codec.ros_type]}",
            "direction": direction,
        }
        for channels, direction in ((sensors, GZ_TO_ROS), (motors, ROS_TO_GZ))
        for channel in channels
    ]
