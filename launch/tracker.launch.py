"""The overhead tracker alone: `ros2 launch ethobot tracker.launch.py config:=tracker.yaml`."""

from ethobot.launch_description import create_tracker_description
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return create_tracker_description()
