"""Fast search for tag candidates: fit a quad to each blob (connected component) of dark pixels.

Only tiles that have contrast and contain no known tag are thresholded, so plain floor is cheap.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from ethobot_core.kernels.jit import inline_kernel, kernel
from ethobot_core.types import Floats
from tag_tracker.detection.family import Pixels

_TILE_PX = 8
_NEIGHBOURHOOD = np.ones((3, 3), np.uint8)
_CONTRAST_FLOOR, _CONTRAST_CEILING = 20, 70  # Bounds of the contrast that a tile must exceed.
_NOISE_FACTOR = 1.6
_MIN_SIDE_PX = 9
_MIN_DARK_PIXELS = 25
_MIN_DARK_BAND_PX = 2
_MIN_TRIANGLE_FRACTION = 0.15
_MIN_DARK_FRACTION, _MAX_DARK_FRACTION = 0.1, 0.95
_BYTE_INDEX_MULTIPLIER = np.uint64(0x0001020304050607)
"""Multiplying 2**(8 n) by this puts n in the product's top byte."""

Runs = NDArray[np.int32]
"""Run-length encoded dark pixels: one row per run, with these columns."""
_ROW, _START, _END, _PARENT, _NEXT = range(5)
Coordinates = tuple[float, float, float, float]


def find_dark_quads(image: Pixels, known_quads: Floats) -> Floats:
    """Return clockwise quads (n, 4, 2) in a contiguous image, excluding `known_quads`."""
    if min(image.shape) < 2 * _TILE_PX:
        return np.empty((0, 4, 2))
    minima, maxima = _compute_tile_extrema(image)
    minima = np.asarray(cv2.erode(minima, _NEIGHBOURHOOD), np.uint8)
    maxima = np.asarray(cv2.dilate(maxima, _NEIGHBOURHOOD), np.uint8)
    runs = _encode_dark_runs(image, _compute_thresholds(minima, maxima, known_quads))
    _merge_runs(runs)
    return _fit_quads(runs, known_quads)


@kernel
def _compute_tile_extrema(image: Pixels) -> tuple[Pixels, Pixels]:
    """Return each tile's minimum and maximum, sampling every second row and column."""
    rows, columns = image.shape[0] // _TILE_PX, image.shape[1] // _TILE_PX
    minima, maxima = np.empty((rows, columns), np.uint8), np.empty((rows, columns), np.uint8)
    low, high = np.empty(image.shape[1], np.uint8), np.empty(image.shape[1], np.uint8)
    for row in range(rows):
        top = row * _TILE_PX
        line0, line2, line4, line6 = image[top], image[top + 2], image[top + 4], image[top + 6]
        for x in range(len(low)):
            low[x] = min(min(line0[x], line2[x]), min(line4[x], line6[x]))
            high[x] = max(max(line0[x], line2[x]), max(line4[x], line6[x]))
        for column in range(columns):
            x = column * _TILE_PX
            minima[row, column] = min(min(low[x], low[x + 2]), min(low[x + 4], low[x + 6]))
            maxima[row, column] = max(max(high[x], high[x + 2]), max(high[x + 4], high[x + 6]))
    return minima, maxima


@kernel
def _compute_thresholds(minima: Pixels, maxima: Pixels, known_quads: Floats) -> Pixels:
    """Return each tile's mid-grey, or 0 inside a known quad and where contrast is only noise."""
    rows, columns = minima.shape
    histogram = np.zeros(256, np.int64)
    for row in range(0, rows, 2):
        for column in range(0, columns, 2):
            histogram[maxima[row, column] - minima[row, column]] += 1
    # The noise level is the lower tercile of the contrast; a quarter of the tiles were sampled.
    noise, cumulative_count = 0, histogram[0]
    while cumulative_count < minima.size // 12:
        noise += 1
        cumulative_count += histogram[noise]
    min_contrast = min(max(int(_NOISE_FACTOR * noise), _CONTRAST_FLOOR), _CONTRAST_CEILING)
    thresholds = np.empty((rows, columns), np.uint8)
    for row in range(rows):
        for column in range(columns):
            low, high = np.int64(minima[row, column]), np.int64(maxima[row, column])
            thresholds[row, column] = (low + high) // 2 if high - low >= min_contrast else 0
    for index in range(len(known_quads)):
        us, vs = _get_coordinates(known_quads, index)
        left, right = int(min(us)) // _TILE_PX, int(max(us)) // _TILE_PX
        top, bottom = int(min(vs)) // _TILE_PX, int(max(vs)) // _TILE_PX
        for row in range(max(top, 0), min(bottom + 1, rows)):
            for column in range(max(left, 0), min(right + 1, columns)):
                if _contains_point(us, vs, (column + 0.5) * _TILE_PX, (row + 0.5) * _TILE_PX):
                    thresholds[row, column] = 0
    return thresholds


