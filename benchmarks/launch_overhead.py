"""Compare `ros2 launch` with `ethobot run` on `fast`: wall time, and whether the trial is the same.

Usage: python benchmarks/launch_overhead.py [REPEAT_COUNT [EXPERIMENT...]]
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ethobot.registry import list_experiments


def measure_trial(command, output_option):
    """Return the wall time of a command in s, and the scores of its trial."""
    with tempfile.TemporaryDirectory() as directory:
        start_time = time.monotonic()
        subprocess.run([*command, output_option + directory], check=True, capture_output=True)
        return time.monotonic() - start_time, Path(directory, "trials.csv").read_text()


def compare_commands(experiment, repeat_count):
    run = [sys.executable, "-m", "ethobot", "run", experiment], "--out="
    launch = ["ros2", "launch", "ethobot", f"{experiment}.launch.py"], "out:="
    _, expected_scores = measure_trial(*run)  # This also compiles the kernels.
    pairs = [(measure_trial(*run), measure_trial(*launch)) for _ in range(repeat_count)]
    run_s = statistics.median(run_time for (run_time, _), _ in pairs)
    launch_s = statistics.median(launch_time for _, (launch_time, _) in pairs)
    is_same = all(scores == expected_scores for _, (_, scores) in pairs)
    print(
        f"| {experiment} | {run_s:.1f} s | {launch_s:.1f} s | {launch_s / run_s:.2f} | {is_same} |"
    )


if __name__ == "__main__":
    if not shutil.which("ros2"):
        print("skipped: `ros2` is not on PATH")
        sys.exit()
    print(
        "| Experiment | `ethobot run` | `ros2 launch` | Ratio | Same scores |\n" + "|---" * 5 + "|"
    )
    for name in sys.argv[2:] or list_experiments():
        compare_commands(name, int(sys.argv[1]) if sys.argv[1:] else 3)
