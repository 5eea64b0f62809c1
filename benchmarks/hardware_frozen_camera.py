"""Freeze the emulated camera while each shipped controller moves, and measure the stop.

Usage: python benchmarks/hardware_frozen_camera.py [EXPERIMENT...]
"""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from _emulated_lab import open_emulated_lab

NOMINAL_SPEEDS = {"towing": 0.03, "cable": 0.2, "maze": 0.15, "rats": 0.1}
"""The camera freezes once a body is this fast, in m/s."""
SPEED_WINDOW_S, COASTING_S = 0.1, 1.0


def get_positions(rig):
    return np.array([pose[:2] for pose in rig.get_true_poses().values()])


def measure_travel(rig, start_positions):
    return np.linalg.norm(get_positions(rig) - start_positions, axis=1).max()


def freeze_camera(rig, min_speed, has_ended):
    speed = 0.0
    while speed < min_speed:
        if has_ended.is_set():
            return "the trial ended first"
        positions = get_positions(rig)
        time.sleep(SPEED_WINDOW_S)
        speed = measure_travel(rig, positions) / SPEED_WINDOW_S
    rig.is_camera_frozen, start_time, positions = True, time.monotonic(), get_positions(rig)
    while rig.is_powered:
        time.sleep(0.002)
    elapsed_s, powered_travel = time.monotonic() - start_time, measure_travel(rig, positions)
    time.sleep(COASTING_S)
    return (
        f"at {speed:.2f} m/s, pins off after {elapsed_s:.2f} s and {powered_travel * 100:.1f} cm, "
        f"{measure_travel(rig, positions) * 100:.1f} cm with coasting"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or NOMINAL_SPEEDS:
        with open_emulated_lab(name, ["duration=30"]) as lab, ThreadPoolExecutor(1) as pool:
            has_ended = threading.Event()
            measurement = pool.submit(freeze_camera, lab.rig, NOMINAL_SPEEDS[name], has_ended)
            try:
                failure = lab.run_trial()["failure"]
            finally:
                has_ended.set()
            print(f"{name}: {measurement.result()}; {failure or 'completed'}", flush=True)
