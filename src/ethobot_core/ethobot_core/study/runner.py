"""Running every condition of a study on the same seeds, on any executor."""

import contextlib
import dataclasses
import functools
import logging
import math
import queue
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, Future
from typing import Any, NamedTuple

import numpy as np

from ethobot_core.config import AnyConfig, Config
from ethobot_core.errors import EthobotError, InputError, RunError
from ethobot_core.experiment import Condition, Experiment, Outcome
from ethobot_core.experiment.trial import Trial, TrialStoppedError
from ethobot_core.progress import make_progress_bar
from ethobot_core.study.checkpoint import StudyCheckpoint
from ethobot_core.study.design import list_seeds, make_condition_config, make_key_columns
from ethobot_core.study.executors import count_usable_cores, is_killed_worker_error, open_executor
from ethobot_core.study.isolation import ProcessPool, WorkerLostError
from ethobot_core.types import Row

_MAX_BATCH_SIZE = 16
_MIN_BATCHES_PER_CORE = 8
# In simulated time. An interrupt waits for the running batches and then discards them.
_MAX_BATCH_DURATION_S = 1600.0
_logger = logging.getLogger("ethobot.study")

_TraceFunction = Callable[[Trial[Any]], Any] | None
_OutcomesBySeed = dict[int, Outcome]


class _Job(NamedTuple):
    condition_index: int
    seeds: Sequence[int]


class ControllerProcesses(ProcessPool):
    """The processes that run users' controllers. Several studies can share them."""

    def __init__(self) -> None:
        super().__init__()
        self._obstacles: dict[str, str] = {}

    def is_interpreted(self, experiment: Experiment[Any], config: Config) -> bool:
        """Compile a controller once, before its trials, and log why if it does not compile."""
        name = config.controller
        if name not in self._obstacles:
            probe = functools.partial(experiment.find_compile_obstacle, config)
            try:
                if obstacle := self.run_job(probe, config.timeout):
                    _logger.info("%s runs in Python, not compiled: %s", name, obstacle)
            except RunError as error:
                obstacle = str(error)  # The trials report it.
            self._obstacles[name] = obstacle
        return bool(self._obstacles[name])


def run_study(
    experiment: Experiment[AnyConfig],
    config: AnyConfig,
    conditions: Sequence[Condition],
    trial_count: int,
    executor: Executor | None = None,
    *,
    configs: Sequence[AnyConfig] | None = None,
    checkpoint: StudyCheckpoint | None = None,
    run_on_graph: Callable[[int, AnyConfig], Trial[AnyConfig]] | None = None,
    processes: ControllerProcesses | None = None,
    check_inputs: Callable[[], None] = lambda: None,
) -> dict[str, list[Outcome]]:
    """Return `trial_count` outcomes per condition label, for seeds from `config.seed` upward.

    A failed trial's row has `completed` false and an `error`. `configs` are the conditions'
    configs, if already resolved. `executor` (default: one thread per core) runs the `fast` trials,
    each thread in a process of its own if `experiment.needs_process`. All other trials run in this
    thread, through `run_on_graph(condition_index, config)`.
    """
    seeds, indices = list_seeds(config, len(conditions), trial_count), range(len(conditions))
    configs = configs or [make_condition_config(experiment, config, c) for c in conditions]
    finished = checkpoint.read_outcomes() if checkpoint else {}
    pending = [[seed for seed in seeds if (index, seed) not in finished] for index in indices]
    total = len(seeds) * len(conditions)
    with contextlib.ExitStack() as stack:
        bar = stack.enter_context(make_progress_bar(total, "study", "trial"))
        bar.update(total - sum(map(len, pending)))
        pool = executor or stack.enter_context(open_executor())
        processes = processes or stack.enter_context(contextlib.closing(ControllerProcesses()))

        def store_outcomes(index: int, outcomes: _OutcomesBySeed, *, is_final: bool) -> None:
            check_inputs()
            finished.update({(index, seed): outcome for seed, outcome in outcomes.items()})
            if checkpoint and is_final:
                checkpoint.append_outcomes(index, outcomes)
            bar.update(len(outcomes))

        def submit_job(job: _Job) -> Future[_OutcomesBySeed]:
            index, trace = job.condition_index, conditions[job.condition_index].trace
            run = functools.partial(_run_batch, experiment, configs[index], job.seeds, trace)
            if index in isolated:
                return pool.submit(processes.run_job, run, configs[index].timeout)
            return pool.submit(run)

        fast_seeds = {i: pending[i] for i in indices if not configs[i].needs_ros}
        isolated = {index for index in fast_seeds if experiment.needs_process(configs[index])}
        unfinished = (index for index in sorted(isolated) if pending[index])
        interpreted = {i for i in unfinished if processes.is_interpreted(experiment, configs[i])}
        results = _run_jobs(_make_jobs(fast_seeds, configs, interpreted), submit_job)
        for job, outcomes, is_final in stack.enter_context(contextlib.closing(results)):
            store_outcomes(job.condition_index, outcomes, is_final=is_final)
        for index in (index for index in indices if index not in fast_seeds):
            if run_on_graph is None:
                raise InputError("trials on the ROS graph need `ethobot study`")
            run, trace = functools.partial(run_on_graph, index), conditions[index].trace
            for seed in pending[index]:
                outcome = _run_trial(experiment, run, configs[index], seed, trace)
                # Such a failure may be transient, so a resumed study retries the trial.
                store_outcomes(index, {seed: outcome}, is_final=bool(outcome.row["completed"]))
    varied_keys = list(dict.fromkeys(key for condition in conditions for key in condition.changes))
    by_label: dict[str, list[Outcome]] = {}
    for index, cells in enumerate(make_key_columns(configs, varied_keys)):
        label = conditions[index].label
        for seed in seeds:
            row, trace = finished[index, seed]
            row = {"condition": label, **cells, "seed": seed} | row
            by_label.setdefault(label, []).append(Outcome(row, trace))
    return by_label


