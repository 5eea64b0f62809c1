"""Changing gains during a trial, and a second publisher on a request topic, on real nodes."""

import contextlib
import json
import re
import subprocess
import sys
import time

import numpy as np
import pytest

from ethobot import load_result
from ethobot.cli.main import main
from ethobot.registry import load_experiment
from ethobot_core.graph.gains import ControllerGains

rclpy = pytest.importorskip("rclpy")

from geometry_msgs.msg import TwistStamped  # noqa: E402
from rcl_interfaces.srv import SetParameters  # noqa: E402
from rclpy.executors import SingleThreadedExecutor  # noqa: E402
from rclpy.parameter import Parameter  # noqa: E402

from ethobot_core.ros.domain import isolate_domain  # noqa: E402

USER_CONTROLLER = """
PARAMS = {"cruise": 0.01, "repeats": 1, "label": "a"}

def pull(params, state, observation, dt):
    return sum(params.cruise for _ in range(params.repeats))
"""


@contextlib.contextmanager
def start_run(directory, *options):
    """Yield a long towing run, and a node and executor in its domain once the robots move."""
    command = [sys.executable, "-P", "-m", "ethobot", "run", "towing", f"--out={directory}"]
    command += ["--set=max_speeds=[0.04,0.12]", "--set=duration=600", "--set=real_time=true"]
    with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True) as process:
        context = rclpy.Context()
        try:
            domain = int(re.search(r"ROS_DOMAIN_ID=(\d+)", process.stdout.readline())[1])
            with isolate_domain(None):
                context.init(domain_id=domain, initialize_logging=False)
                node = rclpy.create_node("operator", context=context)
            executor = SingleThreadedExecutor(context=context)
            executor.add_node(node)
            wait_for_requests(node, executor)
            yield process, node, executor
        finally:
            process.kill()
            context.try_shutdown()


def wait_for_requests(node, executor):
    requests, deadline = [], time.monotonic() + 120
    topic = "/robot_1/cmd_vel_request"
    subscription = node.create_subscription(TwistStamped, topic, requests.append, 10)
    while len(requests) < 5:
        assert time.monotonic() < deadline
        executor.spin_once(timeout_sec=0.1)
    node.destroy_subscription(subscription)


@pytest.fixture(scope="module")
def tuned_run(tmp_path_factory):
    """Return a run's directory, and the reason for each request to set a parameter."""
    directory = tmp_path_factory.mktemp("tuned")
    (directory / "own.py").write_text(USER_CONTROLLER)
    options = "--set=controller=stepping", f"--set=robot_controllers.2={directory}/own.py:pull"
    requests = {
        1: [("stepping.duty", 1.5), ("stepping.duty", float("nan")), ("stepping.duty", "high")],
        2: [("params.label", "b"), ("params.cruise", float("inf")), ("params.typo", 1.0)],
    }
    requests[1] += [("max_speed", 0.5), ("stepping.period", 1), ("stepping.duty", 0.9)]
    requests[2] += [("params.cruise", 0.02), ("params.repeats", 2)]
    reasons = {}
    with start_run(directory / "run", *options, "--processes=4") as (process, node, executor):
        for robot, assignments in requests.items():
            client = node.create_client(SetParameters, f"/robot_{robot}/controller/set_parameters")
            assert client.wait_for_service(60)
            for key, value in assignments:
                parameter = Parameter(key, value=value).to_parameter_msg()
                future = client.call_async(SetParameters.Request(parameters=[parameter]))
                executor.spin_until_future_complete(future, 60)
                (result,) = future.result().results
                reasons[f"{key}={value}"] = None if result.successful else result.reason
                if result.successful:
                    wait_for_requests(node, executor)
        process.terminate()
        process.wait(120)
    return directory / "run", reasons


