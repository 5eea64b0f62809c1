"""Decode the cells inside a quad, to verify a tracked tag or to identify a new one."""

import numpy as np
from numpy.typing import NDArray

from ethobot_core.kernels.jit import inline_kernel, kernel
from ethobot_core.types import Floats
from tag_tracker.detection.edge_fit import MIN_CONTRAST, allocate_workspace, refine_corners
from tag_tracker.detection.family import CELLS_PER_SIDE, ROTATION_COUNT, Integers, Pixels

NO_TAG = -1
MIRRORED = -2
UNDECODED = -3  # The quad has a dark border and white cells, but no valid code.

_GRID_SIZE = CELLS_PER_SIDE + 2
_MAX_BIT_ERRORS = 2
_MAX_BORDER_ERRORS = 1
_MAX_UNREFINED_BORDER_ERRORS = 9
_MIN_WHITE_BITS = 5


@inline_kernel
def _count_bits(bits: int) -> int:
    bits -= (bits >> 1) & 0x5555555555555555
    bits = (bits & 0x3333333333333333) + ((bits >> 2) & 0x3333333333333333)
    return (((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101) >> 56


@kernel
def _sample_cells(frame: Pixels, quad: Floats, grid: Floats) -> None:
    """Fill `grid` with the grey level at each cell's centre, including the white margin."""
    x0, y0 = quad[0, 0], quad[0, 1]
    # Closed-form homography from the unit square to the quad, in the notation of Heckbert (1989).
    dx1, dy1 = quad[1, 0] - quad[2, 0], quad[1, 1] - quad[2, 1]
    dx2, dy2 = quad[3, 0] - quad[2, 0], quad[3, 1] - quad[2, 1]
    skew_x, skew_y = x0 - quad[3, 0] - dx1, y0 - quad[3, 1] - dy1
    g = (skew_x * dy2 - skew_y * dx2) / (dx1 * dy2 - dy1 * dx2)
    h = (dx1 * skew_y - dy1 * skew_x) / (dx1 * dy2 - dy1 * dx2)
    a, b = quad[1, 0] * (1 + g) - x0, quad[3, 0] * (1 + h) - x0
    d, e = quad[1, 1] * (1 + g) - y0, quad[3, 1] * (1 + h) - y0
    max_x, max_y = frame.shape[1] - 1.001, frame.shape[0] - 1.001
    for row in range(_GRID_SIZE):
        t = (row - 0.5) / CELLS_PER_SIDE
        for column in range(_GRID_SIZE):
            s = (column - 0.5) / CELLS_PER_SIDE
            scale = 1 / (g * s + h * t + 1)
            x, y = (a * s + b * t + x0) * scale, (d * s + e * t + y0) * scale
            # This form also clamps the NaN of a degenerate quad into the frame.
            x, y = min(x, max_x) if x > 0 else 0.0, min(y, max_y) if y > 0 else 0.0
            u, v = int(x), int(y)
            upper = (1 + u - x) * frame[v, u] + (x - u) * frame[v, u + 1]
            lower = (1 + u - x) * frame[v + 1, u] + (x - u) * frame[v + 1, u + 1]
            grid[row, column] = upper + (y - v) * (lower - upper)


@kernel
def _read_code(frame: Pixels, quad: Floats, grid: Floats) -> tuple[int, int]:
    """Return the code inside `quad` and the number of border cells that are not black."""
    _sample_cells(frame, quad, grid)
    size = CELLS_PER_SIDE
    top = bottom = left = right = contrast = 0.0
    for index in range(1, size + 1):
        top += grid[0, index] + grid[1, index]
        bottom += grid[size + 1, index] + grid[size, index]
        left += grid[index, 0] + grid[index, 1]
        right += grid[index, size + 1] + grid[index, size]
        contrast += grid[0, index] - grid[1, index] + grid[size + 1, index] - grid[size, index]
        contrast += grid[index, 0] - grid[index, 1] + grid[index, size + 1] - grid[index, size]
    if contrast < MIN_CONTRAST * 4 * size:
        return 0, size * size
    # The threshold is a plane through the four sides' mid-greys, to tolerate uneven lighting.
    mean, centre = (top + bottom + left + right) / (8 * size), (_GRID_SIZE - 1) / 2
    row_slope, column_slope = (bottom - top) / (2 * size**2), (right - left) / (2 * size**2)
    code = border_errors = 0
    for row in range(1, size + 1):
        for column in range(1, size + 1):
            threshold = mean + row_slope * (row - centre) + column_slope * (column - centre)
            is_white = int(grid[row, column] > threshold)
            if 1 < row < size and 1 < column < size:
                code = 2 * code + is_white
            else:
                border_errors += is_white
    return code, border_errors


@kernel
def verify_tags(frame: Pixels, quads: Floats, ids: Integers, codes: Integers) -> NDArray[np.bool_]:
    """Refine `quads` in place, and return whether each decodes, upright, to its entry in `ids`."""
    is_verified = np.zeros(len(quads), np.bool_)
    workspace, grid = allocate_workspace(), np.empty((_GRID_SIZE, _GRID_SIZE))
    for index in range(len(quads)):
        if refine_corners(frame, quads[index], workspace):
            code, border_errors = _read_code(frame, quads[index], grid)
            if border_errors <= _MAX_BORDER_ERRORS:
                is_verified[index] = _count_bits(code ^ codes[0, ids[index]]) <= _MAX_BIT_ERRORS
    return is_verified


@kernel
def identify_tags(frame: Pixels, quads: Floats, codes: Integers) -> Integers:
    """Refine and rotate `quads` upright in place. Return ids, or NO_TAG, MIRRORED or UNDECODED."""
    ids = np.empty(len(quads), np.int64)
    workspace, grid = allocate_workspace(), np.empty((_GRID_SIZE, _GRID_SIZE))
    for index in range(len(quads)):
        ids[index] = NO_TAG
        quad = quads[index]
        code, border_errors = _read_code(frame, quad, grid)
        if border_errors > _MAX_UNREFINED_BORDER_ERRORS or _count_bits(code) < _MIN_WHITE_BITS:
            continue
        ids[index] = UNDECODED
        if not refine_corners(frame, quad, workspace):
            continue
        code, border_errors = _read_code(frame, quad, grid)
        if border_errors > _MAX_BORDER_ERRORS:
            continue
        min_bit_errors, rotation_count = _MAX_BIT_ERRORS + 1, 0
        for variant in range(len(codes)):
            for tag_id in range(codes.shape[1]):
                bit_errors = _count_bits(code ^ codes[variant, tag_id])
                if bit_errors < min_bit_errors:
                    min_bit_errors, rotation_count = bit_errors, variant
                    ids[index] = tag_id if variant < ROTATION_COUNT else MIRRORED
        for _ in range(rotation_count):
            for axis in range(2):
                a, b, c, d = quad[0, axis], quad[1, axis], quad[2, axis], quad[3, axis]
                quad[0, axis], quad[1, axis], quad[2, axis], quad[3, axis] = d, a, b, c
    return ids
