"""Start, monitor and stop child processes.

Every child leads its own session, so Ctrl-C reaches only the parent, which shuts down in order.
"""

import contextlib
import ctypes
import functools
import gc
import multiprocessing
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.process import BaseProcess
from pathlib import Path

from ethobot_core.errors import RunError

_STOP_TIMEOUT_S = 2.0
_LOG_TAIL_LINES = 8
_ANSI_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PR_SET_PDEATHSIG = 1
_POLARS_POOL_THREAD = b"polars-0"


class ChildProcess:
    """A handle to a process started by `spawn_process` or `fork_process`."""

    def __init__(
        self, name: str, process: subprocess.Popen[bytes] | BaseProcess, log_path: Path | None
    ) -> None:
        self.name = name
        self._process = process
        self._log_path = log_path

    @property
    def exit_code(self) -> int | None:
        """The exit code, or None while the process runs."""
        process = self._process
        return process.exitcode if isinstance(process, BaseProcess) else process.poll()

    def raise_if_exited(self) -> None:
        """Raise `RunError` if the process has exited."""
        if self.exit_code is not None:
            raise RunError(f"{self.name} died with status {self.exit_code}")

    def wait(self, timeout_s: float | None = None) -> bool:
        """Wait for the process to exit, and return whether it did within `timeout_s`."""
        if isinstance(self._process, BaseProcess):
            self._process.join(timeout_s)
        else:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(timeout_s)
        return self.exit_code is not None

    def stop(self, first_signal: signal.Signals = signal.SIGKILL) -> None:
        """Send `first_signal` to the process group, then SIGKILL to whatever remains of it."""
        assert self._process.pid is not None
        for signal_number in (first_signal, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal_number)
                self.wait(_STOP_TIMEOUT_S)
        # A fork has no process group of its own until it has called setsid().
        self._process.kill()
        self.wait()

    def get_log_tail(self) -> str:
        """Return the last lines of the log file, or "" if nothing was logged."""
        if self._log_path is None:
            return ""
        text = _ANSI_COLOUR.sub("", self._log_path.read_text(errors="replace"))
        lines = [f"  {line}" for line in text.splitlines() if line.strip()][-_LOG_TAIL_LINES:]
        return "\n".join([f"The last lines of {self._log_path.name}:", *lines]) if lines else ""


def spawn_process(
    name: str,
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    log_path: Path | None = None,
    stdin: int = subprocess.DEVNULL,
    pass_fds: Sequence[int] = (),
    kill_with_parent: bool = True,
) -> ChildProcess:
    """Run `command`, with `env` added to the environment and all output sent to `log_path`.

    With `kill_with_parent`, the kernel kills the child when the calling thread exits.
    """
    with log_path.open("wb") if log_path else contextlib.nullcontext() as log:
        process = subprocess.Popen(
            command,
            stdin=stdin,
            stdout=log,
            stderr=log,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            pass_fds=pass_fds,
            start_new_session=True,
            preexec_fn=_prepare_death_signal() if kill_with_parent else None,
        )
    return ChildProcess(name, process, log_path)


def can_fork_safely() -> bool:
    """Return whether a fork could use ROS and Polars, which hang once they have lost threads."""
    names = set()
    for path in Path("/proc/self/task").glob("*/comm"):
        with contextlib.suppress(OSError):  # A thread may exit meanwhile.
            names.add(path.read_bytes().strip())
    return "rclpy" not in sys.modules and _POLARS_POOL_THREAD not in names


def fork_process(
    name: str, target: Callable[[], object], *, kill_with_parent: bool = False
) -> ChildProcess:
    """Run `target` in a fork, which inherits this process's imports but none of its threads."""

    def run_child() -> None:
        os.setsid()
        if kill_with_parent:
            _prepare_death_signal()()
        # Finalizers of inherited objects, such as ROS nodes, would wait for the missing threads.
        gc.freeze()
        for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(signal_number, signal.SIG_DFL)
        target()

    process = multiprocessing.get_context("fork").Process(target=run_child, name=name)
    process.start()
    return ChildProcess(name, process, None)


def _prepare_death_signal() -> Callable[[], object]:
    """Return a call that makes the kernel kill its caller when the parent thread exits."""
    return functools.partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(signal.SIGKILL))
