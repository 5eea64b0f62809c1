"""Times fuzzy inference against scikit-fuzzy, and one control period for growing teams."""

import time
import timeit
import warnings
from collections.abc import Callable

import numpy as np
from skfuzzy import control

from gfs_cable.config import RATE_HZ
from gfs_cable.controllers import fuzzy
from gfs_cable.controllers.limiter import make_limiter
from gfs_cable.experiment import EXPERIMENT
from gfs_cable.fuzzy.genome import GENE_BOUNDS, decode_genome
from gfs_cable.fuzzy.inference import evaluate
from gfs_cable.fuzzy.rule_base import RuleBase
from gfs_cable.fuzzy.scikit import to_control_system
from gfs_cable.model import load_rule_base
from gfs_cable.training.batch import Batch


def measure_cpu_time(function: Callable[[], object], repeat_count: int = 3) -> float:
    """Return the minimum CPU time in s, after a warm-up call that compiles the kernels."""
    function()
    return min(timeit.repeat(function, timer=time.process_time, repeat=repeat_count, number=1))


def measure_inference(label: str, rule_base: RuleBase) -> None:
    spans = [variable.high for variable in rule_base.inputs]
    inputs = np.random.default_rng(0).uniform(-1, 1, (1_000_000, 4)) * spans
    # scikit-fuzzy has no output for an array in which any row fires no rule.
    sample = inputs[:20_000][evaluate(rule_base, inputs[:20_000]) != 0][:2000]
    simulation = control.ControlSystemSimulation(to_control_system(rule_base, 101), cache=False)

    def run_skfuzzy() -> None:
        for variable, values in zip(rule_base.inputs, sample.T, strict=True):
            simulation.input[variable.name] = values
        simulation.compute()

    skfuzzy_s = measure_cpu_time(run_skfuzzy, 2) / len(sample)
    ethobot_s = measure_cpu_time(lambda: evaluate(rule_base, inputs), 5) / len(inputs)
    difference = np.abs(simulation.output["voltage"] - evaluate(rule_base, sample))
    print(
        f"{label:18} ethobot {ethobot_s * 1e9:5.1f} ns  scikit-fuzzy {skfuzzy_s * 1e6:5.1f} µs  "
        f"{skfuzzy_s / ethobot_s:6.0f} times  (median difference {np.median(difference):.3f} V)"
    )


def measure_control_period(team_size: int) -> None:
    config = EXPERIMENT.config({"robots": team_size, "topology": "asymmetric", "duration": 5})
    batch = Batch([config] * max(1, 100 // team_size), np.random.default_rng(0))
    limiter = make_limiter(config.plant, config.limits, config.surge)
    params = fuzzy.make_params(load_rule_base(), limiter)
    tick_count = np.sum(config.duration - batch.run(fuzzy.LAW, params).remaining_s) * RATE_HZ
    tick_s = measure_cpu_time(lambda: batch.run(fuzzy.LAW, params)) / tick_count
    print(
        f"{team_size:5} robots  {tick_s * 1e6:7.2f} µs per control period  "
        f"{tick_s / team_size * 1e9:4.0f} ns per robot"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)
    measure_inference("shipped model", load_rule_base())
    for seed in range(3):
        genome = GENE_BOUNDS.sample_genomes(1, np.random.default_rng(seed))[0]
        measure_inference(f"random genome {seed}", decode_genome(genome))
    for size in (10, 30, 100, 300, 1000):
        measure_control_period(size)
