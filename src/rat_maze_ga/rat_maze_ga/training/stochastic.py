"""Fitting the stochastic network, by evolution and iterative proportional fitting.

A genome holds the weights of the hidden units and the traits, which determine how bursty movement
is and how individuals differ. For each genome, the weights of the Markov states are then fitted
iteratively, until the exit probabilities of each state match those of the animals.
"""

from dataclasses import dataclass

import numpy as np

from ethobot_core.evolution import BlendCrossover, GaussianMutation, GeneBounds, SearchSettings
from ethobot_core.types import Floats
from rat_maze_ga.analysis import transition_counts
from rat_maze_ga.analysis.reference_data import MIN_SD, GroupSummary
from rat_maze_ga.config import MazeConfig
from rat_maze_ga.controllers import stochastic
from rat_maze_ga.controllers.stochastic import HIDDEN_OFFSET, OUTPUT_OFFSET, TRAIT_OFFSET
from rat_maze_ga.simulation.grid import GridSimulator
from rat_maze_ga.training.markov import estimate_log_odds, fit_markov_chain

# The number of trials in each iteration of proportional fitting.
_SEARCH_TRIAL_COUNTS = (16, 24, 40)
_FINAL_TRIAL_COUNTS = (100, 100, 200, 200, 400, 400, 1000, 1000, 2000, 4000)
_MAX_UPDATE = 1.5
_SPREAD_WEIGHT = 1.0
_DWELL_WEIGHT = 15.0
_REVERSAL_SCALE = 0.2


@dataclass(frozen=True)
class StochasticObjective:
    """Real-valued genes. Each genome is evaluated on `trial_count` individuals."""

    config: MazeConfig
    animals: GroupSummary
    trial_count = 80

    @property
    def bounds(self) -> GeneBounds:
        """The bounds of the trait, hidden and output weights."""
        sizes = np.diff([TRAIT_OFFSET, HIDDEN_OFFSET, OUTPUT_OFFSET, stochastic.WEIGHT_COUNT])
        # A single animal gives no estimate of the variance between animals.
        limits = np.repeat([1.0 if self.animals.trial_count > 1 else 0.0, 3.0, 2.0], sizes)
        return GeneBounds(-limits, limits, np.zeros(len(limits), bool))

    def make_search_settings(self) -> SearchSettings:
        """Use this network's defaults for each `evolution` key that is null."""
        keys = self.config.evolution
        mutation_rate = 0.15 if keys.mutation_rate is None else keys.mutation_rate
        return SearchSettings(
            keys.population or 36,
            keys.generations or 30,
            crossover=BlendCrossover(),
            crossover_rate=0.8 if keys.crossover_rate is None else keys.crossover_rate,
            mutate=GaussianMutation(mutation_rate, scale=0.12, shrink=0.7),
            chunk_size=6,
        )

    def decode_genomes(self, genomes: Floats, seed: int, *, is_final: bool = False) -> Floats:
        """Complete each genome with fitted state weights. `is_final` fits with more trials."""
        animals, grid = self.animals, GridSimulator(self.config)
        weights = np.tile(fit_markov_chain(animals), (len(genomes), 1))
        weights[:, TRAIT_OFFSET:] = genomes
        target = weights[0, :TRAIT_OFFSET].copy()
        for index, trials in enumerate(_FINAL_TRIAL_COUNTS if is_final else _SEARCH_TRIAL_COUNTS):
            counts = grid.simulate_counts(weights, animals.duration, trials, seed + index + 1)
            totals = counts.mean(axis=1) * animals.trial_count
            log_odds = [estimate_log_odds(total).ravel() for total in totals]
            weights[:, :TRAIT_OFFSET] += np.clip(target - log_odds, -_MAX_UPDATE, _MAX_UPDATE)
        return weights.clip(-stochastic.MAX_LOG_ODDS, stochastic.MAX_LOG_ODDS).round(5)

    def compute_costs(self, counts: Floats) -> Floats:
        """Sum the squared errors of the statistics, reversal rate, dwell times and spread."""
        animals, statistics = self.animals, transition_counts.compute_statistics(counts)
        costs = animals.compute_error(statistics.mean(axis=1)) ** 2
        groups = (animals.counts, *counts.mean(axis=1))
        reversals = np.array([transition_counts.compute_reversal_rate(group) for group in groups])
        costs += np.nan_to_num((reversals[1:] - reversals[0]) / _REVERSAL_SCALE) ** 2
        dwells = np.sqrt([transition_counts.compute_dwell_distribution(group) for group in groups])
        costs += _DWELL_WEIGHT * ((dwells[1:] - dwells[0]) ** 2).sum(axis=1)
        if animals.trial_count > 1 and counts.shape[1] > 1:
            sd_ratios = np.maximum(statistics.std(axis=1, ddof=1), MIN_SD) / animals.error_scale
            costs += _SPREAD_WEIGHT * (np.log(sd_ratios) ** 2).mean(axis=1)
        return costs

    def to_fitness(self, costs: Floats) -> Floats:
        return 1 / (1 + costs)
