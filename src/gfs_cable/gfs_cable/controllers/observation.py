"""Computes a robot's observation from its anchor, the effector's positions and the target."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ethobot_core.kernels.jit import inline_kernel

_REST_TIMEOUT_S = 0.15
"""A position that repeats for longer is an effector at rest rather than a repeated frame."""


class Observation(NamedTuple):
    """The paper's four inputs, with the velocity in the robot's frame instead of the world's."""

    distance_error: float
    """The robot-effector distance minus the robot-target distance, in m."""
    angle: float
    """The anticlockwise angle from the effector to the target about the robot, in rad."""
    speed_toward: float
    """The effector's speed toward the robot, in m/s."""
    speed_across: float
    """The effector's speed anticlockwise around the robot, in m/s."""


@dataclass
class MotionEstimate:
    """The effector's last distinct position (m), its time (s) and the velocity (m/s)."""

    x: float = math.nan
    y: float = math.nan
    time: float = -math.inf
    vx: float = 0.0
    vy: float = 0.0


@inline_kernel
def update_motion(motion: MotionEstimate, x: float, y: float, time: float) -> None:
    """Estimate the velocity by differencing distinct positions, at any frame rate."""
    elapsed = time - motion.time
    if not (math.isfinite(x + y) and elapsed > 0):
        return
    if elapsed > _REST_TIMEOUT_S:
        motion.vx = motion.vy = 0.0
    elif x == motion.x and y == motion.y:
        return
    else:
        motion.vx, motion.vy = (x - motion.x) / elapsed, (y - motion.y) / elapsed
    motion.x, motion.y, motion.time = x, y, time


@inline_kernel
def make_observation(
    anchor: tuple[float, float], motion: MotionEstimate, target: tuple[float, float]
) -> Observation:
    """Return the observation of the robot at `anchor`."""
    cable_x, cable_y = motion.x - anchor[0], motion.y - anchor[1]
    target_x, target_y = target[0] - anchor[0], target[1] - anchor[1]
    distance = math.sqrt(cable_x * cable_x + cable_y * cable_y + 1e-18)
    cross, dot = cable_x * target_y - cable_y * target_x, cable_x * target_x + cable_y * target_y
    return Observation(
        distance - math.sqrt(target_x * target_x + target_y * target_y),
        math.atan(cross / dot) if dot > 0 else math.atan2(cross, dot),  # atan is much faster.
        -(motion.vx * cable_x + motion.vy * cable_y) / distance,
        (motion.vy * cable_x - motion.vx * cable_y) / distance,
    )
