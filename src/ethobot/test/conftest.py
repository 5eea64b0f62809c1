"""Fixtures that start the command lines of `ros2 run` and of a launch file's `Node` actions."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time

import pytest

TIMEOUT_S = 300


class NodeProcess:
    """A process whose output goes to a file, so that no pipe can block it."""

    def __init__(self, command, log_path, **options):
        self.log_path = log_path
        with log_path.open("wb") as log:
            self.process = subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=log, stdin=subprocess.DEVNULL, **options
            )

    @property
    def output(self):
        return self.log_path.read_text()

    def wait_for_output(self, pattern):
        deadline = time.monotonic() + TIMEOUT_S
        while True:
            has_exited = self.process.poll() is not None
            if match := re.search(pattern, self.output):
                return match
            assert not has_exited and time.monotonic() < deadline, self.output
            time.sleep(0.05)

    def assert_exit_status(self, expected_status):
        assert self.process.wait(TIMEOUT_S) == expected_status, self.output
        assert "Traceback" not in self.output, self.output

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)


@pytest.fixture
def start_process(tmp_path_factory):
    """Return a function that starts a `NodeProcess`, which is killed after the test."""
    log_directory = tmp_path_factory.mktemp("logs")
    with contextlib.ExitStack() as stack:

        def start(*command, **options):
            log_path = log_directory / f"{len(list(log_directory.iterdir()))}.log"
            node = NodeProcess(command, log_path, **options)
            stack.callback(node.process.wait)
            stack.callback(node.process.kill)
            return node

        yield start


@pytest.fixture
def find_executable(monkeypatch):
    """Return the function that finds executables in the ament index, which holds this prefix."""
    pytest.importorskip("rclpy")
    from ethobot.launch_plan import find_executable

    prefixes = filter(None, (os.environ.get("AMENT_PREFIX_PATH"), sys.prefix))
    monkeypatch.setenv("AMENT_PREFIX_PATH", os.pathsep.join(prefixes))
    return find_executable


@pytest.fixture
def run_node(find_executable, start_process):
    """Return a function that starts a node as `ros2 run PACKAGE EXECUTABLE --ros-args` does."""

    def start(package, executable, ros_arguments, **options):
        path = find_executable(package, executable)
        return start_process(path, "--ros-args", *ros_arguments.split(), **options)

    return start


@pytest.fixture
def launch_trial(find_executable, start_process):
    """Return a function that runs a launch's command lines, with the rules that `Node` appends.

    It returns the processes by graph name, and the supervisor as `supervisor`.
    """
    from ethobot.launch_plan import plan_launch

    def launch(experiment, namespace="", ros_arguments="", inherited=None, **arguments):
        arguments = {key: str(value) for key, value in arguments.items()}
        processes = {}
        for node in plan_launch(experiment, arguments, inherited or {}, namespace):
            command = [
                find_executable(node.package, node.executable),
                *node.arguments,
                "--ros-args",
            ]
            if node.name:
                command += ["-r", f"__node:={node.name}"]
            if node_namespace := namespace + (f"/{node.namespace}" if node.namespace else ""):
                command += ["-r", f"__ns:={node_namespace}"]
            name = node.arguments[-1] if node.name else "supervisor"
            processes[name] = start_process(*command, *ros_arguments.split())
        return processes

    return launch


@pytest.fixture
def open_probe():
    """Return a context manager that yields a `Probe` on the current `ROS_DOMAIN_ID`."""
    pytest.importorskip("rclpy")
    from rclpy.node import Node

    from ethobot_core.ros.executor import BackgroundExecutor

    @contextlib.contextmanager
    def open_node():
        with BackgroundExecutor(lambda context: [Node("probe", context=context)]) as executor:
            yield Probe(executor.nodes["/probe"])

    return open_node


class Probe:
    """A plain rclpy node, as a user's own tool would be."""

    def __init__(self, node):
        self.node = node

    def wait_until(self, condition, period_s=0.05):
        deadline = time.monotonic() + TIMEOUT_S
        while not (result := condition()):
            assert time.monotonic() < deadline, self.node.get_topic_names_and_types()
            time.sleep(period_s)
        return result

    def collect_messages(self, topic, qos=None):
        """Wait for `topic`, and return a list that receives its messages."""
        from rclpy.qos import qos_profile_sensor_data

        from ethobot_core.ros.deserialization import get_message_class

        (ros_type,) = self.wait_until(
            lambda: dict(self.node.get_topic_names_and_types()).get(topic)
        )
        messages = []
        self.node.create_subscription(
            get_message_class(ros_type), topic, messages.append, qos or qos_profile_sensor_data
        )
        return messages

    def receive_message(self, topic, predicate=lambda _: True):
        messages = self.collect_messages(topic)
        return self.wait_until(lambda: next(filter(predicate, messages.copy()), None))

    def get_parameter(self, node_name, name):
        from rcl_interfaces.srv import GetParameters
        from rclpy.parameter import parameter_value_to_python

        client = self.node.create_client(GetParameters, f"{node_name}/get_parameters")
        assert client.wait_for_service(TIMEOUT_S)
        response = self.wait_until(lambda: client.call(GetParameters.Request(names=[name]), 5))
        return parameter_value_to_python(response.values[0])
