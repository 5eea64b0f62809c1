"""Detect tags without a prediction: quickly from dark blobs, or thoroughly with pupil-apriltags."""

import ctypes
import functools
import math
import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ethobot_core.types import Floats
from tag_tracker.detection.blobs import find_dark_quads
from tag_tracker.detection.decoding import MIRRORED, UNDECODED, identify_tags, verify_tags
from tag_tracker.detection.family import Integers, Pixels, get_code_table

Window = tuple[int, int, int, int]  # Left, top, right and bottom slice bounds.

MIN_IMAGE_SIDE_PX = 16
"""Smaller images hold no decodable tag, and the smallest crash pupil-apriltags."""

_DECIMATED_WINDOW_PX = 50
_PUPIL_LOCK = threading.Lock()


class Detections(NamedTuple):
    """The tags detected in one frame."""

    ids: Integers
    corners: Floats
    """(n, 4, 2), clockwise from the upright tag's top left, in OpenCV's pixel convention."""
    is_refined: NDArray[np.bool_]
    """False where edge refinement failed, so that the corners are those of pupil-apriltags."""

    @property
    def centres(self) -> Floats:
        return intersect_diagonals(self.corners)

    def select_rows(self, rows: Any) -> "Detections":
        """Return the detections selected by a mask or by indices."""
        return Detections(self.ids[rows], self.corners[rows], self.is_refined[rows])

    def merge_distinct(self, other: "Detections") -> "Detections":
        """Return these detections, followed by those of `other` at a different position."""
        if not len(other.ids):
            return self
        # Comparing sums of four corners with the extent gives a tolerance of a quarter of a tag.
        corner_sums, rows = self.corners.sum(axis=1).tolist(), []
        extents = np.ptp(other.corners, axis=1).tolist()
        for row, (u, v) in enumerate(other.corners.sum(axis=1).tolist()):
            width, height = extents[row]
            if not any(abs(u - x) < width and abs(v - y) < height for x, y in corner_sums):
                corner_sums.append([u, v])
                rows.append(row)
        field_pairs: Any = zip(self, other.select_rows(rows), strict=True)
        return Detections._make(map(np.concatenate, field_pairs))


class BlobScan(NamedTuple):
    """The result of `scan_blobs`."""

    detections: Detections
    undecoded_quads: Floats
    mirrored_count: int


NO_DETECTIONS = Detections(np.empty(0, np.int64), np.empty((0, 4, 2)), np.empty(0, np.bool_))


def intersect_diagonals(quads: Floats) -> Floats:
    """Return the intersection of each quad's diagonals: a square's centre under any perspective."""
    a, b, c, d = (quads[:, :, 0] + 1j * quads[:, :, 1]).T
    points = a + (c - a) * ((b - a).conj() * (d - b)).imag / ((c - a).conj() * (d - b)).imag
    return np.column_stack([points.real, points.imag])


def as_read_only(image: Pixels) -> Pixels:
    """Return a contiguous read-only view, so that Numba compiles kernels for one array type."""
    view = np.ascontiguousarray(image).view()
    view.flags.writeable = False
    return view


def make_window(quad: Floats, margin: float) -> Window:
    """Return the bounding box of `quad`, padded on each side by `margin` times its extent."""
    us, vs = quad.T.tolist()
    pad = margin * max(max(us) - min(us), max(vs) - min(vs)) + 4
    return int(min(us) - pad), int(min(vs) - pad), int(max(us) + pad), int(max(vs) + pad)


def scan_blobs(frame: Pixels, known: Detections, window: Window | None = None) -> BlobScan:
    """Decode the dark blobs in `window` (default: the full frame), skipping the `known` tags."""
    image, origin = _crop_frame(frame, window)
    coarse_quads = find_dark_quads(image, known.corners - origin) + origin
    quads = coarse_quads.copy()
    ids = identify_tags(frame, quads, get_code_table())
    id_list, is_tag = ids.tolist(), ids >= 0
    has_tags = max(id_list, default=-1) >= 0
    return BlobScan(
        Detections(ids, quads, is_tag).select_rows(is_tag) if has_tags else NO_DETECTIONS,
        coarse_quads[ids == UNDECODED] if UNDECODED in id_list else NO_DETECTIONS.corners,
        id_list.count(MIRRORED),
    )


def search_tags(frame: Pixels, window: Window | None = None) -> Detections:
    """Detect tags in `window` with pupil-apriltags, and refine their corners where possible."""
    image, origin = _crop_frame(frame, window)
    # A window is about one tag wide, so a large one needs no more resolution than a small one.
    decimation = max(math.isqrt(image.size) // _DECIMATED_WINDOW_PX, 1) if window else 1
    if min(image.shape) < MIN_IMAGE_SIDE_PX * decimation:
        return NO_DETECTIONS
    tags = run_pupil_detector(image, decimation)
    if not tags:
        return NO_DETECTIONS
    ids = np.array([tag.tag_id for tag in tags], np.int64)
    # pupil-apriltags orders corners anticlockwise from the bottom left, with pixel centres at 0.5.
    coarse_quads = np.reshape([tag.corners[::-1] for tag in tags], (-1, 4, 2)) - 0.5 + origin
    quads = coarse_quads.copy()
    is_refined = verify_tags(frame, quads, ids, get_code_table())
    return Detections(ids, np.where(is_refined[:, None, None], quads, coarse_quads), is_refined)


def run_pupil_detector(image: Pixels, decimation: float) -> list[Any]:
    """Return the raw detections of pupil-apriltags, computed on one thread."""
    with _PUPIL_LOCK:
        detector = _get_pupil_detector()
        detector.tag_detector_ptr.contents.quad_decimate = decimation
        return list(detector.detect(image))


@functools.cache
def _get_pupil_detector() -> Any:
    from pupil_apriltags import Detector

    detector = Detector(families="tag36h11", nthreads=1)
    # Leak a reference: the destructor frees the tag family before the detector that uses it.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(detector))
    return detector


def _crop_frame(frame: Pixels, window: Window | None) -> tuple[Pixels, Floats]:
    if window is None:
        return frame, np.zeros(2)
    left, top, right, bottom = (max(bound, 0) for bound in window)
    return as_read_only(frame[top:bottom, left:right]), np.array([left, top], np.float64)
