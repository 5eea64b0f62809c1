"""Third-party bases under motion capture, with no board, through the command line."""

import os
import time
from unittest import mock

import pytest

import ethobot as api
from ethobot.hardware.emulated_bases import EmulatedBaseRig
from ethobot.registry import load_experiment
from ethobot_core.ros.domain import isolate_domain
from ethobot_drivers.rig.base_timeouts import ODOMETRY_LAG_S, require_stop_time, store_stop_time
from ethobot_drivers.rig.config import read_rig

TEAM = "--set=max_speeds=[0.04,0.08]"
MAX_STOP_LATENCY_S = 0.5


@pytest.fixture
def rig(checkout, tmp_path):
    """The example rig, on a loopback domain with a private latch. No timeout is measured yet."""
    with isolate_domain(None):
        environment = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
    experiment = load_experiment("towing")
    config = experiment.config({"max_speeds": [0.04, 0.08]})
    template = read_rig(checkout / "examples/rigs/towing_mocap.yaml")
    with (
        mock.patch.dict(os.environ, environment, clear=True),
        EmulatedBaseRig(experiment, config, template, tmp_path) as emulated,
    ):
        emulated.base = read_rig(emulated.rig_path).bases["robot_1"]
        emulated.arguments = ["towing", "--backend=hardware", f"--rig={emulated.rig_path}", TEAM]
        yield emulated


@pytest.fixture
def open_run(rig, open_terminal, tmp_path):
    """Return a context manager that yields a waiting run, as if `doctor` had passed."""
    store_stop_time(rig.rig_path, "robot_1", rig.base, rig.base.timeout)
    return lambda *options: open_terminal("run", *rig.arguments, f"--out={tmp_path}/out", *options)


def start_trial(run):
    while run.expect("Ready.", " s  ") == "Ready.":
        run.send_line()


def test_towing_trial_completes_after_doctor_measures_timeout(
    rig, open_terminal, refused, tmp_path, read_rows
):
    assert "bases.robot_1: no command timeout has been measured" in refused("run", *rig.arguments)
    with open_terminal("doctor", f"--rig={rig.rig_path}", TEAM) as doctor:
        doctor.expect("Type yes")
        assert not rig.is_powered
        doctor.send_line("yes")
        assert doctor.expect("All checks passed", "checks failed") == "All checks passed", (
            doctor.output
        )
    stop_time_s = require_stop_time(rig.rig_path, "robot_1", rig.base)
    print(f"Measured {stop_time_s} s for a timeout of {rig.base.timeout} s")
    assert rig.base.timeout <= stop_time_s <= rig.base.timeout + ODOMETRY_LAG_S
    rig.reset(0)
    output = tmp_path / "out"
    with open_terminal("run", *rig.arguments, "--set=distance=0.1", f"--out={output}") as run:
        start_trial(run)
        run.expect("report.html")
        assert run.process.wait(60) == 0, run.output
    assert not rig.is_powered
    (row,) = read_rows(output / "trials.csv")
    assert float(row["distance_m"]) == pytest.approx(0.1, abs=0.01)
    result = api.load_result(output)
    first, second = (result.get_topic(f"/robot_{n}/pose").row(0, named=True) for n in (1, 2))
    assert (first["y"], second["y"]) == pytest.approx((0.26, -0.26), abs=0.01)
    assert first["x"] == pytest.approx(second["x"], abs=0.01)


def test_base_without_timeout_fails_doctor_and_is_refused(rig, ethobot, refused):
    store_stop_time(rig.rig_path, "robot_1", rig.base, rig.base.timeout)
    rig.bases["robot_1"].timeout_s = None
    doctor = ethobot("doctor", f"--rig={rig.rig_path}", TEAM, "--measure-timeouts", status=1)
    assert "FAIL  base of robot_1: it was still turning 1.5 s after its last" in doctor.stdout
    assert not rig.is_powered
    assert "bases.robot_1: no command timeout has been measured" in refused("run", *rig.arguments)


def test_lost_link_stops_base_with_slow_clock_and_base_without_timeout(rig, open_run, wait_until):
    rig.bases["robot_1"].clock_offset_s = -5.0
    with open_run() as run:
        start_trial(run)
        wait_until(lambda: all(any(base.get_twist()) for base in rig.bases.values()), 10)
        fault_time = time.monotonic()
        for base in rig.bases.values():
            base.is_connected = False
        for robot in ("robot_2", "robot_1"):
            wait_until(lambda robot=robot: not any(rig.bases[robot].get_twist()), 10)
            print(f"{robot} stopped after {time.monotonic() - fault_time:.3f} s")
        assert time.monotonic() - fault_time < MAX_STOP_LATENCY_S
        run.expect("the guard stopped the robots")


def test_main_run_stops_base_whose_watchdog_dies(rig, open_run, wait_until):
    base = rig.bases["robot_2"]
    with open_run() as run:
        start_trial(run)
        wait_until(lambda: any(base.get_twist()), 10)
        fault_time = time.monotonic()
        base.is_watchdog_alive = False
        wait_until(lambda: not rig.is_powered, 10)
        print(f"Stopped after {time.monotonic() - fault_time:.3f} s")
        assert time.monotonic() - fault_time < MAX_STOP_LATENCY_S
        run.expect("the guard stopped the robots")


def test_unresolvable_frame_blocks_start(rig, open_run, ethobot):
    rig.pose_frame = "optitrack"
    with open_run() as run:
        run.expect("TF cannot resolve frame `optitrack` in frame `map`")
        assert "frame `bot_2` in frame `map`" in ethobot("start", status=1).stderr
        assert not rig.is_powered


def test_stop_from_another_user_and_domain_is_confirmed(
    rig, open_run, ethobot, wait_until, tmp_path
):
    with isolate_domain(None):
        environment = os.environ | {"XDG_STATE_HOME": str(tmp_path / "other_user")}
    with open_run() as run:
        start_trial(run)
        wait_until(lambda: rig.is_powered, 10)
        output = ethobot("stop", env=environment).stdout
        assert f"Stopped and confirmed: process {run.process.pid} " in output
        assert not rig.is_powered
        run.expect("emergency stop")
    assert (tmp_path / f"ethobot/stopped_domain_{os.environ['ROS_DOMAIN_ID']}").exists()
