"""Worker processes for a user's controller, which may hang, crash or exit.

A pool's worker is a new interpreter. Unlike `multiprocessing`, it does not import the caller's
`__main__`, so a script needs no guard. Unlike a fork, it inherits no locked mutex.
"""

import contextlib
import functools
import multiprocessing
import os
import pickle
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from ethobot_core.errors import RunError
from ethobot_core.io.streams import tolerate_closed_streams
from ethobot_core.processes import can_fork_safely, fork_process, spawn_process
from ethobot_core.watchdog import USER_CALLS, CallWatchdog

Result = TypeVar("Result")

_POLL_PERIOD_S = 0.1


class WorkerLostError(RunError):
    """A worker process exited during a job, or was killed after a timeout."""


class ProcessPool:
    """Runs each caller's job in an idle worker, and starts one if none is idle.

    The calling threads determine the parallelism. On a Dask worker, a pickled pool becomes the
    pool of that process.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._workers: set[_Worker] = set()
        self._idle_workers: list[_Worker] = []
        self._is_closed = False

    def __reduce__(self) -> tuple[Callable[[], "ProcessPool"], tuple[()]]:
        return _get_process_pool, ()

    def run_job(self, job: Callable[[], Result], timeout_s: float) -> Result:
        """Call `job` in a worker process.

        Args:
            job: A function that cloudpickle can serialize, as can its result.
            timeout_s: The time allowed for each call into the user's code, not for the whole job.

        Returns:
            The job's result.

        Raises:
            WorkerLostError: The process exited, or a call timed out. Exceptions of `job` propagate.
        """
        with self._lock:
            if self._is_closed:
                raise WorkerLostError("the process pool is closed")
            worker = self._idle_workers.pop() if self._idle_workers else _Worker()
            self._workers.add(worker)
        try:
            result, error = worker.run_job(job, timeout_s)
        except BaseException:
            self._discard_worker(worker)
            raise
        with self._lock:
            self._idle_workers.append(worker)
        if error:
            raise error
        return result

    def close(self) -> None:
        """Kill every worker, which also ends the calls of `run_job` in other threads."""
        with self._lock:
            self._is_closed = True
            for worker in self._workers:
                worker.process.stop()
            idle_workers, self._idle_workers = self._idle_workers, []
        for worker in idle_workers:
            self._discard_worker(worker)

    def _discard_worker(self, worker: "_Worker") -> None:
        with self._lock:
            self._workers.remove(worker)
        worker.close()


def run_isolated(job: Callable[[], Result], timeout_s: float) -> Result:
    """Call `job` in a process of its own. See `ProcessPool.run_job`."""
    # A fork starts seconds sooner than a new interpreter.
    with contextlib.closing(_Worker(fork=can_fork_safely())) as worker:
        result, error = worker.run_job(job, timeout_s)
    if error:
        raise error
    return result


@functools.cache
def _get_process_pool() -> ProcessPool:
    return ProcessPool()


class _Worker:
    def __init__(self, *, fork: bool = False) -> None:
        name, self._watchdog = "the controller's process", CallWatchdog()
        self._connection, child_connection = multiprocessing.Pipe()
        with child_connection:
            descriptors = child_connection.fileno(), self._watchdog.file_descriptor
            if fork:
                serve_jobs = functools.partial(_serve_jobs, *descriptors)
                self.process = fork_process(name, serve_jobs, kill_with_parent=True)
                return
            self.process = spawn_process(
                name,
                [sys.executable, "-P", "-c", f"import {__name__} as m; m._serve_jobs{descriptors}"],
                env={
                    "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
                    # There is one worker per core already.
                    "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1"),
                },
                pass_fds=descriptors,
            )

    def run_job(self, job: Callable[[], Result], timeout_s: float) -> tuple[Result, Exception]:
        with contextlib.suppress(EOFError, ConnectionError):
            self._connection.send_bytes(_serialize(job))
            # A child of the worker may keep the socket open, so EOF alone is not sufficient.
            while self.process.exit_code is None:
                if self._connection.poll(_POLL_PERIOD_S):
                    reply: tuple[Result, Exception] = self._connection.recv()
                    return reply
                if self._watchdog.measure_call_duration() > timeout_s:
                    raise WorkerLostError(
                        f"the controller did not return within {timeout_s:g} s (`timeout`)"
                    )
        self.process.wait(timeout_s)
        raise WorkerLostError(f"{self.process.name} died with status {self.process.exit_code}")

    def close(self) -> None:
        self.process.stop()
        self._connection.close()
        self._watchdog.close()


def _serialize(value: Any) -> bytes:
    import cloudpickle

    return bytes(cloudpickle.dumps(value))


@tolerate_closed_streams()
def _serve_jobs(socket_descriptor: int, counter_descriptor: int) -> None:
    connection = Connection(os.dup(socket_descriptor))
    USER_CALLS.share(counter_descriptor)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            job = connection.recv_bytes()
            try:
                reply = _serialize((pickle.loads(job)(), None))
            except Exception as error:
                reply = _serialize((None, error))
            with contextlib.suppress(OSError):
                sys.stdout.flush()  # A worker is killed, so its buffer would be lost.
            connection.send_bytes(reply)