@kernel
def _encode_dark_runs(image: Pixels, thresholds: Pixels) -> Runs:
    """Return the runs of pixels below their tile's threshold, in raster order."""
    height, width = image.shape
    rows, columns = thresholds.shape
    runs = np.empty((height * (width // 2 + 1), 5), np.int32)
    pixel_thresholds, is_dark = np.zeros(width, np.uint8), np.zeros(width + 2, np.uint8)
    # Dark-light transitions are rare, so scan for them in 64-bit words of eight pixels.
    is_transition = np.zeros(width // 8 * 8 + 8, np.uint8)
    words, transitions = is_transition.view(np.uint64), np.empty(width + 2, np.int32)
    count = 0
    for y in range(height):
        if y % _TILE_PX == 0 and y // _TILE_PX < rows:
            tile_thresholds = thresholds[y // _TILE_PX]
            for column in range(columns):
                for x in range(_TILE_PX):
                    pixel_thresholds[column * _TILE_PX + x] = tile_thresholds[column]
            for x in range(columns * _TILE_PX, width):
                pixel_thresholds[x] = tile_thresholds[columns - 1]
        line = image[y]
        for x in range(width):
            is_dark[x + 1] = line[x] < pixel_thresholds[x]
        for x in range(width + 1):
            is_transition[x] = is_dark[x] ^ is_dark[x + 1]
        transition_count = 0
        for word_index in range(len(words)):
            bits = words[word_index]
            while bits:
                lowest_bit = bits & (~bits + np.uint64(1))
                byte_index = np.int64((lowest_bit * _BYTE_INDEX_MULTIPLIER) >> np.uint64(56))
                transitions[transition_count] = 8 * word_index + byte_index
                bits ^= lowest_bit
                transition_count += 1
        for index in range(0, transition_count, 2):
            runs[count, _ROW], runs[count, _PARENT], runs[count, _NEXT] = y, count, -1
            runs[count, _START], runs[count, _END] = transitions[index], transitions[index + 1]
            count += 1
    return runs[:count]


@kernel
def _merge_runs(runs: Runs) -> None:
    """Merge touching runs by union-find; list each blob's runs after its root, bottom row first."""
    above = 0
    for run in range(len(runs)):
        y, start, end = runs[run, _ROW], runs[run, _START], runs[run, _END]
        while runs[above, _ROW] < y - 1 or (runs[above, _ROW] < y and runs[above, _END] <= start):
            above += 1
        neighbour, run_root = above, run
        while runs[neighbour, _ROW] < y and runs[neighbour, _START] < end:
            root = neighbour
            while runs[root, _PARENT] != root:
                runs[root, _PARENT] = runs[runs[root, _PARENT], _PARENT]
                root = runs[root, _PARENT]
            runs[max(root, run_root), _PARENT] = run_root = min(root, run_root)
            neighbour += 1
    for run in range(len(runs)):
        runs[run, _PARENT] = root = runs[runs[run, _PARENT], _PARENT]
        if root != run:
            runs[run, _NEXT], runs[root, _NEXT] = runs[root, _NEXT], run


@kernel
def _find_extreme_point(
    runs: Runs, run: int, x0: float, y0: float, dx: float, dy: float
) -> tuple[float, float]:
    """Return a blob's farthest point along (dx, dy) or, if that is zero, from (x0, y0)."""
    max_distance, extreme_x, extreme_y = -np.inf, 0.0, 0.0
    while run >= 0:
        y = float(runs[run, _ROW])
        for x in (float(runs[run, _START]), runs[run, _END] - 1.0):
            distance = dx * x + dy * y if dx or dy else (x - x0) ** 2 + (y - y0) ** 2
            if distance > max_distance:
                max_distance, extreme_x, extreme_y = distance, x, y
        run = runs[run, _NEXT]
    return extreme_x, extreme_y


@inline_kernel
def _get_coordinates(quads: Floats, index: int) -> tuple[Coordinates, Coordinates]:
    us = quads[index, 0, 0], quads[index, 1, 0], quads[index, 2, 0], quads[index, 3, 0]
    return us, (quads[index, 0, 1], quads[index, 1, 1], quads[index, 2, 1], quads[index, 3, 1])


@inline_kernel
def _contains_point(us: Coordinates, vs: Coordinates, x: float, y: float) -> bool:
    inside_count = 0
    for i, j in ((0, 1), (1, 2), (2, 3), (3, 0)):
        inside_count += (us[j] - us[i]) * (y - vs[i]) > (vs[j] - vs[i]) * (x - us[i])
    return inside_count == 4


@kernel
def _fit_quads(runs: Runs, known_quads: Floats) -> Floats:
    """Return the extreme points A, B, C, D of each blob whose size and fill could be a tag's."""
    quads = np.empty((len(runs) // _MIN_SIDE_PX + 1, 4, 2))
    count = 0
    for root in range(len(runs)):
        last_run = runs[root, _NEXT]
        if runs[root, _PARENT] != root or last_run < 0:
            continue
        top, bottom = runs[root, _ROW], runs[last_run, _ROW]
        if bottom - top + 1 < _MIN_SIDE_PX:
            continue
        left, right, dark_count, run = runs[root, _START], runs[root, _END], 0, root
        while run >= 0:
            left, right = min(left, runs[run, _START]), max(right, runs[run, _END])
            dark_count += runs[run, _END] - runs[run, _START]
            run = runs[run, _NEXT]
        x, y = (left + right - 1) / 2, (top + bottom) / 2
        is_rejected = right - left < _MIN_SIDE_PX or dark_count < _MIN_DARK_PIXELS
        for index in range(len(known_quads)):
            us, vs = _get_coordinates(known_quads, index)
            is_rejected |= _contains_point(us, vs, x, y)
        if is_rejected:
            continue
        ax, ay = _find_extreme_point(runs, root, x, y, 0.0, 0.0)
        for attempt in range(2):
            cx, cy = _find_extreme_point(runs, root, ax, ay, 0.0, 0.0)
            bx, by = _find_extreme_point(runs, root, x, y, cy - ay, ax - cx)
            dx, dy = _find_extreme_point(runs, root, x, y, ay - cy, cx - ax)
            area_abc = ((cy - ay) * (bx - ax) - (cx - ax) * (by - ay)) / 2
            area_acd = ((cx - ax) * (dy - ay) - (cy - ay) * (dx - ax)) / 2
            area = area_abc + area_acd
            if attempt or min(area_abc, area_acd) > _MIN_TRIANGLE_FRACTION * area:
                break
            # Under steep perspective the longest chord is a side, not a diagonal.
            ax, ay = (bx, by) if area_abc > area_acd else (dx, dy)
        perimeter = 2 * (right - left + bottom - top)
        # Uniform tiles count as light, so a large tag is dark only in a band along its edges.
        min_dark_count = min(_MIN_DARK_FRACTION * area, _MIN_DARK_BAND_PX * perimeter)
        max_dark_count = _MAX_DARK_FRACTION * (area + perimeter)
        if area < _MIN_SIDE_PX**2 or not min_dark_count < dark_count < max_dark_count:
            continue
        for corner, (u, v) in enumerate(((ax, ay), (bx, by), (cx, cy), (dx, dy))):
            # Expand by 1 px: blur rounds corners, and the edge lies beyond the last pixel centre.
            expansion = 1.0 / np.hypot(u - x, v - y)
            quads[count, corner, 0] = u + expansion * (u - x)
            quads[count, corner, 1] = v + expansion * (v - y)
        count += 1
    return quads[:count]
