"""A true-to-scale PDF of tags and a calibration board. Page coordinates are in mm."""

import io
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path as VectorPath
from numpy.typing import NDArray

from ethobot_core.errors import InputError
from tag_tracker.detection.family import CELLS_PER_SIDE, TAG_COUNT, get_tag_image

_PAPER_SIZES = {"a4": (210.0, 297.0), "letter": (215.9, 279.4), "a3": (297.0, 420.0)}
_BOARD_SHAPE = (10, 7)
_MM_PER_INCH = 25.4
_MARGIN = 10.0
_FOOTER_HEIGHT = 14.0
_CAPTION_HEIGHT = 7.0
_TAG_GAP = 3.0
_MIN_TAG_WIDTH = 30.0  # Includes the caption.
_RULER_LENGTH = 100.0
_MIN_TAG_SIZE_M = 0.005


class PrintedTag(NamedTuple):
    """A tag to print. `size` is the edge length of its black square, in m."""

    id: int
    size: float
    name: str = ""

    @property
    def outer_size_mm(self) -> float:
        return 1000 * self.size * (CELLS_PER_SIDE + 2) / CELLS_PER_SIDE


def parse_ids(text: str) -> list[int]:
    """Parse a list of tag ids and ranges, such as `0-3,7`."""
    ids: list[int] = []
    for part in re.split(r"[\s,;]+", re.sub(r"\s*[-–]\s*", "-", text.strip(" ,;"))):
        match = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", part)
        if not (match and int(match[1]) <= (last := int(match[2] or match[1])) < TAG_COUNT):
            raise InputError(
                f"--ids: `{part}` is not valid; expected ids from 0 to {TAG_COUNT - 1}, as in 0-3,7"
            )
        ids += range(int(match[1]), last + 1)
    return list(dict.fromkeys(ids))


def check_tag_sizes(tags: Sequence[PrintedTag], paper: str) -> None:
    """Raise `InputError` for a tag that is too small, or too large for `paper`."""
    max_size = (_PAPER_SIZES[paper][0] - 2 * _MARGIN) * CELLS_PER_SIDE / (CELLS_PER_SIDE + 2) / 1000
    for tag in tags:
        if not _MIN_TAG_SIZE_M <= tag.size <= max_size:
            raise InputError(
                f"size: {tag.size:g} m is not valid; on {paper} a tag's black square can be "
                f"{_MIN_TAG_SIZE_M} to {max_size:.3f} m wide (sizes are in metres)"
            )


def write_pdf(path: Path, tags: Sequence[PrintedTag], paper: str) -> int:
    """Write the pages as vector graphics, and return the page count."""
    content = io.BytesIO()  # On a full disk, `PdfPages` would raise a `zlib.error`.
    with mpl.rc_context({"savefig.bbox": None}), PdfPages(content) as pdf:
        for figure in render_pages(tags, paper):
            pdf.savefig(figure)
        page_count = int(pdf.get_pagecount())
    path.write_bytes(content.getvalue())
    return page_count


def render_pages(tags: Sequence[PrintedTag], paper: str) -> Iterator[Figure]:
    """Yield the pages of tags, followed by the page with the chessboard."""
    for _, placements in itertools.groupby(_pack_tags(tags, paper), key=lambda item: item[0]):
        figure, axes = _create_page(paper, "Cut on the grey lines: a tag needs its white margin.")
        for _, tag, left, top in placements:
            _draw_tag(axes, tag, left, top)
        yield figure
    yield _render_board_page(paper)


def _pack_tags(
    tags: Sequence[PrintedTag], paper: str
) -> Iterator[tuple[int, PrintedTag, float, float]]:
    """Yield (page index, tag, left, top), filling rows with the largest tags first."""
    width, height = _PAPER_SIZES[paper]
    page_index, left, top, row_height = 0, _MARGIN, _MARGIN, 0.0
    for tag in sorted(tags, key=lambda tag: -tag.size):
        size = tag.outer_size_mm
        if left + max(size, _MIN_TAG_WIDTH) > width - _MARGIN:
            left, top, row_height = _MARGIN, top + row_height, 0.0
        if top + size + _CAPTION_HEIGHT > height - _MARGIN - _FOOTER_HEIGHT:
            page_index, left, top, row_height = page_index + 1, _MARGIN, _MARGIN, 0.0
        yield page_index, tag, left, top
        left += max(size, _MIN_TAG_WIDTH) + _TAG_GAP
        row_height = max(row_height, size + _CAPTION_HEIGHT + _TAG_GAP)


def _draw_tag(axes: Axes, tag: PrintedTag, left: float, top: float) -> None:
    is_black, size = get_tag_image(tag.id) == 0, tag.outer_size_mm
    _fill_cells(axes, is_black, left, top, size / len(is_black))
    height = size + _CAPTION_HEIGHT
    axes.add_patch(Rectangle((left, top), size, height, fill=False, color="0.75", linewidth=0.3))
    caption = f"{tag.id} {tag.name}  {1000 * tag.size:g} mm  x →"
    font_size = min(8.0, 4.2 * max(size, _MIN_TAG_WIDTH) / len(caption))
    axes.text(left + 1, top + size + 4.5, caption, size=font_size, color="0.35", parse_math=False)


def _render_board_page(paper: str) -> Figure:
    width, height = _PAPER_SIZES[paper]
    rows, columns = _BOARD_SHAPE
    usable_width, usable_height = width - 2 * _MARGIN, height - 2 * _MARGIN - _FOOTER_HEIGHT
    size = int(min(usable_width / (columns + 1), usable_height / (rows + 1)))
    footer = f"Board for `ethobot calibrate camera`, {size} mm squares. Glue it to something flat."
    figure, axes = _create_page(paper, footer)
    is_black = np.indices(_BOARD_SHAPE).sum(axis=0) % 2 == 0
    _fill_cells(axes, is_black, (width - columns * size) / 2, _MARGIN + size / 2, size)
    return figure


def _create_page(paper: str, footer: str) -> tuple[Figure, Axes]:
    width, height = _PAPER_SIZES[paper]
    figure = Figure((width / _MM_PER_INCH, height / _MM_PER_INCH), facecolor="white")
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    ruler_x, y = np.repeat([_MARGIN, _MARGIN + _RULER_LENGTH], 2), height - _MARGIN - 1
    axes.plot(ruler_x, [y - 2, y, y, y - 2], color="black", linewidth=0.5)
    axes.text(ruler_x[-1] + 3, y, f"Print at 100%: this is {_RULER_LENGTH:g} mm.", size=8)
    axes.text(_MARGIN, y - 5, footer, size=8)
    return figure, axes


def _fill_cells(axes: Axes, mask: NDArray[np.bool_], left: float, top: float, size: float) -> None:
    """Fill the masked cells as one path, since separate patches leave hairlines between them."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    squares = (np.argwhere(mask)[:, None, ::-1] + corners) * size + (left, top)
    path = VectorPath.make_compound_path_from_polys(squares)
    axes.add_patch(PathPatch(path, facecolor="black", linewidth=0, snap=False))
