"""The motion controller: converts an action to a collision-free `cmd_vel` and joint set-points."""

import math
from dataclasses import dataclass, field

from ethobot_core.kernels.jit import kernel
from ethobot_core.kernels.structured_arrays import make_zeros_field
from ethobot_core.messages import YAW, X, Y
from ethobot_core.types import Floats
from rat_td import robot_description
from rat_td.config import DT, AvoidanceSettings
from rat_td.controllers import avoidance
from rat_td.controllers.behaviours import Action, Observation
from rat_td.controllers.trajectories import clamp_setpoint, compute_joint_angles, filter_posture
from rat_td.robot_description import J3, J6, JOINT_COUNT, KEYPOINTS, compute_keypoints

_MAX_ACCELERATION, _MAX_TURN_ACCELERATION = 2.0, 16.0  # m/s², rad/s²
_SMOOTHING_GAIN = 0.6  # fraction of a velocity error that is corrected in one tick
_MAX_TORSO_STEP, _MAX_HEAD_STEP = 2.6 * DT, 7.0 * DT  # rad per tick
_MAX_TRACKING_ERROR = 0.12  # rad
_RETREAT_S = 0.4  # time for which a robot that is too close straightens and withdraws
_BLOCKED_SCALE = 0.3  # a robot turns away if less than this fraction of its speed is safe
_MIN_TRAVEL_SPEED = 0.03  # m/s; a slower robot stops at an obstacle without turning away


@dataclass(frozen=True)
class MotionParams:
    """The avoidance settings, and the maximum |x| and |y| of the axle in m."""

    avoidance: AvoidanceSettings
    axle_bounds: Floats


@dataclass
class MotionState:
    """The latest commands, the filter states and preallocated work arrays."""

    speed: float = 0.0
    turn_rate: float = 0.0
    setpoints: Floats = make_zeros_field(JOINT_COUNT)
    avoidance_turn_sign: float = 0.0
    retreat_remaining_s: float = 0.0
    retreat: Action = field(default_factory=Action)
    posture: Floats = make_zeros_field(JOINT_COUNT)
    posture_velocity: Floats = make_zeros_field(JOINT_COUNT)
    target_angles: Floats = make_zeros_field(JOINT_COUNT)
    keypoints: Floats = make_zeros_field(len(KEYPOINTS), 3)
    target_keypoints: Floats = make_zeros_field(len(KEYPOINTS), 3)


@kernel
def update_commands(
    params: MotionParams, state: MotionState, action: Action, observation: Observation
) -> None:
    """Update `state.speed`, `turn_rate` and `setpoints`. The robot stops if either pose is NaN."""
    _, pose, joints, partner = observation
    if math.isnan(pose[X] + pose[Y] + pose[YAW] + partner[X] + partner[Y] + partner[YAW]):
        state.speed = state.turn_rate = 0.0
        return
    _limit_tracking_error(state.setpoints, joints)
    compute_keypoints(pose, state.setpoints, state.keypoints)
    if state.retreat_remaining_s > 0:
        state.retreat_remaining_s -= DT
    elif avoidance.is_too_close(state.keypoints, partner):
        state.retreat_remaining_s = _RETREAT_S
        twist = avoidance.select_retreat(params.avoidance, params.axle_bounds, pose, partner)
        state.retreat.speed, state.retreat.turn_rate = twist
    if state.retreat_remaining_s > 0:
        action = state.retreat
    joint_scale = _update_setpoints(params.avoidance, state, action, pose, partner)
    # An action's turn rate is that of the whole body, to which a change of posture contributes.
    posture_turn_rate = robot_description.HEADING_PER_BODY_YAW * state.posture_velocity[J3]
    posture_turn_rate += robot_description.HEADING_PER_HEAD_YAW * state.posture_velocity[J6]
    turn_rate = action.turn_rate - joint_scale * posture_turn_rate
    scale, turn_sign = _compute_speed_limit(params, state, pose, partner, action.speed)
    if turn_sign == 0 or abs(action.speed) < _MIN_TRAVEL_SPEED or state.retreat_remaining_s > 0:
        state.avoidance_turn_sign = 0.0
    else:
        # The sign is latched until the path is clear; otherwise a robot oscillates in a corner.
        state.avoidance_turn_sign = state.avoidance_turn_sign or turn_sign
        turn_rate = state.avoidance_turn_sign * params.avoidance.turn_rate
    max_speed, max_turn_rate = robot_description.MAX_SPEED, robot_description.MAX_TURN_RATE
    speed = _ramp_velocity(state.speed, scale * action.speed, _MAX_ACCELERATION, max_speed)
    state.speed = speed * _compute_speed_limit(params, state, pose, partner, speed)[0]
    turn_rate = _ramp_velocity(state.turn_rate, turn_rate, _MAX_TURN_ACCELERATION, max_turn_rate)
    state.turn_rate = turn_rate * _compute_twist_limit(params, state, pose, partner, 0.0, turn_rate)


