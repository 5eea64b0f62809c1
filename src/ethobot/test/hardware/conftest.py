"""Fixtures that run the hardware back end, in its real processes, on an emulated rig."""

import contextlib
import dataclasses
import gc
import itertools
import os
import pty
import re
import select
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
from rclpy.node import Node
from std_msgs.msg import Bool

from ethobot.hardware.emulated_rig import EmulatedRig
from ethobot.registry import load_experiment
from ethobot.workflows.trial import open_trial_runner
from ethobot_core.errors import RunError
from ethobot_core.ros.channel_node import ESTOP_TOPIC
from ethobot_core.ros.domain import isolate_domain
from ethobot_core.ros.executor import BackgroundExecutor
from ethobot_drivers.nodes import operator_client
from ethobot_drivers.rig.config import read_rig

SMALL_ARENA = ((-0.1, 1.0, -0.2, 0.2),)
MAX_STOP_LATENCY_S = 0.5
FAULTY_CONTROLLER = """
import pathlib, time

def step(params, state, observation, dt):
    while pathlib.Path(__file__).with_name("hang").exists():
        time.sleep(0.01)
    return float("nan") if pathlib.Path(__file__).with_name("nan").exists() else 0.1
"""


@pytest.fixture(scope="session")
def emulate_rig(checkout):
    """Return a context manager that yields an emulated example rig and its config.

    Within it, this process is on a loopback domain and has a private latch. Towing has one robot
    in a small arena by default. `rig.arguments` selects the rig on the command line.
    """

    @contextlib.contextmanager
    def emulate_example_rig(directory, overrides, experiment_name="towing", **rig_changes):
        with isolate_domain(None):
            environment = os.environ | {"XDG_STATE_HOME": str(directory)}
        if experiment_name == "towing":
            overrides = {"max_speeds": [0.06], **overrides}
            rig_changes = {"arena": SMALL_ARENA, **rig_changes}
        experiment = load_experiment(experiment_name)
        config = experiment.add_shipped_model(experiment.config(overrides))
        template = read_rig(checkout / f"examples/rigs/{experiment_name}.yaml")
        template = dataclasses.replace(template, **rig_changes)
        with (
            mock.patch.dict(os.environ, environment, clear=True),
            EmulatedRig(experiment, config, template, directory) as rig,
        ):
            rig.arguments = [experiment_name, "--backend=hardware", f"--rig={rig.rig_path}"]
            rig.arguments += [f"--set={key}={value}" for key, value in overrides.items()]
            yield rig, dataclasses.replace(config, backend="hardware", rig=rig.rig_path)

    return emulate_example_rig


@pytest.fixture(scope="session")
def open_session(emulate_rig):
    """Return a context manager that takes `emulate_rig`'s arguments and yields a session."""

    @contextlib.contextmanager
    def open_hardware_session(directory, overrides, experiment_name="towing", **rig_changes):
        with (
            _reduce_thread_latency(),
            emulate_rig(directory, overrides, experiment_name, **rig_changes) as (rig, config),
            open_trial_runner(load_experiment(experiment_name), config) as runner,
            BackgroundExecutor(lambda context: [Node("test", context=context)]) as executor,
        ):
            yield HardwareSession(rig, config, runner, executor.nodes["/test"])

    return open_hardware_session


@pytest.fixture(scope="module")
def session(open_session, tmp_path_factory):
    """A towing session for a whole module, which must not emulate another rig."""
    directory = tmp_path_factory.mktemp("session")
    (directory / "faulty.py").write_text(FAULTY_CONTROLLER)
    overrides = {"controller": f"{directory}/faulty.py:step", "duration": 30}
    with open_session(directory, overrides) as hardware_session:
        yield hardware_session


@pytest.fixture(scope="session")
def open_terminal():
    return Terminal


@pytest.fixture(scope="session")
def wait_until():
    return _wait_until


@contextlib.contextmanager
def _reduce_thread_latency():
    """Keep the recorder from stalling the emulator, which shares its interpreter here."""
    switch_interval = sys.getswitchinterval()
    sys.setswitchinterval(0.0005)
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        sys.setswitchinterval(switch_interval)


