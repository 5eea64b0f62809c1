"""Render tagged bodies as a calibrated overhead camera would image them."""

import functools
import math
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from ethobot_core.kernels.jit import inline_kernel, kernel
from ethobot_core.types import Floats
from tag_tracker.calibration.camera_model import CameraPose
from tag_tracker.calibration.distortion import Lens
from tag_tracker.config import Body, TrackerSetup
from tag_tracker.detection.family import CELLS_PER_SIDE, UNIT_CORNERS, Pixels, get_tag_image
from tag_tracker.detection.geometry import compose_poses, compute_ray_slope, project_map_points

_FLOOR_GREY, _CHASSIS_GREY, _INK_GREY, _PAPER_GREY = 140, 70, 30, 215
_CHASSIS_CELLS = 1
_NOISE_OFFSET_COUNT = 1 << 16


class Renderer:
    """Draws each body's tag on a dark chassis, with lens distortion, blur and sensor noise.

    Args:
        setup: The calibrated camera, its reference tags and the bodies.
        blur: Standard deviation of the Gaussian blur, in px.
        noise: Standard deviation of the sensor noise, in grey levels.
        seed: Seed of the noise.
        background: A greyscale image of the floor; the default is uniform.
    """

    def __init__(
        self,
        setup: TrackerSetup,
        blur: float = 0.8,
        noise: float = 2.0,
        seed: int = 0,
        background: Pixels | None = None,
    ) -> None:
        self._camera, self._pose = setup.require_calibration()
        shape = self._camera.height, self._camera.width
        self._bodies = sorted(setup.bodies, key=lambda body: body.height)
        self._reference_size = min((body.size for body in self._bodies), default=0.1)
        self._references = self._pose.references
        self._background = (
            np.full(shape, _FLOOR_GREY, np.uint8) if background is None else background
        )
        self.move_camera(self._pose)
        self._blur = blur
        self._rng = np.random.default_rng(seed)
        # Generating noise would dominate the cost, so each frame uses a slice of one buffer.
        samples = self._rng.standard_normal(math.prod(shape) + _NOISE_OFFSET_COUNT, np.float32)
        self._noise = np.rint(noise * samples).astype(np.int16)

    def move_camera(self, pose: CameraPose) -> None:
        """Render the next frames from `pose`. The background moves with the camera."""
        floor = self._background.copy()
        slopes = _compute_ray_slopes(self._camera.lens, pose.rotation, *floor.shape)
        self._pose, self._slopes = pose, slopes
        for tag_id, x, y in self._references:
            tag = Body("reference", tag_id, self._reference_size, 0.0)
            self._draw_tag(floor, tag, (x, y, 0.0))
        self._floor = floor

    def render(self, poses: Mapping[str, Sequence[float]]) -> Pixels:
        """Return a greyscale frame with the named bodies at `poses` (x and y in m, yaw in rad)."""
        return self.add_blur_and_noise(self.draw_bodies(poses))

    def draw_bodies(self, poses: Mapping[str, Sequence[float]]) -> Pixels:
        """Return the frame without blur and noise."""
        frame = self._floor.copy()
        for body in self._bodies:
            if body.name in poses:
                self._draw_tag(frame, body, compose_poses(tuple(poses[body.name]), body.offset))
        return frame

    def add_blur_and_noise(self, frame: Pixels) -> Pixels:
        blurred = cv2.GaussianBlur(frame, (0, 0), self._blur) if self._blur else frame
        start = self._rng.integers(_NOISE_OFFSET_COUNT)
        noise = self._noise[start : start + frame.size].reshape(frame.shape)
        return np.asarray(cv2.add(blurred, noise, dtype=cv2.CV_8U), np.uint8)

    def _draw_tag(self, frame: Pixels, body: Body, pose: tuple[float, float, float]) -> None:
        texture, cell_size = _make_texture(body.id), body.size / CELLS_PER_SIDE
        corners = (UNIT_CORNERS * cell_size * len(texture)).tolist()
        outline = [(*compose_poses(pose, (*corner, 0.0))[:2], body.height) for corner in corners]
        pixels = project_map_points(self._camera, self._pose, np.array(outline))
        if not np.isfinite(pixels).all():
            return
        limits = np.array(frame.shape[::-1]) - 1
        left, top = np.clip(pixels.min(axis=0) - 2, 0, limits).astype(int).tolist()
        right, bottom = np.clip(pixels.max(axis=0) + 3, 0, limits).astype(int).tolist()
        cos, sin = math.cos(pose[2]), math.sin(pose[2])
        map_to_cells = np.array([[cos, sin], [sin, -cos]]) / cell_size
        offset = map_to_cells @ (self._pose.origin[:2] - pose[:2]) + len(texture) / 2
        matrix = map_to_cells * (self._pose.origin[2] - body.height)
        _map_texture(frame, self._slopes, (left, top, right, bottom), matrix, offset, texture)


@functools.cache
def _make_texture(tag_id: int) -> Floats:
    cells = np.where(get_tag_image(tag_id) > 0, _PAPER_GREY, _INK_GREY).astype(np.float64)
    return np.pad(cells, _CHASSIS_CELLS, constant_values=_CHASSIS_GREY)


@kernel
def _compute_ray_slopes(lens: Lens, rotation: Floats, height: int, width: int) -> Floats:
    slopes = np.empty((height + 1, width + 1, 2))
    for v in range(height + 1):
        for u in range(width + 1):
            slopes[v, u, 0], slopes[v, u, 1] = compute_ray_slope(lens, rotation, float(u), float(v))
    return slopes


@inline_kernel
def _find_covered_cells(position: float, footprint: float, count: int) -> tuple[int, int, float]:
    """Return the two cells that a pixel's footprint may cover, and the second one's weight."""
    boundary = int(position + 0.5)
    weight = min(max((position - boundary) / footprint + 0.5, 0.0), 1.0)
    return max(boundary - 1, 0), min(boundary, count - 1), weight


@kernel
def _map_texture(
    frame: Pixels,
    slopes: Floats,
    bounds: tuple[int, int, int, int],
    matrix: Floats,
    offset: Floats,
    texture: Floats,
) -> None:
    """Draw `texture`, anti-aliased; `matrix @ slope + offset` gives a pixel's (column, row)."""
    left, top, right, bottom = bounds
    size = len(texture)
    for v in range(top, bottom + 1):
        for u in range(left, right + 1):
            x, y = slopes[v, u, 0], slopes[v, u, 1]
            column = matrix[0, 0] * x + matrix[0, 1] * y + offset[0]
            row = matrix[1, 0] * x + matrix[1, 1] * y + offset[1]
            if 0 <= column < size and 0 <= row < size:
                step = math.hypot(slopes[v, u + 1, 0] - x, slopes[v, u + 1, 1] - y)
                footprint = step * math.hypot(matrix[0, 0], matrix[0, 1])
                j0, j1, column_weight = _find_covered_cells(column, footprint, size)
                i0, i1, row_weight = _find_covered_cells(row, footprint, size)
                upper = texture[i0, j0] + column_weight * (texture[i0, j1] - texture[i0, j0])
                lower = texture[i1, j0] + column_weight * (texture[i1, j1] - texture[i1, j0])
                frame[v, u] = int(upper + row_weight * (lower - upper) + 0.5)
