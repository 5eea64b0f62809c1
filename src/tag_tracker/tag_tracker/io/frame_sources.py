"""Read frames from a video, an image, a directory of images, a bag or a camera."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from ethobot_core.bags import Bag, is_bag
from ethobot_core.bags.discovery import natural_sort_key
from ethobot_core.errors import InputError
from ethobot_core.io.files import check_file
from ethobot_core.io.video_capture import CameraError, VideoCapture
from ethobot_core.messages import NANOSECONDS_PER_SECOND, get_stamp_ns
from tag_tracker.body_tracker import FrameError
from tag_tracker.calibration.camera_model import Camera
from tag_tracker.detection.family import Pixels
from tag_tracker.io.frame_times import FrameTimeRepairer, TimedImage, TimeFault
from tag_tracker.io.image_conversion import (
    IMAGE_TYPES,
    TIFF_SUFFIXES,
    decode_image_message,
    read_image_pages,
)

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", *TIFF_SUFFIXES, ".webp")

_LUMA_PLANE_FORMATS = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "nv12")


class Frame(NamedTuple):
    """A greyscale image or its read error. `time` is in s, or None for a photograph."""

    source: str
    time: float | None
    pixels: Pixels | FrameError


class FrameSource(NamedTuple):
    """A single-pass stream of frames."""

    name: str
    frames: Iterator[Frame]
    frame_count: int = 0  # 0 if unknown.
    is_live: bool = False
    warnings: Sequence[str] = ()  # Complete once `frames` is exhausted.
    time_faults: Counter[TimeFault] | None = None  # Of a video's timestamps, so far.


def open_source(
    name: str,
    fps: float | None = None,
    topic: str | None = None,
    camera: Camera | None = None,
    *,
    needs_times: bool = True,
) -> FrameSource:
    """Open a source of frames.

    Args:
        name: A path, a camera index or a camera device.
        fps: The frame rate in Hz of a series of images. It replaces a video's timestamps.
        topic: The image topic, if a bag has several.
        camera: The calibration, whose image size is requested from a live camera.
        needs_times: If false, a video's timestamps are not read.

    Raises:
        InputError: The source cannot be opened. Iterating its frames raises it for a video
            without usable timestamps.
    """
    path = Path(name)
    if path.is_char_device() or re.fullmatch(r"/dev/(video|v4l/).+", name):
        return _open_camera(name, camera)
    if not path.exists():
        if name.isdecimal():
            return _open_camera(f"/dev/video{name}", camera)
        raise InputError(f"{path}: no such file or directory")
    if is_bag(path) or is_bag(path / "bag"):
        return open_bag(path, topic)
    if path.is_dir():
        images = filter(_is_image, path.iterdir())
        files = sorted(images, key=lambda file: natural_sort_key(Path(file.name.casefold())))
        if not files:
            raise InputError(f"{path}: no images in this directory ({', '.join(IMAGE_SUFFIXES)})")
        return FrameSource(name, _read_images(files, fps), len(files))
    check_file(path, max_bytes=2**62)
    if path.suffix.casefold() in TIFF_SUFFIXES:
        return FrameSource(name, _read_images([path], fps))
    if path.suffix.casefold() in IMAGE_SUFFIXES:
        return FrameSource(name, _read_images([path], None), 1)
    return _open_video(path, fps, needs_times)


def open_bag(path: Path, topic: str | None) -> FrameSource:
    """Open a bag's image topic. `topic` may be None if the bag has only one."""
    bag = Bag(path)
    topics = [name for name, ros_type in bag.topics.items() if ros_type in IMAGE_TYPES]
    if not topics:
        raise InputError(f"{path}: no images in this bag; its topics are {', '.join(bag.topics)}")
    if topic is None:
        selected = [name for name in topics if "/annotated" not in name]
    else:
        topic = f"/{topic.strip('/')}"
        selected = [name for name in (topic, f"{topic}/compressed") if name in topics][:1]
    if len(selected) != 1:
        raise InputError(f"{path}: set `topic` to one of the image topics: {', '.join(topics)}")
    warnings: list[str] = []

    def read_frames() -> Iterator[Frame]:
        for _, log_time_ns, message in bag.messages(selected):
            frame_time = (get_stamp_ns(message) or log_time_ns) / NANOSECONDS_PER_SECOND
            try:
                yield Frame(str(path), frame_time, decode_image_message(message))
            except FrameError as error:
                yield Frame(str(path), frame_time, error)
        warnings.extend(bag.warnings)

    return FrameSource(str(path), read_frames(), warnings=warnings)


