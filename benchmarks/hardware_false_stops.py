"""Count the guard's stops in emulated trials that have noise and dropouts, but no fault.

Usage: python benchmarks/hardware_false_stops.py [TOTAL_SECONDS [TRIAL_SECONDS]]

Each trial starts as soon as it is ready. Run this on an idle machine: a process that is starved
for 0.18 s stops the robots, and is listed like any other stop.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

from _emulated_lab import open_emulated_lab

STANDING_CONTROLLER = "def step(params, state, observation, dt):\n    return 0.0\n"
FRAME_LOSS_PROBABILITY = SAMPLE_LOSS_PROBABILITY = 0.02
ADC_NOISE_COUNTS = 1.0


def list_trials(standing_controller):
    """Alternate the experiments. Cable's effector, the maze's robot and rats pause unaided."""
    return [
        ("towing", []),
        ("cable", ["sensor.noise=0.0005", "sensor.rate=30"]),
        ("maze", []),
        ("rats", []),
        ("towing", ["controller=stepping", "load_mass=20"]),
        ("cable", ["controller=pd", "circle.radius=0.1"]),
        ("maze", ["controller=markov"]),
        ("rats", ["controller=imitation"]),
        ("towing", [f"controller={standing_controller}:step"]),
    ]


def run_noisy_trial(name, assignments):
    with open_emulated_lab(name, assignments) as lab:
        lab.rig.adc_noise_counts = ADC_NOISE_COUNTS
        lab.rig.camera.loss_probability = FRAME_LOSS_PROBABILITY
        for board in lab.rig.boards.values():
            board.loss_probability = SAMPLE_LOSS_PROBABILITY
        return lab.run_trial()


def count_stops(trials, total_s, trial_s):
    elapsed_s, failures = 0.0, []
    for seed, (name, assignments) in enumerate(itertools.cycle(trials)):
        summary = run_noisy_trial(name, [*assignments, f"duration={trial_s}", f"seed={seed}"])
        elapsed_s += summary["simulated_s"]
        failures.append(summary["failure"])
        label = " ".join([name, *assignments, f"seed={seed}"])
        result = summary["failure"] or "completed"
        print(f"{label}: {summary['simulated_s']:.1f} s, {result}", flush=True)
        if elapsed_s >= total_s:
            break
    print(f"{sum(map(bool, failures))} stops in {len(failures)} trials and {elapsed_s:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("total_seconds", type=float, nargs="?", default=3600)
    parser.add_argument("trial_seconds", type=float, nargs="?", default=60)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        (controller := Path(directory, "standing.py")).write_text(STANDING_CONTROLLER)
        count_stops(list_trials(controller), arguments.total_seconds, arguments.trial_seconds)
