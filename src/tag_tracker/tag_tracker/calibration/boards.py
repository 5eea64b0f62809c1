"""Find the corners of a chessboard or a ChArUco board, given neither its size nor its markers."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ethobot_core.types import Floats
from tag_tracker.detection.family import Pixels

_MIN_CORNERS = 12
_MIN_CHESSBOARD_CORNERS = 16
_CHESSBOARD_SEARCH_SIZE_PX, _MARKER_SEARCH_SIZE_PX = 1000, 2000
_CHESSBOARD_CLEARANCE = 0.25  # In squares.
_MIN_WINDOW_PX = 2
_MIN_IMAGE_SIDE_PX, _MAX_ASPECT_RATIO = 16, 60
_MAX_QUADRANT_ASYMMETRY = 0.5  # Relative to the contrast between the two diagonals.
_MAX_LATTICE_ERROR = 0.2  # In squares.
_REFINEMENT_CRITERIA = cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.001
_DIAGONALS = np.array([[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]])
_MARKER_DICTIONARIES = (  # Each includes the smaller dictionaries of its grid size.
    cv2.aruco.DICT_4X4_1000,
    cv2.aruco.DICT_5X5_1000,
    cv2.aruco.DICT_6X6_1000,
    cv2.aruco.DICT_7X7_1000,
    cv2.aruco.DICT_ARUCO_ORIGINAL,
    cv2.aruco.DICT_APRILTAG_16h5,
    cv2.aruco.DICT_APRILTAG_25h9,
    cv2.aruco.DICT_APRILTAG_36h11,
)


class BoardCorners(NamedTuple):
    """Inner corners (n, 2) on the board, in squares from any origin, and in the image, in px.

    Intrinsics are independent of the board's scale and origin, which may differ between views.
    """

    lattice: NDArray[np.float32]
    pixels: NDArray[np.float32]


class BoardFinder:
    """Finds a board in each image of a series, starting with the kind that it found last."""

    def __init__(self) -> None:
        self._finders: list[Callable[[Pixels], BoardCorners | None]] = [
            *(functools.partial(_find_charuco_board, name) for name in _MARKER_DICTIONARIES),
            _find_chessboard,
        ]
        self._has_found_markers = False

    def find_corners(self, image: Pixels) -> BoardCorners | None:
        """Return the corners of the board in `image`, which may extend past its edges, or None."""
        if min(image.shape) < max(_MIN_IMAGE_SIDE_PX, max(image.shape) / _MAX_ASPECT_RATIO):
            return None
        for index, finder in enumerate(self._finders):
            if corners := finder(image):
                self._has_found_markers |= finder is not _find_chessboard
                # The chessboard search finds only a part of a ChArUco board, so it stays last.
                if finder is not _find_chessboard or not self._has_found_markers:
                    self._finders.insert(0, self._finders.pop(index))
                return corners
        return None


def _find_chessboard(image: Pixels) -> BoardCorners | None:
    small, scale = _downscale_image(image, _CHESSBOARD_SEARCH_SIZE_PX)
    is_found, points, grid = cv2.findChessboardCornersSBWithMeta(small, (3, 3), cv2.CALIB_CB_LARGER)
    if not is_found or grid.size < _MIN_CHESSBOARD_CORNERS:
        return None
    corners = (points.reshape(*grid.shape, 2) + 0.5) / scale - 0.5
    axes = np.stack([np.gradient(corners, axis=axis) for axis in (1, 0)], axis=2).reshape(-1, 2, 2)
    lattice = np.indices(grid.shape, np.float64)[::-1].reshape(2, -1).T
    return _refine_corners(image, lattice, corners.reshape(-1, 2), _CHESSBOARD_CLEARANCE * axes)


def _find_charuco_board(dictionary: int, image: Pixels) -> BoardCorners | None:
    """Derive the lattice from the markers' geometry: diagonal neighbours share a corner."""
    markers = _detect_markers(dictionary, image)
    if len(markers) < _MIN_CORNERS // 2:
        return None
    unit_square = (_DIAGONALS / 2).astype(np.float32)
    homographies = [cv2.getPerspectiveTransform(unit_square, marker) for marker in markers]
    centres = np.array([_transform_points(matrix, np.zeros((1, 2)))[0] for matrix in homographies])
    # offsets[i, j] is the centre of marker j in the plane of marker i, in marker widths.
    offsets = np.array(
        [_transform_points(np.linalg.inv(matrix), centres) for matrix in homographies]
    )
    distances = np.linalg.norm(offsets, axis=2) + np.diag(np.full(len(markers), np.inf))
    square_size = float(np.median(distances.min(axis=1)) / np.sqrt(2))
    steps = offsets / square_size
    is_neighbour = (np.abs(np.abs(steps) - 1) < _MAX_LATTICE_ERROR).all(axis=2)
    is_neighbour &= np.abs(steps + steps.transpose(1, 0, 2)).max(axis=2) < 2 * _MAX_LATTICE_ERROR
    squares = _assign_squares(is_neighbour & is_neighbour.T, np.sign(steps))
    pairs = [(i, j) for i in squares for j in squares if i < j and is_neighbour[i, j]]
    if square_size <= 1 or len(pairs) < _MIN_CORNERS:
        return None
    lattice = np.array([(squares[i] + squares[j]) / 2 for i, j in pairs])
    corners, axes = [], []
    for i, j in pairs:
        # A homography of both markers interpolates their corner; that of one would extrapolate.
        shift = square_size * (squares[j] - squares[i])
        outline = np.concatenate([unit_square, unit_square + shift])
        matrix, _ = cv2.findHomography(outline, markers[[i, j]].reshape(-1, 2))
        points = _transform_points(matrix, shift / 2 + (square_size - 1) / 2 * np.eye(3, 2, -1))
        corners.append(points[0])
        axes.append(points[1:] - points[0])
    return _refine_corners(image, lattice, np.array(corners), np.array(axes))