def test_invalid_changes_are_refused_with_a_reason(tuned_run):
    _, reasons = tuned_run
    expected = {
        "stepping.duty=1.5": "out of range",
        "stepping.duty=nan": "out of range",
        "stepping.duty=high": "type",
        "max_speed=0.5": "read-only",
        "params.label=b": "params.label; the gains are params.cruise, params.repeats",
        "params.cruise=inf": "expected a number",
        "params.typo=1.0": "undeclared parameter(s): params.typo",
    }
    assert {request for request in reasons if reasons[request] is not None} == expected.keys()
    for request, text in expected.items():
        assert text in reasons[request]


def test_change_is_recorded_at_the_first_tick_that_uses_it(tuned_run):
    run, _ = tuned_run
    changes = json.loads((run / "summary.json").read_text())["gain_changes"]
    assert [(change["node"], change["key"], change["value"]) for change in changes] == [
        ("/robot_1/controller", "stepping.period", 1),
        ("/robot_1/controller", "stepping.duty", 0.9),
        ("/robot_2/controller", "params.cruise", 0.02),
        ("/robot_2/controller", "params.repeats", 2),
    ]
    result = load_result(run)
    speeds = result.get_topic("/robot_2/cmd_vel_request")["twist.linear.x"].to_numpy()
    ticks = np.flatnonzero(np.diff(speeds)) + 1
    assert speeds[[0, *ticks]].tolist() == [0.01, 0.02, 0.04]
    assert ticks / 20 == pytest.approx([change["time_s"] for change in changes[2:]])
    assert len(result.get_topic("/robot_2/controller/gains")) == 2


@pytest.mark.parametrize("options", [(), ("--no-ros",)])
def test_replay_applies_changes_on_the_same_tick(tuned_run, tmp_path, read_rows, options):
    assert main(["replay", str(tuned_run[0]), *options, f"--out={tmp_path}"]) == 0
    assert read_rows(tmp_path / "trials.csv")[0]["identical"] == "true"


def test_replay_keeps_a_key_that_it_sets_and_warns(tuned_run, tmp_path, read_rows):
    options = "--no-ros", "--set=params.cruise=0.005", "--set=robot_controllers.1=balance"
    assert main(["replay", str(tuned_run[0]), *options, f"--out={tmp_path}"]) == 0
    rows = read_rows(tmp_path / "commands.csv")
    speeds = {row["/robot_2/cmd_vel_request twist.linear.x replayed"] for row in rows}
    assert speeds == {"0.005", "0.01"}
    warnings = str(json.loads((tmp_path / "summary.json").read_text())["warnings"])
    assert "`params.cruise`" in warnings and "`stepping.duty`" in warnings


@pytest.mark.parametrize(
    ("name", "controller", "key", "value"),
    [("cable", "pd", "pd.distance_gain", 3.0), ("towing", "balance", "balance.least_speed", 0.01)],
)
def test_gain_set_before_the_first_step_equals_the_config_key(name, controller, key, value):
    experiment = load_experiment(name)
    default, configured = (
        experiment.graph(experiment.config({"controller": controller, **keys})).controllers[-1]
        for keys in ({}, {key: value})
    )
    tuned = default.build()
    ControllerGains(tuned).set_values({key: value})
    rng = np.random.default_rng(0)
    inputs = [rng.uniform(0, 0.1, len(channel.codec.names)) for channel in default.inputs]
    actual, expected, unchanged = (
        list(logic.step(0.0, inputs)[0]) for logic in (tuned, configured.build(), default.build())
    )
    assert actual == expected != unchanged


def test_second_publisher_on_a_request_topic_stops_the_trial(tmp_path):
    with start_run(tmp_path) as (process, node, _):
        node.create_publisher(TwistStamped, "/robot_2/cmd_vel_request", 10)
        assert process.wait(120) != 0
    failure = json.loads((tmp_path / "summary.json").read_text())["run"]["failure"]
    assert "/robot_2/cmd_vel_request has 2 publishers (" in failure
    assert "/robot_2/controller" in failure
