"""The planar plant: a bar on a rough floor, ropes, and differential-drive robots.

Each step solves for impulses. Static friction is therefore exact, and stiff motors need no small
time step. Only ropes that are very stiff for the load's mass need substeps.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ethobot_core.kernels.borrow import borrow_arrays
from ethobot_core.kernels.jit import inline_kernel, kernel
from ethobot_core.types import Floats, Ints
from towing_ctrl.config import PlantSettings
from towing_ctrl.rig import HITCH_OFFSET, LOAD_WIDTH, ROBOT_RADIUS
from towing_ctrl.simulation.solver import CONTACT_RANGE, solve_batch_impulses, solve_impulses
from towing_ctrl.simulation.state import Link, Load, Response, Robot

_CONTACT_STIFFNESS = 2000.0
_MIN_SIMD_TRIAL_COUNT = 4

PlantBatch: TypeAlias = tuple[Sequence[PlantSettings], Sequence[Load], Any]
"""The settings, the load and the row of robots of each trial."""


@kernel
def advance_plant(
    plant: PlantSettings, load: Load, robots: Sequence[Robot], commands: Floats, dt: float
) -> None:
    """Simulate `dt` s. Each row of `commands` is a robot's speed (m/s) and turn rate (rad/s)."""
    substep = dt / load.substep_count
    for _ in range(load.substep_count):
        _prepare_step(plant, load, robots, commands, substep)
        solve_impulses(load, robots, substep)
        _complete_step(load, robots, substep)


@kernel
def advance_plants(batch: PlantBatch, commands: Floats, trials: Ints, dt: float) -> None:
    """Do what `advance_plant` does, bit for bit, for the rows `trials` of the other arguments."""
    (plants, loads, teams), commands = borrow_arrays((batch, commands))
    simd_trials, simd_count = np.empty_like(trials), 0
    for trial in trials:
        if len(trials) < _MIN_SIMD_TRIAL_COUNT or loads[trial].substep_count > 1:
            advance_plant(plants[trial], loads[trial], teams[trial], commands[trial], dt)
        else:
            _prepare_step(plants[trial], loads[trial], teams[trial], commands[trial], dt)
            simd_trials[simd_count], simd_count = trial, simd_count + 1
    if simd_count:
        solve_batch_impulses(loads, teams, simd_trials[:simd_count], dt)
    for trial in simd_trials[:simd_count]:
        _complete_step(loads[trial], teams[trial], dt)


@inline_kernel
def _prepare_step(
    plant: PlantSettings, load: Load, robots: Sequence[Robot], commands: Floats, dt: float
) -> None:
    lag_gain = 1.0 - math.exp(-dt / plant.motor_lag)
    for index in range(len(robots)):
        robot = robots[index]
        robot.motor_speed += lag_gain * (robot.gain * commands[index, 0] - robot.motor_speed)
        robot.motor_turn_rate += lag_gain * (commands[index, 1] - robot.motor_turn_rate)
        robot.creep_gain = dt / (robot.traction_force * dt)
        _prepare_rope(plant, load, robot, dt)
        _prepare_contact(load, robot, dt)


@inline_kernel
def _complete_step(load: Load, robots: Sequence[Robot], dt: float) -> None:
    _integrate_pose(load, dt)
    for index in range(len(robots)):
        robot = robots[index]
        _integrate_pose(robot, dt)
        robot.tension = robot.rope.impulse / dt
        # An encoder measures neither wheel slip nor the error in the wheel's radius.
        wheel_speed = robot.motor_speed - robot.droop * robot.forward_impulse / dt
        robot.wheel_speed = wheel_speed / robot.gain


@inline_kernel
def _prepare_rope(plant: PlantSettings, load: Load, robot: Robot, dt: float) -> None:
    anchor_x = LOAD_WIDTH / 2 * load.cos - robot.offset * load.sin
    anchor_y = LOAD_WIDTH / 2 * load.sin + robot.offset * load.cos
    dx = load.x + anchor_x - robot.x + HITCH_OFFSET * robot.cos
    dy = load.y + anchor_y - robot.y + HITCH_OFFSET * robot.sin
    length = max(math.sqrt(dx * dx + dy * dy), 1e-9)
    rope = robot.rope
    rope.x, rope.y, rope.stretch = dx / length, dy / length, length - plant.rope_length
    rope.robot_arm = HITCH_OFFSET * (robot.sin * rope.x - robot.cos * rope.y)
    rope.load_arm = anchor_x * rope.y - anchor_y * rope.x
    _prepare_link(load, robot, rope, plant.rope_stiffness, dt)


@inline_kernel
def _prepare_contact(load: Load, robot: Robot, dt: float) -> None:
    local_x = (robot.x - load.x) * load.cos + (robot.y - load.y) * load.sin
    local_y = (robot.y - load.y) * load.cos - (robot.x - load.x) * load.sin
    contact = robot.contact
    if abs(local_x) > LOAD_WIDTH / 2 + ROBOT_RADIUS + CONTACT_RANGE:
        contact.stretch, contact.impulse = -CONTACT_RANGE, 0.0
        return
    closest_x = min(max(local_x, -LOAD_WIDTH / 2), LOAD_WIDTH / 2)
    closest_y = min(max(local_y, -load.half_length), load.half_length)
    gap = math.sqrt((local_x - closest_x) ** 2 + (local_y - closest_y) ** 2)
    normal_x, normal_y = math.copysign(1.0, local_x), 0.0
    if gap > 0.0:
        normal_x, normal_y = (local_x - closest_x) / gap, (local_y - closest_y) / gap
    contact.x = normal_x * load.cos - normal_y * load.sin
    contact.y = normal_x * load.sin + normal_y * load.cos
    contact.stretch = ROBOT_RADIUS - gap
    if contact.stretch <= -CONTACT_RANGE:
        contact.impulse = 0.0
    contact.load_arm = closest_x * normal_y - closest_y * normal_x
    _prepare_link(load, robot, contact, _CONTACT_STIFFNESS, dt)


@inline_kernel
def _prepare_link(load: Load, robot: Robot, link: Link, stiffness: float, dt: float) -> None:
    link.compliance, link.bias = 1.0 / (dt * dt * stiffness), link.stretch / dt
    link.mass = 1.0 / (
        robot.inverse_mass
        + link.robot_arm**2 / robot.inertia
        + load.inverse_mass
        + link.load_arm**2 / load.inertia
        + link.compliance
    )
    _set_response(link.robot_response, robot, link, link.robot_arm)
    _set_response(link.load_response, load, link, link.load_arm)


@inline_kernel
def _set_response(response: Response, body: Load | Robot, link: Link, arm: float) -> None:
    response.vx, response.vy = link.x / body.mass, link.y / body.mass
    response.yaw_rate = arm / body.inertia


@inline_kernel
def _integrate_pose(body: Load | Robot, dt: float) -> None:
    body.x += dt * body.vx
    body.y += dt * body.vy
    body.yaw += dt * body.yaw_rate
    body.cos, body.sin = math.cos(body.yaw), math.sin(body.yaw)
