"""An emulated board and camera, which the unmodified drivers open as device files."""

import contextlib
import fcntl
import math
import os
import random
import struct
import termios
import threading
import time
import tty
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from ethobot_drivers.serial import protocol
from ethobot_drivers.serial.protocol import MOTOR_COUNT, SERVO_COUNT, BoardCommand, Sample

_PIPE_SIZE_BYTES = 1 << 20
_REOPEN_PERIOD_S = 0.05
_USB_BRIDGE_BUFFER_BYTES = 128


class EmulatedBoard:
    """Implements the firmware's serial protocol on a pseudo-terminal. Times are monotonic."""

    def __init__(self, port: Path) -> None:
        self.port = port
        self.analog = [0] * protocol.ANALOG_INPUT_COUNT
        self.encoder_rates = [0.0] * MOTOR_COUNT
        """In counts per second."""
        self.loss_probability = 0.0
        """Probability that a sample is corrupted by one flipped bit."""
        self.encoder_gains = [1.0] * MOTOR_COUNT
        """Fault injection: 0 is a dead encoder, and -1 a reversed one."""
        self.boot_time_s = 0.0
        """If positive, opening the port resets the board, as it does a Mega 2560.

        The USB bridge then delivers the bytes that it has buffered, and the boot loader waits
        until it has received nothing for this long.
        """
        self.duties: tuple[int, ...] = (0,) * MOTOR_COUNT
        self.pulses_us = [0] * SERVO_COUNT
        self.motors_off_time = self.last_sample_time = self.next_sample_time = time.monotonic()
        self.motors_on_time = math.nan
        self._period_s = 0.05
        self._last_command_time = -math.inf
        self._encoders = [0.0] * MOTOR_COUNT
        self._sequence = 0
        self._boot_end_time, self._bridge_buffer = -math.inf, b""
        self._decoder = protocol.FrameDecoder(BoardCommand)
        self._rng = random.Random(port.name)
        # Each board has its own resonator, so sample times drift between boards.
        self._clock_scale = self._rng.uniform(0.995, 1.005)
        self._pty_fds: tuple[int, ...] = ()

    @property
    def is_connected(self) -> bool:
        return bool(self._pty_fds)

    def fileno(self) -> int:
        """Return the master file descriptor, for `select`."""
        return self._pty_fds[0]

    def connect(self) -> None:
        """Create the pseudo-terminal, with `port` as a symbolic link to it."""
        self._pty_fds = master_fd, slave_fd = os.openpty()
        tty.setraw(slave_fd)
        os.set_blocking(master_fd, False)
        # In packet mode, a status byte precedes the data and reports the flush on opening the port.
        fcntl.ioctl(master_fd, termios.TIOCPKT, struct.pack("i", 1))
        self.port.unlink(missing_ok=True)
        self.port.symlink_to(os.ttyname(slave_fd))

    def disconnect(self) -> None:
        """Remove the port. The board and its motors stay powered."""
        self.port.unlink(missing_ok=True)
        descriptors, self._pty_fds = self._pty_fds, ()
        for descriptor in descriptors:
            os.close(descriptor)

    def process_io(self) -> None:
        """Apply the received commands, and send a sample if one is due."""
        now = time.monotonic()
        data = self._read_bytes(now)
        if now < self._boot_end_time:
            self._boot_end_time = now + self.boot_time_s if data else self._boot_end_time
            self.next_sample_time = self._boot_end_time
            return
        for command in self._decoder.decode_bytes(data):
            self._last_command_time, self._period_s = now, command.period_us / 1e6
            self._set_duties(command.duties, now)
            pulses = zip(command.pulses_us, self.pulses_us, strict=True)
            self.pulses_us = [new or old for new, old in pulses]
        if is_timed_out := now - self._last_command_time >= protocol.FIRMWARE_TIMEOUT_S:
            self._set_duties((0,) * MOTOR_COUNT, now)
        if now >= self.next_sample_time:
            period_s = self._period_s * self._clock_scale
            self.next_sample_time += period_s * (1 + (now - self.next_sample_time) // period_s)
            self._send_sample(now, is_timed_out)

    def _read_bytes(self, now: float) -> bytes:
        """Return the received bytes, and reset the board if the port has been opened."""
        packet = b""
        with contextlib.suppress(BlockingIOError):
            packet = os.read(self.fileno(), 4096) if self.is_connected else b""
        if self.boot_time_s and packet and packet[0] & termios.TIOCPKT_FLUSHREAD:
            self._write_bytes(self._bridge_buffer)
            self._set_duties((0,) * MOTOR_COUNT, now)
            self.pulses_us, self._encoders = [0] * SERVO_COUNT, [0.0] * MOTOR_COUNT
            self._boot_end_time, self._last_command_time = now + self.boot_time_s, -math.inf
        return packet[1:]

    def _write_bytes(self, data: bytes) -> None:
        if self.is_connected:
            with contextlib.suppress(BlockingIOError):
                os.write(self.fileno(), data)

    def _set_duties(self, duties: tuple[int, ...], now: float) -> None:
        if any(self.duties) and not any(duties):
            self.motors_off_time = now
        elif any(duties) and not any(self.duties):
            self.motors_on_time = now
        self.duties = duties

    def _send_sample(self, now: float, is_timed_out: bool) -> None:
        for motor, rate in enumerate(self.encoder_rates):
            self._encoders[motor] += (
                self.encoder_gains[motor] * rate * (now - self.last_sample_time)
            )
        self._sequence, self.last_sample_time = (self._sequence + 1) % 2**8, now
        sample = Sample(
            sequence=self._sequence,
            time_us=round(now * 1e6) % 2**32,
            is_timed_out=is_timed_out,
            servo_count=SERVO_COUNT,
            bad_frame_count=self._decoder.bad_frame_count % 2**16,
            analog=tuple(self.analog),
            encoders=tuple(map(round, self._encoders)),
        )
        frame = bytearray(protocol.encode_frame(sample))
        if self._rng.random() < self.loss_probability:
            frame[self._rng.randrange(1, len(frame) - 1)] ^= 1 << self._rng.randrange(8)
        self._bridge_buffer = (self._bridge_buffer + frame)[-_USB_BRIDGE_BUFFER_BYTES:]
        self._write_bytes(bytes(frame))


class EmulatedCamera:
    """Streams rendered frames through a named pipe, as uncompressed YUV4MPEG2 video."""

    def __init__(self, device: Path, fps: float, render: Callable[[], NDArray[np.uint8]]) -> None:
        self.device = device
        self.loss_probability = 0.0
        """Probability that a frame is dropped."""
        self._fps, self.render = fps, render
        self._rng = random.Random(0)
        self._stop_event = threading.Event()

    def connect(self) -> None:
        """Create the named pipe and start streaming."""
        self.device.unlink(missing_ok=True)
        os.mkfifo(self.device)
        self._stop_event = threading.Event()
        threading.Thread(target=self._serve_readers, args=[self._stop_event], daemon=True).start()

    def disconnect(self) -> None:
        """Stop streaming and remove the named pipe."""
        self._stop_event.set()
        self.device.unlink(missing_ok=True)

    def _serve_readers(self, stop_event: threading.Event) -> None:
        while not stop_event.wait(_REOPEN_PERIOD_S):
            # open() fails while the pipe has no reader, and write() after the reader closes it.
            with contextlib.suppress(OSError):
                descriptor = os.open(self.device, os.O_WRONLY | os.O_NONBLOCK)
                os.set_blocking(descriptor, True)
                with os.fdopen(descriptor, "wb") as pipe:
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_SIZE_BYTES)
                    self._stream_frames(pipe, stop_event)

    def _stream_frames(self, pipe: BinaryIO, stop_event: threading.Event) -> None:
        height, width = self.render().shape
        header = f"YUV4MPEG2 W{width} H{height} F{self._fps:.0f}:1 Cmono XCOLORRANGE=FULL\n"
        pipe.write(header.encode())
        next_frame_time = time.monotonic()
        while not stop_event.wait(max(next_frame_time - time.monotonic(), 0)):
            next_frame_time = max(next_frame_time + 1 / self._fps, time.monotonic())
            if self._rng.random() >= self.loss_probability:
                pipe.writelines((b"FRAME\n", self.render().data))
                pipe.flush()
