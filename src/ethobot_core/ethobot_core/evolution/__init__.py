"""A genetic algorithm whose result depends only on its seed, even in parallel or resumed."""

from ethobot_core.evolution.algorithm import EvolutionResult, Problem, SearchSettings, evolve
from ethobot_core.evolution.checkpoint import GenerationStats
from ethobot_core.evolution.operators import (
    BlendCrossover,
    GaussianMutation,
    GeneBounds,
    SinglePointCrossover,
    StochasticUniformSelection,
    TournamentSelection,
    UniformCrossover,
    UniformMutation,
)

__all__ = [
    "BlendCrossover",
    "EvolutionResult",
    "GaussianMutation",
    "GeneBounds",
    "GenerationStats",
    "Problem",
    "SearchSettings",
    "SinglePointCrossover",
    "StochasticUniformSelection",
    "TournamentSelection",
    "UniformCrossover",
    "UniformMutation",
    "evolve",
]
