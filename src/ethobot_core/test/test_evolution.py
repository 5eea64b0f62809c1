"""The genetic algorithm, its operators and its checkpoints."""

import dataclasses
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ethobot_core.errors import InputError, RunError
from ethobot_core.evolution import (
    BlendCrossover,
    GaussianMutation,
    GeneBounds,
    Problem,
    SearchSettings,
    SinglePointCrossover,
    StochasticUniformSelection,
    TournamentSelection,
    UniformCrossover,
    UniformMutation,
    evolve,
)


def compute_quadratic(genomes, seed):
    return ((genomes - 1.0) ** 2).sum(axis=1)


def compute_noisy_quadratic(genomes, seed):
    noise = np.random.default_rng(seed).normal(0, 0.1, genomes.shape[1])
    return compute_quadratic(genomes + noise, seed)


BOUNDS = GeneBounds.make_uniform(6, -5, 5)
QUADRATIC = Problem(BOUNDS, compute_quadratic)
NOISY_QUADRATIC = Problem(BOUNDS, compute_noisy_quadratic, compute_quadratic, noisy=True)
SHORT_SEARCH = SearchSettings(12, 6, chunk_size=5, validation_count=2)


def assert_results_equal(actual, expected):
    assert actual.history == expected.history
    assert np.array_equal(actual.genome, expected.genome)
    assert np.array_equal(actual.population, expected.population)


@pytest.mark.parametrize("select", [TournamentSelection(), StochasticUniformSelection()])
@pytest.mark.parametrize(
    "crossover", [SinglePointCrossover(), UniformCrossover(), BlendCrossover()]
)
def test_best_cost_decreases_monotonically_to_minimum(select, crossover):
    mutate = GaussianMutation(0.2, 0.1, 0.95)
    search = SearchSettings(50, 80, select=select, crossover=crossover, mutate=mutate)
    result = evolve(QUADRATIC, search, 0)
    assert result.genome == pytest.approx(np.ones(6), abs=0.1)
    assert result.cost == compute_quadratic(result.genome[None], 0)[0]
    assert np.all(np.diff([generation.best for generation in result.history]) <= 0)


def test_integer_genes_stay_integer_and_in_bounds():
    problem = Problem(GeneBounds.make_uniform(8, -3, 3, is_integer=True), compute_quadratic)
    search = SearchSettings(40, 40, crossover=BlendCrossover(), mutate=UniformMutation(0.05))
    result = evolve(problem, search, 1)
    assert result.cost == 0
    assert set(result.population.flat) <= set(range(-3, 4))


def test_integer_genes_are_sampled_uniformly_including_bounds():
    bounds = GeneBounds.make_uniform(1, 0, 3, is_integer=True)
    genes = bounds.sample_genomes(20_000, np.random.default_rng(0))[:, 0]
    assert np.bincount(genes.astype(int)) / 20_000 == pytest.approx([0.25] * 4, abs=0.01)


def test_single_point_crossover_switches_parent_once():
    rng = np.random.default_rng(0)
    children = SinglePointCrossover()(np.zeros((200, 5)), np.ones((200, 5)), rng)
    assert np.all(np.diff(children) >= 0)
    assert set(children.sum(axis=1)) == {1, 2, 3, 4}


def test_result_has_lowest_validation_cost_of_all_generations():
    def negate_cost(genomes, seed):
        return -compute_quadratic(genomes, seed)

    result = evolve(dataclasses.replace(QUADRATIC, validation=negate_cost), SHORT_SEARCH, 0)
    assert result.cost == min(generation.validation for generation in result.history)
    assert result.cost == negate_cost(result.genome[None], 0)[0] < -result.history[-1].best


def test_initial_genomes_enter_population():
    problem = dataclasses.replace(QUADRATIC, initial_genomes=np.ones((1, 6)))
    assert evolve(problem, SHORT_SEARCH, 0).cost == 0


def test_result_depends_on_seed_but_not_on_worker_count():
    serial = evolve(NOISY_QUADRATIC, SHORT_SEARCH, 3)
    for worker_count in (1, 3):
        with ThreadPoolExecutor(worker_count) as executor:
            assert_results_equal(evolve(NOISY_QUADRATIC, SHORT_SEARCH, 3, executor), serial)
    assert evolve(NOISY_QUADRATIC, SHORT_SEARCH, 4).history != serial.history


@pytest.mark.parametrize("problem", [QUADRATIC, NOISY_QUADRATIC])
@pytest.mark.parametrize("call_count", [0, 1, 3, 7, 11])
def test_resume_gives_same_result_without_repeating_evaluations(problem, call_count, tmp_path):
    calls = []

    def run_search(max_calls=None, checkpoint=None):
        def record_call(genomes, seed):
            if len(calls) == max_calls:
                raise KeyboardInterrupt
            calls.append(genomes.tolist())
            return problem.cost(genomes, seed)

        recorded_problem = dataclasses.replace(problem, cost=record_call)
        return evolve(recorded_problem, SHORT_SEARCH, 5, checkpoint=checkpoint)

    expected_result = run_search()
    expected_calls = calls.copy()
    calls.clear()
    with pytest.raises(KeyboardInterrupt):
        run_search(call_count, tmp_path / "checkpoint.json")
    assert_results_equal(run_search(checkpoint=tmp_path / "checkpoint.json"), expected_result)
    assert calls == expected_calls


@pytest.mark.parametrize(
    ("operators", "stored_fingerprint"),
    [
        ({}, "9f7df8148f8a"),
        ({"select": StochasticUniformSelection(), "crossover": BlendCrossover()}, "c8f1ecefa97c"),
        ({"crossover": SinglePointCrossover(), "mutate": UniformMutation()}, "c297dd9741ed"),
    ],
)
def test_fingerprint_matches_release_0_1_0(operators, stored_fingerprint, tmp_path):
    path = tmp_path / "checkpoint.json"
    evolve(QUADRATIC, dataclasses.replace(SHORT_SEARCH, **operators), 0, checkpoint=path)
    assert json.loads(path.read_text())["fingerprint"].startswith(stored_fingerprint)


def test_mismatched_or_corrupt_checkpoint_is_rejected_and_preserved(tmp_path):
    path = tmp_path / "checkpoint.json"
    evolve(QUADRATIC, SHORT_SEARCH, 0, checkpoint=path)
    text = path.read_text()
    with pytest.raises(InputError, match="another seed, settings or data"):
        evolve(dataclasses.replace(QUADRATIC, identity="other"), SHORT_SEARCH, 0, checkpoint=path)
    assert path.read_text() == text
    path.write_text(text[:200])
    with pytest.raises(InputError, match="corrupt"):
        evolve(QUADRATIC, SHORT_SEARCH, 0, checkpoint=path)


def test_nan_cost_raises_run_error():
    with pytest.raises(RunError, match="finite"):
        evolve(Problem(BOUNDS, lambda genomes, seed: genomes[:, 0] * np.nan), SHORT_SEARCH, 0)
