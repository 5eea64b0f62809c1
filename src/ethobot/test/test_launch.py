"""The command lines that a launch file's `Node` actions run and, if installed, `ros2 launch`."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from ethobot.registry import load_experiment
from ethobot_core.bags import read_signals
from ethobot_core.errors import InputError
from ethobot_core.ros.domain import isolate_domain

RESULT_FILES = {"bag", "config.yaml", "figures", "report.html", "summary.json", "trials.csv"}
LONG_TRIAL = {"max_speeds": [0.04, 0.12], "duration": 3000, "real_time": True}
PARENT_LAUNCH_FILE = """
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription
from launch_ros.actions import Node, PushRosNamespace, SetParameter

def generate_launch_description():
    def include(namespace, **arguments):
        arguments |= {"duration": "1", "out": namespace}
        launch_file = IncludeLaunchDescription("LAUNCH_FILE", launch_arguments=arguments.items())
        return GroupAction([PushRosNamespace(namespace), launch_file])

    return LaunchDescription([
        DeclareLaunchArgument("use_sim_time", default_value="true"),
        DeclareLaunchArgument("world", default_value="lab"),
        DeclareLaunchArgument("max_speeds", default_value="[0.05]"),
        SetParameter("use_sim_time", True),
        Node(package="towing_ctrl", executable="controller_node", exec_name="parent_node"),
        include("team_a"),
        include("team_b", controller="broken.py:step"),
    ])
