"""Score a towing policy beside `paper` and `balance`, on teams that training never drew."""

import argparse

import numpy as np

from ethobot_core.experiment.trial import TrialStoppedError
from towing_ctrl.experiment import EXPERIMENT


def score_team(controller, team, seed):
    """Return the speed in cm/s, the RMS rotation in degrees and whether the trial failed."""
    config = EXPERIMENT.config({"controller": controller, "max_speeds": team, "seed": seed})
    try:
        trial, has_failed = EXPERIMENT.simulate(config), False
    except TrialStoppedError as stop:
        trial, has_failed = stop.trial, True
    row = EXPERIMENT.score(trial)
    return 100 * row["speed_m_s"], np.degrees(row["rotation_rms_rad"]), has_failed


def format_mean(values):
    return f"{values.mean():.2f} ± {1.96 * values.std(ddof=1) / np.sqrt(len(values)):.2f}"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("policy", help="the ONNX file of examples/train_towing_policy.py")
parser.add_argument("--teams", type=int, default=200, help="use only the first teams")
arguments = parser.parse_args()
# The teams and seeds on which towing_results.py scores `balance`.
rng = np.random.default_rng(2018)
slowest = rng.uniform(0.03, 0.08, 200)
teams = [(speed, *rng.uniform(speed, 0.15, rng.integers(1, 8))) for speed in slowest]
teams, scores = teams[: arguments.teams], {}
for controller in ("paper", "balance", arguments.policy):
    rows = [score_team(controller, team, 10_000 + index) for index, team in enumerate(teams)]
    scores[controller] = np.array(rows)
    speed, rotation, failures = scores[controller].T
    means = f"{format_mean(speed)} cm/s, {format_mean(rotation)}°"
    print(f"{controller}: {means}, {failures.sum():.0f} failed")
speed, rotation, _ = (scores[arguments.policy] - scores["paper"]).T
print(f"policy - paper, paired 95% intervals: {format_mean(speed)} cm/s, {format_mean(rotation)}°")
