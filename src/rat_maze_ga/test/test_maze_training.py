"""The policies, their training, the paper's study and the C export."""

import dataclasses
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ethobot.cli.main import main
from ethobot_core.bags import read_signals
from ethobot_core.errors import RunError
from ethobot_core.experiment import AnalysisRequest
from ethobot_core.graph.controller import load_team
from ethobot_core.kernels.rng import make_rng
from ethobot_core.types import Signal
from rat_maze_ga.analysis.cycles import find_cycle_length, find_cycles
from rat_maze_ga.analysis.metrics import analyze_trial
from rat_maze_ga.analysis.readers import read_animal
from rat_maze_ga.analysis.reference_data import MODELS_DIRECTORY, load_shipped_rats, summarize_group
from rat_maze_ga.analysis.transition_counts import (
    EXIT_COUNT,
    compute_dwell_distribution,
    compute_statistics,
)
from rat_maze_ga.analysis.visits import Visits
from rat_maze_ga.channels import INTERNALS, make_genome_channel
from rat_maze_ga.config import MazeConfig
from rat_maze_ga.controllers import elman, stochastic
from rat_maze_ga.controllers.policy import ROBOT_NUMBER, Observation, make_robot_settings
from rat_maze_ga.experiment import EXPERIMENT
from rat_maze_ga.model import WEIGHT_COUNTS, load_weights
from rat_maze_ga.report.model_comparison import summarize_fit
from rat_maze_ga.simulation.compiled_trial import run_compiled_trial
from rat_maze_ga.simulation.grid import GridSimulator
from rat_maze_ga.training.fit import fit_controller
from rat_maze_ga.training.markov import IS_VALID_EXIT, fit_markov_chain
from rat_maze_ga.training.paper import PaperObjective

RATS = load_shipped_rats(has_walls=True)

C_TEST_PROGRAM = """
#include <stdio.h>
#include "rat_network.h"
int main(void) {
    unsigned long long seed;
    int area, previous, heading, bits;
    rat_state state;
    if (scanf("%llu", &seed) != 1) return 1;
    rat_begin(&state, seed);
    while (scanf("%d %d %d %d", &area, &previous, &heading, &bits) == 4) {
        const uint8_t walls[4] = {bits & 1, bits >> 1 & 1, bits >> 2 & 1, bits >> 3 & 1};
        printf("%d\\n", rat_decide(&state, area, previous, heading, walls));
    }
    return 0;
}
"""


def make_config(**keys):
    return EXPERIMENT.config(keys)


def simulate_group(config, weights, trial_count=1000):
    seeds = range(10_000, 10_000 + trial_count)
    return summarize_group(GridSimulator(config).simulate_visits(weights, 300.0, seeds))


def make_random_inputs(count):
    """Return rows of area, previous area, heading and a bit mask of the four walls."""
    return np.random.default_rng(0).integers((21, 21, 4, 16), size=(count, 4))


def compute_actions(config, weights, inputs):
    law, params, (state,) = load_team([make_robot_settings(config, weights)])
    actions = []
    for area, previous, heading, wall_bits in inputs.tolist():
        walls = tuple(bool(wall_bits >> side & 1) for side in range(4))
        observation = Observation(area, previous, heading, walls)
        actions.append(law.call(params, state, observation, params.step_s))
    return actions


def test_elman_network_matches_matrix_formulation():
    weights = np.random.default_rng(3).integers(-128, 128, 72)
    hidden_weights, output_weights = weights[:60].reshape(5, 12), weights[60:].reshape(2, 6)
    inputs, context, expected = make_random_inputs(300), np.zeros(5), []
    for area, previous, _, wall_bits in inputs:
        external = [*(10 * (wall_bits >> np.arange(4) & 1)), area + 1, previous + 1, *[0] * 5, 10]
        recurrent = np.trunc(hidden_weights[:, 6:11] @ context / 128)
        context = np.clip(hidden_weights @ external + recurrent, -32767, 32767)
        expected.append((output_weights @ [*context, 1280] > 0) @ [2, 1])
    config = make_config(controller="paper")
    assert compute_actions(config, weights.astype(float), inputs) == expected
    assert len(set(expected)) > 1


def test_model_weight_counts_match_networks():
    assert WEIGHT_COUNTS.keys() == MazeConfig.CONTROLLERS.keys()
    assert WEIGHT_COUNTS["paper"] == elman.WEIGHT_COUNT
    assert WEIGHT_COUNTS["stochastic"] == WEIGHT_COUNTS["markov"] == stochastic.WEIGHT_COUNT


@pytest.mark.parametrize(
    ("preset", "gene_count", "expected"),
    [("standard", 72, (60, 0.028, 0.2)), ("open", 48, (20, 0.01, 0.4))],
)
def test_presets_match_paper(preset, gene_count, expected):
    objective = PaperObjective(make_config(controller="paper", preset=preset), RATS)
    search = objective.make_search_settings()
    assert len(objective.bounds.low) == gene_count
    assert (search.population_size, search.mutate.rate, search.crossover_rate) == expected


