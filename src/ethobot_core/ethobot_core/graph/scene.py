"""An experiment's physical set-up, as the guard, the back ends and RViz need it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Rectangle(NamedTuple):
    """A region of the floor, in m in the frame `map`."""

    x_min: float
    x_max: float
    y_min: float
    y_max: float

    def contains(self, x: float, y: float) -> bool:
        """Return whether the point is inside the region or on its boundary."""
        return self.x_min <= x <= self.x_max and self.y_min <= y <= self.y_max


class Footprint(NamedTuple):
    """A body's outline: the points within `radius` of a segment, in m in the body's frame."""

    radius: float
    start: tuple[float, float] = (0.0, 0.0)
    end: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True)
class Barrier:
    """The constants of the guard's barrier filter."""

    stop_time: float = 1.0
    """A robot may close a gap at the gap divided by this time, in s. It must cover the delay from
    a pose to the motors, and about three time constants of the motors."""
    clearance: float = 0.01
    """The gap to keep between two footprints, in m."""
    contact_speed: float = 0.0
    """The closing speed that is allowed at any gap, in m/s. Above 0, bodies may touch."""
    drag_time: float = 0.0
    """For robots that are roped to one load, and so can drag each other: a speed away from the
    load is limited to the narrowest gap between two robots divided by this time, in s."""


@dataclass(frozen=True)
class Limit:
    """The valid range of one value on a topic, such as a cable's tension."""

    topic: str
    value_name: str
    """One of the names in the topic's codec."""
    low: float = -math.inf
    high: float = math.inf
    description: str = "a limit was exceeded"
    """The fault message for a value outside the range."""


class Winch(NamedTuple):
    """A fixed motor that pulls a body by a cable. A positive voltage winds the cable in."""

    anchor: tuple[float, float]
    command_topic: str
    tension_topic: str
    speed_per_volt: float
    """The cable's speed without load, in m/s per V."""


@dataclass(frozen=True)
class Body:
    """A rigid body that the overhead camera tracks. A rig file may override its tag."""

    name: str
    tag: int
    """The id in the family 36h11. The tag's axes are aligned with the body's."""
    tag_size: float = 0.08
    """The side of the tag's black square, in m."""
    tag_height: float = 0.05
    """The tag's height above the floor, in m."""
    size: tuple[float, float] = (0.12, 0.12)
    """The body's extent along its own x and y axes, in m."""
    tag_offset: tuple[float, float] = (0.0, 0.0)
    """The tag's centre in the body's frame, in m."""
    drive: str = ""
    """For a wheeled robot, the topic of the `cmd_vel` command that the barrier filter limits."""
    footprint: Footprint | None = None
    """None derives the outline from `size`."""
    stall: Limit | None = None
    """For a robot that pulls a rope: above this tension, it may stand still on spinning wheels."""
    winches: tuple[Winch, ...] = ()
    """For a body that cables move. The guard checks its pose against their voltages."""

    def get_footprint(self) -> Footprint:
        """Return `footprint`, or else a disc if `size` is square, or a capsule that covers it."""
        half_x, half_y = self.size[0] / 2, self.size[1] / 2
        if self.footprint or half_x == half_y:
            return self.footprint or Footprint(half_x)
        x, y = (half_x, 0.0) if half_x > half_y else (0.0, half_y)
        return Footprint(min(half_x, half_y), (-x, -y), (x, y))

    @property
    def topic(self) -> str:
        """The topic of its pose."""
        return f"/{self.name}/pose"


class Rope(NamedTuple):
    """A line to draw. An end is (body, x, y) in that body's frame, or in `map` for body ""."""

    start: tuple[str, float, float]
    end: tuple[str, float, float]


class Frame(NamedTuple):
    """A TF frame that is fixed to its parent, or that a joint rotates about `axis`."""

    name: str
    parent: str
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    """x, y and z in the parent frame, in m."""
    angle: float = 0.0
    """The constant part of the rotation, in rad."""
    axis: tuple[float, ...] = (0.0, 0.0, 1.0)
    joint_topic: str = ""
    joint: str = ""
    """The name of the joint's angle in the codec of `joint_topic`."""


@dataclass(frozen=True)
class World:
    """A Gazebo world: the name of a template, and its parameter values."""

    template: str
    values: Mapping[str, Any] = field(default_factory=dict)
