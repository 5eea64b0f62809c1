"""Conversion between config values and the values of ROS parameters. Does not import rclpy."""

import json
from typing import Any

from ethobot_core.config.yaml_loader import parse_yaml


def to_parameter_value(value: Any) -> Any:
    """Keep scalars and homogeneous flat lists, which ROS supports; encode the rest as JSON."""
    if isinstance(value, list):
        types = {type(item) for item in value}
        return value if len(types) == 1 and types < {bool, int, float, str} else json.dumps(value)
    return "null" if value is None else value


def from_parameter_value(key: str, value: Any) -> Any:
    """Decode a list or mapping that is written as text. The config loader converts the rest."""
    is_collection = isinstance(value, str) and value.startswith(("[", "{"))
    return parse_yaml(value, key) if is_collection else value
