"""The six behaviours and eight movements of tables 1 to 3, and a policy's input and output."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ethobot_core.kernels.jit import kernel
from ethobot_core.kernels.rng import RngState, draw_uniform
from ethobot_core.types import Floats


class Behaviour(IntEnum):
    """Table 1, B1 to B6."""

    SNIFFING = 0
    EXPLORING = 1
    WALKING = 2
    TROTTING = 3
    RESTING = 4
    GROOMING = 5


class Movement(IntEnum):
    """Table 1, M1 to M8."""

    HEAD_PITCHING = 0
    HEAD_YAWING = 1
    BODY_PITCHING = 2
    BODY_YAWING = 3
    GOING_STRAIGHT = 4
    TURNING = 5
    STAYING = 6
    FORELIMB_SWING = 7


BEHAVIOUR_COUNT = len(Behaviour)
BEHAVIOUR_NAMES = tuple(behaviour.name.lower() for behaviour in Behaviour)

MOVEMENT_PROBABILITIES = np.array(
    [
        [1, 0, 0, 0, 0, 0, 0, 0],
        [0.33, 0.33, 0.25, 0.09, 0, 0, 0, 0],
        [0, 0, 0, 0, 0.5, 0.3, 0.2, 0],
        [0, 0, 0, 0, 0.5, 0.5, 0, 0],
        [0, 0, 0, 0, 0, 0, 1, 0],
        [0.5, 0, 0, 0, 0, 0, 0, 0.5],
    ]
)
"""Table 2, as [behaviour, movement]."""

# Table 3, by movement. It gives no trotting speed, and no frequency or amplitude for the forelimb.
DURATIONS = np.array([2, 2, 3, 2.5, 1, 2, 1, 1.0])  # s
_FREQUENCIES = np.array([3, 1, 1, 1, 0, 0, 0, 2.0])  # Hz
_AMPLITUDES = np.array([0.6, 0.4, 0.5, 0.4, 0, 0, 0, 0.6])  # rad
_WALKING_SPEED, _TROTTING_SPEED = 0.3, 0.5  # m/s
_TURN_ANGLE, _TURN_BEND = math.pi / 2, 0.25  # rad
_GROOMING_PITCHES = 0.85, -0.4, -0.25  # rad; hip, back and head


class Observation(NamedTuple):
    """The input of a policy, built-in or the user's. Poses are x, y, z in m and yaw in rad."""

    time: float
    pose: Floats
    joints: Floats
    partner: Floats


@dataclass
class Action:
    """The output of a policy: a movement that is added to a posture, in SI units."""

    behaviour: float = float(Behaviour.RESTING)
    movement: float = float(Movement.STAYING)
    elapsed: float = 0.0
    duration: float = 0.0
    frequency: float = 0.0
    amplitude: float = 0.0
    speed: float = 0.0
    turn_rate: float = 0.0
    hip_pitch: float = 0.0  # J1
    back_pitch: float = 0.0  # J2 and J5
    body_yaw: float = 0.0  # J3 and J4
    head_yaw: float = 0.0  # J6
    head_pitch: float = 0.0  # J7


@kernel
def flatten_action(action: Action) -> tuple[float, ...]:
    """Return the values of `/rat_N/action`, in field order."""
    timing = action.behaviour, action.movement, action.elapsed, action.duration
    motion = action.frequency, action.amplitude, action.speed, action.turn_rate
    torso = action.hip_pitch, action.back_pitch, action.body_yaw
    return (*timing, *motion, *torso, action.head_yaw, action.head_pitch)


@kernel
def start_movement(
    action: Action, behaviour: int, movement: int, turn_sign: float, duration: float
) -> None:
    """Set `action` to a movement with the parameters of table 3. `turn_sign` 1 turns left."""
    action.behaviour, action.movement = behaviour, movement
    action.elapsed, action.duration = 0.0, duration
    action.frequency, action.amplitude = _FREQUENCIES[movement], _AMPLITUDES[movement]
    action.speed = action.turn_rate = action.body_yaw = action.head_yaw = 0.0
    action.hip_pitch = action.back_pitch = action.head_pitch = 0.0
    if movement == Movement.GOING_STRAIGHT:
        action.speed = _TROTTING_SPEED if behaviour == Behaviour.TROTTING else _WALKING_SPEED
    elif movement == Movement.TURNING:
        action.turn_rate = turn_sign * _TURN_ANGLE / action.duration
        action.body_yaw = action.head_yaw = turn_sign * _TURN_BEND
    if behaviour == Behaviour.GROOMING:
        action.hip_pitch, action.back_pitch, action.head_pitch = _GROOMING_PITCHES


@kernel
def advance_action(action: Action, dt: float) -> bool:
    """Eq. 4: add `dt` to the elapsed time, and return whether a new decision is due."""
    action.elapsed += dt
    return action.elapsed > action.duration - 1e-6


@kernel
def draw_index(weights: Floats, rng: RngState) -> int:
    """Draw an index with a probability proportional to its weight."""
    total = 0.0
    for weight in weights:
        total += weight
    remainder = draw_uniform(rng) * total
    for index in range(len(weights)):
        remainder -= weights[index]
        if remainder < 0:
            return index
    return len(weights) - 1


@kernel
def draw_softmax(values: Floats, temperature: float, rng: RngState) -> int:
    """Draw an index from the softmax of `values`. Temperature 0 draws one of the maxima."""
    maximum = -math.inf
    for value in values:
        maximum = max(maximum, value)
    weights = np.empty(len(values))
    for index in range(len(values)):
        weights[index] = math.exp((values[index] - maximum) / max(temperature, 1e-12))
    return draw_index(weights, rng)
