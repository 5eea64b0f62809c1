"""The plant, the sensors, the motion layer and the graph."""

import collections

import numpy as np
import pytest

from ethobot_core.errors import RunError
from ethobot_core.graph.simulation import simulate_graph
from ethobot_core.kernels.structured_arrays import as_record
from rat_maze_ga import rig
from rat_maze_ga.analysis.metrics import analyze_trial, score_trial
from rat_maze_ga.analysis.reference_data import load_shipped_rats, summarize_group
from rat_maze_ga.channels import INTERNALS, RAT_POSE, ControllerInputs
from rat_maze_ga.config import RATE_HZ, MazeConfig
from rat_maze_ga.experiment import EXPERIMENT
from rat_maze_ga.model import load_weights, replace_weights
from rat_maze_ga.simulation.compiled_trial import (
    find_lost_time,
    run_compiled_trial,
)
from rat_maze_ga.simulation.grid import GridSimulator
from rat_maze_ga.simulation.plant import advance_plant, make_initial_state
from rat_maze_ga.simulation.sensors import compute_reflectance, read_sensors

AREA, X, Y, LOST = map(INTERNALS.codec.names.index, ("area", "x", "y", "lost"))
NO_NOISE = dict.fromkeys(("slip", "wheel_error", "range_noise", "floor_noise"), 0)


def make_config(**keys):
    return EXPERIMENT.config(keys)


def make_plant_state(x, y, yaw, **keys):
    state = as_record(make_initial_state(make_config(plant=NO_NOISE, **keys)))
    state.x, state.y, state.yaw = x, y, yaw
    return state


def run_with_sensor_fault(config, inject_fault, delay_ticks=0):
    """Return poses and internals, with `inject_fault` applied to the sensors in every tick."""
    graph = EXPERIMENT.graph(config)
    plant, controller = graph.plant.build(), graph.controllers[0].build()
    commands, poses, internals = collections.deque([np.zeros(2)] * delay_ticks), [], []
    for tick in range(graph.last_tick):
        pose, *readings = (np.array(values, float) for values in plant.sense())
        request, values = controller.step(tick / RATE_HZ, inject_fault(ControllerInputs(*readings)))
        commands.append(np.array(request))
        plant.advance([commands.popleft()])
        poses.append(pose)
        internals.append(values)
    return np.array(poses), np.array(internals)


def run_user_policy(directory, expression, duration):
    path = directory / "policy.py"
    path.write_text(f"def step(params, state, observation, dt):\n    return {expression}\n")
    return EXPERIMENT.simulate(make_config(controller=f"{path}:step", duration=duration))


def test_constant_wheel_speeds_give_circular_path():
    state = make_plant_state(0, -0.01, 0, preset="open")
    state.left_speed, state.right_speed = 0.01 - rig.WHEEL_TRACK / 2, 0.01 + rig.WHEEL_TRACK / 2
    for _ in range(40):
        advance_plant(state, 0.01, 1.0, 0.05)
    assert (state.x, state.y) == pytest.approx((0.01 * np.sin(2), -0.01 * np.cos(2)), abs=1e-5)


@pytest.mark.parametrize(
    ("x", "y", "yaw", "should_fall"),
    [(0.3, 0, 1.5, True), (0.3, 0, 0, True), (0, 0.3, 0, False), (0, 0.3, 1.5, False)],
)
def test_robot_falls_at_open_edge_but_not_at_wall(x, y, yaw, should_fall):
    state = make_plant_state(x, y, yaw)
    for _ in range(60):
        advance_plant(state, 0.2, 0.0, 0.05)
    assert (state.z < 0) == should_fall


def test_wall_ranges_are_measured_from_rim():
    ranges = read_sensors(make_plant_state(0.01, 0.5, np.pi / 2)).ranges
    assert ranges == pytest.approx((0.02, 0.03, rig.WALL_SENSOR_RANGE, 0.01))
    assert set(read_sensors(make_plant_state(0.3, 0, 0)).ranges) == {rig.WALL_SENSOR_RANGE}


def test_floor_reflectance_matches_rig_markers():
    maze = make_plant_state(0, 0, 0).maze
    for marker in rig.markers(MazeConfig().maze):
        assert compute_reflectance(maze, marker.x, marker.y) == pytest.approx(marker.reflectance)
    assert compute_reflectance(maze, 0.3, 0.03) == rig.FLOOR_REFLECTANCE
    assert compute_reflectance(maze, 0.3, 0.06) == 0


@pytest.mark.parametrize(
    ("controller", "preset"),
    [("stochastic", "standard"), ("markov", "standard"), ("paper", "standard"), ("paper", "open")],
)
def test_robot_visits_same_areas_as_grid_model(controller, preset):
    for seed in range(5):
        config = make_config(controller=controller, preset=preset, seed=seed)
        robot = analyze_trial(run_compiled_trial(config)).visits
        (grid,) = GridSimulator(config).simulate_visits(
            load_weights(config), config.duration, [seed]
        )
        count = min(len(robot.areas), len(grid.areas))
        assert count >= max(len(grid.areas) - 1, 10)
        assert robot.areas[:count].tolist() == grid.areas[:count].tolist()
        assert robot.times[:count] == pytest.approx(grid.times[:count], abs=0.6)