def _wait_until(condition, timeout_s=90):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class HardwareSession:
    """An open session, whose drivers keep running between trials."""

    def __init__(self, rig, config, runner, node):
        self.rig, self.config, self.runner, self.node = rig, config, runner, node
        self.operator = runner.backend.operator
        self.directory = rig.rig_path.parent
        self.estop_publisher = node.create_publisher(Bool, ESTOP_TOPIC, 10)
        self._output_paths = (self.directory / f"out_{number}" for number in itertools.count())

    @staticmethod
    def send_worker_signal(signal_number, node_name):
        """Send a signal to the child of this process that runs `node_name`."""
        task_files = Path("/proc/self/task").glob("*/children")
        child_pids = {pid for file in task_files for pid in file.read_text().split()}
        commands = {pid: Path(f"/proc/{pid}/cmdline").read_text() for pid in child_pids}
        (pid,) = (pid for pid in commands if node_name in re.split("[\0, ]", commands[pid]))
        os.kill(int(pid), signal_number)

    @staticmethod
    def try_start():
        """Request a start, and return the reason if it is rejected, or else ""."""
        try:
            operator_client.request_start()
        except RunError as error:
            return str(error)
        return ""

    def run_trial(self, operate):
        """Run a trial, and `operate` on a thread. Return the stop reason and that result."""
        self.rig.reset(0)
        self.trial_ended, self.output_path = threading.Event(), next(self._output_paths)

        def operate_or_interrupt():
            try:
                return operate()
            except BaseException:
                if not self.trial_ended.is_set():
                    signal.raise_signal(signal.SIGINT)
                raise

        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(operate_or_interrupt)
            try:
                self.recorded = self.runner(self.config, self.output_path)
                reason = self.recorded.outcome.reason
            except (RunError, KeyboardInterrupt) as error:
                reason = str(error)
            finally:
                self.trial_ended.set()
            return reason, future.result()

    def start_and_wait_for_motion(self):
        has_ended = self.trial_ended.is_set
        _wait_until(lambda: has_ended() or not (self.operator.rejection_reason or self.try_start()))
        _wait_until(lambda: has_ended() or self.rig.is_powered)

    def assert_fault_stops_robot(
        self, inject_fault, clear_fault=lambda: None, max_latency_s=MAX_STOP_LATENCY_S
    ):
        """Inject a fault while the robot moves, check the latency, and return the stop reason."""
        board = self.rig.boards["robot_1"]

        def measure_latency():
            self.start_and_wait_for_motion()
            time.sleep(0.4)
            if not (self.rig.is_powered and self.operator.is_trial_running):
                return None
            try:
                fault_time = time.monotonic()
                inject_fault()
                _wait_until(lambda: not self.rig.is_powered, 10)
                off_time = board.motors_off_time
            finally:
                clear_fault()
            self.trial_ended.wait()
            time.sleep(0.2)
            assert not self.rig.is_powered, "the robot restarted by itself"
            assert board.motors_off_time == off_time, "the robot restarted by itself"
            return off_time - fault_time

        for _ in range(4):
            reason, latency_s = self.run_trial(measure_latency)
            # Under CPU load, the guard may correctly stop the robot before the fault is injected.
            if latency_s is not None and latency_s > 0:
                print(f"Motors off after {latency_s:.3f} s: {reason.splitlines()[0]}")
                assert latency_s < max_latency_s
                return reason
            print(f"Retrying after: {reason}")
        pytest.fail(f"the robot stopped before the fault in every attempt: {reason}")


class Terminal:
    """Runs an `ethobot` command on a pseudo-terminal."""

    def __init__(self, *arguments, prefix=()):
        self._fd, child_fd = pty.openpty()
        command = [*prefix, sys.executable, "-P", "-m", "ethobot", *map(str, arguments)]
        self.process = subprocess.Popen(
            command, stdin=child_fd, stdout=child_fd, stderr=child_fd, start_new_session=True
        )
        os.close(child_fd)
        self.output, self._offset = "", 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self._fd)

    def expect(self, *texts):
        """Read until one of `texts` appears, and return it."""
        while not (matches := [text for text in texts if text in self.output[self._offset :]]):
            assert select.select([self._fd], [], [], 90)[0], self.output
            try:
                self.output += os.read(self._fd, 4096).decode(errors="replace")
            except OSError:
                pytest.fail(self.output)
        self._offset = self.output.index(matches[0], self._offset) + len(matches[0])
        return matches[0]

    def send_line(self, line=""):
        os.write(self._fd, f"{line}\n".encode())
