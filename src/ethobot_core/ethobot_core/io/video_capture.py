"""Live video capture through OpenCV, with fixed focus and exposure."""

import math
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ethobot_core.errors import RunError

EXPOSURE_UNIT_S = 1e-4
MANUAL_EXPOSURE_MODE = 1
"""The unit of `V4L2_CID_EXPOSURE_ABSOLUTE`, and the value `V4L2_EXPOSURE_MANUAL`."""

_MAX_FRAME_AGE_S = 10.0
_MAX_FAILED_READS, _MAX_FAILURE_DURATION_S = 30, 1.0
_SETTLING_FRAMES = 45
"""Automatic focus and exposure get this many frames to converge before they are fixed."""
_BUFFERED_FRAMES = 6
"""A new exposure shows only after OpenCV's four buffers and the sensor's own pipeline."""
_EXPOSURE_ITERATIONS = 4


class CameraError(RunError):
    """The camera cannot be opened or read."""


class Frame(NamedTuple):
    """A greyscale image and its capture time on the system clock."""

    pixels: NDArray[np.uint8]
    time_ns: int


@dataclass
class CameraControls:
    """The focus (in the camera's units) and exposure time (s) to hold.

    A camera loses them with its power. Opening it fills in those that are None, so pass the same
    object after a reconnection.
    """

    focus: int | None = None
    exposure_s: float | None = None


class VideoCapture:
    """An open Video4Linux device, or a named pipe that carries a live stream.

    Args:
        device: The device file.
        size: The required width and height in px, or None for the camera's own.
        fps: The requested frame rate in Hz, or None for the camera's own.
        controls: The focus and exposure; by default, those at which the camera settles.

    Raises:
        CameraError: The device cannot be opened or read.
    """

    def __init__(
        self,
        device: Path,
        size: tuple[int, int] | None = None,
        fps: float | None = None,
        controls: CameraControls | None = None,
    ) -> None:
        self.undecodable_count = 0
        self._device, self._size = device, size
        if not device.exists():
            raise CameraError(f"{device} does not exist; plug the camera in (see /dev/v4l/by-id)")
        if not os.access(device, os.R_OK):
            raise CameraError(
                f"{device}: permission denied; run `sudo usermod -aG video $USER` and log in again"
            )
        if device.is_file():
            raise CameraError(f"{device} is a regular file; real robots need a live camera")
        self._is_v4l = device.is_char_device()
        if self._is_v4l:
            self._capture = cv2.VideoCapture(str(device.resolve()), cv2.CAP_V4L2)
        else:
            options = [cv2.CAP_PROP_N_THREADS, 1]
            self._capture = cv2.VideoCapture(str(device), cv2.CAP_FFMPEG, options)
        if not self._capture.isOpened():
            raise CameraError(f"cannot capture from {device}; close other programs that use it")
        if self._is_v4l:
            try:
                self._set_format(fps)
                self._lock_controls(controls or CameraControls())
            except CameraError:
                self._capture.release()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._capture.release()

    def read_frame(self) -> Frame:
        """Block until the next decodable frame arrives, and return it.

        Raises:
            CameraError: The camera was unplugged, or its images are not of the required size.
        """
        deadline, failure_count = time.monotonic() + _MAX_FAILURE_DURATION_S, 0
        while (frame := self._try_read_frame()) is None:
            failure_count += 1
            if failure_count == _MAX_FAILED_READS or time.monotonic() > deadline:
                raise CameraError(f"{self._device} was unplugged, or sends no decodable frames")
        self.undecodable_count += failure_count
        height, width = frame.pixels.shape
        if self._size and (width, height) != self._size:
            raise CameraError(
                f"{self._device} captures {width}×{height} pixels but was "
                f"calibrated at {self._size[0]}×{self._size[1]}; repeat `ethobot calibrate camera`"
            )
        return frame

    def _try_read_frame(self) -> Frame | None:
        if not self._capture.grab():
            return None
        time_ns = time.time_ns()
        if self._is_v4l:
            # Video4Linux stamps each buffer at capture, on the monotonic clock.
            age_s = time.monotonic() - self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1e3
            time_ns -= round(age_s * 1e9) if 0 < age_s < _MAX_FRAME_AGE_S else 0
        try:
            is_decoded, image = self._capture.retrieve()
        except cv2.error:  # OpenCV asserts that a JPEG buffer is not empty.
            return None
        if not is_decoded or image is None:
            return None
        return Frame(np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8), time_ns)

    def _set_format(self, fps: float | None) -> None:
        # USB 2 limits uncompressed 720p video to 10 fps.
        self._capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        if self._size:
            self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, self._size[0])
            self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self._size[1])
        if fps:
            self._capture.set(cv2.CAP_PROP_FPS, fps)

    def _lock_controls(self, controls: CameraControls) -> None:
        """Switch to manual control. OpenCV reads a control that the camera lacks as -1."""
        capture = self._capture
        has_auto_focus = capture.get(cv2.CAP_PROP_AUTOFOCUS) > 0
        has_auto_exposure = capture.get(cv2.CAP_PROP_AUTO_EXPOSURE) not in (
            -1,
            MANUAL_EXPOSURE_MODE,
        )
        needs_settling = (has_auto_focus and controls.focus is None) or (
            has_auto_exposure and controls.exposure_s is None
        )
        # Some cameras reset their controls when the stream starts, so always read first.
        brightness = self._measure_brightness(_SETTLING_FRAMES if needs_settling else 1)
        capture.set(cv2.CAP_PROP_AUTOFOCUS, 0)
        capture.set(cv2.CAP_PROP_AUTO_EXPOSURE, MANUAL_EXPOSURE_MODE)
        if controls.focus is None and (focus := capture.get(cv2.CAP_PROP_FOCUS)) >= 0:
            controls.focus = round(focus)
        if controls.exposure_s is None and capture.get(cv2.CAP_PROP_EXPOSURE) > 0:
            if has_auto_exposure:
                self._match_brightness(brightness)
            controls.exposure_s = capture.get(cv2.CAP_PROP_EXPOSURE) * EXPOSURE_UNIT_S
        if controls.focus is not None:
            self._set_control("focus", cv2.CAP_PROP_FOCUS, controls.focus)
        if controls.exposure_s is not None:
            exposure = round(controls.exposure_s / EXPOSURE_UNIT_S)
            self._set_control("exposure", cv2.CAP_PROP_EXPOSURE, exposure)

    def _set_control(self, name: str, property_id: int, value: int) -> None:
        if not self._capture.set(property_id, value) and self._capture.get(property_id) != value:
            raise CameraError(f"{self._device} rejects the manual {name} value {value}")

    def _match_brightness(self, target: float) -> None:
        """Search for the exposure that gives `target`; few cameras report their automatic one."""
        fps = self._capture.get(cv2.CAP_PROP_FPS)
        max_exposure = 1 / fps // EXPOSURE_UNIT_S if fps > 0 else math.inf
        for _ in range(_EXPOSURE_ITERATIONS):
            ratio = target / self._measure_brightness(_BUFFERED_FRAMES)
            exposure = min(self._capture.get(cv2.CAP_PROP_EXPOSURE) * ratio, max_exposure)
            self._capture.set(cv2.CAP_PROP_EXPOSURE, max(round(exposure), 1))

    def _measure_brightness(self, frame_count: int) -> float:
        """Read `frame_count` frames, and return the mean grey level of the last, at least 1."""
        for _ in range(frame_count - 1):
            self.read_frame()
        return max(float(self.read_frame().pixels.mean()), 1.0)
