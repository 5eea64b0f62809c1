"""Runs a report's rendering jobs on several cores."""

import contextlib
import multiprocessing
from collections.abc import Callable, Sequence

from ethobot_core.processes import ChildProcess, fork_process
from ethobot_core.study.executors import count_usable_cores

_MAX_PROCESSES = 8


def run_in_parallel(jobs: Sequence[Callable[[], object]]) -> None:
    """Run jobs whose only effect is to write files, starting them in order.

    Matplotlib holds the GIL and a figure's closures cannot be pickled, so the workers are forked.
    A worker exits when no job is left, even if this process has died.
    """
    context = multiprocessing.get_context("fork")
    next_index = context.Value("i", 0)
    completed_flags = context.RawArray("b", len(jobs))

    def run_pending_jobs() -> None:
        while True:
            with next_index.get_lock():
                index, next_index.value = next_index.value, next_index.value + 1
            if index >= len(jobs):
                return
            jobs[index]()
            completed_flags[index] = True

    def run_worker() -> None:
        with contextlib.suppress(Exception):
            run_pending_jobs()

    worker_count = min(count_usable_cores(), len(jobs), _MAX_PROCESSES) - 1
    workers: list[ChildProcess] = []
    try:
        workers.extend(fork_process("report", run_worker) for _ in range(worker_count))
        run_pending_jobs()
        for worker in workers:
            worker.wait()
    finally:
        for worker in workers:
            if worker.exit_code is None:
                worker.stop()
    # A job that failed in a worker is repeated here, so that its exception reaches the caller.
    for job, is_completed in zip(jobs, completed_flags, strict=True):
        if not is_completed:
            job()
