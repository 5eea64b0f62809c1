"""The physics of the `fast` back end: elastic cables, their winches and the effector."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ethobot_core.kernels.jit import inline_kernel, kernel
from ethobot_core.kernels.lanes import (
    LANE_COUNT,
    copy_from_lane,
    copy_to_lane,
    is_any_lane,
    make_lanes,
    select_value,
)
from ethobot_core.kernels.structured_arrays import as_record, as_records
from ethobot_core.types import Floats, Ints
from gfs_cable.config import RATE_HZ, CableConfig, LimitSettings, PlantSettings
from gfs_cable.scenario import Scenario

_NEVER_TICK = 2**62
_MIN_SIMD_TRIAL_COUNT, _MIN_SIMD_SUBSTEP_COUNT = 3, 5
"""Below either, copying to and from the lanes costs more than they save."""
# Indices of the motor's three states and two inputs in its transition matrix.
_WOUND, _SPEED, _CURRENT, _VOLTAGE, _TENSION = range(5)


@dataclass(frozen=True)
class PlantParams:
    plant: PlantSettings
    limits: LimitSettings
    substep_count: int
    motor_transition: Floats
    """Maps a motor's states and inputs to its states one substep later."""


@dataclass
class Effector:
    """The effector's state, the current tick and the peak of each constrained quantity."""

    x: float
    y: float
    vx: float = 0.0
    vy: float = 0.0
    tick: int = 0
    peak_length: float = 0.0
    peak_speed: float = 0.0
    peak_torque: float = 0.0


@dataclass
class Winch:
    """One robot: its anchor, the paper's p, dθ/dt, I and V, and the ticks of its events."""

    x: float
    y: float
    wound_length: float
    speed: float
    current: float
    voltage: float
    is_attached: float
    """1 or 0. SIMD lanes hold only floats."""
    join_tick: int = _NEVER_TICK
    cut_tick: int = _NEVER_TICK
    power_loss_tick: int = _NEVER_TICK


def make_params(config: CableConfig) -> PlantParams:
    """Return the constants of the config's rig as a record."""
    substep_count = math.ceil(1 / RATE_HZ / config.plant.step - 1e-9)
    transition = _discretize_motor(config.plant, 1 / RATE_HZ / substep_count)
    return as_record(PlantParams(config.plant, config.limits, substep_count, transition))


@functools.lru_cache(maxsize=64)
def _discretize_motor(plant: PlantSettings, dt: float) -> Floats:
    """Solve eqs. 6 to 9 exactly over `dt` seconds of constant voltage and tension, with G_r = 1.

    L/R is under a millisecond. An explicit step would diverge, and an implicit one would add
    numerical damping, which improves a controller's scores.
    """
    from scipy.linalg import expm

    system = np.zeros((5, 5))
    system[_WOUND, _SPEED] = plant.spool_radius
    system[_SPEED, [_CURRENT, _TENSION, _SPEED]] = (
        np.array([plant.torque_constant, -plant.spool_radius, -plant.friction]) / plant.inertia
    )
    system[_CURRENT, [_VOLTAGE, _SPEED, _CURRENT]] = (
        np.array([1.0, -plant.back_emf, -plant.resistance]) / plant.inductance
    )
    return np.array(expm(system * dt)[:_VOLTAGE])


def make_initial_state(config: CableConfig, scenario: Scenario) -> tuple[Effector, Sequence[Winch]]:
    """Return records of the rig at rest, with the motor currents that hold the pretensions."""
    plant = config.plant
    currents = scenario.tensions * plant.spool_radius / plant.torque_constant
    distances = np.hypot(*(scenario.anchors - scenario.start).T)
    wound = plant.rest_length + scenario.tensions / plant.stiffness - distances
    winches = [
        Winch(x, y, length, 0.0, current, current * plant.resistance, is_attached=True)
        for x, y, length, current in np.column_stack([scenario.anchors, wound, currents]).tolist()
    ]
    if config.join.robot:
        winch = winches[config.join.robot - 1]
        winch.is_attached, winch.join_tick = False, round(config.join.time * RATE_HZ)
    if config.failure.robot:
        field = "cut_tick" if config.failure.kind == "cut" else "power_loss_tick"
        setattr(winches[config.failure.robot - 1], field, round(config.failure.time * RATE_HZ))
    return as_record(Effector(*scenario.start.tolist())), as_records(winches)


