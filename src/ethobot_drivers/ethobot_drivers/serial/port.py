"""The serial connection to one board."""

import contextlib
import errno
import os
import select
import termios
import time
from pathlib import Path
from typing import Self

import serial

from ethobot_core.errors import RunError
from ethobot_drivers.serial import protocol

FIRMWARE_DIRECTORY = Path(__file__).parents[1] / "firmware"
BOOT_TIMEOUT_S = 3.0
"""Opening the port resets an Arduino, whose boot loader then waits for up to 2 s."""
_DRAIN_TIME_S = 0.2

_MESSAGES_BY_ERRNO = {
    errno.ENOENT: "does not exist; plug the board in (see /dev/serial/by-id)",
    errno.EACCES: "is not accessible; run `sudo usermod -aG dialout $USER` and log in again",
    errno.EAGAIN: "is in use; end the other ethobot run or serial monitor",
    errno.EBUSY: "is in use; end the other ethobot run or serial monitor",
}


class BoardPortError(RunError):
    """The serial port cannot be opened, or the board sends no usable samples."""


class BoardPort:
    """A serial port opened for exclusive access."""

    def __init__(self, path: Path) -> None:
        self.decoder = protocol.FrameDecoder(protocol.Sample)
        self._path = path
        try:
            self._serial = serial.Serial(str(path), protocol.BAUD_RATE, timeout=0, exclusive=True)
        except (OSError, termios.error) as error:
            message = _MESSAGES_BY_ERRNO.get(error.args[0], f"is not a working port ({error})")
            raise BoardPortError(f"{path} {message}") from error
        # FTDI adapters buffer input for 16 ms by default. Other ports lack this setting.
        with contextlib.suppress(ValueError):
            self._serial.set_low_latency_mode(True)
        self.discard_input()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._serial.close()

    def read_samples(self, timeout_s: float) -> list[protocol.Sample]:
        """Block until at least one sample arrives. Raise `BoardPortError` after `timeout_s`."""
        deadline = time.monotonic() + timeout_s
        while select.select([self._serial], [], [], max(deadline - time.monotonic(), 0))[0]:
            try:
                samples = self.decoder.decode_bytes(self._serial.read(4096))
            except OSError as error:
                raise BoardPortError(f"{self._path} was unplugged") from error
            if samples:
                return samples
            if time.monotonic() > deadline:
                break
        raise BoardPortError(
            f"{self._path} sent no sample for {timeout_s:g} s; check the board's power, and upload "
            f"the firmware with `make -C {FIRMWARE_DIRECTORY} upload`"
        )

    def discard_input(self) -> None:
        """Discard the samples that were taken before this call. Blocks for `_DRAIN_TIME_S`.

        Flushing is not enough: the USB bridge of an Uno or Mega keeps its own buffer through a
        reset, and delivers it once the computer reads again.
        """
        deadline = time.monotonic() + _DRAIN_TIME_S
        with contextlib.suppress(OSError):
            while (remaining_s := deadline - time.monotonic()) > 0:
                if select.select([self._serial], [], [], remaining_s)[0]:
                    self.decoder.decode_bytes(self._serial.read(4096))

    def write_command(self, command: protocol.BoardCommand) -> None:
        """Send `command` without blocking. On failure, the firmware's timeout stops the motors."""
        with contextlib.suppress(OSError):
            os.write(self._serial.fileno(), protocol.encode_frame(command))
