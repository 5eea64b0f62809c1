"""Compare towing with the authors' data, and evaluate `balance` on held-out teams.

With --fit, it first fits the plant again and prints the constants.
"""

import csv
import os
import sys
from pathlib import Path

import numpy as np
from ethobot_core.compare_analysis.statistics import get_column
from towing_ctrl.compare_analysis.published_results import (
    LEARNER_TEAMS,
    find_hardware_result,
    format_team,
)
from towing_ctrl.compare_analysis.readers import read_camera_file

from ethobot_core.experiment import AnalysisRequest
from towing_ctrl.calibration.dataset import read_logged_trials
from towing_ctrl.calibration.fit import fit_plant, replay_trial
from towing_ctrl.config import PlantSettings, TowingConfig
from towing_ctrl.experiment import EXPERIMENT

LAST_FITTED_TRIAL = 2


def score_simulation(**keys):
    return EXPERIMENT.score(EXPERIMENT.simulate(TowingConfig(**keys)))


def compare_analysis(directory):
    errors = []
    for reference in csv.DictReader((directory / "reference.csv").read_text().splitlines()):
        request = AnalysisRequest(TowingConfig(), frozenset())
        row = EXPERIMENT.score(read_camera_file(directory / reference["file"], request))
        speed, rotation = float(reference["speed_m_s"]), float(reference["rotation_rms_rad"])
        errors.append((row["speed_m_s"] / speed - 1, row["rotation_rms_rad"] - rotation))
    speed, rotation = np.abs(errors).max(axis=0)
    print(f"analysis of {len(errors)} trials, worst: {speed:.2%}, {np.degrees(rotation):.2f}°")


def validate_plant(directory):
    trials, settings = list(read_logged_trials(directory)), PlantSettings()
    if "--fit" in sys.argv:
        settings = fit_plant([t for t in trials if t.number <= LAST_FITTED_TRIAL], settings)
        print(settings)
    for kind, is_stepping in (("learner", False), ("stepping", True)):
        replays = [
            replay_trial(trial, settings)
            for trial in trials
            if trial.number > LAST_FITTED_TRIAL and trial.is_stepping == is_stepping
        ]
        speed, yaw = np.median([(abs(r.speed_error), r.yaw_error) for r in replays], axis=0)
        print(f"plant, {len(replays)} held-out {kind} trials: {speed:.1%}, {np.degrees(yaw):.1f}°")


def compare_learner():
    for distance in (None, 3.5):
        for team in LEARNER_TEAMS:
            rows = [
                score_simulation(max_speeds=team, seed=seed, distance=distance)
                for seed in range(100)
            ]
            speed = 100 * get_column(rows, "speed_m_s").mean()
            rotation = np.degrees(get_column(rows, "rotation_rms_rad"))
            print(
                f"paper, {format_team(team)}, distance {distance}: {speed:.2f} cm/s "
                f"({speed / find_hardware_result('paper', team).speed[0] - 1:+.0%}), "
                f"mean {rotation.mean():.1f}°, median {np.median(rotation):.1f}°"
            )


def evaluate_balance():
    rng = np.random.default_rng(2018)
    slowest = rng.uniform(0.03, 0.08, 200)
    teams = [(speed, *rng.uniform(speed, 0.15, rng.integers(1, 8))) for speed in slowest]
    for duration in (100, 300):
        rows = [
            score_simulation(
                controller="balance", max_speeds=team, seed=10_000 + index, duration=duration
            )
            for index, team in enumerate(teams)
        ]
        settle = np.nan_to_num(get_column(rows, "settle_s"), nan=np.inf)
        print(
            f"balance, {duration} s: "
            f"{np.degrees(get_column(rows, 'rotation_rms_rad').mean()):.1f}°, "
            f"{np.mean(get_column(rows, 'speed_m_s') / slowest):.3f} of the slowest, "
            f"median settling {np.median(settle):.1f} s, {np.isfinite(settle).mean():.0%} settled"
        )


if "ETHOBOT_DATA" in os.environ:
    compare_analysis(Path(os.environ["ETHOBOT_DATA"]) / "towing")
    validate_plant(Path(os.environ["ETHOBOT_DATA"]) / "towing")
compare_learner()
evaluate_balance()
