"""Convert between image corners and poses in the `map` frame.

Each corner's ray is intersected with the horizontal plane at the tag's height. Unlike PnP on a
single tag, this has no parallax error and no second solution for the pose to flip to.
"""

import math

import numpy as np

from ethobot_core.kernels.jit import inline_kernel, kernel
from ethobot_core.types import Floats
from tag_tracker.calibration.camera_model import Camera, CameraPose
from tag_tracker.calibration.distortion import Lens, project_points, undistort_pixel
from tag_tracker.detection.family import UNIT_CORNERS

Pose = tuple[float, float, float]  # x (m), y (m), yaw (rad)

X, Y, YAW, SIZE, RESIDUAL = range(5)  # Columns of the result of `fit_squares`.
_HEIGHT, _OFFSET_X, _OFFSET_Y, _OFFSET_YAW = range(4)  # Columns of `mounts`.


@inline_kernel
def compute_ray_slope(lens: Lens, rotation: Floats, u: float, v: float) -> tuple[float, float]:
    """Return the x and y travel of a pixel's ray per metre of descent, or NaN if it ascends."""
    x, y = undistort_pixel(lens, u, v)
    descent = -(rotation[2, 0] * x + rotation[2, 1] * y + rotation[2, 2])
    descent = descent if descent > 0 else math.nan
    return (
        (rotation[0, 0] * x + rotation[0, 1] * y + rotation[0, 2]) / descent,
        (rotation[1, 0] * x + rotation[1, 1] * y + rotation[1, 2]) / descent,
    )


@kernel
def fit_squares(
    lens: Lens, rotation: Floats, origin: Floats, corners: Floats, mounts: Floats
) -> Floats:
    """Fit a square to each tag's `corners` (px) by least squares.

    A row of `mounts` is a tag's height and its offset (x, y, yaw) on its body. A result row is the
    body's pose, the tag's size (m) and the corners' RMS residual as a fraction of that size.
    """
    squares = np.empty((len(corners), 5))
    for tag in range(len(corners)):
        depth = origin[2] - mounts[tag, _HEIGHT]
        offset_x, offset_y = mounts[tag, _OFFSET_X], mounts[tag, _OFFSET_Y]
        mean_x = mean_y = scaled_cos = scaled_sin = mean_square = 0.0
        for corner in range(4):
            u, v = corners[tag, corner, 0], corners[tag, corner, 1]
            x, y = compute_ray_slope(lens, rotation, u, v)
            unit_x, unit_y = UNIT_CORNERS[corner, 0], UNIT_CORNERS[corner, 1]
            mean_x += x / 4
            mean_y += y / 4
            scaled_cos += (unit_x * x + unit_y * y) / 2
            scaled_sin += (unit_x * y - unit_y * x) / 2
            mean_square += (x * x + y * y) / 4
        scale = math.hypot(scaled_cos, scaled_sin)
        residual_variance = mean_square - mean_x**2 - mean_y**2 - scale**2 / 2
        yaw = math.atan2(scaled_sin, scaled_cos) - mounts[tag, _OFFSET_YAW]
        cos, sin = math.cos(yaw), math.sin(yaw)
        squares[tag, X] = origin[0] + depth * mean_x - cos * offset_x + sin * offset_y
        squares[tag, Y] = origin[1] + depth * mean_y - sin * offset_x - cos * offset_y
        squares[tag, YAW] = math.atan2(sin, cos)
        squares[tag, SIZE] = depth * scale
        squares[tag, RESIDUAL] = math.sqrt(abs(residual_variance)) / scale
    return squares


def project_map_points(camera: Camera, pose: CameraPose, points: Floats) -> Floats:
    """Return the pixel coordinates of `points` (n, 3), given in m in the `map` frame."""
    return project_points(camera.lens, (points - pose.origin) @ pose.rotation)


def compose_poses(parent: tuple[float, ...], offset: tuple[float, ...]) -> Pose:
    """Return the pose at `offset` (x, y, yaw) in the frame of `parent` (x, y, yaw)."""
    (x, y, yaw), (dx, dy, yaw_offset) = parent, offset
    cos, sin = math.cos(yaw), math.sin(yaw)
    return x + cos * dx - sin * dy, y + sin * dx + cos * dy, yaw + yaw_offset
