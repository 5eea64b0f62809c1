"""Measure each controller's fit to the rats, on the grid and the robot, and to a held-out mouse.

All results use seeds that no training used.
"""

import dataclasses
import os
from pathlib import Path

import numpy as np

from ethobot_core.experiment import AnalysisRequest
from rat_maze_ga.analysis.cycles import find_cycles
from rat_maze_ga.analysis.metrics import analyze_trial, score_trial
from rat_maze_ga.analysis.readers import read_animal
from rat_maze_ga.analysis.reference_data import load_shipped_rats, summarize_group
from rat_maze_ga.analysis.transition_counts import (
    compute_dwell_distribution,
    compute_reversal_rate,
    compute_statistics,
)
from rat_maze_ga.config import MazeConfig
from rat_maze_ga.model import load_weights
from rat_maze_ga.simulation.compiled_trial import find_lost_time, run_compiled_trial
from rat_maze_ga.simulation.grid import GridSimulator
from rat_maze_ga.training.fit import fit_controller

SEEDS = range(1_000_000, 1_001_000)


def simulate_group(config, weights):
    return summarize_group(GridSimulator(config).simulate_visits(weights, config.duration, SEEDS))


def print_fit_to_rats(config, rats):
    weights = load_weights(config)
    model = simulate_group(config, weights)
    cycles = find_cycles(dataclasses.replace(config, seed=SEEDS[0]), weights, len(SEEDS))
    visits, fall_count, lost_count = [], 0, 0
    for seed in SEEDS:
        trial = run_compiled_trial(dataclasses.replace(config, seed=seed))
        visits.append(analyze_trial(trial).visits)
        fall_count += score_trial(trial)["fell"]
        lost_count += find_lost_time(trial) is not None
    dwell_error = compute_dwell_distribution(model.counts) - compute_dwell_distribution(rats.counts)
    print(
        f"{config.controller:10} error {rats.compute_error(model.mean):.3f}, on the robot "
        f"{rats.compute_error(summarize_group(visits).mean):.3f} "
        f"({fall_count} falls, {lost_count} lost); "
        f"reversals {compute_reversal_rate(model.counts):.1%}; "
        f"spread {rats.compute_spread(model):.2f}; "
        f"dwell times differ by {np.abs(dwell_error).sum() / 2:.1%}; "
        f"{len(cycles.lengths)} of {cycles.run_count} runs cycle"
    )


def print_paper_variation(rats):
    config = MazeConfig(controller="paper")
    configs = [dataclasses.replace(config, seed=seed) for seed in range(50)]
    weights = np.array([fit_controller(seeded, rats).weights for seeded in configs])
    counts = GridSimulator(config).simulate_counts(weights, rats.duration, 1, 0)
    errors = rats.compute_error(compute_statistics(counts[:, 0]))
    cycling = sum(len(find_cycles(config, row).lengths) for row in weights)
    print(f"paper, 50 seeds: error {errors.mean():.2f} ± {errors.std(ddof=1):.2f}; {cycling} cycle")


def print_cross_validation(directory):
    request = AnalysisRequest(MazeConfig(), frozenset(), directory / "arena.yaml")
    paths = sorted(directory.glob("*.csv"))
    mice = [analyze_trial(read_animal(path, request)).visits for path in paths]
    sd = summarize_group(mice).sd
    errors = {}
    for index, mouse in enumerate(mice):
        training = summarize_group(mice[:index] + mice[index + 1 :])
        held_out = dataclasses.replace(summarize_group([mouse]), sd=sd)
        errors.setdefault("training mean", []).append(held_out.compute_error(training.mean))
        for name in MazeConfig.CONTROLLERS:
            config = MazeConfig(controller=name)
            model = simulate_group(config, fit_controller(config, training).weights)
            errors.setdefault(name, []).append(held_out.compute_error(model.mean))
    print("Leave-one-out errors of the mice, in the sd of all five:")
    for name, values in errors.items():
        print(f"{name:14} mean error {np.mean(values):.3f}  {np.round(values, 2)}")


def main():
    rats = load_shipped_rats(has_walls=True)
    print(f"The four rats reverse on {compute_reversal_rate(rats.counts):.1%} of moves.")
    for name in MazeConfig.CONTROLLERS:
        print_fit_to_rats(MazeConfig(controller=name), rats)
    print_paper_variation(rats)
    print_cross_validation(Path(os.environ["ETHOBOT_DATA"]) / "maze/mice_csv")


if __name__ == "__main__":
    main()
