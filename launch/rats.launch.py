"""Two robotic rats: `ros2 launch ethobot rats.launch.py`."""

from ethobot.launch_description import create_launch_description
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return create_launch_description("rats")
