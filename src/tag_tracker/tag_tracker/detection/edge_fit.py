"""Sub-pixel refinement of a tag's corners, from an estimate that is within about one cell."""

import math

import numpy as np

from ethobot_core.kernels.jit import inline_kernel, kernel
from ethobot_core.types import Floats
from tag_tracker.detection.family import CELLS_PER_SIDE, Pixels

MIN_CONTRAST = 12  # Grey levels between a tag's black and white.

_MAX_SAMPLES = 12
_MIN_SIDE_PX = 5.0
_MIN_INLIER_FRACTION = 0.7
_TOLERANCE_PX = 0.55
_TOLERANCE_CELLS = 0.05
_CONVERGENCE_CELLS = 0.4
_MAX_ITERATIONS = 3

# The workspace holds one edge's samples (x, y), followed by four lines a x + b y = c.
_X, _Y = range(2)
_A, _B, _C = range(3)
_FIRST_LINE = _MAX_SAMPLES


@inline_kernel
def allocate_workspace() -> Floats:
    """Allocate the working memory of `refine_corners`."""
    return np.empty((_FIRST_LINE + 4, 3))


@inline_kernel
def _locate_rising_edge(
    pixels: Pixels, start: int, stride: int, first: int, last: int, radius: int, span: int
) -> float:
    """Return the offset from `start` (px) of the steepest rise's mid-grey crossing, or NaN.

    Offsets `first` to `last` are readable. The scan runs outwards, so the transitions one cell to
    either side of the tag's outline are falling edges and cannot be mistaken for it.
    """
    edge, max_rise = 0, MIN_CONTRAST - 1
    for offset in range(max(-radius, first + 1), min(radius, last - 1) + 1):
        outer, inner = min(offset + span, last), max(offset - span, first)
        rise = np.int64(pixels[start + outer * stride]) - np.int64(pixels[start + inner * stride])
        if rise > max_rise:
            edge, max_rise = offset, int(rise)
    if max_rise < MIN_CONTRAST:
        return math.nan
    inner, outer = max(edge - span - 1, first), min(edge + span + 1, last)
    black = min(pixels[start + inner * stride], pixels[start + (inner + 1) * stride])
    white = max(pixels[start + outer * stride], pixels[start + (outer - 1) * stride])
    level = (float(black) + float(white)) / 2
    while edge > inner and pixels[start + edge * stride] > level:
        edge -= 1
    while edge < outer - 1 and pixels[start + (edge + 1) * stride] <= level:
        edge += 1
    below, above = float(pixels[start + edge * stride]), float(pixels[start + (edge + 1) * stride])
    return edge + (level - below) / (above - below) if below <= level < above else math.nan


@kernel
def _fit_line(samples: Floats, count: int, min_count: int, tolerance: float) -> tuple[float, float]:
    """Return intercept and slope after removing outliers, or NaN below `min_count` inliers."""
    while count >= min_count:
        sum_x = sum_y = sum_xx = sum_xy = 0.0
        for index in range(count):
            x, y = samples[index, _X], samples[index, _Y]
            sum_x, sum_y, sum_xx, sum_xy = sum_x + x, sum_y + y, sum_xx + x * x, sum_xy + x * y
        slope = (count * sum_xy - sum_x * sum_y) / (count * sum_xx - sum_x * sum_x)
        intercept = (sum_y - slope * sum_x) / count
        outlier, max_residual = 0, 0.0
        for index in range(count):
            residual = abs(samples[index, _Y] - intercept - slope * samples[index, _X])
            if residual > max_residual:
                outlier, max_residual = index, residual
        if max_residual <= tolerance:
            return intercept, slope
        count -= 1
        samples[outlier, _X], samples[outlier, _Y] = samples[count, _X], samples[count, _Y]
    return math.nan, math.nan


