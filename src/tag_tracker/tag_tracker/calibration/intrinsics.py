"""Estimate camera intrinsics from views of a chessboard or a ChArUco board."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ethobot_core.errors import InputError
from ethobot_core.findings import Findings, Item, Plot, Section, Table
from ethobot_core.progress import make_progress_bar
from ethobot_core.types import Row
from tag_tracker.body_tracker import FrameError
from tag_tracker.calibration.boards import BoardCorners, BoardFinder
from tag_tracker.calibration.camera_model import Camera
from tag_tracker.decimation import StreamDecimator
from tag_tracker.detection.family import Pixels
from tag_tracker.io.frame_sources import FrameSource

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MIN_VIEWS, _MAX_VIEWS = 5, 60
_MAX_ERROR_PX = 2.0
_MAX_FOCAL_UNCERTAINTY = 0.02
_MIN_TILT_RAD = np.radians(10)
_MIN_COVERAGE = 0.6
_DUPLICATE_VIEW_PX = 2.0
_OUTLIER_RATIO = 3.0
_MIN_OUTLIER_ERROR_PX = 0.5
_REDUCED_MODEL_FLAGS = (cv2.CALIB_FIX_K2 | cv2.CALIB_FIX_K3, cv2.CALIB_FIX_K3)
_REDUCED_MODEL_ERROR_RATIO = 1.03


class BoardView(NamedTuple):
    """The board's corners in one frame."""

    source: str
    frame: int
    image_size: tuple[int, int]
    corners: BoardCorners


@dataclass(frozen=True)
class CameraFit:
    """Estimated intrinsics and the quality of the fit."""

    camera: Camera
    views: Sequence[BoardView]
    view_errors: Sequence[float]  # RMS reprojection error of each view, in px.
    error: float
    focal_uncertainty: float  # Relative standard deviation of the focal length.
    max_tilt: float  # Largest angle between two board normals, in rad.

    @property
    def points(self) -> NDArray[np.float32]:
        return np.concatenate([view.corners.pixels for view in self.views])

    @property
    def coverage(self) -> float:
        """The fraction of the image inside the convex hull of all corners."""
        hull_area = cv2.contourArea(cv2.convexHull(self.points))
        return hull_area / (self.camera.width * self.camera.height)


def calibrate_camera(sources: Sequence[FrameSource]) -> tuple[CameraFit, list[str]]:
    """Fit intrinsics to the views in `sources`, excluding outliers. Return the fit and warnings."""
    views, warnings = _collect_views(sources)
    fit = _fit_views(views)
    outlier_limit = max(_OUTLIER_RATIO * float(np.median(fit.view_errors)), _MIN_OUTLIER_ERROR_PX)
    while (error := max(fit.view_errors)) > outlier_limit and len(views) > _MIN_VIEWS:
        view = views.pop(fit.view_errors.index(error))
        warnings.append(f"{view.source}, frame {view.frame}: excluded for {error:.1f} px of error")
        fit = _fit_views(views)
    # A weakly constrained radial term diverges outside the views, so prefer fewer terms.
    reduced_fits = (_fit_views(views, flags) for flags in _REDUCED_MODEL_FLAGS)
    error_limit = _REDUCED_MODEL_ERROR_RATIO * fit.error
    fit = next((reduced for reduced in reduced_fits if reduced.error <= error_limit), fit)
    if fit.error > _MAX_ERROR_PX:
        raise InputError(
            f"the reprojection error is {fit.error:.1f} px (limit {_MAX_ERROR_PX:g} px); "
            "keep the board flat and sharp, and the zoom and focus fixed"
        )
    if fit.max_tilt < _MIN_TILT_RAD or not fit.focal_uncertainty <= _MAX_FOCAL_UNCERTAINTY:
        raise InputError(
            "the views do not constrain the focal length; "
            "hold the board closer, and tilt it by 20 to 45 degrees in several directions"
        )
    if fit.coverage < _MIN_COVERAGE:
        warnings.append(
            f"The board covered {fit.coverage:.0%} of the image, and distortion elsewhere is "
            "extrapolated. Add views near the edges and corners."
        )
    return fit, warnings


