"""Data types that all packages share."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Points: TypeAlias = NDArray[np.complex128]
"""Positions in the plane as x + iy, so that a rotation is a multiplication."""
Ints: TypeAlias = NDArray[np.int64]
Cell: TypeAlias = str | float | int | bool | None
Row: TypeAlias = dict[str, Cell]


class Signal(NamedTuple):
    """The messages of one topic: times in s, and one row of values for each time."""

    time: Floats
    values: Floats