"""
needs_ros2 = pytest.mark.skipif(not shutil.which("ros2"), reason="`ros2` is not installed")


def assert_all_exit(processes, supervisor_status=0):
    for name, process in processes.items():
        process.assert_exit_status(supervisor_status if name == "supervisor" else 0)


def read_domain(processes):
    return processes["supervisor"].wait_for_output(r"ROS_DOMAIN_ID=(\d+)")[1]


@pytest.mark.parametrize(
    ("name", "process_count"), [("towing", 16), ("cable", ""), ("maze", ""), ("rats", 4)]
)
def test_launch_runs_same_trial_as_compiled_loop(launch_trial, tmp_path, name, process_count):
    processes = launch_trial(
        name, seed=4, duration=2, processes=process_count, out=tmp_path / "out"
    )
    assert_all_exit(processes)
    experiment = load_experiment(name)
    config = experiment.add_shipped_model(experiment.config({"seed": 4, "duration": 2}))
    graph, expected = experiment.graph(config), experiment.simulate(config)
    controllers = {spec.name for spec in graph.controllers}
    assert processes.keys() == {"supervisor", "/recorder", "/guard", "/plant", *controllers}
    assert {path.name for path in (tmp_path / "out").iterdir()} >= RESULT_FILES
    signals = read_signals(tmp_path / "out/bag", graph.channels)
    for body in graph.bodies:
        actual = signals[body.topic].values
        np.testing.assert_allclose(actual, expected.signals[body.topic].values, rtol=0, atol=1e-12)


def test_two_teams_share_a_domain_in_two_namespaces(launch_trial, open_probe, tmp_path):
    def launch_team(name, rules, **arguments):
        inherited = {"world": "lab", "seed": "7", "controller": "balance"}
        arguments |= LONG_TRIAL | {"out": tmp_path / name}
        return launch_trial("towing", f"/{name}", rules, inherited, **arguments)

    team_a = launch_team("team_a", "-p use_sim_time:=True -r /team_a/load/pose:=/team_a/cargo")
    domain = read_domain(team_a)
    team_b = launch_team("team_b", "", domain=domain, processes=4)
    with isolate_domain(None):
        os.environ["ROS_DOMAIN_ID"] = domain
        with open_probe() as probe:
            for topic in ("/team_a/cargo", "/team_b/load/pose"):
                probe.receive_message(topic, lambda message: message.header.stamp.sec >= 1)
            assert probe.get_parameter("/team_a/robot_1/controller", "use_sim_time") is True
            topics = dict(probe.node.get_topic_names_and_types())
    assert {"/team_a/clock", "/team_b/clock", "/team_b/robot_2/cmd_vel"} <= topics.keys()
    outside = {topic for topic in topics if not topic.startswith(("/team_a/", "/team_b/"))}
    assert outside <= {"/estop", "/parameter_events", "/rosout", "/tf", "/tf_static"}
    for team in (team_a, team_b):
        for process in team.values():
            process.interrupt()
    for name, team in (("team_a", team_a), ("team_b", team_b)):
        assert_all_exit(team, supervisor_status=1)
        summary = json.loads((tmp_path / name / "summary.json").read_text())
        assert summary["run"]["failure"] == "interrupted"
        assert ",balance," in (tmp_path / name / "trials.csv").read_text()


@pytest.mark.parametrize("process_count", [1, 16])
def test_killed_node_fails_trial_by_name(launch_trial, tmp_path, process_count):
    processes = launch_trial("towing", **LONG_TRIAL, processes=process_count, out=tmp_path / "out")
    read_domain(processes)
    processes.pop("/robot_2/controller").process.kill()
    processes["supervisor"].assert_exit_status(1)
    assert "/robot_2/controller died" in processes["supervisor"].output
    # The supervisor kills a node that is still starting, so only the exit itself is certain.
    for node in processes.values():
        node.process.wait(10)


def test_launched_simulation_ignores_shell_domain_and_middleware(
    launch_trial, open_probe, tmp_path
):
    with isolate_domain(None) as shell_domain, open_probe() as probe:
        os.environ["RMW_IMPLEMENTATION"] = "rmw_cyclonedds_cpp"
        processes = launch_trial("towing", **LONG_TRIAL, processes=16, out=tmp_path / "out")
        assert int(read_domain(processes)) != shell_domain
        probe.wait_until((tmp_path / "out/bag").exists)
        assert probe.node.get_node_names() == ["probe"]
        processes.pop("supervisor").process.kill()
        assert_all_exit(processes)


def test_backends_import_rclpy_only_after_selecting_middleware():
    code = (
        "import sys, ethobot.workflows.replay, ethobot.backends.gazebo, ethobot.backends.hardware"
    )
    subprocess.run(
        [sys.executable, "-P", "-c", f"{code}; assert 'rclpy' not in sys.modules"], check=True
    )


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"contoller": "balance"}, "unknown key `contoller`"),
        ({"inherited": {"plant.frction": "0.1"}}, "unknown key `plant.frction`"),
        ({"duration": -1}, "duration: `-1` is not valid"),
        ({"backend": "hardware"}, "needs a rig file"),
    ],
)
def test_bad_argument_is_refused_before_any_node_starts(launch_trial, arguments, expected_message):
    with pytest.raises(InputError, match=expected_message):
        launch_trial("towing", **arguments)


@needs_ros2
def test_ros2_launch_exit_status_follows_trial(find_executable, start_process, tmp_path):
    command = "ros2", "launch", "ethobot", "experiment.launch.py", "experiment:=towing"
    completed = start_process(*command, "duration:=1", f"out:={tmp_path / 'out'}")
    misspelt = start_process(*command, "durration:=1")
    failed = start_process(*command, "duration:=1", f"out:={tmp_path.parent}")
    completed.assert_exit_status(0)
    assert completed.output.count("process has finished cleanly") == 8
    assert {path.name for path in (tmp_path / "out").iterdir()} >= RESULT_FILES
    misspelt.assert_exit_status(1)
    assert "unknown key `durration`" in misspelt.output
    assert failed.process.wait() == 1


@needs_ros2
def test_parent_node_outlives_included_trials(find_executable, start_process, checkout, tmp_path):
    text = PARENT_LAUNCH_FILE.replace("LAUNCH_FILE", str(checkout / "launch/towing.launch.py"))
    (tmp_path / "parent.launch.py").write_text(text)
    (tmp_path / "broken.py").write_text("def step(*_):\n    return float('nan')\n")
    with isolate_domain(None):
        parent = start_process("ros2", "launch", "parent.launch.py", cwd=tmp_path)
    parent.wait_for_output(r"\[ethobot-\d+\]: process has finished cleanly")
    parent.wait_for_output(r"\[ethobot-\d+\]: process has died .*exit code 1, .*__ns:=/team_b")
    parent.wait_for_output(r"\[parent_node-1\].*started")
    assert "[parent_node-1]: process has" not in parent.output
    assert "max_speeds: [0.05]" in (tmp_path / "team_a/config.yaml").read_text()
    parent.interrupt()
    parent.process.wait()
