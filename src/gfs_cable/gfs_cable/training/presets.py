"""The training presets `robust` and `paper`: search space, objective and operators."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ethobot_core import evolution
from ethobot_core.evolution import Problem, SearchSettings
from ethobot_core.types import Floats
from gfs_cable.config import CableConfig
from gfs_cable.fuzzy.genome import GENE_BOUNDS, decode_genome
from gfs_cable.fuzzy.rule_base import RuleBase
from gfs_cable.training import objectives, parameterization
from gfs_cable.training.identity import format_identity
from gfs_cable.training.objectives import Objective


class TrainingPlan(NamedTuple):
    """The arguments of `evolve`, and `decode(genome, defuzzifier)` for its result."""

    problem: Problem
    search: SearchSettings
    decode: Callable[[Floats, str], RuleBase]


def make_training_plan(config: CableConfig) -> TrainingPlan:
    is_paper = config.training.preset == "paper"
    return _make_paper_plan(config) if is_paper else _make_robust_plan(config)


def _make_robust_plan(config: CableConfig) -> TrainingPlan:
    settings, groups = config.training, objectives.ROBUST_GROUPS
    search = SearchSettings(
        settings.population or 24,
        settings.generations or 80,
        elite_count=0,
        select=evolution.TournamentSelection(4),
        crossover=parameterization.MeanCrossover(),
        crossover_rate=1.0,
        mutate=parameterization.MirroredMutation(),
        validation_count=2,
        chunk_size=2,
    )
    count = settings.scenarios or sum(group.scenario_count for group in groups)
    identity, decode = format_identity(config, groups), parameterization.decode_point
    cost = Objective(identity, count, config, groups, decode, objectives.compute_robust_cost)
    rng = np.random.default_rng(config.seed)
    problem = Problem(
        parameterization.POINT_BOUNDS,
        cost,
        validation=dataclasses.replace(cost, scenario_count=4 * count),
        noisy=True,
        initial_genomes=parameterization.sample_initial_points(search.population_size, rng),
        identity=identity,
    )
    return TrainingPlan(problem, search, decode)


def _make_paper_plan(config: CableConfig) -> TrainingPlan:
    """Follow section 5. Table 1 is not available, so the defaults of MATLAB's `ga` are used."""
    settings, groups = config.training, objectives.PAPER_GROUPS
    population_size = settings.population or 100
    search = SearchSettings(
        population_size,
        settings.generations or 60,
        elite_count=math.ceil(population_size / 20),
        select=evolution.StochasticUniformSelection(),
        crossover=evolution.UniformCrossover(),
        crossover_rate=0.8,
        mutate=evolution.GaussianMutation(rate=1.0, scale=1.0, shrink=1.0),
        mutate_crossed=False,
    )
    identity, count = format_identity(config, groups), settings.scenarios or 12
    cost = Objective(identity, count, config, groups, decode_genome, objectives.compute_paper_cost)
    fixed_cost = dataclasses.replace(cost, fixed_seed=config.seed)
    problem = Problem(GENE_BOUNDS, fixed_cost, validation=cost, identity=identity)
    return TrainingPlan(problem, search, decode_genome)
