"""Measure how much of a real-time run is lost when it is killed with SIGKILL.

The loss is the time from the bag's opening to the kill, less the last recorded stamp. That is an
upper bound, since on a busy machine the trial's clock falls behind the wall clock.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ethobot_core.bags import read_signals

KILL_COUNT = 5


def measure_loss(output_directory, delay_s):
    command = [sys.executable, "-m", "ethobot", "run", "towing", "--set", "real_time=true"]
    with subprocess.Popen(
        [*command, "--out", output_directory], stdout=subprocess.DEVNULL
    ) as process:
        while not (output_directory / "bag/metadata.yaml").exists() and process.poll() is None:
            time.sleep(0.005)
        start_time = time.monotonic()
        time.sleep(delay_s)
        process.kill()
        elapsed_s = time.monotonic() - start_time
    return elapsed_s - read_signals(output_directory, {})["/load/pose"].time[-1]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        delays = (random.Random(seed).uniform(2, 3) for seed in range(KILL_COUNT))
        losses = [measure_loss(Path(directory, str(n)), delay) for n, delay in enumerate(delays)]
    print(f"Lost in {KILL_COUNT} kills: {min(losses):.2f} to {max(losses):.2f} s")