@kernel
def _fit_edge(frame: Pixels, quad: Floats, edge: int, workspace: Floats) -> bool:
    """Fit a line to one edge and store it in `workspace`. Return whether the fit succeeded.

    x is the edge's major image axis and y its minor axis. Scans follow y, without interpolation.
    """
    start, end, opposite = edge, (edge + 1) % 4, (edge + 2) % 4
    du, dv = quad[end, 0] - quad[start, 0], quad[end, 1] - quad[start, 1]
    x_axis = 0 if abs(du) >= abs(dv) else 1
    y_axis = 1 - x_axis
    dx, dy = (du, dv) if x_axis == 0 else (dv, du)
    if not _MIN_SIDE_PX <= abs(dx) <= frame.size:
        return False
    outward_sign = 1 if (dx < 0) == (x_axis == 0) else -1
    x_stride, y_stride = (1, frame.shape[1]) if x_axis == 0 else (frame.shape[1], 1)
    x_size, y_size = frame.shape[y_axis], frame.shape[x_axis]
    x0, y0, slope = quad[start, x_axis], quad[start, y_axis], dy / dx
    tag_width = abs(quad[opposite, y_axis] - y0 - slope * (quad[opposite, x_axis] - x0))
    cell_px = tag_width / CELLS_PER_SIDE
    if not cell_px < y_size:
        return False
    radius, span = max(int(cell_px + 0.5), 1), max(int(0.4 * cell_px), 1)
    scan_count = min(max(int(0.75 * abs(dx)), 4), _MAX_SAMPLES)
    pixels, stride = frame.reshape(frame.size), outward_sign * y_stride
    count = 0
    for index in range(scan_count):
        cell = 1 + (CELLS_PER_SIDE - 2) * index / (scan_count - 1)
        x = math.floor(x0 + dx * cell / CELLS_PER_SIDE + 0.5)
        y = math.floor(y0 + slope * (x - x0) + 0.5)
        if 0 <= x < x_size and 0 <= y < y_size:
            first, last = (-y, y_size - 1 - y) if outward_sign > 0 else (y + 1 - y_size, y)
            origin = x * x_stride + y * y_stride
            offset = _locate_rising_edge(pixels, origin, stride, first, last, radius, span)
            if not math.isnan(offset):
                workspace[count, _X], workspace[count, _Y] = x - x0, y + outward_sign * offset
                count += 1
    min_count = math.ceil(_MIN_INLIER_FRACTION * scan_count)
    tolerance = _TOLERANCE_PX + _TOLERANCE_CELLS * cell_px
    intercept, slope = _fit_line(workspace, count, min_count, tolerance)
    line = _FIRST_LINE + edge
    workspace[line, x_axis], workspace[line, y_axis] = -slope, 1.0
    workspace[line, _C] = intercept - slope * x0
    return not math.isnan(slope)


@kernel
def refine_corners(frame: Pixels, quad: Floats, workspace: Floats) -> bool:
    """Refine `quad` (4, 2) in place. Return whether it converged on four straight edges."""
    diagonal = math.hypot(quad[0, 0] - quad[2, 0], quad[0, 1] - quad[2, 1])
    cell_px = diagonal / (CELLS_PER_SIDE * math.sqrt(2))
    for _ in range(_MAX_ITERATIONS):
        for edge in range(4):
            if not _fit_edge(frame, quad, edge, workspace):
                return False
        max_shift = 0.0
        for corner in range(4):
            line1, line2 = _FIRST_LINE + (corner + 3) % 4, _FIRST_LINE + corner
            a1, b1, c1 = workspace[line1, _A], workspace[line1, _B], workspace[line1, _C]
            a2, b2, c2 = workspace[line2, _A], workspace[line2, _B], workspace[line2, _C]
            determinant = a1 * b2 - b1 * a2
            u, v = (c1 * b2 - b1 * c2) / determinant, (a1 * c2 - c1 * a2) / determinant
            if not math.isfinite(u + v):
                return False
            max_shift = max(max_shift, abs(u - quad[corner, 0]), abs(v - quad[corner, 1]))
            quad[corner, 0], quad[corner, 1] = u, v
        if max_shift <= max(_CONVERGENCE_CELLS * cell_px, 1.0):
            return True
    return False
