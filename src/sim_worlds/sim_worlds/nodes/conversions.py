"""Conversion between Gazebo and ROS messages, limited to the fields that the worlds use."""

from collections.abc import Callable
from typing import Any

Converter = Callable[[Any, Any], None]
"""Copies a source message into a target message."""

_ENCODINGS_BY_PIXEL_FORMAT = {1: "mono8", 3: "rgb8"}


def _copy_vector(source: Any, target: Any) -> None:
    target.x, target.y, target.z = source.x, source.y, source.z


def _copy_pose(source: Any, target: Any) -> None:
    _copy_vector(source.position, target.position)
    _copy_vector(source.orientation, target.orientation)
    target.orientation.w = source.orientation.w


def _copy_twist(source: Any, target: Any) -> None:
    _copy_vector(source.linear, target.linear)
    _copy_vector(source.angular, target.angular)


def _convert_pose(source: Any, target: Any) -> None:
    _copy_pose(source, target.pose)


def _convert_wrench(source: Any, target: Any) -> None:
    _copy_vector(source.force, target.wrench.force)
    _copy_vector(source.torque, target.wrench.torque)


def _convert_odometry(source: Any, target: Any) -> None:
    _copy_pose(source.pose, target.pose.pose)
    _copy_twist(source.twist, target.twist.twist)


def _convert_image(source: Any, target: Any) -> None:
    target.width, target.height, target.step = source.width, source.height, source.step
    target.encoding = _ENCODINGS_BY_PIXEL_FORMAT[source.pixel_format_type]
    del target.data[:]
    target.data.frombytes(source.data)


def _convert_joint_state(source: Any, target: Any) -> None:
    axes = [joint.axis1 for joint in source.joint]
    target.name = [joint.name for joint in source.joint]
    target.position = [axis.position for axis in axes]
    target.velocity = [axis.velocity for axis in axes]


def _convert_laser_scan(source: Any, target: Any) -> None:
    target.angle_min, target.angle_max = source.angle_min, source.angle_max
    target.angle_increment = source.angle_step
    target.range_min, target.range_max = source.range_min, source.range_max
    target.ranges = list(source.ranges)


def _convert_double(source: Any, target: Any) -> None:
    target.data = source.data


def _convert_trajectory(source: Any, target: Any) -> None:
    target.joint_names.extend(source.joint_names)
    for point in source.points:
        target.points.add(
            positions=point.positions, velocities=point.velocities, effort=point.effort
        )


CONVERTERS: dict[str, tuple[str, Converter]] = {
    "Pose": ("pose", _convert_pose),
    "Wrench": ("wrench", _convert_wrench),
    "Odometry": ("odometry", _convert_odometry),
    "Image": ("image", _convert_image),
    "Model": ("model", _convert_joint_state),
    "LaserScan": ("laserscan", _convert_laser_scan),
    "Twist": ("twist", _copy_twist),
    "Double": ("double", _convert_double),
    "JointTrajectory": ("joint_trajectory", _convert_trajectory),
}
"""The `.proto` file name and the converter of each `gz.msgs` type."""
