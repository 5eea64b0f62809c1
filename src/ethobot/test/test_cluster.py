"""Studies and training give the same results on threads and on a real Dask cluster."""

import contextlib
import itertools
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ethobot.cli.main import main
from ethobot_core.study import executors

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
psutil = pytest.importorskip("psutil")

LOOPBACK = "127.0.0.1"
COMPARED_FILES = ("trials.csv", "model.json")
COMMANDS = {
    "towing": "study towing --trials 12 --set duration=20 --vary controller=paper,balance",
    "maze": "train maze --set controller=paper --set duration=60 --set evolution.population=24 "
    "--set evolution.generations=6 --set evolution.check_trials=4",
    "cable": "train cable --set duration=2 --set training.population=16 "
    "--set training.generations=3 --set training.scenarios=2",
}
CRASHING_CONTROLLER = f"""
import os

def pull(params, state, observation, dt):
    # The study first calls the controller in a child of this process, to compile it.
    if os.getppid() != {os.getpid()}:
        os.kill(os.getppid(), 9)  # The Dask worker.
"""


class TaskCountTrigger(distributed.SchedulerPlugin):
    """Calls `action` once, when `count` tasks have finished."""

    def __init__(self, count, action):
        self.name, self.remaining_count, self.action = "trigger", count, action

    def transition(self, key, start, finish, *args, **kwargs):
        self.remaining_count -= finish == "memory"
        if self.remaining_count == 0 and finish == "memory":
            self.action()


class Cluster:
    """A scheduler in this process, and workers in subprocesses."""

    def __init__(self, directory):
        self.local = distributed.LocalCluster(
            n_workers=0,
            host=LOOPBACK,
            scheduler_port=0,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
        )
        self.address = self.local.scheduler_address
        self.workers = []
        self._directory = directory

    def start_workers(self, count=2):
        """Start workers until `count` are running, and check that all sockets are on loopback."""
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        command = [
            *(sys.executable, "-P", "-m", "distributed.cli.dask_worker", self.address),
            *("--nthreads", "1", "--no-nanny", "--host", LOOPBACK, "--no-dashboard"),
            *("--dashboard-address", f"{LOOPBACK}:0", "--local-directory", self._directory),
        ]
        while len(self.workers) < count:
            self.workers.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        self.local.wait_for_workers(count, timeout=200)
        for pid in (None, *(worker.pid for worker in self.workers)):
            connections = psutil.Process(pid).net_connections("tcp")
            assert {connection.laddr.ip for connection in connections} == {LOOPBACK}

    def call_after_tasks(self, count, action):
        self.local.scheduler.plugins["trigger"] = TaskCountTrigger(count, action)

    def close(self):
        for worker in self.workers:
            worker.kill()
            worker.wait()
        # Closing calls the scheduler, which a test may have ended.
        with dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
            self.local.close()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("dask"))) as cluster:
        yield cluster


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    """Run a command without rendering its report, and return its `COMPARED_FILES` by name."""
    monkeypatch.setattr("ethobot_core.report.html.write_report", lambda directory, *_: directory)
    directories = (tmp_path / str(number) for number in itertools.count())

    def run(command, *options, status=0):
        output = next(directories)
        assert main([*command.split(), *options, "--out", str(output)]) == status
        return {
            file.name: file.read_text() for file in output.glob("*") if file.name in COMPARED_FILES
        }

    return run


@pytest.mark.parametrize("name", COMMANDS)
def test_results_are_independent_of_thread_count_and_worker_loss(
    cluster, run_command, monkeypatch, name
):
    jobs, submit = [], ThreadPoolExecutor.submit
    with monkeypatch.context() as patch:
        patch.setattr(ThreadPoolExecutor, "submit", lambda *a: jobs.append(1) or submit(*a))
        expected = run_command(COMMANDS[name], "--threads", "1")
    assert expected["trials.csv"] and run_command(COMMANDS[name], "--threads", "2") == expected
    cluster.start_workers()
    cluster.call_after_tasks(len(jobs) // 2, cluster.workers[0].kill)
    assert run_command(COMMANDS[name], "--scheduler", cluster.address) == expected
    assert cluster.workers[0].wait(10) == -9 and cluster.workers[1].poll() is None


def test_trial_that_crashes_its_worker_is_marked_failed(
    cluster, run_command, tmp_path, monkeypatch
):
    (tmp_path / "fatal.py").write_text(CRASHING_CONTROLLER)
    cluster.start_workers()
    monkeypatch.setattr(cluster.local.scheduler, "allowed_failures", 0)
    command = f"study towing --trials 1 --set controller={tmp_path}/fatal.py:pull"
    rows = run_command(command, "--scheduler", cluster.address, status=1)["trials.csv"]
    assert "false,every worker that ran this trial died" in rows


@pytest.fixture
def disposable_cluster(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("dask"))) as cluster:
        cluster.start_workers(1)
        yield cluster


def test_study_resumes_after_losing_its_scheduler(
    disposable_cluster, run_command, tmp_path, capsys
):
    expected = run_command(COMMANDS["towing"])
    scheduler = disposable_cluster.local.scheduler
    disposable_cluster.call_after_tasks(12, lambda: scheduler.loop.add_callback(scheduler.close))
    run_command(COMMANDS["towing"], "--scheduler", disposable_cluster.address, status=1)
    assert "lost the Dask scheduler" in (message := capsys.readouterr().err)
    assert f"--resume {tmp_path / '1'}" in message
    assert main(["study", "towing", "--resume", str(tmp_path / "1")]) == 0
    assert (tmp_path / "1/trials.csv").read_text() == expected["trials.csv"]


def test_unreachable_scheduler_is_reported(run_command, monkeypatch, capsys):
    monkeypatch.setattr(executors, "_CONNECT_TIMEOUT_S", 0.3)
    with socket.socket() as unused:
        unused.bind((LOOPBACK, 0))
        address = f"tcp://{LOOPBACK}:{unused.getsockname()[1]}"
        assert run_command(COMMANDS["towing"], "--scheduler", address, status=1) == {}
    assert f"cannot connect to a Dask scheduler at {address}" in capsys.readouterr().err
