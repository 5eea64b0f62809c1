"""A differential-drive robot on the maze, with motor lag, wheel slip, walls and open edges."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from ethobot_core.experiment.tracks import wrap_angle
from ethobot_core.kernels.jit import inline_kernel, kernel
from ethobot_core.kernels.rng import PLANT_STREAM, RngState, draw_normal_pair, make_rng
from rat_maze_ga.config import MazeConfig, MazeSettings, PlantSettings
from rat_maze_ga.rig import MAZE_HEIGHT, RADIUS, WHEEL_TRACK

_wrap_angle = cast(Callable[[float], float], inline_kernel(wrap_angle))


@dataclass
class PlantState:
    """The maze and the robot's true state, in SI units."""

    maze: MazeSettings
    has_walls: bool
    settings: PlantSettings
    rng: RngState
    x: float
    y: float
    yaw: float
    left_scale: float
    right_scale: float
    """The ratio of a wheel's true radius to the radius that odometry assumes."""
    z: float = 0.0
    left_speed: float = 0.0
    right_speed: float = 0.0
    """The instantaneous wheel speeds, at the nominal radius."""
    speed: float = 0.0
    turn_rate: float = 0.0
    """The odometry, averaged over the last tick."""


def make_initial_state(config: MazeConfig) -> PlantState:
    """Place the robot in the centre, facing the open arm along +x, with seeded errors."""
    settings, rng = config.plant, make_rng(config.seed, PLANT_STREAM)
    (x, y), (yaw, _), (left, right) = (draw_normal_pair(rng) for _ in range(3))
    pose = x * settings.placement_error, y * settings.placement_error, yaw * settings.heading_error
    scales = 1 + left * settings.wheel_error, 1 + right * settings.wheel_error
    return PlantState(config.maze, config.has_walls, settings, rng, *pose, *scales)


@kernel
def advance_plant(state: PlantState, speed: float, turn_rate: float, dt: float) -> None:
    """Simulate `dt` s under a command of `speed` m/s and `turn_rate` rad/s."""
    lag_s, differential = state.settings.motor_lag, turn_rate * WHEEL_TRACK / 2
    state.left_speed, left = _apply_lag(state.left_speed, speed - differential, lag_s, dt)
    state.right_speed, right = _apply_lag(state.right_speed, speed + differential, lag_s, dt)
    state.speed, state.turn_rate = (left + right) / 2, (right - left) / WHEEL_TRACK
    left_slip, right_slip = draw_normal_pair(state.rng)
    left *= state.left_scale * (1 + state.settings.slip * left_slip) * dt
    right *= state.right_scale * (1 + state.settings.slip * right_slip) * dt
    turn = (right - left) / WHEEL_TRACK
    cos, sin = math.cos(state.yaw + turn / 2), math.sin(state.yaw + turn / 2)
    state.x += (left + right) / 2 * cos
    state.y += (left + right) / 2 * sin
    state.yaw = _wrap_angle(state.yaw + turn)
    if state.has_walls:
        _resolve_wall_collision(state)
    for offset in (-WHEEL_TRACK / 2, WHEEL_TRACK / 2):
        if compute_edge_distance(state.maze, state.x - offset * sin, state.y + offset * cos) < 0:
            state.z = -MAZE_HEIGHT


@inline_kernel
def compute_edge_distance(maze: MazeSettings, x: float, y: float) -> float:
    """Return the signed distance in m from a point to the floor's edge; negative off the floor."""
    along, lateral = max(abs(x), abs(y)), min(abs(x), abs(y))
    return min(maze.arm_width / 2 - lateral, maze.arm_width / 2 + maze.arm_length - along)


@inline_kernel
def _apply_lag(speed: float, target: float, lag_s: float, dt: float) -> tuple[float, float]:
    """Return a first-order lag's output after `dt`, and its mean over that interval."""
    error = speed - target
    if abs(error) < 1e-9:
        return target, target
    decay = math.exp(-dt / lag_s)
    return target + error * decay, target + error * (1 - decay) * lag_s / dt


@inline_kernel
def _resolve_wall_collision(state: PlantState) -> None:
    half_width = state.maze.arm_width / 2
    x, y = abs(state.x), min(abs(state.y), half_width + state.maze.arm_length - RADIUS)
    dx, dy = x - half_width, min(y - half_width, 0.0)
    distance = math.sqrt(dx * dx + dy * dy)
    if 0 < distance < RADIUS:
        x, y = x + dx * (RADIUS / distance - 1), y + dy * (RADIUS / distance - 1)
    state.x, state.y = math.copysign(x, state.x), math.copysign(y, state.y)
