"""Compare the study loop with ir-sim, and `ethobot run` with real time: 4 robots at 20 Hz."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import irsim
import numpy as np
import yaml

from ethobot_core.experiment import Condition
from ethobot_core.study import run_study
from towing_ctrl.config import RATE_HZ, TowingConfig
from towing_ctrl.experiment import EXPERIMENT

ROBOT_COUNT = 4


def measure_ethobot(trials):
    """Return robot-seconds per CPU-second, including ropes, load, learners and scoring."""
    start = time.process_time()
    run_study(EXPERIMENT, TowingConfig(), [Condition("paper")], trials)
    return trials * ROBOT_COUNT * TowingConfig().duration / (time.process_time() - start)


def measure_irsim(directory, steps=2000):
    """Return the same rate for ir-sim at its fastest: no plot, sensors or collisions."""
    robot = {"kinematics": {"name": "diff"}, "shape": {"name": "circle", "radius": 0.065}}
    world = {
        "world": {"step_time": 1 / RATE_HZ, "collision_mode": "unobstructed"},
        "robot": [
            robot | {"state": [1, 1 + n, 0], "goal": [9, 1 + n, 0]} for n in range(ROBOT_COUNT)
        ],
    }
    (directory / "world.yaml").write_text(yaml.safe_dump(world))
    env = irsim.make(
        str(directory / "world.yaml"), display=False, disable_all_plot=True, log_level="ERROR"
    )
    actions = [np.array([[0.04], [0.0]])] * ROBOT_COUNT
    start = time.process_time()
    for _ in range(steps):
        env.step(actions, list(range(ROBOT_COUNT)))
    elapsed = time.process_time() - start
    assert env.robot_list[-1].state[0, 0] > 4
    return steps / RATE_HZ * ROBOT_COUNT / elapsed


with tempfile.TemporaryDirectory() as name:
    measure_ethobot(2)
    ethobot_rate, irsim_rate = measure_ethobot(300), measure_irsim(Path(name))
    print(f"study: {ethobot_rate:,.0f} robot-s per CPU-s; ir-sim: {irsim_rate:,.0f}")
    print(f"ratio: {ethobot_rate / irsim_rate:.0f}")
    command = [sys.executable, "-P", "-m", "ethobot", "run", "towing", "--out", f"{name}/run"]
    subprocess.run(command, check=True, capture_output=True)
    run = json.loads(Path(name, "run", "summary.json").read_text())["run"]
    print(f"run, recording: {run['real_time_factor']:.1f} times real time")
