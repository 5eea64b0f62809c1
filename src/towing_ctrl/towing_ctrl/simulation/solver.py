"""The impulse solver: projected Gauss-Seidel, warm-started from the previous step.

`_solve_constraints` and its callees compile both for one trial and for one trial per SIMD lane.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ethobot_core.kernels.jit import inline_kernel, kernel
from ethobot_core.kernels.lanes import (
    LANE_COUNT,
    copy_to_lane,
    get_lane,
    is_any_lane,
    make_lanes,
    select_value,
)
from ethobot_core.types import Ints
from towing_ctrl.simulation.state import FLOOR_POINT_COUNT, Link, Load, Robot

CONTACT_RANGE = 0.06
"""A contact with a wider gap than this, in m, is not solved."""

_MAX_ITERATIONS = 40
_VELOCITY_TOLERANCE = 1e-4
"""The solver stops after an iteration that changes no velocity by more than this, in m/s."""
_HALF_WHEEL_TRACK = 0.0645
_IDLE = -1


@kernel
def solve_impulses(load: Load, robots: Sequence[Robot], dt: float) -> None:
    """Update the impulses and velocities of one trial."""
    _apply_warm_start(load, robots)
    for _ in range(_MAX_ITERATIONS):
        if not _solve_constraints(load, robots, dt):
            break


@kernel
def solve_batch_impulses(loads: Sequence[Load], teams: Any, trials: Ints, dt: float) -> None:
    """Do what `solve_impulses` does, for the rows `trials` of `loads` and `teams`.

    Trials need from 1 to `_MAX_ITERATIONS` iterations, so a lane takes the next trial as soon as
    its own has converged.
    """
    load_lanes, robot_lanes = make_lanes(loads[:1]), make_lanes(teams[0])
    lane_trials, iteration_counts = np.full(LANE_COUNT, _IDLE), np.zeros(LANE_COUNT, np.int64)
    started_count = solved_count = 0
    while solved_count < len(trials):
        for lane in range(LANE_COUNT):
            if lane_trials[lane] == _IDLE and started_count < len(trials):
                trial = lane_trials[lane] = trials[started_count]
                iteration_counts[lane], started_count = 0, started_count + 1
                _apply_warm_start(loads[trial], teams[trial])
                copy_to_lane(load_lanes[0], lane, loads[trial])
                for index in range(len(robot_lanes)):
                    copy_to_lane(robot_lanes[index], lane, teams[trial, index])
        is_changing = _solve_constraints(load_lanes[0], robot_lanes, dt)
        for lane in range(LANE_COUNT):
            iteration_counts[lane] += 1
            trial, is_last = lane_trials[lane], iteration_counts[lane] == _MAX_ITERATIONS
            if trial != _IDLE and (is_last or not get_lane(is_changing, lane)):
                _store_load(load_lanes[0], lane, loads[trial])
                for index in range(len(robot_lanes)):
                    _store_robot(robot_lanes[index], lane, teams[trial, index])
                lane_trials[lane], solved_count = _IDLE, solved_count + 1


@inline_kernel
def _store_load(lanes: Load, lane: int, load: Load) -> None:
    _store_velocity(lanes, lane, load)
    for point in range(FLOOR_POINT_COUNT):
        for axis in range(2):
            load.floor_impulses[point, axis] = get_lane(lanes.floor_impulses[point, axis], lane)


@inline_kernel
def _store_robot(lanes: Robot, lane: int, robot: Robot) -> None:
    _store_velocity(lanes, lane, robot)
    robot.forward_impulse = get_lane(lanes.forward_impulse, lane)
    robot.side_impulse = get_lane(lanes.side_impulse, lane)
    robot.turn_impulse = get_lane(lanes.turn_impulse, lane)
    robot.rope.impulse = get_lane(lanes.rope.impulse, lane)
    robot.contact.impulse = get_lane(lanes.contact.impulse, lane)


@inline_kernel
def _store_velocity(lanes: Load | Robot, lane: int, body: Load | Robot) -> None:
    body.vx, body.vy = get_lane(lanes.vx, lane), get_lane(lanes.vy, lane)
    body.yaw_rate = get_lane(lanes.yaw_rate, lane)


@inline_kernel
def _apply_warm_start(load: Load, robots: Sequence[Robot]) -> None:
    for point in range(FLOOR_POINT_COUNT):
        _apply_floor_impulse(
            load, point, load.floor_impulses[point, 0], load.floor_impulses[point, 1]
        )
    for index in range(len(robots)):
        robot = robots[index]
        _apply_wheel_impulse(robot, robot.forward_impulse, robot.side_impulse, robot.turn_impulse)
        _apply_link_impulse(load, robot, robot.rope, robot.rope.impulse)
        if robot.contact.impulse:
            _apply_link_impulse(load, robot, robot.contact, robot.contact.impulse)


@inline_kernel
def _solve_constraints(load: Load, robots: Sequence[Robot], dt: float) -> bool:
    """Solve each constraint once. Return whether a velocity changed by the tolerance or more."""
    residual = 0.0 * load.mass  # A zero of the same type as the fields.
    # Wheel constraints are independent, so a separate loop lets the CPU pipeline them.
    for index in range(len(robots)):
        residual = max(residual, _solve_wheels(robots[index], dt))
    for index in range(len(robots)):
        robot = robots[index]
        step = _compute_link_step(load, robot, robot.rope)
        residual = max(residual, _step_link(load, robot, robot.rope, step))
        is_near = robot.contact.stretch > -CONTACT_RANGE
        if is_any_lane(is_near):
            step = select_value(is_near, _compute_link_step(load, robot, robot.contact), 0.0)
            residual = max(residual, _step_link(load, robot, robot.contact, step))
    for point in range(FLOOR_POINT_COUNT):
        residual = max(residual, _solve_floor(load, point, load.floor_drags[point] * dt))
    return residual >= _VELOCITY_TOLERANCE


@inline_kernel
def _compute_link_step(load: Load, robot: Robot, link: Link) -> float:
    """Return the implicit update of the spring's impulse, which becomes zero if it is slack."""
    stretch_rate = (
        (load.vx - robot.vx) * link.x
        + (load.vy - robot.vy) * link.y
        + load.yaw_rate * link.load_arm
        - robot.yaw_rate * link.robot_arm
    )
    step = link.mass * (link.bias + stretch_rate - link.compliance * link.impulse)
    return max(step, -link.impulse)


