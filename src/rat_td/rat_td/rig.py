"""The walled arena, and the robots' outlines and start poses."""

import numpy as np

from ethobot_core.graph.scene import Barrier, Body, Footprint, Rectangle
from ethobot_core.messages import X, Y
from ethobot_core.types import Floats
from rat_td.channels import get_rat_channels, get_rat_name
from rat_td.robot_description import BODY_LENGTH, REACH, TAG_HEIGHT, TAG_OFFSET

WALL_HEIGHT = 0.2  # m
WALL_CLEARANCE = REACH + 0.02
"""r0 of eq. 10, in m: with its axle this far from every wall, a robot can turn and bend freely."""
_MIN_RANGE = 1.2 * BODY_LENGTH
_FOOTPRINT = Footprint(radius=0.033, start=(-0.08, 0.0), end=(0.08, 0.0))
_BENDING_ALLOWANCE = 0.04
"""In m/s. The footprint is straight, so it can overlap the partner's while a bent body is clear."""


def make_bodies(robot_count: int) -> tuple[Body, ...]:
    """Describe the robots. A live or replayed partner is not a body of the graph."""
    return tuple(
        Body(
            get_rat_name(rat),
            tag=rat,
            tag_size=0.04,
            tag_height=TAG_HEIGHT,
            size=(BODY_LENGTH, 0.075),
            tag_offset=(TAG_OFFSET, 0.0),
            drive=get_rat_channels(rat).cmd_vel.topic,
            footprint=_FOOTPRINT,
        )
        for rat in range(1, robot_count + 1)
    )


def make_arena(size: tuple[float, float]) -> tuple[Rectangle]:
    """Return the floor of an arena with this length and width in m."""
    length, width = size
    return (Rectangle(-length / 2, length / 2, -width / 2, width / 2),)


def make_barrier(touch_speed: float) -> Barrier:
    """Return barrier constants that let the robots touch at `touch_speed` m/s."""
    return Barrier(stop_time=0.2, clearance=0.0, contact_speed=touch_speed + _BENDING_ALLOWANCE)


def compute_arena_size(centre_range: Floats) -> tuple[float, float]:
    """Return the length and width in m that give a robot's centre this range in body lengths."""
    length, width = np.maximum(centre_range * BODY_LENGTH, _MIN_RANGE) + 2 * WALL_CLEARANCE
    return round(float(length), 3), round(float(width), 3)


def compute_axle_bounds(arena: tuple[float, float]) -> Floats:
    """Return the maximum |x| and |y| of a robot's axle in m."""
    return np.array([side / 2 - WALL_CLEARANCE for side in arena])


def draw_start_poses(arena: tuple[float, float], seed: int) -> Floats:
    """Draw x, y, z and yaw of both rats, in opposite halves of the arena."""
    rng, bounds = np.random.default_rng(seed), compute_axle_bounds(arena)
    x = rng.uniform(min(REACH + 0.01, bounds[X]), bounds[X], 2) * [-1, 1]
    y = rng.uniform(-bounds[Y], bounds[Y], 2)
    return np.column_stack([x, y, np.zeros(2), rng.uniform(-np.pi, np.pi, 2)])