def describe_camera_fit(fit: CameraFit) -> tuple[list[Row], Findings]:
    """Return one row per view, and the report's content."""
    camera = fit.camera
    rows: list[Row] = [
        {"source": source, "frame": frame, "corners": len(corners.pixels), "error_px": error}
        for (source, frame, _, corners), error in zip(fit.views, fit.view_errors, strict=True)
    ]

    def draw_coverage(figure: "Figure") -> None:
        axes = figure.subplots()
        for view in fit.views:
            axes.plot(*view.corners.pixels.T, ".", markersize=1.5)
        axes.set(xlim=(0, camera.width), ylim=(camera.height, 0), xlabel="u (px)", ylabel="v (px)")
        axes.set_aspect("equal")
        axes.spines[:].set_visible(True)

    caption = f"Board corners, coloured by view. They cover {fit.coverage:.0%} of the image."
    parameters: Row = {"fx": camera.fx, "fy": camera.fy, "cx": camera.cx, "cy": camera.cy}
    parameters |= dict(zip(("k1", "k2", "p1", "p2", "k3"), camera.distortion, strict=True))
    items: list[Item] = [
        Table("The intrinsics in camera.yaml.", [parameters]),
        Plot("coverage", caption, draw_coverage, {"u": fit.points[:, 0], "v": fit.points[:, 1]}),
    ]
    headline = (
        f"The focal length is {camera.fx:.1f} ± {camera.fx * fit.focal_uncertainty:.1f} px at "
        f"{camera.width} x {camera.height}, and {len(rows)} views fit to {fit.error:.2f} px RMS."
    )
    summary = parameters | {"error_px": fit.error, "coverage": fit.coverage}
    return rows, Findings(headline, [Section("The fit", items)], summary)


def _collect_views(sources: Sequence[FrameSource]) -> tuple[list[BoardView], list[str]]:
    sample = StreamDecimator[tuple[str, int, Pixels]](_MAX_VIEWS)
    warnings: list[str] = []
    for source in sources:
        for number, (name, _, pixels) in enumerate(source.frames):
            if not isinstance(pixels, FrameError):
                sample.add_item((name, number, pixels))
            elif not warnings:
                warnings.append(f"{name}: {pixels}")
    candidates, image_count, finder = [], len(sample.items), BoardFinder()
    with make_progress_bar(image_count, "Finding the board", "image") as progress:
        for name, number, pixels in sample.items:
            if (corners := finder.find_corners(pixels)) is not None:
                image_size = pixels.shape[1], pixels.shape[0]
                candidates.append(BoardView(name, number, image_size, corners))
            progress.update()
    size_counts = Counter(view.image_size for view in candidates)
    common_size = max(size_counts, key=size_counts.__getitem__, default=(0, 0))
    views: list[BoardView] = []
    for view in candidates:
        if view.image_size == common_size and not any(_is_duplicate(view, kept) for kept in views):
            views.append(view)
    if len(views) < _MIN_VIEWS:
        raise InputError(
            f"{sources[0].name}: {len(views)} distinct views of a chessboard or ChArUco board in "
            f"{image_count} readable images; at least {_MIN_VIEWS} of one image size are required"
        )
    if len(size_counts) > 1:
        warnings.append("Images of sizes other than {} x {} were excluded.".format(*common_size))
    if missing_count := image_count - len(candidates):
        warnings.append(f"No board was found in {missing_count} of {image_count} images.")
    return views, warnings


def _is_duplicate(view: BoardView, other: BoardView) -> bool:
    distances = np.linalg.norm(view.corners.pixels[:, None] - other.corners.pixels, axis=2)
    return bool(distances.min(axis=1).max() < _DUPLICATE_VIEW_PX)


def _fit_views(views: Sequence[BoardView], flags: int = 0) -> CameraFit:
    object_points = [np.pad(view.corners.lattice, ((0, 0), (0, 1))) for view in views]
    image_points = [view.corners.pixels[:, None] for view in views]
    no_guess: Any = None
    try:
        error, matrix, distortion, rvecs, _, deviations, _, errors = cv2.calibrateCameraExtended(
            object_points, image_points, views[0].image_size, no_guess, no_guess, flags=flags
        )
        (fx, _, cx), (_, fy, cy), _ = matrix.tolist()
        camera = Camera(*views[0].image_size, fx, fy, cx, cy, tuple(distortion.ravel().tolist()))
    except (cv2.error, InputError):
        raise InputError("the calibration failed; tilt the board in several directions") from None
    normals = np.array([cv2.Rodrigues(rvec)[0][:, 2] for rvec in rvecs])
    max_tilt = float(np.arccos(np.clip(np.abs(normals @ normals.T).min(), 0, 1)))
    focal_uncertainty = float(deviations.ravel()[0] / fx)
    return CameraFit(camera, views, errors.ravel().tolist(), error, focal_uncertainty, max_tilt)
