"""The maze's 21 areas and their adjacency, as lookup tables for both kernels and plain Python.

Arms and headings are numbered anticlockwise from +x: arms 0 and 2 are open, 1 and 3 are closed.
Area 0 is the centre. Area `5 * arm + depth` is the `depth`-th area (1 to 5) along an arm.
"""

import numpy as np

ARM_COUNT = 4
AREAS_PER_ARM = 5
AREA_COUNT = 1 + ARM_COUNT * AREAS_PER_ARM
CENTRE = 0
NO_INDEX = -1
"""Marks a table entry that does not exist, such as the area behind a wall."""

HEADING_X = (1.0, 0.0, -1.0, 0.0)
HEADING_Y = (0.0, 1.0, 0.0, -1.0)

AREA_ARM = np.array([NO_INDEX, *np.repeat(range(ARM_COUNT), AREAS_PER_ARM)])
AREA_DEPTH = np.array([0, *np.tile(range(1, AREAS_PER_ARM + 1), ARM_COUNT)])
AREA_INDEX = np.insert(np.arange(1, AREA_COUNT).reshape(ARM_COUNT, -1), 0, CENTRE, axis=1)
"""The area, indexed by [arm, depth]. Depth 0 is the centre."""


def _find_neighbour(area: int, heading: int) -> int:
    arm, depth = AREA_ARM[area], AREA_DEPTH[area]
    if area == CENTRE or (heading == arm and depth < AREAS_PER_ARM):
        return int(AREA_INDEX[heading, depth + 1])
    return int(AREA_INDEX[arm, depth - 1]) if heading == (arm + 2) % ARM_COUNT else NO_INDEX


NEIGHBOUR = np.vectorize(_find_neighbour)(*np.indices((AREA_COUNT, ARM_COUNT)))
"""The adjacent area or `NO_INDEX`, indexed by [area, heading]."""
HEADING_BETWEEN = (NEIGHBOUR[:, None, :] == np.arange(AREA_COUNT)[:, None]).argmax(axis=2)
"""The heading of a move, indexed by [area, adjacent area]."""

ZONE_NAMES = ("centre", "open", "closed")
CENTRE_ZONE, OPEN_ZONE, CLOSED_ZONE = range(3)
AREA_ZONE = np.array([np.minimum(AREA_DEPTH, 1), np.where(AREA_DEPTH > 0, 1 + AREA_ARM % 2, 0)])
"""The zone, indexed by [has_walls, area]. Without walls, all four arms are open."""