@inline_kernel
def _step_link(load: Load, robot: Robot, link: Link, step: float) -> float:
    """Add `step` to the link's impulse, and return the robot's velocity change."""
    link.impulse += step
    _apply_link_impulse(load, robot, link, step)
    return abs(step) * robot.inverse_mass


@inline_kernel
def _apply_link_impulse(load: Load, robot: Robot, link: Link, impulse: float) -> None:
    robot.vx += impulse * link.robot_response.vx
    robot.vy += impulse * link.robot_response.vy
    robot.yaw_rate += impulse * link.robot_response.yaw_rate
    load.vx -= impulse * link.load_response.vx
    load.vy -= impulse * link.load_response.vy
    load.yaw_rate -= impulse * link.load_response.yaw_rate


@inline_kernel
def _solve_wheels(robot: Robot, dt: float) -> float:
    """Apply eq. 3.6 longitudinally and no slip laterally, up to the traction limit.

    Slip grows with the fourth power of the fraction of that limit in use: the real robots lost
    little speed at half load, and a third of their speed at full load.
    """
    limit = robot.traction_force * dt
    force, fraction = robot.forward_impulse / dt, robot.forward_impulse / limit
    creep = abs(robot.motor_speed * (fraction * fraction * fraction)) * robot.creep_gain
    free_speed = robot.motor_speed - (robot.droop + creep) * force
    forward_speed = robot.vx * robot.cos + robot.vy * robot.sin
    side_speed = robot.vy * robot.cos - robot.vx * robot.sin
    mass = 1.0 / (robot.inverse_mass + (robot.droop + 4 * creep) / dt)
    forward, side = _clamp_norm(
        robot.forward_impulse + mass * (free_speed - forward_speed),
        robot.side_impulse - mass * side_speed,
        limit,
    )
    turn = robot.turn_impulse + robot.inertia * (robot.motor_turn_rate - robot.yaw_rate)
    turn = min(max(turn, -limit * _HALF_WHEEL_TRACK), limit * _HALF_WHEEL_TRACK)
    forward_step, side_step = forward - robot.forward_impulse, side - robot.side_impulse
    _apply_wheel_impulse(robot, forward_step, side_step, turn - robot.turn_impulse)
    robot.forward_impulse, robot.side_impulse, robot.turn_impulse = forward, side, turn
    return (abs(forward_step) + abs(side_step)) * robot.inverse_mass


@inline_kernel
def _apply_wheel_impulse(robot: Robot, forward: float, side: float, turn: float) -> None:
    robot.vx += (forward * robot.cos - side * robot.sin) / robot.mass
    robot.vy += (forward * robot.sin + side * robot.cos) / robot.mass
    robot.yaw_rate += turn / robot.inertia


@inline_kernel
def _solve_floor(load: Load, point: int, limit: float) -> float:
    """Apply Coulomb friction at one point of the bar: eq. 3.7 if it slides, less if it sticks."""
    offset, mass = load.floor_offsets[point], load.floor_masses[point]
    old_x, old_y = load.floor_impulses[point, 0], load.floor_impulses[point, 1]
    new_x, new_y = _clamp_norm(
        old_x - mass * (load.vx - load.yaw_rate * (offset * load.cos)),
        old_y - mass * (load.vy - load.yaw_rate * (offset * load.sin)),
        limit,
    )
    load.floor_impulses[point, 0], load.floor_impulses[point, 1] = new_x, new_y
    _apply_floor_impulse(load, point, new_x - old_x, new_y - old_y)
    inverse_mass: float = load.inverse_mass + offset * load.floor_responses[point]
    change: float = abs(new_x - old_x) + abs(new_y - old_y)
    return change * inverse_mass


@inline_kernel
def _apply_floor_impulse(load: Load, point: int, x: float, y: float) -> None:
    load.vx += x * load.inverse_mass
    load.vy += y * load.inverse_mass
    load.yaw_rate -= (x * load.cos + y * load.sin) * load.floor_responses[point]


@inline_kernel
def _clamp_norm(x: float, y: float, radius: float) -> tuple[float, float]:
    square = x * x + y * y
    is_outside = square > radius * radius
    if not is_any_lane(is_outside):
        return x, y
    # In this form the CPU computes the square root and the division in parallel.
    scale = select_value(is_outside, math.sqrt(square) * (radius / square), 1.0)
    return x * scale, y * scale
