"""Measure each experiment's study throughput, in trials per second, on one thread and on two.

The control is hashing, which releases the GIL, and so shows the machine's best possible speed-up.
"""

import functools
import hashlib
import tempfile
import time
from pathlib import Path

from ethobot.registry import list_experiments, load_experiment
from ethobot_core.study import make_factorial_conditions, run_study
from ethobot_core.study.checkpoint import StudyCheckpoint
from ethobot_core.study.executors import open_executor

# On one thread. With too few of the long `rats` trials, the last one leaves a thread idle.
ROUND_DURATION_S = 3.0
ROUND_COUNT = 3


def run_default_study(experiment, executor, trial_count):
    """Run `trial_count` default trials with a checkpoint, as `ethobot study` does."""
    config = experiment.config_type()
    conditions = make_factorial_conditions(config)
    with tempfile.TemporaryDirectory() as directory:
        checkpoint = StudyCheckpoint(Path(directory), {})
        (outcomes,) = run_study(
            experiment, config, conditions, trial_count, executor, checkpoint=checkpoint
        ).values()
    assert all(outcome.row["completed"] for outcome in outcomes)


def hash_blocks(executor, block_count, block=bytes(4_000_000)):
    list(executor.map(hashlib.sha512, [block] * block_count))


def measure_throughput(workload, thread_count, trial_count):
    with open_executor(threads=thread_count) as executor:
        start_s = time.perf_counter()
        workload(executor, trial_count)
        return trial_count / (time.perf_counter() - start_s)


def main():
    workloads = {
        name: functools.partial(run_default_study, load_experiment(name))
        for name in list_experiments()
    }
    for name, workload in (workloads | {"control": hash_blocks}).items():
        measure_throughput(workload, 1, 1)  # Warm-up.
        trial_count = 2 * max(2, round(ROUND_DURATION_S * measure_throughput(workload, 1, 4) / 2))
        rounds = [
            [measure_throughput(workload, thread_count, trial_count) for thread_count in (1, 2)]
            for _ in range(ROUND_COUNT)
        ]
        single, dual = map(max, zip(*rounds, strict=True))
        print(f"{name:8} {single:7.1f}/s on 1 thread, {dual:7.1f}/s on 2: {dual / single:.2f}x")


if __name__ == "__main__":
    main()
