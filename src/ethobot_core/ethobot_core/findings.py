"""The content of a report as plain data: text, plots, animations and tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from ethobot_core.types import Row

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.figure import Figure

COLUMN_WIDTH = 3.5
"""The width of a journal column, in inches."""


@dataclass(frozen=True)
class Plot:
    """A figure, saved as `figures/NAME.pdf` and `.svg`. `height` and `width` are in inches."""

    name: str
    caption: str
    draw: Callable[["Figure"], None]
    """Draws the plot on an empty Matplotlib figure."""
    data: Mapping[str, ArrayLike]
    """The plotted values as columns of equal length, saved as `figures/NAME.csv`."""
    height: float = 2.4
    width: float = COLUMN_WIDTH


@dataclass(frozen=True)
class Animation:
    """A video, saved as `figures/NAME.mp4`. `resolution` is (width, height) in pixels."""

    name: str
    caption: str
    setup: Callable[["Figure"], Callable[[int], Sequence["Artist"]]]
    """Draws the background and returns `update(frame_index)`, which returns the moving artists."""
    frame_count: int
    fps: int = 20
    resolution: tuple[int, int] = (960, 400)


@dataclass(frozen=True)
class Table:
    """A table whose headings are the keys of `rows`. If named, it is also saved as `NAME.csv`."""

    caption: str
    rows: Sequence[Row]
    name: str = ""


Item = str | Plot | Animation | Table


@dataclass(frozen=True)
class Section:
    """Paragraphs, figures and tables under a heading."""

    title: str
    items: Sequence[Item]


@dataclass(frozen=True)
class Findings:
    """A one-sentence result, the report's sections and additional values for `summary.json`."""

    headline: str
    sections: Sequence[Section] = ()
    summary: Mapping[str, Any] = field(default_factory=dict)
