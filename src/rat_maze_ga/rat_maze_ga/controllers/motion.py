"""The motion layer, which tracks the current area by the floor markers and executes actions.

It alone commands the wheels, and only toward an area that exists. If the floor ends or an expected
marker is not detected, it latches `is_lost` and stops.
"""

import math
from dataclasses import dataclass, field

from ethobot_core.kernels.jit import inline_kernel, kernel
from rat_maze_ga import rig
from rat_maze_ga.analysis import areas
from rat_maze_ga.analysis.areas import AREA_ARM, AREA_DEPTH, AREAS_PER_ARM, CENTRE
from rat_maze_ga.config import MazeSettings, MotionSettings
from rat_maze_ga.controllers import localization, policy
from rat_maze_ga.controllers.localization import YAW, PoseEstimate, X, Y
from rat_maze_ga.simulation.sensors import SensorReadings

_WALL_THRESHOLD_M = 0.115 - rig.RADIUS
"""Above the range to any wall of the current area, and below that to a wall of another area."""
_MIN_WALL_CLEARANCE_M = 0.006
_NO_FLOOR_REFLECTANCE = min(rig.STRIPE_REFLECTANCES) / 2
_NO_FLOOR_TIMEOUT_S = 0.5
"""One reading without a floor stops forward motion. After this time, the robot is lost."""
_BLOCKED_TIMEOUT_S = 20.0
"""A robot whose action is overdue by this time is lost, as when the guard holds it at an edge."""
_ODD_DEPTH_REFLECTANCE = sum(rig.STRIPE_REFLECTANCES) / 2
_OFF_STRIPE_REFLECTANCE = (max(rig.STRIPE_REFLECTANCES) + rig.FLOOR_REFLECTANCE) / 2
_MARKER_EARLY_M, _MARKER_LATE_M = 0.025, 0.05
"""The window around its predicted position in which a boundary must be detected."""
_MARKER_VARIANCE = 0.004**2
_MARKER_MAX_YAW_ERROR = 0.4

_DECISION_DISTANCE_M = 0.03
"""The next action is chosen this far before an area's middle, so that moves chain without stops."""
_POSITION_TOLERANCE_M = 0.005
_YAW_TOLERANCE = 0.06
_PROPORTIONAL_GAIN = 6.0
"""Speed per position error, and turn rate per yaw error, in 1/s."""
_APPROACH_SPEED = 0.02
"""Added to the proportional term, in m/s, so that the position error converges in finite time."""
_LATENCY_S = 0.06
"""Errors are extrapolated by this time, to compensate for the latency of a command."""
_STEERING_LENGTH_M = 0.06
_MIN_STEERING_GAIN = 3.0


@dataclass
class MotionState:
    """The motion layer's state. Times are in s from the start of the trial."""

    maze: MazeSettings
    limits: MotionSettings
    step_s: float
    estimate: PoseEstimate = field(default_factory=PoseEstimate)
    area: int = CENTRE
    previous_area: int = CENTRE
    goal_area: int = CENTRE
    quarter_turns: int = 0
    """The target yaw, unwrapped. Modulo 4, it is the heading."""
    pending_quarter_turns: int = 0
    is_turning: bool = False
    is_lost: bool = False
    action: int = policy.STAY
    time: float = 0.0
    last_floor_time: float = 0.0
    last_progress_time: float = 0.0
    departure_time: float = 0.0
    decision_time: float = 0.0
    """Advances by each action's nominal duration, so that delays do not accumulate."""


@kernel
def update_state(state: MotionState, readings: SensorReadings, time: float) -> bool:
    """Update the pose and area from the readings at `time` s. Return whether an action is due."""
    dt, state.time = time - state.time, time
    if min(readings.floor) > _NO_FLOOR_REFLECTANCE:
        state.last_floor_time = time
    distance, turn = readings.speed * dt, readings.turn_rate * dt
    # A stationary robot measures the same spot again, which is not an independent measurement.
    if abs(distance) > 1e-4 or abs(turn) > 1e-3:
        localization.predict_pose(state.estimate, distance, turn)
        if abs(_get_yaw_error(state)) < _MARKER_MAX_YAW_ERROR:
            _detect_markers(state, readings, distance)
    is_busy = state.area != state.goal_area or state.pending_quarter_turns != 0 or state.is_turning
    is_at_goal = _get_offset(state, state.area, state.quarter_turns) < _DECISION_DISTANCE_M
    if is_at_goal and not is_busy:
        state.last_progress_time = time
    elif time - max(state.last_progress_time, state.decision_time) > _BLOCKED_TIMEOUT_S:
        state.is_lost = True
    return is_at_goal and not (state.is_lost or is_busy or time < state.decision_time - 1e-6)


@kernel
def make_observation(state: MotionState, readings: SensorReadings) -> policy.Observation:
    """Create the policy's input, with the wall ranges thresholded."""
    (front, left, back, right), threshold = readings.ranges, _WALL_THRESHOLD_M
    walls = (front < threshold, left < threshold, back < threshold, right < threshold)
    return policy.Observation(state.area, state.previous_area, state.quarter_turns % 4, walls)


@kernel
def start_action(state: MotionState, action: int) -> None:
    """Schedule an action. A move into a wall or over an edge becomes a pause."""
    state.action, state.pending_quarter_turns = action, policy.ACTION_QUARTER_TURNS[action]
    next_area = areas.NEIGHBOUR[state.area, (state.quarter_turns + state.pending_quarter_turns) % 4]
    if policy.ACTION_ADVANCES[action] and next_area != areas.NO_INDEX:
        state.goal_area = next_area
    state.decision_time += policy.ACTION_STEP_COUNTS[action] * state.step_s
    state.departure_time = state.decision_time - state.step_s


