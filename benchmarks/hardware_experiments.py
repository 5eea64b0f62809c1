"""Compare each experiment on emulated hardware with `fast`, on the same seed and on others.

The range over seeds is shown because small perturbations change some trials' outcome.
"""

import csv
import dataclasses
import sys

from _emulated_lab import open_emulated_lab

from ethobot.registry import load_experiment
from ethobot_core.config import read_overrides

SEED_COUNT = 20
TRIALS = {
    "towing": (["distance=1"], ["distance_m", "speed_m_s", "rotation_rms_rad"]),
    "cable": ([], ["arrived", "held", "arrival_s", "final_error_m"]),
    "maze": (["duration=30"], ["fell", "distance_m", "entries_closed", "entries_open"]),
    "rats": (["duration=60"], ["own_motion_w1", "partner_distance_w1"]),
}


def compare_backends(name, assignments, columns):
    experiment = load_experiment(name)
    config = experiment.make_config(read_overrides(experiment.config_type, None, assignments))
    config = experiment.add_shipped_model(config)
    trials = (
        experiment.simulate(dataclasses.replace(config, seed=seed)) for seed in range(SEED_COUNT)
    )
    fast_scores = [experiment.score(trial) for trial in trials]
    with open_emulated_lab(name, assignments) as lab:
        summary = lab.run_trial()
        with (lab.output_directory / "trials.csv").open() as file:
            (row,) = csv.DictReader(file)
    print(f"{name}: {summary['failure'] or 'completed'} after {summary['simulated_s']:.1f} s")
    for column in columns:
        values = [scores[column] for scores in fast_scores]
        print(
            f"  {column:<22} hardware {row[column][:8]:<10} fast {values[0]:<10.4g} "
            f"{SEED_COUNT} seeds {min(values):.4g} to {max(values):.4g}"
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or TRIALS:
        compare_backends(name, *TRIALS[name])
