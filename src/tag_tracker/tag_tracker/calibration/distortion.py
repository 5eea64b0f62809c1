"""OpenCV's lens distortion models and their inverse, on normalised image coordinates."""

import math
from typing import NamedTuple

import numpy as np

from ethobot_core.kernels.jit import inline_kernel, kernel
from ethobot_core.types import Floats

_DIFFERENCE_STEP = 1e-6
_TOLERANCE = 1e-8
_MAX_ITERATIONS = 20


class Lens(NamedTuple):
    """Camera intrinsics in the form that kernels accept. The fisheye model uses only k1 to k4."""

    fx: float
    fy: float
    cx: float
    cy: float
    is_fisheye: bool
    k1: float = 0.0
    k2: float = 0.0
    p1: float = 0.0
    p2: float = 0.0
    k3: float = 0.0
    k4: float = 0.0
    k5: float = 0.0
    k6: float = 0.0


@inline_kernel
def _distort_point(lens: Lens, x: float, y: float) -> tuple[float, float]:
    r2 = x * x + y * y
    if lens.is_fisheye:
        radius = max(math.sqrt(r2), 1e-12)
        angle = math.atan(radius)
        a2 = angle * angle
        gain = angle * (1 + a2 * (lens.k1 + a2 * (lens.k2 + a2 * (lens.k3 + a2 * lens.k4))))
        return x * gain / radius, y * gain / radius
    gain = 1 + r2 * (lens.k1 + r2 * (lens.k2 + r2 * lens.k3))
    gain /= 1 + r2 * (lens.k4 + r2 * (lens.k5 + r2 * lens.k6))
    return (
        x * gain + 2 * lens.p1 * x * y + lens.p2 * (r2 + 2 * x * x),
        y * gain + 2 * lens.p2 * x * y + lens.p1 * (r2 + 2 * y * y),
    )


@kernel
def undistort_pixel(lens: Lens, u: float, v: float) -> tuple[float, float]:
    """Solve for a pixel's ray (x, y, 1) by Newton's method; NaN where the model has no inverse."""
    target_x, target_y = (u - lens.cx) / lens.fx, (v - lens.cy) / lens.fy
    x, y = target_x, target_y
    for _ in range(_MAX_ITERATIONS):
        distorted_x, distorted_y = _distort_point(lens, x, y)
        error_x, error_y = target_x - distorted_x, target_y - distorted_y
        if abs(error_x) + abs(error_y) < _TOLERANCE:
            return x, y
        # [[a, b], [c, d]] is the finite-difference Jacobian, scaled by the step.
        a, c = _distort_point(lens, x + _DIFFERENCE_STEP, y)
        b, d = _distort_point(lens, x, y + _DIFFERENCE_STEP)
        a, b, c, d = a - distorted_x, b - distorted_x, c - distorted_y, d - distorted_y
        determinant = a * d - b * c
        if determinant <= 0 or a <= 0:
            break
        x += _DIFFERENCE_STEP * (d * error_x - b * error_y) / determinant
        y += _DIFFERENCE_STEP * (a * error_y - c * error_x) / determinant
    return math.nan, math.nan


@kernel
def project_points(lens: Lens, points: Floats) -> Floats:
    """Return the pixels of `points` (n, 3) in the optical frame; NaN behind the camera."""
    pixels = np.empty((len(points), 2))
    for index in range(len(points)):
        depth = points[index, 2] if points[index, 2] > 0 else math.nan
        x, y = _distort_point(lens, points[index, 0] / depth, points[index, 1] / depth)
        pixels[index, 0], pixels[index, 1] = lens.fx * x + lens.cx, lens.fy * y + lens.cy
    return pixels
