"""Nodes with ROS's default transports join a running four-robot trial, one after another.

Each waits for a pose and exits, as `ros2 topic echo --once` does. The trial must not stop.
"""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from _emulated_lab import open_emulated_lab

DURATION_S = 30
SUBSCRIBER_SCRIPT = """
import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.wait_for_message import wait_for_message
rclpy.init()
node = rclpy.create_node("subscriber")
raise SystemExit(not wait_for_message(PoseStamped, node, "/load/pose", time_to_wait=10)[0])
"""


def run_subscribers(lab, trial):
    while not (lab.rig.is_powered or trial.done()):
        time.sleep(0.1)
    received, deadline = [], time.monotonic() + DURATION_S - 3
    while lab.rig.is_powered and time.monotonic() < deadline:
        result = subprocess.run(
            [sys.executable, "-c", SUBSCRIBER_SCRIPT], env=lab.environment, timeout=30
        )
        received.append(result.returncode == 0)
    return received


if __name__ == "__main__":
    with (
        open_emulated_lab("towing", [f"duration={DURATION_S}"]) as lab,
        ThreadPoolExecutor(1) as pool,
    ):
        trial = pool.submit(lab.run_trial)
        received = run_subscribers(lab, trial)
        summary = trial.result()
    print(f"{len(received)} nodes joined, and {sum(received)} got a pose")
    print(f"trial: {summary['failure'] or 'completed'}; dropped: {summary['dropped'] or 'nothing'}")
