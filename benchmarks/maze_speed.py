"""Measure the run time of `analyze` and `train`.

Commands run as subprocesses, so their times include start-up. The time of pandas does not.
"""

import csv
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from rat_maze_ga.analysis.reference_data import load_shipped_rats
from rat_maze_ga.config import MazeConfig
from rat_maze_ga.training.fit import fit_controller

DATA = Path(os.environ["ETHOBOT_DATA"]) / "maze"


class Timing(NamedTuple):
    wall_s: float
    cpu_s: float
    """Includes child processes."""


def read_clocks():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Timing(time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime)


def measure_time(function):
    start = read_clocks()
    function()
    end = read_clocks()
    return Timing(end.wall_s - start.wall_s, end.cpu_s - start.cpu_s)


def run_ethobot(*arguments, **environment):
    with tempfile.TemporaryDirectory() as output_directory:
        command = [sys.executable, "-m", "ethobot", *arguments, "--out", output_directory]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
        return read_rows(Path(output_directory, "trials.csv"))


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def analyze_dataset(name):
    return run_ethobot("analyze", "maze", DATA / name, "--arena", DATA / name / "arena.yaml")


def print_timing(label, timing):
    print(f"{label:44} {timing.wall_s:6.2f} s, {timing.cpu_s:6.2f} s of CPU")


def main():
    workbooks = sorted((DATA / "rats_ethovision").glob("*.xlsx"))
    analyze_timings, pandas_timings = [], []
    for _ in range(3):
        analyze_timings.append(measure_time(lambda: analyze_dataset("rats_ethovision")))
        pandas_timings.append(measure_time(lambda: list(map(pd.read_excel, workbooks))))
    analyze, baseline = min(analyze_timings), min(pandas_timings)
    print_timing("analyze, four workbooks, report included", analyze)
    print_timing("pandas.read_excel, loading only", baseline)
    wall_ratio, cpu_ratio = baseline.wall_s / analyze.wall_s, baseline.cpu_s / analyze.cpu_s
    print(f"analyze is {wall_ratio:.1f} times as fast ({cpu_ratio:.1f} by CPU)")

    with tempfile.TemporaryDirectory() as cache:
        for label in ("train, with compiling", "train"):
            timing = measure_time(lambda: run_ethobot("train", "maze", XDG_CACHE_HOME=cache))
            print_timing(label, timing)
    config, rats = MazeConfig(controller="paper"), load_shipped_rats(has_walls=True)
    fit_controller(config, rats)
    print_timing("the paper's 600 trials", measure_time(lambda: fit_controller(config, rats)))


if __name__ == "__main__":
    main()