@pytest.mark.parametrize(("move_count", "factor"), [(29, 1 / 3), (30, 1)])
def test_idle_individual_gets_one_third_of_fitness(move_count, factor):
    objective = PaperObjective(make_config(controller="paper"), RATS)
    visits = Visits(np.arange(move_count + 1) % 2, np.linspace(0, 300, move_count + 2), True)
    counts = visits.count_transitions()
    fitness = objective.to_fitness(objective.compute_costs(counts[None, None]))
    assert fitness == pytest.approx(factor / (1 + RATS.compute_error(compute_statistics(counts))))


def test_paper_evolution_improves_monotonically_and_reproduces_shipped_model():
    config = make_config(controller="paper")
    result = fit_controller(config, RATS)
    best, median = result.fitness.T
    assert result.evaluation_count == 600
    assert (np.diff(best) >= 0).all()
    assert median[-1] > 2 * median[0]
    assert result.weights.tolist() == load_weights(config).tolist()


def test_shipped_stochastic_model_meets_fit_targets():
    config = MazeConfig()
    group = simulate_group(config, load_weights(config))
    fit = summarize_fit(RATS, group)
    assert fit["error"] <= 0.25
    assert fit["spread"] >= 0.7
    assert fit["reversal_rate"] == pytest.approx(fit["animals_reversal_rate"], abs=0.05)
    expected_dwells = compute_dwell_distribution(RATS.counts)
    assert compute_dwell_distribution(group.counts) == pytest.approx(expected_dwells, abs=0.03)
    assert find_cycles(config, load_weights(config)).lengths == []


def test_stochastic_fit_does_not_depend_on_executor():
    config = make_config(evolution={"population": 12, "generations": 2})
    serial = fit_controller(config, RATS)
    with ThreadPoolExecutor(2) as executor:
        assert fit_controller(config, RATS, executor).weights.tolist() == serial.weights.tolist()
    assert RATS.compute_error(simulate_group(config, serial.weights).mean) < 0.25


def test_markov_fit_recovers_generating_log_odds():
    config = make_config(controller="markov")
    group = simulate_group(config, load_weights(config), 2000)
    expected = load_weights(config)[: stochastic.TRAIT_OFFSET]
    actual = fit_markov_chain(group)[: stochastic.TRAIT_OFFSET]
    is_well_sampled = (group.counts[:, :EXIT_COUNT] > 3).ravel() & (expected < 2)
    assert actual[is_well_sampled] == pytest.approx(expected[is_well_sampled], abs=0.1)


def test_markov_fit_smooths_states_without_observed_exits():
    group = summarize_group([Visits(np.array([0, 6]), np.array([0.0, 1.0, 60.0]), True)])
    log_odds = fit_markov_chain(group)[: stochastic.TRAIT_OFFSET].reshape(IS_VALID_EXIT.shape)
    assert (log_odds[IS_VALID_EXIT] > -stochastic.MAX_LOG_ODDS).all()


@pytest.mark.parametrize(
    ("tail", "expected"), [([1, 2, 1, 0] * 30, 4), ([], 0), ([1, 0] * 50 + [6, 0] * 2, None)]
)
def test_find_cycle_length_returns_period(tail, expected):
    areas = np.array([0, 6, 0, *tail])
    times = np.append(np.arange(len(areas)), len(areas) + 9.0)
    assert find_cycle_length(Visits(areas, times, True)) == expected


def test_shipped_summary_matches_recorded_rats(data):
    directory = data / "maze/rats_ethovision"
    request = AnalysisRequest(MazeConfig(), frozenset(), directory / "arena.yaml")
    trials = [read_animal(path, request) for path in directory.glob("*.xlsx")]
    rats = summarize_group([analyze_trial(trial).visits for trial in trials])
    assert rats.counts == pytest.approx(RATS.counts, abs=1e-4)
    assert rats.sd == pytest.approx(RATS.sd, abs=1e-4)


def test_train_fits_user_data_instead_of_shipped_rats(data, tmp_path, read_rows):
    mice, output = data / "maze/mice_csv", tmp_path / "out"
    options = [f"--data={mice}", f"--arena={mice / 'arena.yaml'}", f"--out={output}"]
    options.append("--set=evolution={population: 6, generations: 2, check_trials: 10}")
    assert main(["train", "maze", *options]) == 0
    summary = json.loads((output / "summary.json").read_text())
    assert (summary["animals"], summary["falls"]) == (5, 0)
    assert summary["fit"]["grid"]["error"] < 0.25
    assert len(read_rows(output / "trials.csv")) == 10
    assert "only 5 animals" in (output / "report.html").read_text()
    config = make_config(model=output / "model.json")
    assert RATS.compute_error(simulate_group(config, load_weights(config)).mean) > 0.5


def test_study_compares_controllers_with_rats(tmp_path):
    assert main(["study", "maze", "--trials", "30", "--out", str(tmp_path / "out")]) == 0
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["fit"]["stochastic"]["error"] < summary["fit"]["paper"]["error"] / 2
    assert summary["cycles"]["paper"]["by_moves"]
    assert not summary["cycles"]["stochastic"]["by_moves"]


