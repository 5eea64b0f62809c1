"""Collision avoidance, eqs. 10 and 11: stop before a wall or the partner, then turn away.

Eq. 11 keeps two circles of radius r0 apart, which would exclude about half of the distances that
real rats keep. It is therefore applied along the bodies, with r0 as their half-width.
"""

import math

from ethobot_core.kernels.jit import kernel
from ethobot_core.messages import YAW, X, Y
from ethobot_core.types import Floats
from rat_td.config import AvoidanceSettings
from rat_td.robot_description import REACH, normalize_angle

_TRUNK_REAR, _TRUNK_FRONT = -0.08, 0.04  # m from the axle
_TRUNK_CLEARANCE = 0.066  # m; 2 r0, from a robot's spine to its partner's trunk
_TRUNK_TOUCH_FACTOR = 0.5  # of `touch_speed`
# The partner's pose does not give its head position, only that it is in this circle.
_HEAD_ZONE_OFFSET, _HEAD_ZONE_RADIUS = 0.035, 0.105  # m
_GRAZING_CLEARANCE = 0.01  # m
_RETREAT_SPEED = 0.1  # m/s
_LOOKAHEAD_S = 0.4


@kernel
def compute_wall_limit(
    settings: AvoidanceSettings, axle_bounds: Floats, pose: Floats, speed: float
) -> tuple[float, float]:
    """Eq. 10: return the safe fraction of `speed`, and the sign of the avoiding turn or 0."""
    scale, turn_sign = 1.0, 0.0
    course = pose[YAW] if speed > 0 else pose[YAW] + math.pi
    for wall in range(4):  # +x, +y, -x, -y
        axis, sign = wall % 2, 1 - 2 * (wall // 2)
        clearance = max(axle_bounds[axis] - sign * pose[axis], 0.0)
        incidence = normalize_angle(course - wall * math.pi / 2)
        stopping_distance = settings.horizon * abs(speed) * math.cos(incidence)
        is_facing_wall = abs(incidence) < math.pi / 2 + settings.deflection
        if stopping_distance > clearance:
            scale = min(scale, clearance / stopping_distance)
        if stopping_distance > clearance or (is_facing_wall and clearance < _GRAZING_CLEARANCE):
            turn_sign = math.copysign(1.0, incidence)
    return scale, turn_sign


@kernel
def compute_partner_limit(
    settings: AvoidanceSettings, partner: Floats, x: float, y: float, vx: float, vy: float
) -> float:
    """Eq. 11: return the safe fraction of the velocity (vx, vy) of the body point at (x, y).

    A robot may use only half of the gap, because its partner may also be approaching.
    """
    head_x = partner[X] + _HEAD_ZONE_OFFSET * math.cos(partner[YAW])
    head_y = partner[Y] + _HEAD_ZONE_OFFSET * math.sin(partner[YAW])
    trunk_offset = _compute_trunk_offset(partner, x, y)
    scale = 1.0
    for (dx, dy), radius, touch_speed in (
        (trunk_offset, _TRUNK_CLEARANCE, _TRUNK_TOUCH_FACTOR * settings.touch_speed),
        ((head_x - x, head_y - y), _HEAD_ZONE_RADIUS, settings.touch_speed),
    ):
        distance = max(math.sqrt(dx * dx + dy * dy), 1e-9)
        closing_speed = (vx * dx + vy * dy) / distance
        max_speed = touch_speed + max(distance - radius, 0.0) / (2 * settings.horizon)
        if closing_speed > max_speed:
            scale = min(scale, max_speed / closing_speed)
    return scale


@kernel
def is_too_close(keypoints: Floats, partner: Floats) -> bool:
    """Return whether a keypoint is within 2 r0 of the partner's trunk."""
    for index in range(len(keypoints)):
        dx, dy = _compute_trunk_offset(partner, keypoints[index, X], keypoints[index, Y])
        if math.sqrt(dx * dx + dy * dy) < _TRUNK_CLEARANCE:
            return True
    return False


@kernel
def select_retreat(
    settings: AvoidanceSettings, bounds: Floats, pose: Floats, partner: Floats
) -> tuple[float, float]:
    """α of eq. 11: return the speed and turn rate that move a straight body furthest away."""
    min_cost, best_twist = math.inf, (0.0, 0.0)
    for speed in (-_RETREAT_SPEED, 0.0, _RETREAT_SPEED):
        distance = speed * _LOOKAHEAD_S * compute_wall_limit(settings, bounds, pose, 2 * speed)[0]
        x, y = pose[X] + distance * math.cos(pose[YAW]), pose[Y] + distance * math.sin(pose[YAW])
        for turn_rate in (-settings.turn_rate / 2, 0.0, settings.turn_rate / 2):
            yaw, cost = pose[YAW] + turn_rate * _LOOKAHEAD_S, 0.0
            cos, sin = math.cos(yaw), math.sin(yaw)
            for offset in (-0.8 * REACH, 0.0, REACH):  # tail, axle and nose
                dx, dy = _compute_trunk_offset(partner, x + offset * cos, y + offset * sin)
                cost += 1 / (dx * dx + dy * dy + 1e-4)
            if cost < min_cost and (speed != 0 or turn_rate != 0):
                min_cost, best_twist = cost, (speed, turn_rate)
    return best_twist


@kernel
def _compute_trunk_offset(partner: Floats, x: float, y: float) -> tuple[float, float]:
    """Return the vector from (x, y) to the nearest point of the partner's trunk."""
    cos, sin = math.cos(partner[YAW]), math.sin(partner[YAW])
    along = min(max((x - partner[X]) * cos + (y - partner[Y]) * sin, _TRUNK_REAR), _TRUNK_FRONT)
    return partner[X] + along * cos - x, partner[Y] + along * sin - y
