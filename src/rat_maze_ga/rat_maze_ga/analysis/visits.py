"""Conversion of a track to the sequence of areas that it visits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ethobot_core.types import Floats
from rat_maze_ga.analysis.areas import AREA_INDEX, AREA_ZONE, AREAS_PER_ARM
from rat_maze_ga.analysis.transition_counts import COUNTS_SHAPE, add_visits


class Visits(NamedTuple):
    """A sequence of adjacent areas. Study checkpoints store the fields in this order."""

    areas: NDArray[np.int64]
    times: Floats
    """The start of each visit in s, followed by the end of the last one."""
    has_walls: bool

    @property
    def zones(self) -> NDArray[np.int64]:
        return np.asarray(AREA_ZONE[int(self.has_walls), self.areas])

    def count_transitions(self, accumulate: Callable[..., None] = add_visits) -> Floats:
        """Return the counts per Markov state. `accumulate` may be a compiled `add_visits`."""
        counts = np.zeros(COUNTS_SHAPE)
        accumulate(counts, self.areas, self.times, int(self.has_walls))
        return counts


def find_visits(
    time: Floats, arms: NDArray[np.intp], along: Floats, margin: float
) -> tuple[NDArray[np.int64], Floats]:
    """Return the visited areas, and the start of each visit in s. The first starts at 0.

    `arms` and `along` come from `Arena.locate_points`. The area changes once a sample is `margin`
    area lengths past a boundary, or at once if it is in another arm. A skipped area gets a visit
    of 0 s, and a gap extends the last visit. This runs both as plain Python and compiled.
    """
    depths = np.minimum(np.maximum(np.floor(along) + 1, 0), AREAS_PER_ARM)
    min_depths, max_depths = np.floor(along - margin) + 1, np.floor(along + margin) + 1
    # Only a sample that differs from its predecessor can change the area.
    has_changed = (arms[1:] != arms[:-1]) | (depths[1:] != depths[:-1])
    has_changed |= (min_depths[1:] != min_depths[:-1]) | (max_depths[1:] != max_depths[:-1])
    arm, depth = arms[0], int(depths[0])
    areas, start_times = [AREA_INDEX[arm, depth]], [0.0]
    for row in np.flatnonzero(has_changed) + 1:
        target_depth = int(depths[row])
        is_other_arm = target_depth > 0 and depth > 0 and arms[row] != arm
        if not is_other_arm and min_depths[row] <= depth <= max_depths[row]:
            continue
        while depth != target_depth or is_other_arm:
            if depth == 0:
                arm, is_other_arm = arms[row], False
            depth += -1 if is_other_arm or depth > target_depth else 1
            areas.append(AREA_INDEX[arm, depth])
            start_times.append(time[row])
    return np.array(areas), np.array(start_times)
