"""An emulated USB webcam, with the controls and faults that a named pipe cannot carry."""

import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ethobot_core.io.video_capture import MANUAL_EXPOSURE_MODE

_APERTURE_PRIORITY_MODE = 3
_POWER_ON_CONTROLS = {
    cv2.CAP_PROP_AUTOFOCUS: 1.0,
    cv2.CAP_PROP_FOCUS: 0.0,
    cv2.CAP_PROP_AUTO_EXPOSURE: _APERTURE_PRIORITY_MODE,
    cv2.CAP_PROP_EXPOSURE: 250.0,
    cv2.CAP_PROP_FPS: 30.0,
}


class EmulatedWebcam:
    """Replaces `cv2.VideoCapture` with its Video4Linux back end: assign `open` to that name.

    As on a UVC camera, the controls revert to automatic at power-on, a manual value is rejected
    in automatic mode, and the automatic exposure is not reported.
    """

    def __init__(self, device: Path, render: Callable[[], NDArray[np.uint8]]) -> None:
        self.device = device
        self.auto_focus, self.auto_exposure = 40.0, 100.0
        """Where automatic control settles. `render` is correctly exposed at `auto_exposure`."""
        self.decode_faults: deque[bool] = deque()
        """The next frames fail to decode: as an empty buffer if true, otherwise as corrupt data."""
        self.controls: dict[int, float] = {}
        self._render = render

    def connect(self) -> None:
        """Create the device file, and reset the controls."""
        self.controls = dict(_POWER_ON_CONTROLS)
        self.device.symlink_to("/dev/null")

    def disconnect(self) -> None:
        """Remove the device file."""
        self.device.unlink()

    def open(self, *_: object) -> Self:
        return self

    def isOpened(self) -> bool:  # noqa: N802
        return self.device.exists()

    def release(self) -> None:
        """Keep the controls, which outlast the file descriptor."""

    def get(self, property_id: int) -> float:
        if property_id == cv2.CAP_PROP_POS_MSEC:
            return 1e3 * time.monotonic()
        return self.controls.get(property_id, -1)

    def set(self, property_id: int, value: float) -> bool:
        is_inactive = {
            cv2.CAP_PROP_FOCUS: bool(self.controls.get(cv2.CAP_PROP_AUTOFOCUS)),
            cv2.CAP_PROP_EXPOSURE: not self._is_exposure_manual,
        }
        if property_id not in self.controls or is_inactive.get(property_id):
            return False
        self.controls[property_id] = value
        return True

    def grab(self) -> bool:
        if self.controls.get(cv2.CAP_PROP_AUTOFOCUS):
            self.controls[cv2.CAP_PROP_FOCUS] = self.auto_focus
        return self.isOpened()

    def retrieve(self) -> tuple[bool, NDArray[np.generic] | None]:
        if self.decode_faults:
            buffer = np.zeros(0 if self.decode_faults.popleft() else 100, np.uint8)
            return False, cv2.imdecode(buffer, cv2.IMREAD_COLOR)
        gain = 1.0
        if self._is_exposure_manual:
            gain = self.controls[cv2.CAP_PROP_EXPOSURE] / self.auto_exposure
        return True, cv2.cvtColor(
            cv2.convertScaleAbs(self._render(), alpha=gain), cv2.COLOR_GRAY2BGR
        )

    @property
    def _is_exposure_manual(self) -> bool:
        return self.controls.get(cv2.CAP_PROP_AUTO_EXPOSURE) == MANUAL_EXPOSURE_MODE
