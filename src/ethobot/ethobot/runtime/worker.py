"""A child process that spins nodes, and reports to the supervisor over a private socket."""

import contextlib
import functools
import gc
import multiprocessing
import os
import select
import sys
import threading
import weakref
from collections.abc import Callable, Collection, Iterable, Sequence
from multiprocessing.connection import Connection
from typing import Any

from ethobot.runtime.launched_nodes import LaunchedProcess, claim_launched_process
from ethobot_core.errors import EthobotError
from ethobot_core.processes import ChildProcess, fork_process, spawn_process
from ethobot_core.ros.realtime.supervisor_command import SupervisorCommand
from ethobot_drivers.transport import apply_loopback_profile

NodeFactory = Callable[..., Iterable[Any]]

_POLL_PERIOD_S = 0.05
_EXIT_TIMEOUT_S = 3.0
_supervisor_connections: weakref.WeakSet[Connection] = weakref.WeakSet()
"""A fork closes its copies of these, or no worker would see EOF when the supervisor dies."""


class Worker:
    """Spins the nodes of `create_nodes(*arguments, context)` until its connection is closed.

    By default it is a new interpreter, so the factory and its arguments must be picklable. A
    `fork` starts a second sooner, but lacks the threads of Fast DDS, so it must precede this
    process's first node. `node_names` appear in error messages and in `ps`, unless
    there is a `label`. If a launch file has started a process for one of them, that is used.
    """

    def __init__(
        self,
        node_names: Sequence[str],
        create_nodes: NodeFactory,
        *arguments: Any,
        fork: bool = False,
        pass_fds: Sequence[int] = (),
        label: str = "",
    ) -> None:
        name = label or ", ".join(node_names)
        self._wait_reason = f"{name} to start"
        factory = functools.partial(create_nodes, *arguments)
        self.process: ChildProcess | LaunchedProcess
        if launched := claim_launched_process(node_names):
            self.process, self.connection = launched, launched.connection
            # If the process has died, `raise_if_failed` reports it.
            with contextlib.suppress(ConnectionError):
                launched.send_environment(pass_fds)
                self.connection.send(_run_worker)
                self.connection.send(factory)
            return
        self.connection, child_connection = multiprocessing.Pipe()
        _supervisor_connections.add(self.connection)
        with child_connection:
            if fork:
                self.process = fork_process(name, lambda: _run_worker(child_connection, factory))
                return
            # A worker must outlive a killed supervisor long enough to stop its motors.
            self.process = spawn_process(
                name,
                [sys.executable, "-P", "-m", __name__, name],
                stdin=child_connection.fileno(),
                pass_fds=pass_fds,
                kill_with_parent=False,
            )
        self.connection.send(factory)

    @property
    def has_exited(self) -> bool:
        """Whether the process has exited."""
        return self.process.wait(0)

    def raise_if_failed(self) -> None:
        """Raise the error of a failed node, or `RunError` if the process has exited."""
        has_exited = self.has_exited
        with contextlib.suppress(EOFError, ConnectionError):
            while self.connection.poll():
                report = self.connection.recv()
                if isinstance(report, EthobotError):
                    raise report
                self._wait_reason = report
        if has_exited:
            self.process.raise_if_exited()

    def get_wait_reason(self) -> str:
        """Describe a ROS connection that was missing at the last poll, or return ""."""
        return self._wait_reason

    def send_command(self, command: SupervisorCommand) -> None:
        """Send `command` to the worker's nodes, or drop it if sending would block."""
        with contextlib.suppress(ConnectionError):
            if select.select([], [self.connection], [], 0)[1]:
                self.connection.send(command)


def stop_workers(workers: Collection[Worker]) -> None:
    """Shut `workers` down concurrently, and kill any that does not exit in time."""
    for worker in workers:
        worker.connection.close()
    for worker in workers:
        if not worker.process.wait(_EXIT_TIMEOUT_S):
            worker.process.stop()


def _freeze_gc_survivors(phase: str, info: dict[str, int]) -> None:
    """Keep later collections short: a full one would stall the nodes for 0.1 s."""
    if phase == "stop" and info["generation"]:
        gc.freeze()


def _spin_nodes(connection: Connection, factory: NodeFactory | None) -> None:
    gc.callbacks.append(_freeze_gc_survivors)
    apply_loopback_profile()
    from ethobot_core.ros.executor import BackgroundExecutor

    try:
        with BackgroundExecutor(factory or connection.recv()) as executor:
            reported_reason = None
            while True:
                if connection.poll(_POLL_PERIOD_S):
                    executor.send_command(connection.recv())
                executor.raise_if_failed()
                if (reason := executor.get_wait_reason()) != reported_reason:
                    connection.send(reported_reason := reason)
    except EthobotError as error:
        connection.send(error)


def _run_worker(connection: Connection, factory: NodeFactory | None = None) -> None:
    for inherited_connection in _supervisor_connections:
        inherited_connection.close()
    with contextlib.suppress(EOFError, ConnectionError):
        _spin_nodes(connection, factory)
    if threading.active_count() > 1:
        # Interpreter shutdown aborts if a thread is blocked inside a native library.
        sys.stdout.flush()
        os._exit(0)


if __name__ == "__main__":
    _run_worker(Connection(sys.stdin.fileno()))
