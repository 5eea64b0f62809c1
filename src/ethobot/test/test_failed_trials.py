"""A guard stop, a divergence and a broken controller fail a trial in the same way everywhere."""

import dataclasses
import json
import subprocess
import sys

import numpy as np
import psutil
import pytest

from ethobot import analyze_files, run_study
from ethobot.registry import load_experiment
from ethobot.workflows.trial import run_trial
from ethobot_core.errors import RunError
from ethobot_core.experiment.trial import TrialStoppedError
from ethobot_core.graph.faults import find_fault

CABLE, TOWING = load_experiment("cable"), load_experiment("towing")
EXTREME_TEAM = {"controller": "stepping", "load_mass": 0.01, "max_speeds": [1.0] * 64}
UNRELIABLE_CONTROLLER = """
import os, re

PARAMS = {"fault": ""}

def pull(params, state, observation, dt):
    state.time = getattr(state, "time", 0) + dt
    if state.time > 0.5 and params.fault == "exit":
        os._exit(3)
    if state.time > 0.5 and params.fault == "hang":
        re.match("(a+)+b", "a" * 99)  # Holds the GIL.
    return 0.02
"""


@pytest.fixture(autouse=True)
def disable_plots(monkeypatch):
    monkeypatch.setattr("ethobot_core.analysis.comparison._MAX_PLOTTED_GROUPS", 0)


def get_stop(experiment, config):
    with pytest.raises(TrialStoppedError) as stop:
        experiment.simulate(config)
    return str(stop.value), experiment.score(stop.value.trial)


def test_guard_stop_gives_same_row_in_compiled_loop_python_loop_and_run(
    ethobot, tmp_path, read_rows
):
    keys = {"limits.tension": 6, "controller": "fuzzy", "duration": 2}
    config = CABLE.add_shipped_model(CABLE.config(keys))
    reason, scores = get_stop(CABLE, config)
    assert reason.startswith("the guard stopped the robots: a cable is over its tension limit")
    interpreted = get_stop(dataclasses.replace(CABLE, compiled_trial=None), config)
    assert interpreted == (reason, pytest.approx(scores, nan_ok=True))
    options = [f"--set={key}={value}" for key, value in keys.items()]
    ethobot("study", "cable", *options, "--trials=1", "--out", tmp_path / "study", status=1)
    ethobot("run", "cable", *options, "--out", tmp_path / "run", status=1)
    for name in ("study", "run"):
        (row,) = read_rows(tmp_path / name / "trials.csv")
        assert (row["completed"], row["error"]) == ("false", reason)
        assert float(row["cost"]) == pytest.approx(scores["cost"])


def test_comparison_shows_failure_rate_per_condition(tmp_path):
    vary = {"limits.tension": [6, 80]}
    result = run_study("cable", vary=vary, trial_count=20, output_directory=tmp_path / "study")
    summary = json.loads((tmp_path / "study/summary.json").read_text())
    assert summary["failure_rates"] == {"limits.tension=6.0": 0.9, "limits.tension=80.0": 0}
    assert summary["conditions"]["limits.tension=6.0"]["cost"]["n"] == 2
    assert "(18 of 20 failed)" in summary["result"]
    assert "18 (90%)" in (result.directory / "report.html").read_text()


def test_analysis_keeps_condition_whose_trials_all_failed(tmp_path):
    vary = {"limits.tension": [1, 70, 80]}
    run_study("cable", {"duration": 1}, vary=vary, trial_count=3, output_directory=tmp_path / "s")
    analyze_files("cable", tmp_path / "s", output_directory=tmp_path / "a")
    summary = json.loads((tmp_path / "a/summary.json").read_text())
    assert list(summary["failure_rates"].values()) == [1, 0, 0]


def get_load_velocities(trial):
    time, poses = trial.signals["/load/pose"]
    return np.diff(poses[:, :2], axis=0) / np.diff(time)[:, None]


