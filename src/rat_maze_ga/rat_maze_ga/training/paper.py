"""The paper's genetic algorithm and fitness function, for its Elman network."""

from dataclasses import dataclass

import numpy as np

from ethobot_core.evolution import GeneBounds, SearchSettings, SinglePointCrossover, UniformMutation
from ethobot_core.types import Floats
from rat_maze_ga.analysis.reference_data import GroupSummary
from rat_maze_ga.analysis.transition_counts import ARRIVALS, TIME, compute_statistics
from rat_maze_ga.config import MazeConfig
from rat_maze_ga.controllers.elman import STEP_S, WEIGHT_COUNT, WEIGHT_SCALE, get_gene_indices

_MIN_MOVING_FRACTION = 0.1
_IDLE_FITNESS_FACTOR = 1 / 3
_PRESETS = {"standard": (60, 0.2, 0.028), "open": (20, 0.4, 0.01)}
"""The paper's population size, crossover rate and mutation rate."""


@dataclass(frozen=True)
class PaperObjective:
    """Integer genes that are the weights. The network is deterministic, so one trial suffices."""

    config: MazeConfig
    animals: GroupSummary
    trial_count = 1

    @property
    def bounds(self) -> GeneBounds:
        """72 signed bytes, or 48 in the open maze."""
        gene_count = len(get_gene_indices(self.config.has_walls))
        return GeneBounds.make_uniform(gene_count, -WEIGHT_SCALE, WEIGHT_SCALE - 1, is_integer=True)

    def make_search_settings(self) -> SearchSettings:
        """Use the paper's values for each `evolution` key that is null."""
        keys = self.config.evolution
        population_size, crossover, mutation = _PRESETS[self.config.preset]
        return SearchSettings(
            keys.population or population_size,
            keys.generations or 10,
            crossover=SinglePointCrossover(),
            crossover_rate=crossover if keys.crossover_rate is None else keys.crossover_rate,
            mutate=UniformMutation(mutation if keys.mutation_rate is None else keys.mutation_rate),
            chunk_size=keys.population or population_size,
        )

    def decode_genomes(self, genomes: Floats, seed: int, *, is_final: bool = False) -> Floats:
        """Convert each row of genes to the network's weights."""
        weights = np.zeros((len(genomes), WEIGHT_COUNT))
        weights[:, get_gene_indices(self.config.has_walls)] = genomes
        return weights

    def compute_costs(self, counts: Floats) -> Floats:
        """Negate the fitness 1 / (1 + error), with the paper's penalty for moving under 10%."""
        mean_counts = counts.mean(axis=1)
        fitness = 1 / (1 + self.animals.compute_error(compute_statistics(mean_counts)))
        moving_s = mean_counts[..., ARRIVALS].sum(axis=-1) * STEP_S
        is_idle = moving_s < _MIN_MOVING_FRACTION * mean_counts[..., TIME].sum(axis=-1)
        return -np.where(is_idle, _IDLE_FITNESS_FACTOR * fitness, fitness)

    def to_fitness(self, costs: Floats) -> Floats:
        return -costs
