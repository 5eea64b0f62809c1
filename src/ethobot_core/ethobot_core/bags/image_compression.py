"""JPEG compression of camera frames on a background thread."""

import queue
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ethobot_core.bags.message_definitions import get_standard_typestore

IMAGE_TYPE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE_TYPE = "sensor_msgs/msg/CompressedImage"
JPEG_QUALITY = 90

_QUEUE_SIZE = 30
_8_BIT_ENCODINGS = {
    **dict.fromkeys(("mono8", "8UC1"), (1, "")),
    **dict.fromkeys(("bgr8", "8UC3"), (3, "")),
    **dict.fromkeys(("uyvy", "yuv422"), (2, "COLOR_YUV2BGR_UYVY")),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), (2, "COLOR_YUV2BGR_YUY2")),
    "rgb8": (3, "COLOR_RGB2BGR"),
    "bgra8": (4, "COLOR_BGRA2BGR"),
    "rgba8": (4, "COLOR_RGBA2BGR"),
}
"""The bytes per pixel and the OpenCV conversion code of each encoding."""


def get_compressed_topic(topic: str) -> str:
    """Return the topic on which `image_transport` expects the compressed frames of `topic`."""
    return f"{topic}/compressed"


def compress_image(data: bytes) -> bytes | None:
    """Convert a serialized Image to a JPEG CompressedImage; None for depth or Bayer encodings."""
    import cv2

    typestore = get_standard_typestore()
    image: Any = typestore.deserialize_cdr(data, IMAGE_TYPE)
    if image.encoding not in _8_BIT_ENCODINGS:
        return None
    pixel_bytes, conversion = _8_BIT_ENCODINGS[image.encoding]
    rows = image.data.reshape(image.height, image.step)[:, : image.width * pixel_bytes]
    pixels = rows.reshape(image.height, image.width, pixel_bytes)
    if conversion:
        pixels = cv2.cvtColor(pixels, getattr(cv2, conversion))
    jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
    encoding = "mono8" if pixel_bytes == 1 else "bgr8"
    message = typestore.types[COMPRESSED_IMAGE_TYPE](
        image.header, f"{encoding}; jpeg compressed {encoding}", np.ravel(jpeg)
    )
    return bytes(typestore.serialize_cdr(message, COMPRESSED_IMAGE_TYPE))


class ImageCompressor:
    """Calls `write(topic, ros_type, time_ns, data)` from a thread; OpenCV releases the GIL."""

    def __init__(self, write: Callable[[str, str, int, bytes], None]) -> None:
        self._write = write
        self._queue: queue.Queue[tuple[str, int, bytes] | None] = queue.Queue(_QUEUE_SIZE)
        self._thread = threading.Thread(target=self._process_queue, daemon=True)
        self._thread.start()

    def try_enqueue(self, topic: str, time_ns: int, data: bytes) -> bool:
        """Queue a serialized Image without blocking. Return False if the queue is full."""
        try:
            self._queue.put_nowait((topic, time_ns, data))
        except queue.Full:
            return False
        return True

    def close(self) -> None:
        """Process the queued frames and stop the thread."""
        self._queue.put(None)
        self._thread.join()

    def _process_queue(self) -> None:
        for topic, time_ns, data in iter(self._queue.get, None):
            try:
                compressed = compress_image(data)
            except Exception:
                compressed = None  # A malformed frame is recorded unchanged.
            if compressed is None:
                self._write(topic, IMAGE_TYPE, time_ns, data)
            else:
                self._write(get_compressed_topic(topic), COMPRESSED_IMAGE_TYPE, time_ns, compressed)