@inline_kernel
def _compute_tension(plant: PlantSettings, distance: float, wound_length: float) -> float:
    """Return the tension of eq. 1 in N, clamped at zero because a cable cannot push."""
    return max(plant.stiffness * (distance + wound_length - plant.rest_length), 0.0)


@inline_kernel
def read_tension(params: PlantParams, effector: Effector, winch: Winch) -> float:
    """Return the tension of one cable in N."""
    distance = math.sqrt((winch.x - effector.x) ** 2 + (winch.y - effector.y) ** 2)
    tension = _compute_tension(params.plant, distance, winch.wound_length)
    return tension if winch.is_attached else 0.0


@inline_kernel
def read_ground_truth(effector: Effector) -> tuple[float, float, float, float, float]:
    """Return the values of the channel `GROUND_TRUTH`."""
    return effector.x, effector.y, effector.peak_length, effector.peak_speed, effector.peak_torque


@inline_kernel
def compute_constraint_ratio(params: PlantParams, effector: Effector) -> float:
    """Return the largest ratio of peak to limit among the paper's three constraints."""
    return max(
        effector.peak_length / params.limits.length,
        effector.peak_speed / params.limits.speed,
        effector.peak_torque / params.limits.torque,
    )


@inline_kernel
def is_constraint_violated(params: PlantParams, effector: Effector) -> bool:
    """Return whether a cable length, motor speed or motor torque has reached its limit."""
    return compute_constraint_ratio(params, effector) >= 1.0


@kernel
def advance_plant(params: PlantParams, effector: Effector, winches: Sequence[Winch]) -> None:
    """Simulate one control period, at each winch's voltage."""
    _start_tick(params, effector, winches)
    _integrate_motion(params, effector, winches, params.substep_count)


@kernel
def advance_plants(
    params: Sequence[PlantParams], effectors: Sequence[Effector], teams: Any, trials: Ints
) -> None:
    """Do what `advance_plant` does, bit for bit, for the rows `trials` of the other arguments."""
    start = 0
    while start < len(trials):
        substep_count, stop = params[trials[start]].substep_count, start + 1
        while stop < min(start + LANE_COUNT, len(trials)):
            if params[trials[stop]].substep_count != substep_count:
                break
            stop += 1
        if stop - start >= _MIN_SIMD_TRIAL_COUNT and substep_count >= _MIN_SIMD_SUBSTEP_COUNT:
            _advance_lanes(params, effectors, teams, trials[start:stop])
        else:
            for trial in trials[start:stop]:
                advance_plant(params[trial], effectors[trial], teams[trial])
        start = stop


@kernel
def _advance_lanes(
    params: Sequence[PlantParams], effectors: Sequence[Effector], teams: Any, trials: Ints
) -> None:
    param_lanes, effector_lanes = make_lanes(params[:1]), make_lanes(effectors[:1])
    winch_lanes = make_lanes(teams[0])
    for lane, trial in enumerate(trials):
        _start_tick(params[trial], effectors[trial], teams[trial])
        copy_to_lane(param_lanes[0], lane, params[trial])
        copy_to_lane(effector_lanes[0], lane, effectors[trial])
        for index in range(len(winch_lanes)):
            copy_to_lane(winch_lanes[index], lane, teams[trial, index])
    _integrate_motion(
        param_lanes[0], effector_lanes[0], winch_lanes, params[trials[0]].substep_count
    )
    for lane, trial in enumerate(trials):
        copy_from_lane(effector_lanes[0], lane, effectors[trial])
        for index in range(len(winch_lanes)):
            copy_from_lane(winch_lanes[index], lane, teams[trial, index])


