"""The genetic algorithm's main loop: evaluate, validate, keep the elite and breed the rest."""

import contextlib
import hashlib
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from ethobot_core.errors import RunError
from ethobot_core.evolution.checkpoint import Checkpoint, GenerationStats, SearchState
from ethobot_core.evolution.operators import (
    Crossover,
    GaussianMutation,
    GeneBounds,
    Mutation,
    Selection,
    TournamentSelection,
    UniformCrossover,
)
from ethobot_core.progress import make_progress_bar
from ethobot_core.types import Floats

CostFunction: TypeAlias = Callable[[Floats, int], Floats]
"""Maps genomes (one per row) and a 32-bit seed to one finite cost per row. Lower is better."""

_INITIAL_STREAM, _BREEDING_STREAM, _EVALUATION_STREAM, _VALIDATION_STREAM = range(4)


@dataclass(frozen=True)
class Problem:
    """A minimisation problem. With an executor, both cost functions must be picklable."""

    bounds: GeneBounds
    cost: CostFunction
    """All genomes of a generation are evaluated with one seed (common random numbers)."""
    validation: CostFunction | None = None
    """Evaluated with a fixed seed. It selects the result and does not affect breeding."""
    noisy: bool = False
    """Whether the cost is stochastic. If so, the elite are re-evaluated in every generation."""
    initial_genomes: Floats | None = None
    """Genomes for the first generation, which is filled up with random ones."""
    identity: str = ""
    """Describes all other inputs of the cost, such as data. A checkpoint must match it."""


@dataclass(frozen=True)
class SearchSettings:
    population_size: int
    generation_count: int
    elite_count: int = 2
    select: Selection = field(default_factory=TournamentSelection)
    crossover: Crossover = field(default_factory=UniformCrossover)
    crossover_rate: float = 0.8
    """The probability that a child has two parents. Otherwise it starts as a copy of one."""
    mutate: Mutation = field(default_factory=GaussianMutation)
    mutate_crossed: bool = True
    """If False, only children with a single parent are mutated, as in MATLAB."""
    validation_count: int = 1
    """The number of each generation's best genomes that are validated."""
    chunk_size: int = 8
    """Genomes per call of the cost function. Use 1 for slow evaluations, as on a robot."""


class EvolutionResult(NamedTuple):
    """The genome with the lowest validation cost, or else the best of the last generation."""

    genome: Floats
    cost: float
    history: list[GenerationStats]
    population: Floats
    """The last generation, sorted by ascending cost."""


def evolve(
    problem: Problem,
    search: SearchSettings,
    seed: int,
    executor: Executor | None = None,
    checkpoint: Path | None = None,
) -> EvolutionResult:
    """Minimise a cost function with a genetic algorithm.

    Args:
        problem: The gene bounds and cost functions.
        search: The hyperparameters and operators.
        seed: The seed of all random draws.
        executor: Evaluates chunks in parallel. If None, they run in the calling thread.
        checkpoint: A JSON file, written at most once per second and on any error or interrupt.
            If it exists, the search resumes from it and reaches the same result.

    Returns:
        The best genome, its cost and the statistics of each generation.

    Raises:
        InputError: The checkpoint is corrupt or belongs to a different search.
        RunError: A cost is not finite, or the checkpoint cannot be written.
    """
    store = Checkpoint(checkpoint, _compute_fingerprint(problem, search, seed))
    state = store.load(_initialize_population(problem, search, seed))
    try:
        with make_progress_bar(search.generation_count, "evolve", "generation") as bar:
            bar.update(len(state.history))
            while len(state.history) < search.generation_count:
                cost_seed = _derive_seed(seed, _EVALUATION_STREAM, len(state.history))
                pending, size = np.flatnonzero(np.isnan(state.costs)), search.chunk_size
                chunk_rows = [pending[i : i + size] for i in range(0, len(pending), size)]
                chunks = [state.population[rows] for rows in chunk_rows]
                results = _evaluate_chunks(problem.cost, chunks, cost_seed, executor)
                with contextlib.closing(results):
                    for rows, costs in zip(chunk_rows, results, strict=True):
                        state.costs[rows] = costs
                        store.save_if_due(state)
                state = _advance_generation(state, problem, search, seed, executor)
                bar.set_postfix_str(f"cost {state.best_cost:.4g}", refresh=False)
                bar.update()
    finally:
        store.save(state)
    return EvolutionResult(state.best_genome, state.best_cost, state.history, state.population)