def _make_jobs(
    seeds_by_condition: dict[int, list[int]], configs: Sequence[Config], interpreted: set[int]
) -> list[_Job]:
    total = sum(map(len, seeds_by_condition.values()))
    max_size = max(1, min(_MAX_BATCH_SIZE, total // (_MIN_BATCHES_PER_CORE * count_usable_cores())))
    jobs = []
    for index, seeds in seeds_by_condition.items():
        size = min(max_size, math.ceil(_MAX_BATCH_DURATION_S / configs[index].duration))
        if index in interpreted:
            size = 1  # Too slow to gain from batching.
        jobs += [(i, _Job(index, seeds[i : i + size])) for i in range(0, len(seeds), size)]
    # Interleave the conditions, so that an invalid config fails the study early.
    return [job for _, job in sorted(jobs)]


def _run_jobs(
    jobs: Sequence[_Job], submit_job: Callable[[_Job], Future[_OutcomesBySeed]]
) -> Generator[tuple[_Job, _OutcomesBySeed, bool], None, None]:
    """Yield each job on completion, with its outcomes and whether they are final.

    The loss of a worker may be transient, so a resumed study retries that trial.
    """
    completed: queue.SimpleQueue[Future[_OutcomesBySeed]] = queue.SimpleQueue()
    running: dict[Future[_OutcomesBySeed], _Job] = {}

    def start_job(job: _Job) -> None:
        future = submit_job(job)
        running[future] = job
        future.add_done_callback(completed.put)

    try:
        for job in jobs:
            start_job(job)
        while running:
            job = running.pop(future := completed.get())
            is_lost = isinstance(error := future.exception(), WorkerLostError)
            if not (is_lost or is_killed_worker_error(error)):
                yield job, future.result(), True
            elif len(job.seeds) == 1:
                reason = str(error) if is_lost else "every worker that ran this trial died"
                yield job, {job.seeds[0]: _make_failure(reason)}, False
            else:
                for seed in job.seeds:
                    start_job(_Job(job.condition_index, [seed]))
    finally:
        for future in running:
            future.cancel()


def _run_batch(
    experiment: Experiment[Any], config: Config, seeds: Sequence[int], trace: _TraceFunction
) -> _OutcomesBySeed:
    simulate = experiment.simulate_batch(config, seeds)
    return {seed: _run_trial(experiment, simulate, config, seed, trace) for seed in seeds}


def _run_trial(
    experiment: Experiment[AnyConfig],
    run: Callable[[AnyConfig], Trial[AnyConfig]],
    config: AnyConfig,
    seed: int,
    trace: _TraceFunction,
) -> Outcome:
    trial = None
    try:
        trial = run(dataclasses.replace(config, seed=seed))
        row = _score_trial(experiment, trial)
        return Outcome(row | {"completed": True}, trace(trial) if trace else None)
    except TrialStoppedError as stop:
        failure = _make_failure(str(stop))
        # As in `run`, the row has the scores up to the stop, unless too few ticks precede it.
        with contextlib.suppress(Exception):
            if stop.trial is not None:
                return Outcome(_score_trial(experiment, stop.trial) | failure.row, None)
        return failure
    except Exception as error:
        if trial is None and isinstance(error, InputError):
            raise  # The config is invalid for every seed.
        return _make_failure(str(error) if isinstance(error, EthobotError) else repr(error))


def _score_trial(experiment: Experiment[Any], trial: Trial[Any]) -> Row:
    return {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in experiment.score(trial).items()
    }


def _make_failure(error: str) -> Outcome:
    return Outcome({"completed": False, "error": error}, None)
