"""The workspace: the convex hull of the anchors, outside which the effector cannot rest."""

import numpy as np
from numpy.typing import ArrayLike

from ethobot_core.errors import InputError
from ethobot_core.types import Floats

_MIN_WIDTH_M = 0.02
"""Anchors with a narrower hull count as collinear."""


class Workspace:
    """The convex hull of `anchors`, in m. `name` identifies the anchors in error messages."""

    def __init__(self, anchors: ArrayLike, name: str = "anchors") -> None:
        self.name = name
        points = sorted(map(tuple, np.asarray(anchors, float).tolist()))
        if len(points) < 3:
            raise InputError(f"{name}: at least 3 are required, got {len(points)}")
        self.corners: Floats = np.array(_find_half_hull(points) + _find_half_hull(points[::-1]))
        next_corners = np.concatenate([self.corners[1:], self.corners[:1]])
        edges = next_corners - self.corners
        lengths = np.hypot(*edges.T)
        # Twice the area of each triangle in a fan around the first point.
        (x0, y0), (x1, y1) = (self.corners - points[0]).T, (next_corners - points[0]).T
        areas = x0 * y1 - y0 * x1
        if areas.sum() <= _MIN_WIDTH_M * lengths.sum() / 2:
            raise InputError(f"{name}: the points are collinear, so they enclose no workspace")
        self.centroid = (areas @ (self.corners + next_corners) / areas.sum() + points[0]) / 3
        self._normals = edges[:, ::-1] * (1, -1) / lengths[:, None]
        self._edge_distances = np.sum((self.corners - self.centroid) * self._normals, axis=1)

    def compute_clearance(self, point: Floats) -> float:
        """Return the distance from `point` to the nearest edge in m, negative outside the hull."""
        return float(np.min(self._edge_distances - self._normals @ (point - self.centroid)))

    def compute_point(self, reach: float, bearing: float) -> Floats:
        """Return the point at `bearing` (rad) and `reach` (0 at the centroid, 1 on the edge)."""
        direction = np.array([np.cos(bearing), np.sin(bearing)])
        unit_reach = self._compute_reach(self.centroid + direction)
        return np.asarray(self.centroid + direction * reach / unit_reach)

    def _compute_reach(self, point: Floats) -> float:
        return float(np.max(self._normals @ (point - self.centroid) / self._edge_distances))


def _find_half_hull(points: list[tuple[float, ...]]) -> list[tuple[float, ...]]:
    """Run Andrew's monotone chain. Importing SciPy's hull would take longer than a study."""
    chain: list[tuple[float, ...]] = []
    for x, y in points:
        while len(chain) > 1:
            (x0, y0), (x1, y1) = chain[-2:]
            if (x1 - x0) * (y - y0) > (y1 - y0) * (x - x0):
                break
            chain.pop()
        chain.append((x, y))
    return chain[:-1]