def _detect_markers(dictionary: int, image: Pixels) -> NDArray[np.float32]:
    """Return the corners (n, 4, 2) of the markers of a predefined dictionary, in px."""
    small, scale = _downscale_image(image, _MARKER_SEARCH_SIZE_PX)
    detector = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(dictionary))
    markers, _, _ = detector.detectMarkers(small)
    return np.asarray((np.reshape(markers, (-1, 4, 2)) + 0.5) / scale - 0.5, np.float32)


def _assign_squares(is_neighbour: NDArray[np.bool_], steps: Floats) -> dict[int, Floats]:
    """Return the (column, row) of each marker in the largest connected group, by marker index."""
    largest_group: dict[int, Floats] = {}
    unvisited = set(range(len(steps)))
    while unvisited:
        queue = [min(unvisited)]
        group = {queue[0]: np.zeros(2)}
        for index in queue:
            for neighbour in set(np.flatnonzero(is_neighbour[index]).tolist()) - group.keys():
                group[neighbour] = group[index] + steps[index, neighbour]
                queue.append(neighbour)
        unvisited -= group.keys()
        largest_group = max(largest_group, group, key=len)
    return largest_group


def _refine_corners(
    image: Pixels, lattice: Floats, corners: Floats, axes: Floats
) -> BoardCorners | None:
    """Refine the corners to sub-pixel accuracy, and drop those that do not join four squares.

    `axes` (n, 2, 2) spans the uniform part of each adjacent square, along the board's axes, in px.
    """
    half_window = max(int(np.linalg.norm(axes, axis=2).min(axis=1).mean()), _MIN_WINDOW_PX)
    image_size = np.array(image.shape[::-1])
    is_inside = ((corners > half_window + 1) & (corners < image_size - half_window - 2)).all(axis=1)
    if is_inside.sum() < _MIN_CORNERS:
        return None
    estimates = corners[is_inside, None].astype(np.float32)
    window = half_window, half_window
    refined = cv2.cornerSubPix(image, estimates, window, (-1, -1), _REFINEMENT_CRITERIA)
    refined = np.asarray(refined, np.float32).reshape(-1, 2)
    is_valid = _is_saddle_point(image, refined, axes[is_inside])
    lattice = lattice[is_inside][is_valid].astype(np.float32)
    if len(lattice) < _MIN_CORNERS or np.ptp(lattice, axis=0).min() < 2:
        return None
    return BoardCorners(lattice, refined[is_valid])


def _is_saddle_point(
    image: Pixels, corners: NDArray[np.float32], axes: Floats
) -> NDArray[np.bool_]:
    """Test for two dark and two light opposite quadrants, which a point on a board's edge lacks."""
    points = (corners[:, None] + 0.75 * _DIAGONALS @ axes).astype(np.float32)
    samples = cv2.remap(image, points[..., 0], points[..., 1], cv2.INTER_LINEAR)
    first, second, third, fourth = samples.astype(np.float64).T
    contrast = np.abs(first + third - second - fourth) / 2
    asymmetry = np.maximum(np.abs(first - third), np.abs(second - fourth))
    is_symmetric = asymmetry < _MAX_QUADRANT_ASYMMETRY * contrast
    return np.asarray(is_symmetric & (contrast > np.median(contrast) / 4))


def _downscale_image(image: Pixels, max_side_px: int) -> tuple[Pixels, float]:
    scale = min(max_side_px / max(image.shape), 1.0)
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8), scale


def _transform_points(homography: NDArray[Any], points: Floats) -> Floats:
    transformed = cv2.perspectiveTransform(points[None].astype(np.float64), homography)
    return np.asarray(transformed[0], np.float64)