@kernel
def integrate_pose(pose: Floats, speed: float, turn_rate: float, next_pose: Floats) -> None:
    """Write the pose of an ideal differential drive after one tick to `next_pose`."""
    course = pose[YAW] + turn_rate * DT / 2
    next_pose[X] = pose[X] + speed * DT * math.cos(course)
    next_pose[Y] = pose[Y] + speed * DT * math.sin(course)
    next_pose[YAW] = pose[YAW] + turn_rate * DT


@kernel
def _limit_tracking_error(setpoints: Floats, joints: Floats) -> None:
    """Keep torso set-points near the measured angles, which limits a blocked servo's torque."""
    for joint in range(J6):
        error = setpoints[joint] - joints[joint]
        if abs(error) > _MAX_TRACKING_ERROR:
            angle = joints[joint] + math.copysign(_MAX_TRACKING_ERROR, error)
            setpoints[joint] = clamp_setpoint(joint, angle)


@kernel
def _update_setpoints(
    settings: AvoidanceSettings, state: MotionState, action: Action, pose: Floats, partner: Floats
) -> float:
    """Move the set-points along the trajectory by the safe fraction of a step, and return it."""
    targets, target_keypoints = state.target_angles, state.target_keypoints
    filter_posture(action, state.posture, state.posture_velocity)
    compute_joint_angles(action, state.posture, targets)
    compute_keypoints(pose, targets, target_keypoints)
    scale = 1.0
    for index in range(len(state.keypoints)):
        x, y = state.keypoints[index, X], state.keypoints[index, Y]
        vx, vy = (target_keypoints[index, X] - x) / DT, (target_keypoints[index, Y] - y) / DT
        scale = min(scale, avoidance.compute_partner_limit(settings, partner, x, y, vx, vy))
    for joint in range(JOINT_COUNT):
        max_step = _MAX_TORSO_STEP if joint < J6 else _MAX_HEAD_STEP
        scale = min(scale, max_step / abs(targets[joint] - state.setpoints[joint]))
    for joint in range(JOINT_COUNT):
        state.setpoints[joint] += scale * (targets[joint] - state.setpoints[joint])
    return scale


@kernel
def _compute_speed_limit(
    params: MotionParams, state: MotionState, pose: Floats, partner: Floats, speed: float
) -> tuple[float, float]:
    """Return the safe fraction of `speed`, and the sign of the avoiding turn or 0."""
    scale, turn_sign = avoidance.compute_wall_limit(
        params.avoidance, params.axle_bounds, pose, speed
    )
    partner_scale = _compute_twist_limit(params, state, pose, partner, speed, 0.0)
    if turn_sign == 0 and partner_scale < _BLOCKED_SCALE:
        bearing = math.atan2(partner[Y] - pose[Y], partner[X] - pose[X]) - pose[YAW]
        turn_sign = -math.copysign(1.0, robot_description.normalize_angle(bearing) * speed)
    return min(partner_scale, scale), turn_sign


@kernel
def _compute_twist_limit(
    params: MotionParams,
    state: MotionState,
    pose: Floats,
    partner: Floats,
    speed: float,
    turn_rate: float,
) -> float:
    """Return the fraction of a twist for which every keypoint satisfies eq. 11."""
    scale = 1.0
    base_vx, base_vy = speed * math.cos(pose[YAW]), speed * math.sin(pose[YAW])
    for index in range(len(state.keypoints)):
        x, y = state.keypoints[index, X], state.keypoints[index, Y]
        vx, vy = base_vx - turn_rate * (y - pose[Y]), base_vy + turn_rate * (x - pose[X])
        scale = min(scale, avoidance.compute_partner_limit(params.avoidance, partner, x, y, vx, vy))
    return scale


@kernel
def _ramp_velocity(current: float, target: float, max_acceleration: float, limit: float) -> float:
    change = _SMOOTHING_GAIN * (min(max(target, -limit), limit) - current)
    return current + min(max(change, -max_acceleration * DT), max_acceleration * DT)
