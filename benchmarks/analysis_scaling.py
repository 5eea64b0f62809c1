"""Measure the CPU time of `analyze` on the real data sets, and on ten copies of each.

Each argument is another `ethobot` executable to compare with, such as an earlier release's.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DATA = Path(os.environ["ETHOBOT_DATA"])
DATA_SETS = {"towing": "towing/OHCData", "maze": "maze/rats_ethovision", "rats": "rats/rat_pairs"}


def measure_cpu_s(command):
    with tempfile.TemporaryDirectory() as output_directory:
        start = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([*command, "--out", output_directory], check=True, capture_output=True)
        end = resource.getrusage(resource.RUSAGE_CHILDREN)
    return end.ru_utime + end.ru_stime - start.ru_utime - start.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executables", nargs="*")
    parser.add_argument("--experiments", nargs="+", choices=DATA_SETS, default=list(DATA_SETS))
    parser.add_argument("--copies", nargs="+", type=int, default=[1, 10])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    programs = [[sys.executable, "-m", "ethobot"], *([path] for path in arguments.executables)]
    for experiment in arguments.experiments:
        source = DATA / DATA_SETS[experiment]
        arena = ["--arena", source / "arena.yaml"] if experiment == "maze" else []
        for copy_count in arguments.copies:
            with tempfile.TemporaryDirectory() as directory:
                for index in range(copy_count):
                    shutil.copytree(source, Path(directory, str(index), source.name))
                command = ["analyze", experiment, directory, *arena]
                timings = [
                    [measure_cpu_s([*program, *command]) for program in programs]
                    for _ in range(arguments.repeats)
                ]
            cpu_s, *others = map(min, zip(*timings, strict=True))
            ratios = "".join(f", {cpu_s / other:.2f} times {other:.2f} s" for other in others)
            print(f"{experiment} x {copy_count}: {cpu_s:.2f} s of CPU{ratios}", flush=True)


if __name__ == "__main__":
    main()
