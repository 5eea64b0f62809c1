"""The start of a board: its reset when the port opens, and the first motion of its servos."""

import math
import threading
import time

import numpy as np
import pytest

from ethobot_drivers.emulation.devices import EmulatedBoard
from ethobot_drivers.serial.port import BOOT_TIMEOUT_S, BoardPort
from ethobot_drivers.servo_ramp import ServoRamp


def test_samples_from_before_reset_are_discarded(tmp_path):
    board, stop_event = EmulatedBoard(tmp_path / "tty"), threading.Event()
    board.connect()
    board.boot_time_s, board.analog[0] = 0.6, 111
    for _ in range(3):
        board.process_io()
        time.sleep(0.06)
    board.analog[0], board.next_sample_time = 222, math.inf

    def run_board():
        while not stop_event.wait(0.002):
            board.process_io()

    (thread := threading.Thread(target=run_board)).start()
    try:
        open_time = time.monotonic()
        with BoardPort(board.port) as port:
            assert {sample.analog[0] for sample in port.read_samples(BOOT_TIMEOUT_S)} == {222}
        assert time.monotonic() - open_time > board.boot_time_s
    finally:
        stop_event.set()
        thread.join()
        board.disconnect()


def run_ramp(ramp, target, measured_angle):
    ramp.restart()
    return [ramp.compute_angle(target, measured_angle, step / 10) for step in range(30)]


def test_servo_ramps_from_feedback_and_then_follows_directly():
    ramp = ServoRamp()
    expected = np.maximum(0.8 - 0.05 * np.arange(30), -0.2)
    assert run_ramp(ramp, -0.2, measured_angle=0.8) == pytest.approx(expected)
    assert ramp.compute_angle(0.7, -0.2, 3.0) == 0.7


def test_servo_without_feedback_ramps_from_its_last_command():
    ramp = ServoRamp()
    assert run_ramp(ramp, 0.5, math.nan)[0] == 0.5
    assert run_ramp(ramp, 1.0, math.nan)[:3] == pytest.approx([0.5, 0.55, 0.6])
