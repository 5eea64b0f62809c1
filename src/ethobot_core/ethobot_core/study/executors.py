"""Executors for studies and training: a local thread pool or a Dask cluster."""

import contextlib
import logging
import os
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from typing import Any

from ethobot_core import __version__
from ethobot_core.errors import InputError, RunError

MAX_THREADS = 1024

_CONNECT_TIMEOUT_S = 10


def count_usable_cores() -> int:
    """Return the number of cores in this process's CPU affinity mask."""
    return len(os.sched_getaffinity(0))


@contextlib.contextmanager
def open_executor(scheduler: str | None = None, threads: int | None = None) -> Iterator[Executor]:
    """Yield the Dask cluster at `scheduler`, or a pool of `threads` (default: one per core)."""
    if threads is not None and (scheduler is not None or not 1 <= threads <= MAX_THREADS):
        raise InputError(f"--threads {threads}: expected 1 to {MAX_THREADS}, without --scheduler")
    if scheduler is not None:
        with _open_cluster(scheduler) as executor:
            yield executor
        return
    pool = ThreadPoolExecutor(threads or count_usable_cores())
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def is_killed_worker_error(error: BaseException | None) -> bool:
    """Return whether Dask abandoned a job because several workers died while running it."""
    return type(error).__name__ == "KilledWorker"


@contextlib.contextmanager
def _open_cluster(address: str) -> Iterator[Executor]:
    client = _connect_client(address)
    try:
        if not client.nthreads():
            logging.getLogger("ethobot").warning("waiting for the first worker of %s", address)
            client.wait_for_workers(1)
        _check_worker_versions(client)
        yield client.get_executor(pure=False)
    except Exception as error:
        if is_killed_worker_error(error):
            raise RunError("a job killed every worker that ran it; see the worker logs") from error
        if isinstance(error, CancelledError) or client.status != "running":
            raise RunError(f"lost the Dask scheduler at {address}") from error
        raise
    finally:
        client.close()


def _connect_client(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise RunError('--scheduler needs Dask: run `pip install ".[cluster]"`') from None
    # Dask would log a traceback for each failure that is raised here as a one-line error.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    if not address.rpartition(":")[2].isdecimal():
        raise InputError(f"--scheduler {address}: expected an address such as tcp://HOST:8786")
    client_type: Any = distributed.Client
    try:
        return client_type(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler {address}: {error}") from error
    except (OSError, RuntimeError) as error:
        raise RunError(f"cannot connect to a Dask scheduler at {address}") from error


def _check_worker_versions(client: Any) -> None:
    # A nested function is pickled by value, so it also runs on a worker without ethobot.
    def get_version() -> str:
        try:
            return str(__import__("ethobot_core").__version__)
        except ImportError:
            return "missing"

    for worker, version in client.run(get_version, on_error="ignore").items():
        if version != __version__:
            raise RunError(
                f"ethobot is {version} on worker {worker} and {__version__} on this machine; "
                "start the workers from the same environment"
            )
