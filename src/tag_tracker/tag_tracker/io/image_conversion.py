"""Convert image files and ROS image messages to 8-bit greyscale frames."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence

from ethobot_core.bags.image_compression import COMPRESSED_IMAGE_TYPE, IMAGE_TYPE
from tag_tracker.body_tracker import FrameError
from tag_tracker.detection.family import Pixels

IMAGE_TYPES = (IMAGE_TYPE, COMPRESSED_IMAGE_TYPE)
TIFF_SUFFIXES = (".tif", ".tiff")

# Bytes per pixel and OpenCV conversion code. OpenCV names a Bayer pattern by its second row.
_ENCODINGS: dict[str, tuple[int, int | None]] = {
    "mono8": (1, None),
    "8uc1": (1, None),
    "mono16": (2, None),
    "rgb8": (3, cv2.COLOR_RGB2GRAY),
    "bgr8": (3, cv2.COLOR_BGR2GRAY),
    "8uc3": (3, cv2.COLOR_BGR2GRAY),
    "rgba8": (4, cv2.COLOR_RGBA2GRAY),
    "bgra8": (4, cv2.COLOR_BGRA2GRAY),
    "yuv422": (2, cv2.COLOR_YUV2GRAY_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2GRAY_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2GRAY_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2GRAY_YUY2),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2GRAY),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2GRAY),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2GRAY),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2GRAY),
}


def read_image_pages(path: Path) -> Iterator[Pixels | FrameError]:
    """Yield a file's image, or each page of a TIFF stack. A read error is yielded last."""
    try:
        yield _decode_image(np.memmap(path, mode="r") if path.stat().st_size else b"")
        if path.suffix.casefold() in TIFF_SUFFIXES:
            yield from _read_remaining_pages(path)
    except FrameError as error:
        yield error
    except OSError as error:
        yield FrameError(f"unreadable frame: {error.strerror}")


def decode_image_message(message: Any) -> Pixels:
    """Convert an `Image` or `CompressedImage`, from rclpy or a bag, or raise `FrameError`."""
    if not hasattr(message, "encoding"):
        return _decode_image(message.data)
    encoding = message.encoding.casefold()
    if encoding not in _ENCODINGS:
        raise FrameError(
            f"unreadable frame: its encoding is `{message.encoding}`; "
            f"expected one of {', '.join(_ENCODINGS)}"
        )
    pixel_bytes, conversion = _ENCODINGS[encoding]
    data = np.frombuffer(message.data, np.uint8)
    height, width, step = message.height, message.width, message.step
    if min(height, width) < 2 or step < width * pixel_bytes or data.size != height * step:
        raise FrameError(
            f"unreadable frame: {data.size} bytes with step {step} do not match "
            f"{width} x {height} pixels of {encoding}",
            code="data_size",
        )
    rows = data.reshape(height, step)[:, : width * pixel_bytes]
    if conversion is None:
        return _to_uint8(rows.view(f"{'>' if message.is_bigendian else '<'}u{pixel_bytes}"))
    return np.asarray(cv2.cvtColor(rows.reshape(height, width, pixel_bytes), conversion), np.uint8)


def _to_uint8(image: NDArray[Any]) -> Pixels:
    """Keep the top 8 significant bits; cameras store 10, 12 or 14 bits in the low bits of 16."""
    if image.itemsize == 1:
        return image
    bit_depth = int(image.max()).bit_length()
    return np.asarray(image >> max(bit_depth + bit_depth % 2 - 8, 0), np.uint8)


def _decode_image(data: Any) -> Pixels:
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH)
    except cv2.error:
        image = None
    if image is None:
        raise FrameError("unreadable frame: the data is corrupt, or is not an image")
    if image.dtype.kind != "u":
        raise FrameError(f"unreadable frame: its pixels are {image.dtype}; expected 8 or 16 bits")
    return _to_uint8(image)


def _read_remaining_pages(path: Path) -> Iterator[Pixels]:
    """Use Pillow, since OpenCV rescans the stack for each page. Skip thumbnails."""
    try:
        with Image.open(path) as stack:
            size = stack.size
            for page in itertools.islice(ImageSequence.Iterator(stack), 1, None):
                if page.size == size:
                    is_16_bit = page.mode.startswith("I;16")
                    yield _to_uint8(np.asarray(page if is_16_bit else page.convert("L")))
    except Exception as error:
        # Pillow's parser and libtiff raise arbitrary exception types for a corrupt file.
        raise FrameError("unreadable frame: the rest of the TIFF stack is corrupt") from error