def test_study_of_model_uses_its_animals_and_reports_scaling(tmp_path):
    model = json.loads((MODELS_DIRECTORY / "markov.json").read_text())
    model["animals"]["count"] = 7
    (tmp_path / "model.json").write_text(json.dumps(model))
    options = [f"--set=model={tmp_path / 'model.json'}", "--set=duration=60", "--trials=5"]
    assert main(["study", "maze", *options, "--out", str(tmp_path / "out")]) == 0
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert list(summary["fit"]) == ["markov"]
    assert "7 animals" in summary["result"]
    assert "300 s, scaled to 60 s" in summary["result"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"weights": [1, 2]}, "needs 72 weights"),
        ({"weights": [0.5] * 72}, "integers"),
        ({"animals": 3}, "damaged"),
    ],
)
def test_invalid_model_is_rejected(refused, tmp_path, overrides, message):
    content = json.loads((MODELS_DIRECTORY / "paper.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(content | overrides))
    assert message in refused("export", tmp_path / "model.json")


@pytest.mark.parametrize("name", ["paper", "paper_open", "stochastic", "markov"])
def test_exported_header_chooses_same_actions(tmp_path, name):
    compiler = shutil.which("cc") or pytest.skip("no C compiler")
    model, output = MODELS_DIRECTORY / f"{name}.json", tmp_path / "out"
    assert main(["export", str(model), "--out", str(output)]) == 0
    (output / "main.c").write_text(C_TEST_PROGRAM)
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
    subprocess.run([compiler, *flags, "main.c", "-o", "main", "-lm"], cwd=output, check=True)
    config, inputs = make_config(model=model, seed=1), make_random_inputs(3000)
    stdin = " ".join(map(str, [*make_rng(config.seed, ROBOT_NUMBER), *inputs.ravel()]))
    stdout = subprocess.check_output([output / "main"], input=stdin, text=True)
    expected = compute_actions(config, load_weights(config), inputs)
    assert list(map(int, stdout.split())) == expected
    assert len(set(expected)) > 1


class FaultInjectingRunner:
    """Runs trials in the compiled loop, and injects `faults` by call number, counted from 1."""

    def __init__(self, faults):
        self.faults, self.call_count = faults, 0

    def __call__(self, config):
        self.call_count += 1
        fault = self.faults.get(self.call_count)
        if fault == "timeout":
            raise RunError("/rat/controller timed out")
        if fault == "truncated":
            trial = run_compiled_trial(dataclasses.replace(config, duration=5))
            return dataclasses.replace(trial, config=config)
        trial = run_compiled_trial(config)
        if fault == "no_genome":
            time, values = trial.signals[INTERNALS.topic]
            return dataclasses.replace(trial, signals={INTERNALS.topic: Signal(time, 0 * values)})
        return trial


def test_failed_robot_trial_is_retried_or_pauses_training_and_is_never_scored(tmp_path):
    noise_keys = ("slip", "wheel_error", "floor_noise", "placement_error", "heading_error")
    evolution = {"population": 4, "generations": 2}
    config = make_config(
        controller="paper", evolution=evolution, plant=dict.fromkeys(noise_keys, 0)
    )
    reference_runner = FaultInjectingRunner({})
    expected = fit_controller(config, RATS, run_trial=reference_runner)

    checkpoint = tmp_path / "checkpoint.json"
    faults = {1: "no_genome", 3: "truncated"} | dict.fromkeys((4, 7, 8, 9), "timeout")
    with pytest.raises(RunError, match="paused after 3 failed trials"):
        fit_controller(config, RATS, None, checkpoint, FaultInjectingRunner(faults))
    resumed_runner = FaultInjectingRunner({})
    resumed = fit_controller(config, RATS, None, checkpoint, resumed_runner)
    assert resumed_runner.call_count == reference_runner.call_count - 3
    assert resumed.fitness.tolist() == expected.fitness.tolist()
    assert resumed.weights.tolist() == expected.weights.tolist()


def test_training_on_ros_graph_publishes_every_genome(ethobot, tmp_path):
    pytest.importorskip("rclpy")
    evolution = {"population": 4, "generations": 1, "check_trials": 2}
    config_path, output = tmp_path / "config.yaml", tmp_path / "out"
    config_path.write_text(
        json.dumps({"controller": "paper", "duration": 4, "evolution": evolution})
    )
    ethobot("train", "maze", "--backend", "fast", "--config", config_path, "--out", output)
    channel = make_genome_channel(elman.WEIGHT_COUNT)
    genomes = [
        read_signals(trial / "bag", {channel.topic: channel})[channel.topic].values[0].tolist()
        for trial in sorted((output / "trials").iterdir())
    ]
    assert len({tuple(genome) for genome in genomes}) == len(genomes) == 4
    assert json.loads((output / "model.json").read_text())["weights"] in genomes
