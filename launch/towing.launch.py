"""Ant-like collective towing: `ros2 launch ethobot towing.launch.py`."""

from ethobot.launch_description import describe_launch
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe_launch("towing")
