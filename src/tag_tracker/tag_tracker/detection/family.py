"""The AprilTag 36h11 family: its official images, and its codes as integers.

A code is the 36 data cells of the upright tag, row by row from the highest bit, with white as 1.
Corners are ordered clockwise in the image, starting at the upright tag's top left.
"""

import functools
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ethobot_core.errors import InputError
from ethobot_core.io.tag_images import generate_tag_images

Pixels: TypeAlias = NDArray[np.uint8]
Integers: TypeAlias = NDArray[np.int64]

TAG_COUNT = 587
ROTATION_COUNT = 4
CELLS_PER_SIDE = 8  # Across the black square, whose edge length is the tag's size.
UNIT_CORNERS = np.array([[-0.5, 0.5], [0.5, 0.5], [0.5, -0.5], [-0.5, -0.5]])
"""The corners of a tag of size 1 in the tag frame (x right, y up)."""


def get_tag_image(tag_id: int) -> Pixels:
    """Return the official 10 x 10 image of a tag, including its white margin."""
    if not 0 <= tag_id < TAG_COUNT:
        raise InputError(f"tag {tag_id} does not exist; 36h11 has ids 0 to {TAG_COUNT - 1}")
    return np.array(generate_tag_images()[tag_id])


@functools.cache
def get_code_table() -> Integers:
    """Return codes by [variant, id]: four anticlockwise rotations, then their mirror images."""
    bits = generate_tag_images()[:, 2:-2, 2:-2] > 0
    variants = [np.rot90(bits, rotation, axes=(1, 2)) for rotation in range(ROTATION_COUNT)]
    variants += [variant[:, :, ::-1] for variant in variants]
    weights = 1 << np.arange(bits[0].size, dtype=np.int64)[::-1]
    return np.ascontiguousarray(np.reshape(variants, (len(variants), TAG_COUNT, -1)) @ weights)