@inline_kernel
def _start_tick(params: PlantParams, effector: Effector, winches: Sequence[Winch]) -> None:
    for index in range(len(winches)):
        _apply_events(params, effector, winches[index])
    effector.tick += 1


@inline_kernel
def _integrate_motion(
    params: PlantParams, effector: Effector, winches: Sequence[Winch], substep_count: int
) -> None:
    """Integrate eqs. 3 and 6 to 9 over one control period, for one trial or one per SIMD lane.

    Each substep evaluates the tensions at its midpoint. For the effector this is the leapfrog
    method, which is of second order and has no energy drift.
    """
    plant, transition = params.plant, params.motor_transition
    half_dt = 0.5 / RATE_HZ / substep_count
    dt_per_mass, half_dt_radius = 2 * half_dt / plant.mass, half_dt * plant.spool_radius
    x, y, vx, vy = effector.x, effector.y, effector.vx, effector.vy
    zero = 0.0 * plant.mass  # Of the same type as the fields.
    max_tension = max_speed = max_current = zero
    for _ in range(substep_count):
        x, y = x + half_dt * vx, y + half_dt * vy
        force_x = force_y = zero
        for index in range(len(winches)):
            winch = winches[index]
            is_attached = winch.is_attached > 0.0
            if not is_any_lane(is_attached):
                continue
            dx, dy = winch.x - x, winch.y - y
            distance = math.sqrt(dx * dx + dy * dy + 1e-18)
            midpoint_length = winch.wound_length + half_dt_radius * winch.speed
            tension = select_value(
                is_attached, _compute_tension(plant, distance, midpoint_length), 0.0
            )
            force_x += tension / distance * dx
            force_y += tension / distance * dy
            inputs = winch.speed, winch.current, winch.voltage, tension
            speed = _apply_transition(transition, _SPEED, inputs)
            current = _apply_transition(transition, _CURRENT, inputs)
            winch.wound_length += select_value(
                is_attached, _apply_transition(transition, _WOUND, inputs), 0.0
            )
            winch.speed = select_value(is_attached, speed, winch.speed)
            winch.current = select_value(is_attached, current, winch.current)
            max_tension = max(max_tension, tension)
            max_speed = max(max_speed, select_value(is_attached, abs(speed), 0.0))
            max_current = max(max_current, select_value(is_attached, abs(current), 0.0))
        vx, vy = vx + dt_per_mass * force_x, vy + dt_per_mass * force_y
        x, y = x + half_dt * vx, y + half_dt * vy
    effector.x, effector.y, effector.vx, effector.vy = x, y, vx, vy
    max_length = plant.rest_length + max_tension / plant.stiffness
    effector.peak_length = max(effector.peak_length, max_length)
    effector.peak_speed = max(effector.peak_speed, max_speed)
    effector.peak_torque = max(effector.peak_torque, plant.torque_constant * max_current)


@inline_kernel
def _apply_transition(matrix: Floats, row: int, inputs: tuple[float, float, float, float]) -> float:
    speed, current, voltage, tension = inputs
    free_response = matrix[row, _SPEED] * speed + matrix[row, _CURRENT] * current
    response: float = (
        free_response + matrix[row, _VOLTAGE] * voltage + matrix[row, _TENSION] * tension
    )
    return response


@inline_kernel
def _apply_events(params: PlantParams, effector: Effector, winch: Winch) -> None:
    if effector.tick == winch.join_tick:
        distance = math.hypot(winch.x - effector.x, winch.y - effector.y)
        winch.is_attached, winch.wound_length = 1, params.plant.rest_length - distance
    if effector.tick >= winch.cut_tick:
        winch.is_attached = 0
    if effector.tick >= winch.power_loss_tick:
        winch.voltage = 0.0
