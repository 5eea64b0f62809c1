"""Closed-loop cable trials, their nodes and their metrics."""

import dataclasses

import numpy as np
import pytest

from ethobot_core.errors import InputError
from ethobot_core.experiment.trial import make_trial_from_signals
from ethobot_core.graph.simulation import simulate_graph
from ethobot_core.kernels.structured_arrays import as_record
from ethobot_core.types import Signal
from gfs_cable.analysis.metrics import read_trajectory
from gfs_cable.config import CableConfig
from gfs_cable.controllers.observation import MotionEstimate, make_observation, update_motion
from gfs_cable.experiment import EXPERIMENT

CAMERA = {"noise": 0.001, "rate": 30, "delay": 1}


def run_trial(**keys):
    return EXPERIMENT.simulate(EXPERIMENT.config(keys))


def score_trial(**keys):
    return EXPERIMENT.score(run_trial(**keys))


@pytest.mark.parametrize("controller", CableConfig.CONTROLLERS)
@pytest.mark.parametrize(
    "keys",
    [
        {"topology": "asymmetric", "sensor": CAMERA, "circle.radius": 0.1},
        {"failure": {"robot": 2, "time": 0.5}, "join": {"robot": 4, "time": 1}},
    ],
)
def test_graph_matches_compiled_loop(controller, keys):
    trial = run_trial(controller=controller, duration=2, seed=2, **keys)
    signals = simulate_graph(EXPERIMENT.graph(trial.config))
    for topic, signal in trial.signals.items():
        assert np.array_equal(signals[topic].values, signal.values), topic


@pytest.mark.parametrize(
    "keys",
    [
        {"robots": 3, "topology": "asymmetric"},
        {"robots": 50},
        {"robots": 10, "reach": [0.8, 0.95]},
        {"robots": 25, "sensor": CAMERA},
        {"failure.robot": 1},
        {"failure": {"robot": 1, "kind": "unpowered"}},
        {"join.robot": 1},
        {"anchors": [[0, 0], [1.2, 0], [1.2, 0.8], [0, 0.8]], "target": [1, 0.2]},
    ],
)
def test_shipped_model_reaches_and_holds_target(keys):
    rows = [score_trial(seed=seed, **keys) for seed in range(5)]
    assert all(row["arrived"] and row["held"] for row in rows)


def test_effector_tracks_circling_target():
    trajectory = read_trajectory(run_trial(circle={"radius": 0.2, "period": 20}))
    assert np.ptp(trajectory.effector, axis=0) == pytest.approx([0.4, 0.4], abs=0.03)
    assert trajectory.distance[200:].mean() < 0.02


def test_tension_is_zero_after_cut_and_before_join():
    signals = run_trial(failure={"robot": 1, "time": 2}, join={"robot": 3, "time": 1}).signals
    cut, joined = (signals[f"/robot_{robot}/tension"].values[:, 0] for robot in (1, 3))
    assert cut[:200].max() > 1
    assert cut[201:].max() == joined[:101].max() == 0
    assert joined[101:].max() > 0.1


def test_observation_is_in_robot_frame_with_repeated_frames():
    motion = as_record(MotionEstimate())
    for tick in range(8):
        frame = tick // 3
        update_motion(motion, 1 + 0.003 * (frame - 2), 0.006 * (frame - 2), tick / 100)
    observation = make_observation((0.0, 0.0), motion, (0.0, 0.5))
    assert observation == pytest.approx((0.5, np.pi / 2, -0.1, 0.2))
    update_motion(motion, np.nan, 0.0, 0.1)
    update_motion(motion, motion.x, motion.y, 0.3)
    assert make_observation((2.0, 0.0), motion, (1.0, 0.0)) == pytest.approx((0, 0, 0, 0))


def test_constraint_violation_ends_trial_with_eq_10_penalty():
    keys = {"controller": "pd", "pd.distance_gain": 500, "limits.torque": 1.4, "target": [0.2, 0]}
    row = score_trial(surge=None, **keys)
    assert (row["broken_constraint"], row["held"], row["arrived"]) == ("torque", False, False)
    assert row["cost"] == pytest.approx(0.2 * 0.01 + 50 * (20 - 0.01), abs=1e-4)
    assert run_trial(duration=0.3, **keys).signals["/plant/truth"].time[-1] == 0.3


def test_metrics_of_exponential_approach_match_closed_form():
    time = np.cumsum(np.random.default_rng(0).uniform(0.001, 0.003, 5000))
    time = np.append(0, time[time < 8])
    poses = np.column_stack([0.2 * (1 - np.exp(-time)), *np.zeros((3, len(time)))])
    poses[100:105] = np.nan
    signals = {"/effector/pose": Signal(time + 1000, poses)}
    config = EXPERIMENT.config({"target": [0.2, 0]})
    row = EXPERIMENT.score(make_trial_from_signals(config, signals, frozenset({"target"})))
    assert row["arrival_s"] == pytest.approx(np.log(10), abs=0.004)
    assert row["cost"] == pytest.approx(0.2 * (1 - np.exp(-8)), rel=1e-4)
    assert row["final_error_m"] == pytest.approx(0.1 * (np.exp(-6) - np.exp(-8)), rel=0.02)
    assert (row["held"], row["robots"]) == (True, None)
    with pytest.raises(InputError, match="--set target"):
        EXPERIMENT.score(make_trial_from_signals(config, signals, frozenset()))


def test_invalid_goal_is_ignored_with_one_warning(caplog):
    config = EXPERIMENT.config({"target": [0.1, 0], "circle.radius": 0.1})
    source = EXPERIMENT.graph(config).controllers[0].build()
    goals = [[], [2, 0], [2, 0], [0, 0.3], [np.nan, 0]]
    targets = [source.step(0.0, [np.zeros(4), np.array(goal, float)])[0][:2] for goal in goals]
    assert targets == [(0.2, 0)] * 3 + [(0, 0.3)] * 2
    assert len(caplog.records) == 2


def test_user_controller_with_pd_formula_matches_pd(tmp_path):
    (tmp_path / "linear.py").write_text(
        "def step(params, state, observation, dt):\n"
        "    return 25 * observation.distance_error + 20 * observation.speed_toward + 0.1\n"
    )
    gains = {"distance_gain": 25, "speed_gain": 20, "bias": 0.1}
    expected = score_trial(duration=2, controller="pd", pd=gains, surge=None)
    assert score_trial(duration=2, controller=f"{tmp_path}/linear.py:step") == expected


def test_scenario_is_independent_of_controller():
    config = EXPERIMENT.config({"topology": "asymmetric", "seed": 4})
    fuzzy, pd = config.make_scenario(), dataclasses.replace(config, controller="pd").make_scenario()
    assert np.array_equal(fuzzy.anchors, pd.anchors)
    assert np.array_equal(fuzzy.target, pd.target)
