import signal
import time

import psutil
import pytest

from ethobot_core.errors import RunError
from ethobot_core.processes import fork_process, spawn_process


def test_exited_process_reports_status_and_log(tmp_path):
    command = ["sh", "-c", 'echo "$GREETING" >&2; exit 3']
    process = spawn_process("shell", command, env={"GREETING": "hi"}, log_path=tmp_path / "a.log")
    assert process.wait(30)
    with pytest.raises(RunError, match="shell died with status 3"):
        process.raise_if_exited()
    assert process.get_log_tail() == "The last lines of a.log:\n  hi"


def test_stop_kills_grandchildren():
    process = spawn_process("shell", ["sh", "-c", "sleep 600 & wait"])
    shell = psutil.Process(process._process.pid)
    while not (grandchildren := shell.children()):
        assert not process.wait(0.01)
    process.stop()
    deadline = time.monotonic() + 10
    while grandchildren[0].is_running() and grandchildren[0].status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline


def test_fork_can_be_stopped_immediately_after_start():
    process = fork_process("sleeper", lambda: time.sleep(600))
    process.stop()
    assert process.exit_code == -signal.SIGKILL
