"""Naming conventions for the topics of bodies and wheeled robots."""

import re

from ethobot_core.graph.spec import Channel, Command, Graph
from ethobot_core.messages import ODOMETRY, POSE, TWIST


def get_robot_name(robot: int) -> str:
    """Return the namespace and body name of robot number `robot`, counted from 1."""
    return f"robot_{robot}"


def remove_robot_number(topic: str) -> str:
    """Return `topic` without a robot's number, to match it with any other robot's topic."""
    return re.sub(r"_\d+(?=/)", "_", topic)


def make_pose_channel(body: str) -> Channel:
    """Create the channel of a body's pose, from which the analysis takes its track."""
    return Channel(f"/{body}/pose", POSE, "map")


def parse_pose_topic(topic: str) -> str | None:
    """Return the body whose pose channel has this topic, or None. For data without a `Graph`."""
    body, _, name = topic.rpartition("/")
    return body.lstrip("/") if name == "pose" else None


def get_base_frame(body: str) -> str:
    """Return the TF frame that is fixed to a body."""
    return f"{body}/base_link"


def get_odom_frame(body: str) -> str:
    """Return the TF frame in which a robot integrates its odometry."""
    return f"{body}/odom"


def make_odom_channel(body: str) -> Channel:
    """Create the channel of a robot's measured speed (m/s) and turn rate (rad/s)."""
    return Channel(f"/{body}/odom", ODOMETRY, get_odom_frame(body))


def make_cmd_vel_channel(body: str) -> Channel:
    """Create the channel of a robot's commanded speed (m/s) and turn rate (rad/s)."""
    return Channel(f"/{body}/cmd_vel", TWIST, get_base_frame(body))


def make_drive_command(cmd_vel: Channel, max_speed: float, max_turn_rate: float) -> Command:
    """Create a command that the guard clamps to ±`max_speed` m/s and ±`max_turn_rate` rad/s."""
    return Command(cmd_vel, (-max_speed, -max_turn_rate), (max_speed, max_turn_rate))


def list_external_poses(graph: Graph) -> list[str]:
    """Return the `/BODY/pose` topics that only the user's own tracker publishes."""
    return [c.topic for c in graph.channels.values() if c.sporadic and parse_pose_topic(c.topic)]
