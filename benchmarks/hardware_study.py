"""Ten towing trials in a row, on emulated devices that lose 10% of their samples and frames.

Robot 2 runs alone, as on its own computer, with a clock that is 3 s ahead.
"""

import csv
import json
import math
import subprocess
from pathlib import Path

from _emulated_lab import open_emulated_lab

TRIAL_COUNT = 10
ASSIGNMENTS = ["max_speeds=[0.04,0.12]", "distance=0.2"]
CLOCK_OFFSET_SOURCE = (
    Path(__file__).resolve().parents[1] / "src/ethobot/test/hardware/clock_offset.c"
)


def operate_study(lab, study):
    output, attempt_count = "", 0
    while character := study.stdout.read(1):
        output += character
        if output.endswith("q to leave: "):
            lab.rig.reset(int(output.rpartition("seed ")[2].partition(".")[0]))
            attempt_count += 1
            print("q" if attempt_count > TRIAL_COUNT else "", file=study.stdin)
        elif output.endswith("Ready."):
            lab.request_start()
        elif output.endswith(("[keep]: ", "[redo]: ")):
            print(file=study.stdin)
    study.wait()


def main():
    with open_emulated_lab(
        "towing", ASSIGNMENTS, remote=("robot_2",), arena=((-0.2, 1.3, -0.6, 0.6),)
    ) as lab:
        library = lab.output_directory.with_name("clock_offset.so")
        subprocess.run(["gcc", "-shared", "-fPIC", CLOCK_OFFSET_SOURCE, "-o", library], check=True)
        for device in (lab.rig.camera, *lab.rig.boards.values()):
            device.loss_probability = 0.1
        with (
            lab.start_command("run", "--robot=2", prefix=["env", f"LD_PRELOAD={library}"]),
            lab.start_command(
                "study", f"--trials={TRIAL_COUNT}", f"--out={lab.output_directory}"
            ) as study,
        ):
            operate_study(lab, study)
        with (lab.output_directory / "trials.csv").open() as file:
            rows = list(csv.DictReader(file))
        for row in rows:
            summary = json.loads(
                (lab.output_directory / row["source"] / "summary.json").read_text()
            )
            driver = {entry["driver"]: entry for entry in summary["drivers"]}["/robot_2/driver"]
            lost_fraction = driver.get("lost_samples", math.nan) / (
                60 * summary["run"]["simulated_s"]
            )
            print(
                f"seed {row['seed']}: {row['decision']}, {float(row['distance_m']):.3f} m, clock "
                f"{driver['clock_offset_s']:+.4f} s, {lost_fraction:.0%} lost "
                f"{summary['run']['failure']}"
            )
    print(f"{sum(row['completed'] == 'true' for row in rows)} of {len(rows)} attempts completed")
    print(f"{lab.rejected_start_count} starts were refused")


if __name__ == "__main__":
    main()
