"""Times `ethobot train cable` on ten seeds, and scores each model on the standard suite."""

import resource
import subprocess
import sys
import tempfile
import time

from cable_results import format_summary, run_suite

from gfs_cable.report.study import TEAM_SIZES


def get_child_cpu_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_training(label: str, option: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        wall_start, cpu_start = time.monotonic(), get_child_cpu_time()
        command = [sys.executable, "-m", "ethobot", "train", "cable", "--out", directory, option]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        wall_s, cpu_s = time.monotonic() - wall_start, get_child_cpu_time() - cpu_start
        rows = run_suite(TEAM_SIZES, {"model": f"{directory}/model.json"})
    print(f"{label}: {wall_s:.0f} s ({cpu_s:.0f} s of CPU)  {format_summary(rows)}", flush=True)


if __name__ == "__main__":
    for seed in range(10):
        measure_training(f"seed {seed}", f"--seed={seed}")
    measure_training("paper preset", "--set=training.preset=paper")
