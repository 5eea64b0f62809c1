"""The dimensions of the robot and of the markers on the maze's floor, in m.

The origin is on the floor, in the middle of the centre square. Open arms lie along x and closed
arms along y. A stripe runs along the middle of each arm; its reflectance alternates between areas.
"""

from typing import NamedTuple

from ethobot_core.graph.scene import Barrier, Body, Rectangle
from ethobot_core.graph.standard_channels import make_cmd_vel_channel
from rat_maze_ga.analysis.areas import AREAS_PER_ARM, ARM_COUNT, HEADING_X, HEADING_Y
from rat_maze_ga.config import MazeSettings

RADIUS = 0.03
WHEEL_TRACK = 0.05
BODY = Body("rat", 0, 0.04, size=(2 * RADIUS,) * 2, drive=make_cmd_vel_channel("rat").topic)
BARRIER = Barrier(stop_time=0.2)
WALL_SENSOR_RANGE = 0.15
"""Measured from the robot's rim. A sensor that detects no wall reports this value."""

STRIPE_WIDTH = 0.024
FLOOR_SENSOR_FORWARD_OFFSET = 0.025
FLOOR_SENSOR_LATERAL_OFFSET = STRIPE_WIDTH / 2
"""The outer floor sensors are above the stripe's two edges."""
FLOOR_SENSOR_SPOT_SIZE = 0.01

FLOOR_REFLECTANCE = 0.9
STRIPE_REFLECTANCES = (0.25, 0.55)
"""At even depths, including the centre, and at odd depths. Beyond an edge, a sensor reads 0."""

MAZE_HEIGHT = 0.5
WALL_HEIGHT = 0.3


class Marker(NamedTuple):
    """A rectangular segment of the stripe: its centre and size in m, and its reflectance."""

    x: float
    y: float
    size_x: float
    size_y: float
    reflectance: float


def markers(maze: MazeSettings) -> list[Marker]:
    """List the floor markers that a physical or simulated maze needs.

    Args:
        maze: The arms' length and width, in m.

    Returns:
        Two crossing markers for the centre, then one for each area in the order of area numbers.
    """
    length = maze.arm_length / AREAS_PER_ARM
    segments = [
        Marker(0.0, 0.0, maze.arm_width, STRIPE_WIDTH, STRIPE_REFLECTANCES[0]),
        Marker(0.0, 0.0, STRIPE_WIDTH, maze.arm_width, STRIPE_REFLECTANCES[0]),
    ]
    for arm in range(ARM_COUNT):
        size = (STRIPE_WIDTH, length) if arm % 2 else (length, STRIPE_WIDTH)
        for depth in range(1, AREAS_PER_ARM + 1):
            along = maze.arm_width / 2 + (depth - 0.5) * length
            x, y = along * HEADING_X[arm], along * HEADING_Y[arm]
            segments.append(Marker(x, y, *size, STRIPE_REFLECTANCES[depth % 2]))
    return segments


def make_arena(maze: MazeSettings) -> tuple[Rectangle, Rectangle]:
    """Return the floor of the open arms and of the closed arms."""
    side, end = maze.arm_width / 2, maze.half_span
    return Rectangle(-end, end, -side, side), Rectangle(-side, side, -end, end)
