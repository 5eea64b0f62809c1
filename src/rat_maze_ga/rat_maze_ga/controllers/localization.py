"""An extended Kalman filter for the robot's pose: odometry, corrected by the floor markers."""

import math
from dataclasses import dataclass, field

import numpy as np

from ethobot_core.kernels.jit import kernel
from ethobot_core.kernels.structured_arrays import make_zeros_field
from ethobot_core.types import Floats
from rat_maze_ga import rig
from rat_maze_ga.analysis.areas import HEADING_X, HEADING_Y

X, Y, YAW = range(3)

# Process noise: the variance, in m² or rad², added per metre driven and per radian turned.
_POSITION_NOISE_PER_M = 2e-4
_POSITION_NOISE_PER_RAD = 1e-6
_YAW_NOISE_PER_M = 0.05
_YAW_NOISE_PER_RAD = 0.004
_STRIPE_VARIANCE = 0.002**2
_MIN_CONTRAST = 0.2
_SATURATED_BALANCE = 0.85


@dataclass
class PoseEstimate:
    """The pose in the `map` frame (m, m, unwrapped rad), and its covariance."""

    pose: Floats = make_zeros_field(3)
    covariance: Floats = field(default_factory=lambda: np.diag([0.005, 0.005, 0.1]) ** 2)


@kernel
def predict_pose(estimate: PoseEstimate, distance: float, turn: float) -> None:
    """Run the prediction step for odometry of `distance` m and `turn` rad."""
    pose, covariance = estimate.pose, estimate.covariance
    dx = distance * math.cos(pose[YAW] + turn / 2)
    dy = distance * math.sin(pose[YAW] + turn / 2)
    pose[X] += dx
    pose[Y] += dy
    pose[YAW] += turn
    for index in range(3):
        covariance[X, index] -= dy * covariance[YAW, index]
        covariance[Y, index] += dx * covariance[YAW, index]
    for index in range(3):
        covariance[index, X] -= dy * covariance[index, YAW]
        covariance[index, Y] += dx * covariance[index, YAW]
    position_noise = _POSITION_NOISE_PER_M * abs(distance) + _POSITION_NOISE_PER_RAD * abs(turn)
    covariance[X, X] += position_noise
    covariance[Y, Y] += position_noise
    covariance[YAW, YAW] += _YAW_NOISE_PER_M * abs(distance) + _YAW_NOISE_PER_RAD * abs(turn)


@kernel
def predict_sensor_position(estimate: PoseEstimate, heading: int) -> float:
    """Return the middle floor sensor's estimated coordinate along the axis `heading`, in m."""
    pose = estimate.pose
    x = pose[X] + rig.FLOOR_SENSOR_FORWARD_OFFSET * math.cos(pose[YAW])
    y = pose[Y] + rig.FLOOR_SENSOR_FORWARD_OFFSET * math.sin(pose[YAW])
    return float(x * HEADING_X[heading] + y * HEADING_Y[heading])


@kernel
def correct_pose(estimate: PoseEstimate, heading: int, position: float, variance: float) -> None:
    """Run the correction step for a measurement of the sensor's `position` along `heading`."""
    pose, covariance = estimate.pose, estimate.covariance
    # The measurement's Jacobian is (dx, dy, dyaw).
    dx, dy = HEADING_X[heading], HEADING_Y[heading]
    dyaw = rig.FLOOR_SENSOR_FORWARD_OFFSET * (dy * math.cos(pose[YAW]) - dx * math.sin(pose[YAW]))
    cross = (
        covariance[X, X] * dx + covariance[X, Y] * dy + covariance[X, YAW] * dyaw,
        covariance[Y, X] * dx + covariance[Y, Y] * dy + covariance[Y, YAW] * dyaw,
        covariance[YAW, X] * dx + covariance[YAW, Y] * dy + covariance[YAW, YAW] * dyaw,
    )
    innovation = position - predict_sensor_position(estimate, heading)
    innovation_variance = cross[X] * dx + cross[Y] * dy + cross[YAW] * dyaw + variance
    for row in range(3):
        pose[row] += cross[row] * innovation / innovation_variance
        for column in range(3):
            covariance[row, column] -= cross[row] * cross[column] / innovation_variance


@kernel
def correct_from_stripe(
    estimate: PoseEstimate, heading: int, floor: tuple[float, float, float]
) -> None:
    """Correct the lateral position from the difference between the outer floor sensors."""
    left, middle, right = floor
    contrast = rig.FLOOR_REFLECTANCE - min(left, middle, right)
    if contrast < _MIN_CONTRAST:
        return
    balance = (left - right) / contrast
    offset = balance * rig.FLOOR_SENSOR_SPOT_SIZE / 2
    if abs(balance) > _SATURATED_BALANCE:
        # One outer sensor is off the stripe, so only the middle sensor can locate its edge.
        fraction_off_stripe = (middle - min(left, middle, right)) / contrast
        if fraction_off_stripe > 1 - _SATURATED_BALANCE:
            offset = rig.STRIPE_WIDTH / 2 + (fraction_off_stripe - 0.5) * rig.FLOOR_SENSOR_SPOT_SIZE
        else:
            offset = rig.STRIPE_WIDTH / 4
        offset = math.copysign(offset, balance)
    correct_pose(estimate, (heading + 1) % 4, offset, _STRIPE_VARIANCE)
