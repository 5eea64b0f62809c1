"""The supervisor's side of the links to the processes that a launch file started."""

import contextlib
import os
import select
import signal
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from pathlib import Path

from ethobot_core.errors import RunError
from ethobot_core.ros.standalone.link import LINK_TIMEOUT_S, open_connection

_POLL_PERIOD_S = 0.01
_idle_processes: dict[str, "LaunchedProcess"] = {}
"""The processes that run no node themselves, by the graph name of the node that each stands for."""


class LaunchedProcess:
    """A node's process, which is a child of `ros2 launch`. It has `ChildProcess`'s methods."""

    def __init__(self, name: str, connection: Connection, process_id: int) -> None:
        self.name = name
        self.connection = connection
        self._process_id = process_id
        self._has_exited = False

    def send_environment(self, file_descriptors: Sequence[int]) -> None:
        """Give the process what a child would inherit: the environment and `file_descriptors`."""
        self.connection.send((dict(os.environ), list(file_descriptors)))
        for descriptor in file_descriptors:
            send_handle(self.connection, descriptor, self._process_id)

    def raise_if_exited(self) -> None:
        """Raise `RunError` if the process has exited."""
        if self.wait(0):
            raise RunError(f"{self.name} died")

    def wait(self, timeout_s: float) -> bool:
        """Wait for the process to exit, and return whether it did within `timeout_s`."""
        deadline = time.monotonic() + timeout_s
        while not self._poll_exit() and time.monotonic() < deadline:
            time.sleep(_POLL_PERIOD_S)
        return self._has_exited

    def stop(self) -> None:
        """Kill the process."""
        if not self._poll_exit():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process_id, signal.SIGKILL)

    def _poll_exit(self) -> bool:
        if not self._has_exited:
            try:
                status = Path(f"/proc/{self._process_id}/stat").read_bytes()
                self._has_exited = status.rpartition(b") ")[2].startswith(b"Z")
            except OSError:
                self._has_exited = True
        return self._has_exited


@contextlib.contextmanager
def accept_launched_nodes(
    address: str, node_names: Sequence[str]
) -> Iterator[Mapping[str, list[str]]]:
    """Wait until the process of each node has connected, and yield their ROS arguments by name.

    The processes exit when the context closes.
    """
    arguments_by_node: dict[str, list[str]] = {}
    try:
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(f"\0{address}")
            server.listen(len(node_names))
            server.settimeout(LINK_TIMEOUT_S)
            while missing_names := set(node_names) - arguments_by_node.keys():
                try:
                    connection, process_id = open_connection(server.accept()[0])
                    name, arguments_by_node[name] = connection.recv()
                except (TimeoutError, EOFError):
                    raise RunError(f"{', '.join(sorted(missing_names))} did not start") from None
                _idle_processes[name] = LaunchedProcess(name, connection, process_id)
        yield arguments_by_node
    finally:
        while _idle_processes:
            _idle_processes.popitem()[1].connection.close()


def claim_launched_process(node_names: Sequence[str]) -> LaunchedProcess | None:
    """Take the process of the first of `node_names` that has one, to run all of them in it."""
    name = next((name for name in node_names if name in _idle_processes), None)
    return _idle_processes.pop(name) if name else None


def raise_if_launched_node_exited() -> None:
    """Raise `RunError` if a process was ended whose node runs in another process."""
    # An idle process sends nothing, so its connection becomes readable only when it closes.
    names = {process.connection: name for name, process in _idle_processes.items()}
    for connection in select.select(list(names), [], [], 0)[0]:
        raise RunError(f"{names[connection]} died")