def _is_image(path: Path) -> bool:
    return path.suffix.casefold() in IMAGE_SUFFIXES and path.name[0] != "." and not path.is_dir()


def _read_images(files: Sequence[Path], fps: float | None) -> Iterator[Frame]:
    images = ((path, pixels) for path in files for pixels in read_image_pages(path))
    for index, (path, pixels) in enumerate(images):
        yield Frame(str(path), index / fps if fps else None, pixels)


def _open_video(path: Path, fps: float | None, needs_times: bool) -> FrameSource:
    try:
        container = av.open(os.fspath(path.absolute()), options={"protocol_whitelist": "file"})
    except av.FFmpegError as error:
        message = f"{path}: not a video, image or bag, or corrupt ({error.strerror})"
        raise InputError(message) from None
    if not container.streams.video or container.format.name == "tty":
        container.close()
        raise InputError(f"{path}: the file has no video stream")
    stream = container.streams.video[0]
    frame_count, warnings = stream.frames, list[str]()
    # For a bare stream, FFmpeg derives timestamps from the codec's rate, or else from 25 Hz.
    is_bare = _is_bare_stream(container)
    frame_rate = float((stream.codec_context.framerate if is_bare else stream.guessed_rate) or 0)
    repairer = FrameTimeRepairer(str(path), frame_rate)

    def read_images() -> Iterator[TimedImage]:
        index = -1
        with container:
            for index, frame in enumerate(_decode_video(container, stream)):
                stamp = None if frame is None or frame.pts is None else frame.time
                if is_bare:
                    stamp = index / frame_rate if frame_rate else None
                if frame is None or frame.is_corrupt:
                    yield stamp, FrameError("unreadable frame: corrupt video data")
                else:
                    yield stamp, _to_greyscale(frame)
        if index + 2 < frame_count:
            warnings.append(f"{path}: truncated after {index + 1} of {frame_count} frames")

    def read_frames() -> Iterator[Frame]:
        if needs_times and not fps:
            yield from (Frame(str(path), *frame) for frame in repairer.repair_times(read_images()))
        else:
            for index, (_, pixels) in enumerate(read_images()):
                yield Frame(str(path), index / fps if fps else None, pixels)

    return FrameSource(
        str(path), read_frames(), frame_count, warnings=warnings, time_faults=repairer.fault_counts
    )


def _is_bare_stream(container: av.container.InputContainer) -> bool:
    """Return whether the file is a mere concatenation of frames, without timestamps."""
    name, flags = container.format.name, av.format.Flags(container.format.flags)
    is_image_series = name.endswith("_pipe") or name in ("image2", "mpjpeg")
    return is_image_series or av.format.Flags.no_timestamps in flags


def _decode_video(
    container: av.container.InputContainer, stream: av.VideoStream
) -> Iterator[av.VideoFrame | None]:
    """Yield each decoded frame, and None for each packet that fails to decode."""
    try:
        for packet in container.demux(stream):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                yield None
    except av.FFmpegError:
        yield None


def _to_greyscale(frame: av.VideoFrame) -> Pixels:
    if frame.format.name in _LUMA_PLANE_FORMATS:
        # Use the luma plane directly, since a conversion costs as much as tracking.
        plane = frame.planes[0]
        rows = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)
        image = rows[: frame.height, : frame.width]
    else:
        image = np.asarray(frame.to_ndarray(format="gray"), np.uint8)
    return np.rot90(image, round(frame.rotation / 90)) if frame.rotation else image


def _open_camera(device: str, camera: Camera | None) -> FrameSource:
    try:
        capture = VideoCapture(Path(device), (camera.width, camera.height) if camera else None)
    except CameraError as error:
        raise InputError(str(error)) from None
    warnings: list[str] = []

    def read_frames() -> Iterator[Frame]:
        start_time_ns = 0
        with capture:
            for count in itertools.count():
                try:
                    pixels, time_ns = capture.read_frame()
                except CameraError as error:
                    raise CameraError(f"after {count} frames: {error}") from None
                if skipped_count := capture.undecodable_count:
                    warnings[:] = [f"{device}: {skipped_count} undecodable frames were skipped"]
                start_time_ns = start_time_ns or time_ns
                yield Frame(device, (time_ns - start_time_ns) / NANOSECONDS_PER_SECOND, pixels)

    return FrameSource(device, read_frames(), is_live=True, warnings=warnings)
