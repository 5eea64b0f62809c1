"""The guard's pose rules, on simulated trials of each experiment under an imperfect camera."""

import functools
import math

import numpy as np
import pytest

from ethobot.hardware.simulated_camera import SimulatedCamera, find_pose_stop
from ethobot.registry import load_experiment
from ethobot_core.graph.guard import Guard
from ethobot_core.graph.pose_monitor import PoseMonitor
from ethobot_core.graph.simulation import simulate_graph

TRIALS = {
    "towing": {"duration": 20},
    "towing stalled": {"duration": 20, "controller": "stepping", "load_mass": 20},
    "cable": {"duration": 4},
    "maze": {"duration": 30},
    "rats": {"duration": 30},
}
CAMERAS = {
    "webcam": SimulatedCamera(),
    "poor": SimulatedCamera(15, 0.002, 0.02, 0.1, 0.06, 0.2, 0.001),
    "motion capture": SimulatedCamera(120, 0.00005, 0.001, 0.01, 0.005, 0.02),
    "exact": SimulatedCamera(30, 0, 0, 0.01, 0, 0),
}
WEBCAM = SimulatedCamera(dropout_probability=0)
NOMINAL_SPEEDS = {"towing": 0.04, "cable": 0.1, "maze": 0.15, "rats": 0.1}


@functools.cache
def simulate_trial(label):
    experiment = load_experiment(label.split()[0])
    graph = experiment.graph(experiment.add_shipped_model(experiment.config(TRIALS[label])))
    return graph, simulate_graph(graph)


def get_motion_time(name):
    """Return the first time at which the last body moves at its nominal speed."""
    graph, signals = simulate_trial(name)
    times, poses = signals[graph.bodies[-1].topic]
    speeds = np.linalg.norm(np.diff(poses[:, :2], axis=0), axis=1) * graph.rate_hz
    return times[1:][speeds > NOMINAL_SPEEDS[name]][0]


def make_freeze(start_s, noise_m=0.0, bodies=slice(None), cycle_length=1):
    def freeze_poses(times, poses):
        first = np.searchsorted(times, start_s)
        indices = first - cycle_length + np.arange(len(times) - first) % cycle_length
        frozen = poses[indices, bodies]
        poses[first:, bodies] = frozen + np.random.default_rng(0).normal(0, noise_m, frozen.shape)

    return freeze_poses


@pytest.mark.parametrize("camera", CAMERAS)
@pytest.mark.parametrize("label", TRIALS)
def test_working_camera_stops_nothing(label, camera):
    assert find_pose_stop(*simulate_trial(label), CAMERAS[camera]) is None


def test_stalled_team_is_driven_but_stands_still():
    _, signals = simulate_trial("towing stalled")
    assert np.ptp(signals["/load/pose"].values[:, 0]) < 0.001
    assert signals["/robot_4/cmd_vel"].values[:, 0].mean() > 0.03


@pytest.mark.parametrize("cycle_length", [1, 3])
@pytest.mark.parametrize("name", NOMINAL_SPEEDS)
def test_repeated_frames_stop_robots(name, cycle_length):
    start_s = get_motion_time(name)
    freeze = make_freeze(start_s, cycle_length=cycle_length)
    stop = find_pose_stop(*simulate_trial(name), WEBCAM, inject_fault=freeze)
    assert "frozen" in stop.reason
    assert 0 < stop.time_s - start_s < 0.35


@pytest.mark.parametrize("name", NOMINAL_SPEEDS)
def test_constant_pose_with_new_noise_stops_robots(name):
    start_s = get_motion_time(name)
    stop = find_pose_stop(*simulate_trial(name), WEBCAM, inject_fault=make_freeze(start_s, 0.0003))
    assert "not seen to move" in stop.reason
    assert 0 < stop.time_s - start_s < 1


@pytest.mark.parametrize("name", NOMINAL_SPEEDS)
def test_camera_that_froze_before_the_start_stops_robots(name):
    stop = find_pose_stop(*simulate_trial(name), WEBCAM, inject_fault=make_freeze(-0.9))
    assert stop.time_s < get_motion_time(name) + 1


def test_load_whose_tag_stays_behind_stops_robots():
    freeze = make_freeze(5, 0.0003, bodies=0)
    stop = find_pose_stop(*simulate_trial("towing"), WEBCAM, inject_fault=freeze)
    assert stop.reason.startswith("load was driven but not seen to move")
    assert 5 < stop.time_s < 8


@pytest.mark.parametrize(
    ("offset", "expected_reason"), [([0, 0.6, 0, 0], "jumped 0.6"), ([0, 0, 0, math.pi], "°")]
)
@pytest.mark.parametrize("name", NOMINAL_SPEEDS)
def test_jump_stops_robots_only_if_it_stays(name, offset, expected_reason):
    def add_offset(times, poses, duration_s):
        poses[(times > 2) & (times < 2 + duration_s), -1] += offset

    find_stop = functools.partial(find_pose_stop, *simulate_trial(name), WEBCAM, 0)
    assert find_stop(functools.partial(add_offset, duration_s=0.06)) is None
    stop = find_stop(functools.partial(add_offset, duration_s=math.inf))
    assert expected_reason in stop.reason
    assert 2 < stop.time_s < 2.25


@pytest.mark.parametrize("name", ["towing", "rats"])
def test_swapped_tags_stop_robots_and_are_named(name):
    def swap_poses(times, poses):
        poses[times > 3, -2:] = poses[times > 3, -2:][:, ::-1]

    graph, signals = simulate_trial(name)
    stop = find_pose_stop(graph, signals, WEBCAM, inject_fault=swap_poses)
    assert all(word in stop.reason for word in (*(b.name for b in graph.bodies[-2:]), "swapped"))
    assert 3 < stop.time_s < 3.25


def test_late_poses_block_the_start_and_stop_the_trial_but_one_late_pose_does_not():
    graph, signals = simulate_trial("towing")
    guard = Guard(graph, -math.inf, PoseMonitor(graph))
    requests = [command.request for command in graph.commands]

    def receive_inputs(now, latency_s):
        for channel in (*graph.guarded_channels, *requests):
            values = signals[channel.topic].values[0].tolist()
            guard.receive_values(channel.topic, values, now, latency_s)
        return guard.compute_output(now).fault

    receive_inputs(0, 0.3)
    assert "0.30 s late; the limit is 0.25 s" in guard.get_start_blocker(0)
    guard.restart(0)
    assert not any(receive_inputs(tick / 20, 0.3 if tick == 1 else 0.04) for tick in range(3))
    faults = [receive_inputs(tick / 20, 0.3) for tick in range(3, 8)]
    assert "0.30 s late" in faults[-1]