def test_light_load_of_large_team_follows_its_robots():
    trial = TOWING.simulate(TOWING.config({**EXTREME_TEAM, "duration": 10}))
    top_speed = max(trial.signals[f"/robot_{n}/cmd_vel"].values[:, 0].max() for n in range(1, 65))
    forward_speeds = get_load_velocities(trial)[:, 0]
    assert forward_speeds.min() > -0.01 and 0 < forward_speeds.max() < 1.5 * top_speed


def test_trial_in_which_load_jumps_fails_as_diverged():
    for seed in range(20):
        try:
            trial = TOWING.simulate(TOWING.config({"plant.robot_mass": 10, "seed": seed}))
        except TrialStoppedError as error:
            assert str(error).startswith("the plant diverged at")
            trial = error.trial
        assert np.hypot(*get_load_velocities(trial).T).max() < 0.48


def test_divergence_ends_graph_on_same_tick_as_compiled_loop():
    def build_graph(config):
        return dataclasses.replace(TOWING.graph(config), divergence_speed=0.02)

    compiled, config = dataclasses.replace(TOWING, graph=build_graph), TOWING.config({})
    reason, scores = get_stop(compiled, config)
    assert "the plant diverged" in reason and "over the limit of 0.02 m/s" in reason
    interpreted = get_stop(dataclasses.replace(compiled, compiled_trial=None), config)
    assert interpreted == (reason, pytest.approx(scores, nan_ok=True))


def test_divergence_fails_run(tmp_path, read_rows):
    pytest.importorskip("rclpy")

    def build_graph(config):
        return dataclasses.replace(TOWING.graph(config), divergence_speed=0.02)

    experiment, config = dataclasses.replace(TOWING, graph=build_graph), TOWING.config({})
    with pytest.raises(RunError):
        run_trial(experiment, config, tmp_path / "run")
    (row,) = read_rows(tmp_path / "run/trials.csv")
    assert (row["completed"], row["error"]) == ("false", get_stop(experiment, config)[0])


@pytest.mark.parametrize(
    ("topic", "cause"),
    [("/robot_2/pose", "robot_2 was not finite"), ("/robot_2/cmd_vel", "request was not finite")],
)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_value_that_is_not_finite_is_fault(topic, cause, value):
    config = TOWING.config({"duration": 2})
    signals = TOWING.simulate(config).signals
    signals[topic].values[20, -1] = value
    reason, _ = find_fault(TOWING.graph(config), signals)
    assert cause in reason and "at 1.00 s" in reason


def test_controller_that_hangs_or_exits_fails_only_its_trials(tmp_path):
    (tmp_path / "law.py").write_text(UNRELIABLE_CONTROLLER)
    keys = {"controller": f"{tmp_path}/law.py:pull", "duration": 1, "timeout": 1}
    children = set(psutil.Process().children())
    vary = {"params.fault": ["hang", "exit", "never"]}
    result = run_study("towing", keys, vary=vary, trial_count=1, output_directory=tmp_path / "s")
    assert result.trials["error"].to_list() == [
        "the controller did not return within 1 s (`timeout`)",
        "the controller's process died with status 3",
        None,
    ]
    assert set(psutil.Process().children()) <= children


def test_script_without_main_guard_runs_study_on_worker_processes(tmp_path):
    (tmp_path / "law.py").write_text(
        "import os\nprint('worker', os.getpid())\npull = lambda *_: 0.02"
    )
    (tmp_path / "script.py").write_text(
        "import ethobot\nprint('script')\n"
        "keys = {'controller': 'law.py:pull', 'duration': 1}\n"
        "assert ethobot.run_study('towing', keys, trial_count=2, thread_count=2).trials.height == 2"
    )
    command = [sys.executable, "script.py"]
    output = subprocess.check_output(command, cwd=tmp_path, text=True, stderr=subprocess.STDOUT)
    assert output.count("script") == 1 and "Warning" not in output
    assert len({line for line in output.splitlines() if line.startswith("worker")}) == 2
