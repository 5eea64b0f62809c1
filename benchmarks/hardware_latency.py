"""Measure the latency from a sample to the motor command computed from it, at the serial port.

The path is driver, controller, guard and driver, in three processes, while the camera, tracker and
recorder run. Each sample encodes a sequence number in its rope angle, which the controller maps to
a motor duty. The sign flips each period, which resets the speed loop, so the duty arrives exactly.
"""

import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
from _emulated_lab import open_emulated_lab

SEQUENCE_LENGTH, MIN_DUTY = 40, 10
COUNT_RATE_PER_DUTY = 7.5
CONTROLLER = f"""
def step(params, state, observation, dt):
    state.sign = -getattr(state, "sign", 1)
    number = round(observation.angle * 1023 / 4.712)
    return state.sign * ({MIN_DUTY} + number) / 255 * 0.2
"""


def instrument_board(board, latencies):
    numbers, send_times = itertools.cycle(range(SEQUENCE_LENGTH)), {}
    send_sample, set_duties = board._send_sample, board._set_duties

    def send_numbered_sample(now, is_timed_out):
        board.analog[1] = 512 + (number := next(numbers))
        # The plant filters out these commands, which the driver would take for dead encoders.
        board.encoder_rates = [duty * COUNT_RATE_PER_DUTY for duty in board.duties]
        send_times[number] = time.monotonic()
        send_sample(now, is_timed_out)

    def record_latency(duties, now):
        send_time = send_times.get(abs(duties[0]) - MIN_DUTY)
        if send_time and duties[0] * board.duties[0] < 0:
            latencies.append(time.monotonic() - send_time)
        set_duties(duties, now)

    board._send_sample, board._set_duties = send_numbered_sample, record_latency


def measure_latency(controller, robot_count, duration):
    assignments = [
        f"controller={controller}:step",
        f"duration={duration}",
        f"max_speeds={[0.1] * robot_count}",
    ]
    latencies = []
    with open_emulated_lab("towing", assignments, arena=((-0.2, 0.8, -0.5, 0.5),)) as lab:
        for board in lab.rig.boards.values():
            instrument_board(board, latencies)
        failure = lab.run_trial()["failure"]
    median, p99, maximum = np.percentile(latencies, [50, 99, 100]) * 1e3
    print(
        f"team of {robot_count}, {len(latencies)} commands: median {median:.1f} ms, "
        f"p99 {p99:.1f} ms (target 10), longest {maximum:.1f} ms {failure}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "echo.py").write_text(CONTROLLER)
        measure_latency(Path(directory, "echo.py"), 1, 30)
        measure_latency(Path(directory, "echo.py"), 4, 20)
