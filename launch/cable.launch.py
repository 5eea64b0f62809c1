"""Genetic fuzzy cable robots: `ros2 launch ethobot cable.launch.py`."""

from ethobot.launch_description import create_launch_description
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return create_launch_description("cable")
