"""The plus-maze robot rat: `ros2 launch ethobot maze.launch.py`."""

from ethobot.launch_description import describe_launch
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe_launch("maze")
