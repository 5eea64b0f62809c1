"""The images of the AprilTag family 36h11, which the tracker and Gazebo's worlds share."""

import functools

import cv2
import numpy as np
from numpy.typing import NDArray


@functools.cache
def generate_tag_images() -> NDArray[np.uint8]:
    """Return the official 10 x 10 images, with their white margin, by [id, row, column]."""
    family = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11)
    tag_ids, side = range(len(family.bytesList)), family.markerSize + 2
    images = np.array([family.generateImageMarker(tag_id, side) for tag_id in tag_ids], np.uint8)
    # OpenCV's images are rotated by 180 degrees relative to the official ones.
    return np.pad(images[:, ::-1, ::-1], ((0, 0), (1, 1), (1, 1)), constant_values=255)
