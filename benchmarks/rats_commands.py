"""Time `train` and `run` of the rats experiment, and score models of the two mouse data sets."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

DATA = Path(os.environ["ETHOBOT_DATA"]) / "rats"
MICE = {
    "mouse_pair_deeplabcut": "{head: nose, centre: [neck, lefthip, righthip], tail: tail}",
    "mouse_pair_sleap": "{head: head, centre: torso, tail: tail_base}",
}


def run_ethobot(output_directory: Path, *arguments: object) -> tuple[dict[str, Any], str]:
    command = [
        sys.executable,
        "-m",
        "ethobot",
        *map(str, arguments),
        "--out",
        str(output_directory),
    ]
    start_time, cpu_s = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_s
    timing = f"{time.monotonic() - start_time:.0f} s ({cpu_s:.0f} CPU-s)"
    return json.loads((output_directory / "summary.json").read_text()), timing


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for controller in ("imitation", "paper"):
            data = "--data", DATA / "rat_pairs", "--set", f"controller={controller}"
            print(
                f"train {controller}:",
                run_ethobot(directory / controller, "train", "rats", *data)[1],
            )
        summary, timing = run_ethobot(directory / "run", "run", "rats")
        print(f"run: {summary['run']['real_time_factor']:.1f} times real time; {timing} in all")
        for mice, keypoints in MICE.items():
            keys = "--set", f"keypoints={keypoints}", "--set", "fps=30"
            summary, timing = run_ethobot(
                directory / mice, "train", "rats", "--data", DATA / mice, *keys
            )
            print(f"{mice}: {timing}; own motion, partner distance, partner layout:")
            for condition, scores in summary["held_out"].items():
                print(f"  {condition:24}", *(f"{value:.3f}" for value in list(scores.values())[:3]))


if __name__ == "__main__":
    main()
