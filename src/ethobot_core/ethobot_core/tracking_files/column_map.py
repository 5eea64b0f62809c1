"""A format-independent description of the columns of a tracking table."""

from collections.abc import Mapping
from dataclasses import dataclass, field

DEFAULT_BODY = "animal"
UNNAMED_BODY = ""
"""Holds the rows whose identity cell is empty, in a file in which others are named."""
DEFAULT_MIN_LIKELIHOOD = 0.6
"""DeepLabCut's `pcutoff`."""

PointKey = tuple[str, str]
"""A body's name and a keypoint's name."""


@dataclass(frozen=True)
class ColumnMap:
    """The indices of a sheet's time, identity and coordinate columns, and their units."""

    program: str
    header_row: int
    points: Mapping[PointKey, Mapping[str, int]]
    """The columns `x` and `y`, and optionally `z` and `likelihood`, of each point."""
    index_columns: Mapping[str, int]
    """The columns that identify a row: `time` or `frame`, and optionally `body` and `keypoint`."""
    unit_row_count: int = 0
    """The number of rows between the header and the data."""
    seconds_per_unit: float = 1.0
    metres_per_unit: float | None = None
    min_likelihood: float = DEFAULT_MIN_LIKELIHOOD
    """The program's default threshold."""
    has_generated_names: bool = False
    """Whether the program numbers its tracks, so that one animal can have several names."""
    metadata: Mapping[str, str] = field(default_factory=dict)