@kernel
def compute_command(state: MotionState, readings: SensorReadings) -> tuple[float, float]:
    """Return the speed in m/s and the turn rate in rad/s that execute the current action."""
    turns = state.pending_quarter_turns
    if turns and abs(_get_offset(state, state.area, state.quarter_turns)) < _POSITION_TOLERANCE_M:
        state.quarter_turns += turns
        state.pending_quarter_turns, state.is_turning = 0, True
    yaw_error = _get_yaw_error(state)
    predicted_error = yaw_error + _LATENCY_S * readings.turn_rate
    if abs(yaw_error) < 2 * _YAW_TOLERANCE and abs(predicted_error) < _YAW_TOLERANCE:
        state.is_turning = False
    if state.is_turning:
        speed, turn_rate = 0.0, -_PROPORTIONAL_GAIN * predicted_error
    else:
        speed = _compute_speed(state, readings)
        lateral_error = _get_offset(state, state.area, state.quarter_turns + 1)
        gain = max(2 * abs(speed) / _STEERING_LENGTH_M, _MIN_STEERING_GAIN)
        turn_rate = speed * lateral_error / _STEERING_LENGTH_M**2 - gain * predicted_error
        if speed == 0 and abs(yaw_error) < _YAW_TOLERANCE:
            turn_rate = 0.0
    if state.is_lost:
        return 0.0, 0.0
    return speed, min(max(turn_rate, -state.limits.max_turn_rate), state.limits.max_turn_rate)


@kernel
def get_internals(state: MotionState, weights_sum: float) -> tuple[float, ...]:
    """Return the values of the `INTERNALS` channel. `lag` is the time behind schedule in s."""
    pose, lag = state.estimate.pose, max(state.time - state.decision_time, 0.0)
    area, heading, action = float(state.area), float(state.quarter_turns % 4), float(state.action)
    is_lost = float(state.is_lost)
    return area, heading, action, pose[X], pose[Y], pose[YAW], lag, is_lost, weights_sum


@inline_kernel
def _compute_speed(state: MotionState, readings: SensorReadings) -> float:
    can_depart = state.pending_quarter_turns == 0 and state.time >= state.departure_time - 1e-6
    error = _get_offset(state, state.goal_area if can_depart else state.area, state.quarter_turns)
    if abs(error) < _POSITION_TOLERANCE_M / 2:
        return 0.0
    predicted_error = error - _LATENCY_S * readings.speed
    speed = _PROPORTIONAL_GAIN * predicted_error + math.copysign(_APPROACH_SPEED, error)
    if speed > 0 and state.last_floor_time < state.time:
        if state.time - state.last_floor_time > _NO_FLOOR_TIMEOUT_S:
            state.is_lost = True
        return 0.0
    front_range, _, back_range, _ = readings.ranges
    if not (front_range if speed > 0 else back_range) > _MIN_WALL_CLEARANCE_M:
        return 0.0
    return min(max(speed, -state.limits.max_speed / 4), state.limits.max_speed)


@inline_kernel
def _detect_markers(state: MotionState, readings: SensorReadings, distance: float) -> None:
    heading, maze = state.quarter_turns % 4, state.maze
    position = localization.predict_sensor_position(state.estimate, heading)
    is_along_stripe = state.area == CENTRE or AREA_ARM[state.area] % 2 == heading % 2
    if is_along_stripe and abs(position) > rig.STRIPE_WIDTH / 2 + rig.FLOOR_SENSOR_SPOT_SIZE:
        localization.correct_from_stripe(state.estimate, heading, readings.floor)
    if state.goal_area == state.area or state.pending_quarter_turns or state.is_turning:
        return
    goal_depth = AREA_DEPTH[state.goal_area]
    inner_depth = min(AREA_DEPTH[state.area], goal_depth)
    sign = 1 if goal_depth > inner_depth else -1
    boundary = sign * (maze.arm_width / 2 + inner_depth * maze.arm_length / AREAS_PER_ARM)
    # At any lateral offset, the darkest of the three sensors is entirely on the stripe.
    reflectance = min(readings.floor)
    is_on_stripe = _NO_FLOOR_REFLECTANCE < reflectance < _OFF_STRIPE_REFLECTANCE
    matches_goal = is_on_stripe and (reflectance > _ODD_DEPTH_REFLECTANCE) == goal_depth % 2
    if matches_goal and position > boundary - _MARKER_EARLY_M:
        # On average, the boundary was crossed halfway between this reading and the previous one.
        measured = boundary + distance / 2
        localization.correct_pose(state.estimate, heading, measured, _MARKER_VARIANCE)
        state.previous_area, state.area = state.area, state.goal_area
    elif position > boundary + _MARKER_LATE_M:
        state.is_lost = True


@inline_kernel
def _get_yaw_error(state: MotionState) -> float:
    return float(state.estimate.pose[YAW] - state.quarter_turns * math.pi / 2)


@kernel
def _get_offset(state: MotionState, area: int, quarter_turns: int) -> float:
    """Project the vector from the robot to the middle of `area` on a heading, in m."""
    x, y, maze = -state.estimate.pose[X], -state.estimate.pose[Y], state.maze
    if area != CENTRE:
        along = maze.arm_width / 2 + (AREA_DEPTH[area] - 0.5) * maze.arm_length / AREAS_PER_ARM
        x += along * areas.HEADING_X[AREA_ARM[area]]
        y += along * areas.HEADING_Y[AREA_ARM[area]]
    return float(x * areas.HEADING_X[quarter_turns % 4] + y * areas.HEADING_Y[quarter_turns % 4])
