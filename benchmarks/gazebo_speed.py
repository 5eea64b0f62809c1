"""Measure each world's real-time factor and tracking error. Needs `make gazebo`."""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

ETHOBOT = Path(__file__).resolve().parents[1] / ".gazebo/bin/ethobot"
DURATIONS_S = {"towing": 20, "cable": 10, "maze": 20, "rats": 20}


def run_trial(experiment, *overrides):
    options = [f"--set={item}" for item in (f"duration={DURATIONS_S[experiment]}", *overrides)]
    with tempfile.TemporaryDirectory() as directory:
        options.append(f"--out={directory}/run")
        command = [ETHOBOT, "run", experiment, "--backend=gazebo", *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return json.loads(Path(directory, "run/summary.json").read_text())


def format_speed(summary):
    return f"{summary['run']['simulated_s'] / summary['run']['wall_s']:.2f} times real time"


if __name__ == "__main__":
    if not ETHOBOT.exists():
        print("skipped: run `make gazebo` first")
        sys.exit()
    for name in DURATIONS_S:
        print(f"{name}: {format_speed(run_trial(name))}", flush=True)
    for name in DURATIONS_S:
        summary = run_trial(name, "camera=true")
        position_rms_m, yaw_rms_rad = (
            max(body[key] for body in summary["tracking"])
            for key in ("position_rms_m", "yaw_rms_rad")
        )
        print(
            f"{name} with the camera: {format_speed(summary)}; worst body "
            f"{position_rms_m * 1000:.2f} mm, {math.degrees(yaw_rms_rad):.3f} degrees RMS. "
            f"{summary['result']}",
            flush=True,
        )
