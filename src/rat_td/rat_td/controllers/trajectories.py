"""Smooth joint trajectories for an action."""

import math

from ethobot_core.kernels.jit import kernel
from ethobot_core.types import Floats
from rat_td import robot_description
from rat_td.config import DT
from rat_td.controllers.behaviours import Action, Movement
from rat_td.robot_description import FORELIMB, J1, J2, J3, J4, J5, J6, J7

_POSTURE_BANDWIDTH = 7.0  # rad/s
_RAMP_S = 0.2  # fade-in and fade-out of an oscillation
_BACK_PITCH_RATIO = 0.3  # J2 and J5 relative to J1, in body pitching
_MIN_CHEST_PITCH = -0.1  # rad; keeps a lowered head off the floor


@kernel
def filter_posture(action: Action, posture: Floats, velocity: Floats) -> None:
    """Move `posture` one tick toward the action's posture, with a critically damped filter."""
    back, yaw = action.back_pitch, action.body_yaw
    targets = (action.hip_pitch, back, yaw, yaw, back, action.head_yaw, action.head_pitch, 0.0)
    for joint in range(len(targets)):
        feedback = _POSTURE_BANDWIDTH * (clamp_setpoint(joint, targets[joint]) - posture[joint])
        velocity[joint] += _POSTURE_BANDWIDTH * (feedback - 2 * velocity[joint]) * DT
        posture[joint] += velocity[joint] * DT


@kernel
def compute_joint_angles(action: Action, posture: Floats, angles: Floats) -> None:
    """Write the posture plus the movement's oscillation to `angles`, within the joint limits."""
    ramp = min(max(min(action.elapsed, action.duration - action.elapsed) / _RAMP_S, 0.0), 1.0)
    amplitude = action.amplitude * ramp * ramp * (3 - 2 * ramp)
    phase = math.tau * action.frequency * action.elapsed
    two_sided, one_sided = amplitude * math.sin(phase), amplitude * (1 - math.cos(phase)) / 2
    for joint in range(len(angles)):
        angles[joint] = posture[joint]
    if action.movement == Movement.HEAD_PITCHING.value:
        angles[J7] -= one_sided
    elif action.movement == Movement.HEAD_YAWING.value:
        angles[J6] += two_sided
    elif action.movement == Movement.BODY_PITCHING.value:
        angles[J1] += one_sided
        angles[J2] += _BACK_PITCH_RATIO * one_sided
    elif action.movement == Movement.BODY_YAWING.value:
        angles[J3] += two_sided
    elif action.movement == Movement.FORELIMB_SWING.value:
        angles[FORELIMB] += one_sided
    angles[J1] = max(angles[J1], 0.0)
    angles[J2] = max(angles[J2], (_MIN_CHEST_PITCH - angles[J1]) / 2)
    angles[J4], angles[J5] = angles[J3], angles[J2]
    for joint in range(len(angles)):
        angles[joint] = clamp_setpoint(joint, angles[joint])


@kernel
def clamp_setpoint(joint: int, angle: float) -> float:
    """Clamp an angle in rad to a joint's set-point range."""
    low, high = robot_description.MIN_SETPOINTS[joint], robot_description.MAX_SETPOINTS[joint]
    return float(min(max(angle, low), high))
