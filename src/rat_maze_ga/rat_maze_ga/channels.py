"""The topics of the plus-maze experiment."""

import math
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from ethobot_core.graph import Channel
from ethobot_core.graph.scene import Frame, Limit
from ethobot_core.graph.standard_channels import (
    get_base_frame,
    make_cmd_vel_channel,
    make_odom_channel,
    make_pose_channel,
)
from ethobot_core.messages import FieldCodec, numbers
from rat_maze_ga.rig import BODY, RADIUS, WALL_SENSOR_RANGE

Item = TypeVar("Item")


class ControllerInputs(NamedTuple, Generic[Item]):
    """The sensor channels that the controller subscribes to, or their values in one tick."""

    range_front: Item
    range_left: Item
    range_back: Item
    range_right: Item
    floor: Item
    odom: Item


@dataclass(frozen=True)
class InfraredRangeCodec(FieldCodec):
    """A distance in m, in a `Range` message that also states the sensor's type and range."""

    ros_type: str = "sensor_msgs/msg/Range"
    names: tuple[str, ...] = ("range",)

    def encode(self, message: Any, values: list[float]) -> None:
        super().encode(message, values)
        message.radiation_type, message.max_range = message.INFRARED, WALL_SENSOR_RANGE


_RANGE_DIRECTIONS = {
    "range_front": (1, 0),
    "range_left": (0, 1),
    "range_back": (-1, 0),
    "range_right": (0, -1),
}
RAT = BODY.name
RAT_POSE = make_pose_channel(RAT)
CONTROLLER_INPUTS = ControllerInputs(
    **{
        name: Channel(f"/{RAT}/{name}", InfraredRangeCodec(), f"{RAT}/{name}")
        for name in _RANGE_DIRECTIONS
    },
    floor=Channel(f"/{RAT}/floor", numbers("left", "middle", "right")),
    odom=make_odom_channel(RAT),
)
RANGE_FRAMES = tuple(
    Frame(
        getattr(CONTROLLER_INPUTS, name).frame,
        get_base_frame(RAT),
        (x * RADIUS, y * RADIUS, 0.0),
        math.atan2(y, x),
    )
    for name, (x, y) in _RANGE_DIRECTIONS.items()
)
"""Each wall sensor is on the robot's rim, and its x axis points outward."""
CMD_VEL = make_cmd_vel_channel(RAT)
INTERNALS = Channel(
    f"/{RAT}/controller/internals",
    numbers("area", "heading", "action", "x", "y", "yaw", "lag", "lost", "weights_sum"),
)
LOST_LIMIT = Limit(
    INTERNALS.topic, "lost", high=0.5, description="the robot lost the floor's marks"
)


def make_genome_channel(gene_count: int) -> Channel:
    """Create the channel on which the genome node sends a network's weights to the robot."""
    return Channel("/evolution/genome", numbers(*(f"gene_{index}" for index in range(gene_count))))
