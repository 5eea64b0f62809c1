"""`ethobot train maze`: fit the weights, validate them on the continuous robot, and report."""

import dataclasses
import functools
import itertools

from ethobot_core.errors import InputError
from ethobot_core.experiment import TrainingRequest, TrainingResult
from ethobot_core.findings import Findings, Section
from ethobot_core.graph.faults import find_fault, make_status_columns
from ethobot_core.types import Row
from rat_maze_ga.analysis.cycles import find_cycles
from rat_maze_ga.analysis.metrics import analyze_trial, score_trial
from rat_maze_ga.analysis.reference_data import GroupSummary, load_shipped_rats, summarize_group
from rat_maze_ga.analysis.visits import Visits
from rat_maze_ga.config import MazeConfig
from rat_maze_ga.graph import build_graph
from rat_maze_ga.model import replace_weights
from rat_maze_ga.report import model_comparison as comparison
from rat_maze_ga.report.study_figures import plot_fitness
from rat_maze_ga.report.trial_report import make_example_section
from rat_maze_ga.simulation.compiled_trial import find_lost_time, run_compiled_trial
from rat_maze_ga.simulation.grid import GridSimulator
from rat_maze_ga.training.fit import fit_controller

_GRID_TRIAL_COUNT = 1000
_BATCH_SIZE = 25
_MIN_DURATION_RATIO = 0.98


def train_model(request: TrainingRequest[MazeConfig]) -> TrainingResult:
    """Fit `config.controller` to the animals in `request.data`, or else to the shipped rats."""
    config = request.config
    if config.controller not in config.CONTROLLERS:
        raise InputError(f"controller: only {', '.join(config.CONTROLLERS)} can be trained")
    animals = _summarize_animals(request)
    is_on_robot = config.evolution.on_robot or not config.is_builtin_backend
    run_trial = request.run_trial if is_on_robot else None
    if is_on_robot and run_trial is None:
        raise InputError("evolution.on_robot needs the ROS graph; use `ethobot train --backend`")
    fit = fit_controller(config, animals, request.executor, request.checkpoint, run_trial)

    fitted_config = replace_weights(config, fit.weights)
    seeds = range(config.seed, config.seed + config.evolution.check_trials)
    batches = [seeds[first : first + _BATCH_SIZE] for first in range(0, len(seeds), _BATCH_SIZE)]
    results = request.executor.map(functools.partial(_run_check_trials, fitted_config), batches)
    rows, robot_visits = zip(*itertools.chain.from_iterable(results), strict=True)
    seeds = range(config.seed, config.seed + _GRID_TRIAL_COUNT)
    grid_visits = GridSimulator(config).simulate_visits(fit.weights, config.duration, seeds)
    groups = {"grid": summarize_group(grid_visits), "robot": summarize_group(robot_visits)}
    cycles = find_cycles(config, fit.weights)

    sections = comparison.make_comparison_sections(animals, groups, {config.controller: cycles})
    if len(fit.fitness):
        location = f"on the {config.backend} robot" if is_on_robot else "on the grid"
        sections.append(Section("Evolution", [plot_fitness(fit.fitness, location)]))
    sections.append(make_example_section(run_compiled_trial(fitted_config)))
    fits = {name: comparison.summarize_fit(animals, group) for name, group in groups.items()}
    fall_count = sum(bool(row["fell"]) for row in rows)
    headline = (
        f"Fitted to {comparison.format_sample_size(animals)}, {config.controller} has an error of "
        f"{fits['grid']['error']:.2f} sd on the grid and {fits['robot']['error']:.2f} on the "
        f"continuous robot, which fell in {fall_count} of {len(rows)} trials."
    )
    if lost_count := sum(bool(row["lost"]) for row in rows):
        headline += f" In {lost_count} trials it lost the floor's marks and stopped."
    if not request.data:
        headline += comparison.format_scaling_note(
            load_shipped_rats(config.has_walls), config.duration
        )
    summary = {"animals": animals.trial_count, "fit": fits, "falls": fall_count}
    summary |= {"evaluations": fit.evaluation_count, "cycles": cycles.to_dict()}
    weights = fit.weights.astype(int if config.controller == "paper" else float).tolist()
    model = {"weights": weights, "animals": animals.to_dict()}
    return TrainingResult(model, rows, Findings(headline, sections, summary))


def _summarize_animals(request: TrainingRequest[MazeConfig]) -> GroupSummary:
    config = request.config
    if not request.data:
        return load_shipped_rats(config.has_walls).scale_to_duration(config.duration)
    trials = []
    for path, trial in request.data.items():
        visits = analyze_trial(trial).visits
        if not _MIN_DURATION_RATIO < visits.times[-1] / config.duration < 1 / _MIN_DURATION_RATIO:
            raise InputError(
                f"{path}: the track lasts {visits.times[-1]:.0f} s, but duration is "
                f"{config.duration:g} s; set `duration` to the shortest track's, or omit this file"
            )
        if config.has_walls and not visits.has_walls:
            raise InputError(f"{path}: the arena has no closed_ends; set preset=open")
        trials.append(visits._replace(has_walls=config.has_walls))
    if all(len(visits.areas) == 1 for visits in trials):
        raise InputError("--data: no animal left its first area, so there is nothing to fit")
    return dataclasses.replace(summarize_group(trials), duration=config.duration)


def _run_check_trials(config: MazeConfig, seeds: range) -> list[tuple[Row, Visits]]:
    results = []
    for seed in seeds:
        trial = run_compiled_trial(dataclasses.replace(config, seed=seed))
        row = {"seed": seed, **score_trial(trial), "lost": find_lost_time(trial) is not None}
        row |= make_status_columns(find_fault(build_graph(trial.config), trial.signals))
        results.append((row, analyze_trial(trial).visits))
    return results
