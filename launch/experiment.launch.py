"""Any installed experiment: `ros2 launch ethobot experiment.launch.py experiment:=NAME`."""

from ethobot.launch_description import create_launch_description
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return create_launch_description()
