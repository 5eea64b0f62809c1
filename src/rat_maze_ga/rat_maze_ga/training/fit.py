"""Fitting a controller's weights to a group of animals."""

import dataclasses
import functools
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ethobot_core.errors import InputError
from ethobot_core.evolution import Problem, evolve
from ethobot_core.types import Floats
from rat_maze_ga.analysis.reference_data import GroupSummary
from rat_maze_ga.config import MazeConfig
from rat_maze_ga.simulation.grid import GridSimulator
from rat_maze_ga.training.markov import fit_markov_chain
from rat_maze_ga.training.on_robot import RunTrial, evaluate_on_robot
from rat_maze_ga.training.paper import PaperObjective
from rat_maze_ga.training.stochastic import StochasticObjective

Objective = PaperObjective | StochasticObjective


class FitResult(NamedTuple):
    """The fitted weights, and the history of the search."""

    weights: Floats
    fitness: Floats
    """The best and the median fitness of each generation. Empty for the Markov chain."""
    evaluation_count: int


def fit_controller(
    config: MazeConfig,
    animals: GroupSummary,
    executor: Executor | None = None,
    checkpoint: Path | None = None,
    run_trial: RunTrial | None = None,
) -> FitResult:
    """Fit `config.controller`. Genomes are evaluated by `run_trial` if set, else on the grid."""
    if config.controller != "paper" and not config.has_walls:
        raise InputError(f"preset=open needs controller=paper, not `{config.controller}`")
    if config.controller == "markov":
        if run_trial is not None:
            raise InputError("controller=markov is estimated without trials; omit --backend")
        return FitResult(fit_markov_chain(animals).round(5), np.empty((0, 2)), 0)
    objective_type = PaperObjective if config.controller == "paper" else StochasticObjective
    objective = objective_type(config, animals)
    search = objective.make_search_settings()
    identity = repr((animals.to_dict(), config.duration, run_trial is None))
    if run_trial is not None:
        cost = functools.partial(_compute_robot_costs, objective, run_trial)
        problem = Problem(objective.bounds, cost, identity=identity)
        search, executor = dataclasses.replace(search, chunk_size=1), None
    else:
        trial_count, is_noisy = objective.trial_count, objective.trial_count > 1
        cost = functools.partial(_compute_grid_costs, objective, trial_count)
        validation = functools.partial(_compute_grid_costs, objective, 4 * trial_count)
        problem = Problem(
            objective.bounds, cost, validation if is_noisy else None, is_noisy, identity=identity
        )
    result = evolve(problem, search, config.seed, executor, checkpoint)
    return FitResult(
        objective.decode_genomes(result.genome[None], config.seed, is_final=True)[0],
        objective.to_fitness(np.array([(stats.best, stats.median) for stats in result.history])),
        search.population_size * search.generation_count,
    )


def _compute_grid_costs(
    objective: Objective, trial_count: int, genomes: Floats, seed: int
) -> Floats:
    weights, grid = objective.decode_genomes(genomes, seed), GridSimulator(objective.config)
    counts = grid.simulate_counts(weights, objective.animals.duration, trial_count, seed)
    return objective.compute_costs(counts)


def _compute_robot_costs(
    objective: Objective, run_trial: RunTrial, genomes: Floats, seed: int
) -> Floats:
    weights = objective.decode_genomes(genomes, seed)
    counts = [[evaluate_on_robot(run_trial, objective.config, row, seed)] for row in weights]
    return objective.compute_costs(np.array(counts))
