"""Short trials in Gazebo. `make test-gazebo` runs them, and fails if Gazebo is not installed."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from ethobot.registry import load_experiment
from ethobot_core.bags import read_signals
from ethobot_core.errors import RunError
from ethobot_core.ros.domain import isolate_domain
from sim_worlds.installation import find_installation

TIMEOUT_S = 120


@pytest.fixture
def gazebo():
    try:
        return find_installation()
    except RunError as error:
        if os.environ.get("ETHOBOT_NEEDS_GAZEBO"):
            raise
        pytest.skip(str(error))


def record_trial(name, output_directory, **overrides):
    """Record a trial without generating its report, which is slow. Call from the main thread."""
    from ethobot.workflows.trial import open_trial_runner

    experiment = load_experiment(name)
    config = experiment.config({"backend": "gazebo", "timeout": 60, **overrides})
    with open_trial_runner(experiment, config) as run_trial:
        recorded = run_trial(config, output_directory)
    assert not recorded.outcome.reason
    return recorded


def record_both_backends(name, tmp_path, **overrides):
    """Return the signals of the same trial on the `gazebo` and `fast` back ends."""
    gazebo_run = record_trial(name, tmp_path / "gazebo", **overrides)
    fast_run = record_trial(name, tmp_path / "fast", backend="fast", **overrides)
    # Gazebo logs errors as [Err] or [error], depending on its version.
    assert "rr" not in (tmp_path / "gazebo/gazebo/gazebo.log").read_text()
    assert gazebo_run.outcome.tick_count == fast_run.outcome.tick_count
    return gazebo_run.trial.signals, fast_run.trial.signals


def compute_max_difference(signal, reference):
    """Return the maximum absolute difference in each column."""
    row_count = len(reference.time)
    assert signal.time[:row_count] == pytest.approx(reference.time)
    return np.abs(signal.values[:row_count] - reference.values).max(axis=0)


def test_towing_matches_fast_backend_and_rope_forces_balance_drag(gazebo, tmp_path):
    from towing_ctrl.config import TowingConfig
    from towing_ctrl.rig import compute_load_drag

    signals, reference = record_both_backends("towing", tmp_path, duration=4)
    assert signals["/load/pose"].values[-1, 0] > 0.08
    for topic in ("/load/pose", "/robot_1/pose", "/robot_4/pose"):
        assert compute_max_difference(signals[topic], reference[topic])[:2].max() < 0.015
    forces = [signals[f"/robot_{number}/rope_force"].values[20:].mean() for number in range(1, 5)]
    assert sum(forces) == pytest.approx(compute_load_drag(TowingConfig()), rel=0.05)


def test_cable_effector_matches_fast_backend(gazebo, tmp_path):
    overrides = {"duration": 2, "controller": "pd", "target": (0.15, 0.1)}
    signals, reference = record_both_backends("cable", tmp_path, **overrides)
    pose = signals["/effector/pose"]
    assert pose.values[-1, :2] == pytest.approx([0.15, 0.1], abs=0.02)
    assert compute_max_difference(pose, reference["/effector/pose"]).max() < 0.005
    initial_tensions = [signals[f"/robot_{number}/tension"].values[0] for number in range(1, 6)]
    assert np.mean(initial_tensions) == pytest.approx(5, abs=0.01)


def test_maze_robot_navigates_with_rendered_sensors(gazebo, tmp_path):
    signals, reference = record_both_backends("maze", tmp_path, duration=6)
    assert compute_max_difference(signals["/rat/pose"], reference["/rat/pose"])[:2].max() < 0.03
    x, y = signals["/rat/pose"].values[:, :2].T
    assert np.hypot(x, y).max() > 0.15
    clearance = signals["/rat/range_left"].values + signals["/rat/range_right"].values
    assert np.median(clearance[np.abs(y) > 0.1]) == pytest.approx(0.1 - 0.06, abs=0.004)
    centre_reflectance = signals["/rat/floor"].values[:, 1]
    assert np.quantile(centre_reflectance, [0.1, 0.9]) == pytest.approx([0.25, 0.55], abs=0.04)


def test_rats_follow_velocity_and_joint_commands(gazebo, tmp_path):
    signals = record_trial("rats", tmp_path / "run", duration=5).trial.signals
    for rat in ("/rat_1", "/rat_2"):
        angles = signals[f"{rat}/joint_states"].values
        assert np.ptp(angles, axis=0).max() > 0.2
        assert np.abs(angles[1:100] - signals[f"{rat}/joint_command"].values[:99]).mean() < 0.03
        x, y, _, yaw = signals[f"{rat}/pose"].values[:100].T
        speeds = (np.diff(x) * np.cos(yaw[1:]) + np.diff(y) * np.sin(yaw[1:])) * 20
        assert np.abs(speeds - signals[f"{rat}/cmd_vel"].values[:99, 0]).mean() < 0.02


def test_cable_reaches_target_with_camera_tracking(gazebo, ethobot, read_rows, tmp_path):
    overrides = ("camera=true", "duration=3", "target=[0.1,0.05]", "timeout=60")
    options, output_directory = [f"--set={override}" for override in overrides], tmp_path / "run"
    ethobot("run", "cable", "--backend=gazebo", *options, "--out", output_directory)
    assert read_rows(output_directory / "trials.csv")[0]["arrived"] == "true"
    (tracking,) = json.loads((output_directory / "summary.json").read_text())["tracking"]
    assert tracking["poses"] >= 74
    assert 0 < tracking["position_rms_m"] < 0.002
    assert tracking["yaw_rms_rad"] < np.radians(0.5)
    assert "Tracking" in (output_directory / "report.html").read_text()
    for file in ("gazebo/world.sdf", "gazebo/bridge.yaml", "inputs/tracker.yaml"):
        assert (output_directory / file).is_file()


@pytest.fixture
def start_cable_run(gazebo, tmp_path):
    """Provide a function that starts a long trial, and returns its process once it records."""
    processes = []

    def start_run(name, target):
        options = ["--set=duration=600", "--set=timeout=60", f"--set=target={target}"]
        command = [sys.executable, "-m", "ethobot", "run", "cable", "--backend=gazebo", *options]
        command.append(f"--out={tmp_path / name}")
        processes.append(process := subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        wait_until(lambda: any(tmp_path.glob(f"{name}/bag/*.mcap")) or process.poll() is not None)
        assert process.poll() is None, process.stderr.read()
        return process

    yield start_run
    for process in processes:
        process.kill()
        process.communicate()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def get_server_and_bridge_pids(process):
    child_pids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    server_pid, bridge_pid = map(int, child_pids)
    return server_pid, bridge_pid


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_concurrent_runs_are_isolated_and_leave_no_processes(start_cable_run, tmp_path):
    targets = {"left": "[-0.1,0]", "right": "[0.1,0]"}
    with ThreadPoolExecutor() as pool:
        left, right = pool.map(start_cable_run, targets, targets.values())
    left_server_pid, left_bridge_pid = get_server_and_bridge_pids(left)
    child_pids = [left_server_pid, left_bridge_pid, *get_server_and_bridge_pids(right)]
    bags = [tmp_path / name / "bag" for name in targets]
    wait_until(lambda: all(next(bag.glob("*.mcap")).stat().st_size > 100_000 for bag in bags))
    os.kill(left_server_pid, signal.SIGKILL)
    right.kill()
    assert "Gazebo died with status -9" in left.communicate(timeout=TIMEOUT_S)[1]
    assert left.returncode == 1
    wait_until(lambda: not any(map(is_running, child_pids)))
    for bag, direction in zip(bags, (-1, 1), strict=True):
        progress = direction * read_signals(bag, {})["/effector/pose"].values[:, 0]
        assert progress.min() > -0.001
        assert progress[-1] > 0.02


def test_invalid_world_error_includes_gazebo_log(gazebo, tmp_path, monkeypatch):
    monkeypatch.setattr("sim_worlds.sdf.make_sphere", lambda _: {"sphere": {"radius": "invalid"}})
    with pytest.raises(RunError, match=r"(?s)Gazebo died.*last lines of gazebo\.log.*world\.sdf"):
        record_trial("towing", tmp_path / "run")


def test_unresponsive_gazebo_is_killed_after_timeout(gazebo, tmp_path, monkeypatch):
    hanging_script = tmp_path / "gz"
    hanging_script.write_text("#!/bin/sh\necho pid=$$\nexec sleep 600\n")
    hanging_script.chmod(0o755)
    installation = gazebo._replace(gz=hanging_script)
    monkeypatch.setattr("ethobot.backends.gazebo.find_installation", lambda: installation)
    with pytest.raises(RunError, match=r"(?s)waited 4 s.*pid=\d+") as error:
        record_trial("cable", tmp_path / "run", timeout=2)
    assert not is_running(int(re.search(r"pid=(\d+)", str(error.value))[1]))


def test_missing_gazebo_error_includes_install_command(tmp_path, monkeypatch, capsys):
    from ethobot.cli.main import main

    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    assert main(["run", "towing", "--backend=gazebo", f"--out={tmp_path / 'run'}"]) == 1
    assert "make gazebo" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_gui_without_display_is_rejected(refused, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    assert "no display" in refused("run", "towing", "--backend=gazebo", "--set=gui=true")


def test_launch_in_a_namespace_ignores_shell_middleware(
    gazebo, launch_trial, tmp_path, monkeypatch
):
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_cyclonedds_cpp")
    arguments = {"backend": "gazebo", "max_speeds": [0.05], "duration": 1, "out": tmp_path / "out"}
    processes = launch_trial("towing", "/lab", "-p use_sim_time:=True", **arguments)
    for process in processes.values():
        process.assert_exit_status(0)
    assert "/gazebo" in processes
    assert (tmp_path / "out/report.html").is_file()


def test_gazebo_node_runs_alone(gazebo, run_node, open_probe, checkout):
    from geometry_msgs.msg import TwistStamped

    parameters = f"--params-file {checkout}/src/sim_worlds/config/gazebo_node.yaml"
    arguments = f"-r __ns:=/lab -r rat_1/pose:=mocap {parameters} -p experiment:=rats -p seed:=1"
    with isolate_domain(None), open_probe() as probe:
        node = run_node("sim_worlds", "gazebo_node", arguments)
        start = probe.receive_message("/lab/mocap").pose.position
        command = TwistStamped()
        command.twist.linear.x = 0.1
        publisher = probe.node.create_publisher(TwistStamped, "/lab/rat_1/cmd_vel", 10)
        probe.node.create_timer(0.05, lambda: publisher.publish(command))
        probe.receive_message(
            "/lab/mocap",
            lambda pose: (
                np.hypot(pose.pose.position.x - start.x, pose.pose.position.y - start.y) > 0.03
            ),
        )
        node.interrupt()
        node.assert_exit_status(0)


@pytest.mark.parametrize("name", ["towing", "cable", "maze", "rats"])
def test_shipped_world_opens_from_another_directory(gazebo, checkout, tmp_path, name):
    world = checkout / f"src/sim_worlds/worlds/{name}.sdf"
    command = [gazebo.gz, "sim", "-s", "-r", "--headless-rendering", "--iterations", "20", world]
    with isolate_domain(None):
        environment = os.environ | gazebo.environment
        process = subprocess.run(
            command,
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_S,
        )
    assert process.returncode == 0
    assert not re.search(r"\[err", process.stdout + process.stderr, re.IGNORECASE)
