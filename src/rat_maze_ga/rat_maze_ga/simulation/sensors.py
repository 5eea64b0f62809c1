"""Models of the robot's seven infrared sensors and its odometry."""

import math
from typing import NamedTuple

from ethobot_core.kernels.jit import inline_kernel, kernel
from ethobot_core.kernels.rng import draw_normal_pair
from rat_maze_ga import rig
from rat_maze_ga.analysis.areas import AREAS_PER_ARM
from rat_maze_ga.config import MazeSettings
from rat_maze_ga.simulation.plant import PlantState, compute_edge_distance


class SensorReadings(NamedTuple):
    """One sample of every on-board sensor, in SI units."""

    ranges: tuple[float, float, float, float]
    """The distances from the robot's rim to a wall: front, left, back and right."""
    floor: tuple[float, float, float]
    """The reflectances: left, middle and right."""
    speed: float
    turn_rate: float


@kernel
def read_sensors(state: PlantState) -> SensorReadings:
    """Sample every sensor, with Gaussian noise on ranges and reflectances."""
    cos, sin = math.cos(state.yaw), math.sin(state.yaw)
    front_noise, left_noise = draw_normal_pair(state.rng)
    back_noise, right_noise = draw_normal_pair(state.rng)
    ranges = (
        _measure_range(state, cos, sin, front_noise),
        _measure_range(state, -sin, cos, left_noise),
        _measure_range(state, -cos, -sin, back_noise),
        _measure_range(state, sin, -cos, right_noise),
    )
    forward, lateral = rig.FLOOR_SENSOR_FORWARD_OFFSET, rig.FLOOR_SENSOR_LATERAL_OFFSET
    x, y, dx, dy = state.x + forward * cos, state.y + forward * sin, -lateral * sin, lateral * cos
    left_noise, middle_noise = draw_normal_pair(state.rng)
    right_noise, _ = draw_normal_pair(state.rng)
    floor = (
        compute_reflectance(state.maze, x + dx, y + dy) + state.settings.floor_noise * left_noise,
        compute_reflectance(state.maze, x, y) + state.settings.floor_noise * middle_noise,
        compute_reflectance(state.maze, x - dx, y - dy) + state.settings.floor_noise * right_noise,
    )
    return SensorReadings(ranges, floor, state.speed, state.turn_rate)


@kernel
def compute_reflectance(maze: MazeSettings, x: float, y: float) -> float:
    """Return the mean reflectance over a floor sensor's spot, centred at (`x`, `y`) m."""
    along, lateral = max(abs(x), abs(y)) - maze.arm_width / 2, min(abs(x), abs(y))
    area_length = maze.arm_length / AREAS_PER_ARM
    boundary = min(max(math.floor(along / area_length + 0.5), 0), AREAS_PER_ARM - 1)
    inner, outer = rig.STRIPE_REFLECTANCES[boundary % 2], rig.STRIPE_REFLECTANCES[1 - boundary % 2]
    stripe = inner + (outer - inner) * _compute_coverage(along - boundary * area_length)
    stripe_coverage = _compute_coverage(rig.STRIPE_WIDTH / 2 - lateral)
    surface = rig.FLOOR_REFLECTANCE + (stripe - rig.FLOOR_REFLECTANCE) * stripe_coverage
    return surface * _compute_coverage(compute_edge_distance(maze, x, y))


@inline_kernel
def _compute_coverage(distance: float) -> float:
    """Return the fraction of a spot inside an edge, if its centre is `distance` m inside."""
    return min(max(0.5 + distance / rig.FLOOR_SENSOR_SPOT_SIZE, 0.0), 1.0)


@kernel
def _measure_range(state: PlantState, dx: float, dy: float, noise: float) -> float:
    """Cast a ray along the unit vector (`dx`, `dy`) against the side and end walls."""
    half_width = state.maze.arm_width / 2
    half_span = half_width + state.maze.arm_length
    nearest = math.inf
    if state.has_walls:
        for sign in (-1.0, 1.0):
            to_side, to_end = (sign * half_width - state.x) / dx, (sign * half_span - state.y) / dy
            if 0 < to_side < nearest and half_width <= abs(state.y + to_side * dy) <= half_span:
                nearest = to_side
            if 0 < to_end < nearest and abs(state.x + to_end * dx) <= half_width:
                nearest = to_end
    return min(nearest - rig.RADIUS + state.settings.range_noise * noise, rig.WALL_SENSOR_RANGE)
