"""Compare Gazebo with the fast simulator on the same five seeds. Needs `make gazebo`.

Usage: gazebo_agreement.py [EXPERIMENT...]. All four experiments take about 15 minutes.
All config keys have their default values, except for a shorter maze `duration`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from rat_maze_ga.analysis.reference_data import load_shipped_rats
from rat_maze_ga.analysis.transition_counts import STATISTIC_NAMES

ETHOBOT = Path(__file__).resolve().parents[1] / ".gazebo/bin/ethobot"
MAZE_DURATION_S = 100
COLUMNS = {
    "towing": ("speed_m_s", "distance_m", "rotation_rms_rad"),
    "cable": ("arrived", "held", "arrival_s", "final_error_m", "cost"),
    "rats": ("own_motion_w1", "partner_distance_w1", "partner_layout_js"),
    "maze": (*STATISTIC_NAMES, "fell"),
}


def compare_backends(experiment, output_directory):
    options = ["--vary", "backend=fast,gazebo", "--trials", "5", "--out", output_directory]
    options += [f"--set=duration={MAZE_DURATION_S}"] if experiment == "maze" else []
    subprocess.run([ETHOBOT, "study", experiment, *options], check=True, stdout=subprocess.DEVNULL)
    trials = pl.read_csv(output_directory / "trials.csv")
    for (condition,), rows in trials.group_by("condition", maintain_order=True):
        means = rows.select(pl.col(COLUMNS[experiment]).cast(pl.Float64).mean())
        metrics = means.row(0, named=True)
        if experiment == "maze":
            rats = load_shipped_rats(True).scale_to_duration(MAZE_DURATION_S)
            metrics["error"] = rats.compute_error(means.select(STATISTIC_NAMES).to_numpy()[0])
        text = ", ".join(f"{name} {value:.4g}" for name, value in metrics.items())
        print(f"{experiment}, {condition}: {rows['completed'].sum()} completed, {text}", flush=True)


if __name__ == "__main__":
    if not ETHOBOT.exists():
        print("skipped: run `make gazebo` first")
        sys.exit()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name in sys.argv[1:] or COLUMNS:
            compare_backends(name, Path(temporary_directory) / name)
