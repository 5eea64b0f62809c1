"""The socket through which `ethobot stop` reaches the hardware runs on this computer.

An abstract socket is visible to every user and to containers on the host's network, whatever their
ROS domain, and needs no discovery.
"""

import contextlib
import json
import os
import re
import secrets
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self

from ethobot_core.ros.domain import get_environment_domain

_GROUP_VARIABLE = "ETHOBOT_RUN_GROUP"
"""Only runs with the same value are found, so that a test cannot stop an experiment."""
_REQUEST = b"stop"
_REQUEST_TIMEOUT_S = 0.2
_RESPONSE_TIMEOUT_S = 3.0


class StopReport(NamedTuple):
    """A hardware run's response to a stop request."""

    run: str
    """Identifies the run's process for the operator."""
    domain: int
    namespace: str
    is_stopped: bool
    """Whether the guard's heartbeat, without which the drivers stop, shows no running trial."""
    latch_error: str
    """Why the latch will not outlast the run, or ""."""

    def to_json(self) -> str:
        """Serialize the report."""
        return json.dumps(self._asdict())

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Parse the output of `to_json`, or raise `ValueError` or `TypeError`."""
        return cls(**json.loads(text))


class LocalRun(NamedTuple):
    """A hardware run on this computer."""

    socket_name: str
    domain: int


class StopServer:
    """Answers each stop request with the result of `stop_run`, on a thread of its own."""

    def __init__(self, stop_run: Callable[[], StopReport]) -> None:
        self._stop_run = stop_run
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(f"\0{_get_prefix()}{get_environment_domain()}-{secrets.token_hex(4)}")
        self._socket.listen()
        self._thread = threading.Thread(target=self._serve_requests, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Finish the current request, and accept no more."""
        self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()

    def _serve_requests(self) -> None:
        with contextlib.suppress(OSError):  # `close` makes `accept` fail.
            while True:
                connection, _ = self._socket.accept()
                with connection, contextlib.suppress(OSError):
                    connection.settimeout(_REQUEST_TIMEOUT_S)
                    if connection.recv(len(_REQUEST)) == _REQUEST:
                        connection.sendall(self._stop_run().to_json().encode())


def find_local_runs() -> list[LocalRun]:
    """Return the hardware runs of all users on this computer."""
    sockets = Path("/proc/net/unix").read_text(errors="replace")
    matches = re.findall(rf"@({re.escape(_get_prefix())}(\d+)-\w+)$", sockets, re.MULTILINE)
    return sorted({LocalRun(name, int(domain)) for name, domain in matches})


def stop_local_run(run: LocalRun) -> StopReport | None:
    """Request a stop, and return the run's report, or None if it does not respond."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_RESPONSE_TIMEOUT_S)
        try:
            connection.connect(f"\0{run.socket_name}")
            connection.sendall(_REQUEST)
            with connection.makefile("rb") as response:
                return StopReport.from_json(response.read())
        except (OSError, ValueError, TypeError):
            return None


def _get_prefix() -> str:
    return f"ethobot-stop-{os.environ.get(_GROUP_VARIABLE, '')}-"