def test_robot_footprint_stays_on_floor_and_statistics_match_rats():
    trials = [run_compiled_trial(make_config(seed=seed)) for seed in range(300)]
    poses = np.concatenate([trial.signals[RAT_POSE.topic].values for trial in trials])
    assert np.abs(poses[:, :2]).min(axis=1).max() + rig.RADIUS < 0.05
    assert np.abs(poses[:, :2]).max() + rig.RADIUS < 0.55
    assert not any(trial.signals[INTERNALS.topic].values[-1, LOST] for trial in trials)
    robots = summarize_group([analyze_trial(trial).visits for trial in trials])
    assert load_shipped_rats(has_walls=True).compute_error(robots.mean) < 0.25


@pytest.mark.parametrize("plant", [{"floor_noise": 0.5}, {"wheel_error": 0.1}])
def test_lost_or_blocked_robot_fails_trial_in_graph_and_compiled_loop(plant):
    config = make_config(plant=plant, duration=200)
    message = rf"lost the floor's marks.* at {find_lost_time(run_compiled_trial(config)):.2f} s"
    with pytest.raises(RunError, match=message):
        simulate_graph(EXPERIMENT.graph(config))
    with pytest.raises(RunError, match=message):
        EXPERIMENT.simulate(config)


@pytest.mark.parametrize(("scale", "is_lost"), [(0.9, False), (0.85, True)])
def test_floor_markers_correct_biased_odometry(scale, is_lost):
    """With a 15% bias the robot runs into an arm's end wall, and must not count as resting."""

    def scale_speed(sensors):
        return sensors._replace(odom=sensors.odom * (scale, 1))

    poses, internals = run_with_sensor_fault(make_config(duration=60), scale_speed)
    assert internals[:, AREA].max() > 5
    assert internals[-1, LOST] == is_lost
    assert np.abs(poses[:, :2] - internals[:, [X, Y]]).max() < 0.03


def test_robot_tolerates_delayed_commands_and_dropped_readings():
    rng, latest = np.random.default_rng(0), {}

    def drop_readings(sensors):
        for name, reading in sensors._asdict().items():
            latest[name] = latest.get(name, reading) if rng.random() < 0.1 else reading
        return ControllerInputs(**latest)

    poses, internals = run_with_sensor_fault(make_config(duration=90), drop_readings, delay_ticks=1)
    assert len(set(internals[:, AREA])) > 8
    assert not internals[-1, LOST]
    assert np.abs(poses[:, :2]).min(axis=1).max() + rig.RADIUS < 0.05


@pytest.mark.parametrize(
    ("reflectance", "max_distance"), [(rig.FLOOR_REFLECTANCE, 0.11), (0.0, 0.01), (np.nan, 0.01)]
)
def test_robot_stops_in_first_area_without_floor_markers(reflectance, max_distance):
    def replace_floor(sensors):
        return sensors._replace(floor=np.full(3, reflectance))

    poses, internals = run_with_sensor_fault(make_config(duration=30), replace_floor)
    assert set(internals[:, AREA]) == {0}
    assert np.abs(poses[:, :2]).max() < max_distance
    assert internals[-1, LOST] == (not np.isnan(reflectance))


@pytest.mark.parametrize("weights_from_topic", [False, True])
def test_graph_and_compiled_loop_give_identical_signals(weights_from_topic):
    config = make_config(duration=30, seed=3)
    expected = run_compiled_trial(config).signals
    if weights_from_topic:
        config = replace_weights(config, load_weights(config))
    actual = simulate_graph(EXPERIMENT.graph(config))
    for topic, signal in expected.items():
        np.testing.assert_array_equal(actual[topic].values, signal.values)


def test_controller_does_not_subscribe_to_true_pose():
    (spec,) = EXPERIMENT.graph(MazeConfig()).controllers
    names = {channel.topic.rpartition("/")[2] for channel in spec.inputs}
    assert names == {"range_front", "range_left", "range_back", "range_right", "floor", "odom"}


def test_user_policy_cannot_drive_over_edge(tmp_path):
    expression = "3 if observation.area < 5 or state.rng.random() < 0.7 else 1"
    row = score_trial(run_user_policy(tmp_path, expression, 90))
    assert row["extremity_open"] > 0
    assert not row["fell"]


def test_user_policy_that_only_turns_stays_in_centre(tmp_path):
    trial = run_user_policy(tmp_path, "1", 120)
    assert np.abs(trial.signals[RAT_POSE.topic].values[:, :2]).max() < 0.015


def test_invalid_action_raises_run_error(tmp_path):
    with pytest.raises(RunError, match="expected an action from 0 to 6"):
        run_user_policy(tmp_path, "2.5", 2)


def test_ros_run_matches_scores_of_compiled_loop(ethobot, tmp_path, read_rows):
    pytest.importorskip("rclpy")
    ethobot("run", "maze", "--set", "duration=10", "--out", tmp_path / "run")
    (row,) = read_rows(tmp_path / "run/trials.csv")
    expected = score_trial(run_compiled_trial(make_config(duration=10)))
    assert expected["distance_m"] > 0.2
    for name in ("distance_m", "time_centre_s", "transitions_closed"):
        assert float(row[name]) == pytest.approx(expected[name], abs=1e-6)