def _initialize_population(problem: Problem, search: SearchSettings, seed: int) -> SearchState:
    size = search.population_size
    population = problem.bounds.sample_genomes(size, _make_rng(seed, _INITIAL_STREAM, 0))
    if problem.initial_genomes is not None:
        initial_genomes = problem.initial_genomes[:size]
        population[: len(initial_genomes)] = problem.bounds.clip_genomes(initial_genomes)
    return SearchState(population, np.full(size, np.nan), population[0])


def _advance_generation(
    state: SearchState,
    problem: Problem,
    search: SearchSettings,
    seed: int,
    executor: Executor | None,
) -> SearchState:
    """Validate and breed. `state` is not modified, so an interrupt leaves it consistent."""
    order = np.argsort(state.costs, kind="stable")
    ranked, costs = state.population[order], state.costs[order]
    best_genome, best_cost, validation = state.population[order[0]], float(costs[0]), None
    if problem.validation is not None:
        fixed_seed = _derive_seed(seed, _VALIDATION_STREAM, 0)
        chunks = list(ranked[: search.validation_count, np.newaxis])
        scores = np.hstack(list(_evaluate_chunks(problem.validation, chunks, fixed_seed, executor)))
        validation = float(scores.min())
        best_genome, best_cost = state.population[order[scores.argmin()]], validation
        if state.best_cost <= validation:
            best_genome, best_cost = state.best_genome, state.best_cost
    best, median, mean = float(costs[0]), float(np.median(costs)), float(costs.mean())
    history = [*state.history, GenerationStats(best, median, mean, validation)]
    if len(history) < search.generation_count:
        elite_count = min(search.elite_count, search.population_size - 1)
        rng = _make_rng(seed, _BREEDING_STREAM, len(history))
        progress = len(history) / search.generation_count
        children = _make_children(ranked, costs, problem.bounds, search, progress, rng)
        ranked[elite_count:] = children[elite_count:]
        costs[0 if problem.noisy else elite_count :] = np.nan
    return SearchState(ranked, costs, best_genome, best_cost, history)


def _make_children(
    ranked: Floats,
    costs: Floats,
    bounds: GeneBounds,
    search: SearchSettings,
    progress: float,
    rng: np.random.Generator,
) -> Floats:
    first_parents, second_parents = np.split(ranked[search.select(costs, 2 * len(ranked), rng)], 2)
    crossed = rng.random((len(ranked), 1)) < search.crossover_rate
    recombined = search.crossover(first_parents, second_parents, rng)
    children = np.where(crossed, recombined, first_parents)
    mutants = search.mutate(children, bounds, progress, rng)
    children = mutants if search.mutate_crossed else np.where(crossed, children, mutants)
    return bounds.clip_genomes(children)


def _evaluate_chunks(
    cost: CostFunction, chunks: Sequence[Floats], seed: int, executor: Executor | None
) -> Generator[Floats, None, None]:
    if executor is None:
        yield from (_evaluate_chunk(cost, chunk, seed) for chunk in chunks)
        return
    futures = [executor.submit(_evaluate_chunk, cost, chunk, seed) for chunk in chunks]
    try:
        yield from (future.result() for future in futures)
    finally:
        for future in futures:
            future.cancel()


def _evaluate_chunk(cost: CostFunction, genomes: Floats, seed: int) -> Floats:
    costs = np.asarray(cost(genomes, seed), float).reshape(len(genomes))
    if not np.isfinite(costs).all():
        raise RunError(f"the cost function returned {costs.tolist()}; every cost must be finite")
    return costs


def _make_rng(seed: int, stream: int, generation: int) -> np.random.Generator:
    return np.random.default_rng([seed, stream, generation])


def _derive_seed(seed: int, stream: int, generation: int) -> int:
    return int(_make_rng(seed, stream, generation).integers(2**32))


def _compute_fingerprint(problem: Problem, search: SearchSettings, seed: int) -> str:
    """Hash all that determines the result. The values and their order are a stored format."""
    settings: list[object] = [search.population_size, search.generation_count, search.elite_count]
    settings += [search.select.identity, search.crossover.identity, search.crossover_rate]
    settings += [search.mutate.identity, search.mutate_crossed]
    settings += [search.validation_count, search.chunk_size]
    bounds = [array.tolist() for array in problem.bounds]
    return hashlib.sha256(repr((seed, problem.identity, settings, bounds)).encode()).hexdigest()
