"""Check that ROS is installed, without importing it."""

import importlib.util

from ethobot_core.errors import RunError


def require_ros() -> None:
    """Raise `RunError` with installation instructions if rclpy is missing."""
    if importlib.util.find_spec("rclpy") is None:
        raise RunError(
            "this command needs ROS 2: source a Jazzy installation, "
            'or run `pip install ".[ros]"` in the checkout'
        )
