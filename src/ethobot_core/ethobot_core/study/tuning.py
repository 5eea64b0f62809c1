"""CMA-ES over config keys. All candidates run on the same seeds (common random numbers)."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from cmaes import CMA

from ethobot_core.study.tuning_problem import Parameter, Score

_INITIAL_SIGMA = 0.25
"""As a fraction of each range."""

Values = dict[str, float]


class Candidate(NamedTuple):
    """An evaluated point."""

    fractions: list[float]
    """Its position in each parameter's range, from 0 to 1."""
    values: Values
    score: Score


def search_parameters(
    parameters: Sequence[Parameter],
    score_candidates: Callable[[Sequence[Values]], Sequence[Score]],
    seed: int,
    history: Sequence[Sequence[Candidate]] = (),
) -> Iterator[list[Candidate]]:
    """Yield one generation after another.

    Args:
        parameters: The keys to search. The search starts from their current values.
        score_candidates: Evaluates a generation.
        seed: The seed of the optimiser's samples.
        history: The generations of an interrupted search, which are not evaluated again.

    Yields:
        Each generation after those in `history`.
    """
    starts = [
        0.5 if item.start is None else (item.start - item.low) / (item.high - item.low)
        for item in parameters
    ]
    bounds = np.tile([0.0, 1.0], (len(parameters), 1))
    optimizer = CMA(np.clip(starts, 0.0, 1.0), _INITIAL_SIGMA, bounds, seed=seed)
    stored = iter(history)
    while not optimizer.should_stop():
        # A stored generation is sampled too, so that the optimiser's random state advances.
        points = [optimizer.ask().tolist() for _ in range(optimizer.population_size)]
        generation = next(stored, None)
        if generation is None:
            values = [
                {item.key: item.to_value(x) for item, x in zip(parameters, point, strict=True)}
                for point in points
            ]
            generation = list(map(Candidate, points, values, score_candidates(values)))
            yield generation
        # CMA-ES uses only the order, so ranks can stand for the lexicographic scores.
        ranked = sorted(generation, key=lambda candidate: candidate.score)
        optimizer.tell([(np.array(item.fractions), rank) for rank, item in enumerate(ranked)])
