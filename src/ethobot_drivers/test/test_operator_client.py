"""Delivery and confirmation of the emergency stop from another terminal."""

import contextlib
import os
import threading
import time

import pytest

from ethobot_core.errors import RunError
from ethobot_core.ros.domain import isolate_domain
from ethobot_drivers.safety.estop_latch import EstopLatch
from ethobot_drivers.safety.stop_socket import StopReport, StopServer

pytest.importorskip("rclpy")


@pytest.fixture
def unwritable_directory(tmp_path):
    """A path below a regular file, which not even root can create."""
    (tmp_path / "file").touch()
    return tmp_path / "file/state"


@contextlib.contextmanager
def open_operator(state_directory):
    """Yield the operator node of a run on a private domain, and that domain."""
    from ethobot_core.ros.executor import BackgroundExecutor
    from ethobot_drivers.nodes.operator_node import OperatorNode

    with isolate_domain(None) as domain:
        os.environ["XDG_STATE_HOME"] = str(state_directory)
        with BackgroundExecutor(lambda context: [OperatorNode(context)]) as executor:
            yield next(iter(executor.nodes.values())), domain


def test_stop_reaches_run_with_another_state_directory_and_domain(ethobot, tmp_path):
    with open_operator(tmp_path / "other_user") as (operator, domain), isolate_domain(None):
        environment = os.environ | {"XDG_STATE_HOME": str(tmp_path / "operator")}
        output = ethobot("stop", env=environment).stdout
        assert "is latched" in operator.get_start_blocker()
    assert f"Stopped and confirmed: process {os.getpid()} " in output
    assert f"ROS_DOMAIN_ID={domain} ethobot stop --release" in output
    assert "Nothing is listening" not in output
    assert (tmp_path / f"other_user/ethobot/stopped_domain_{domain}").exists()


def test_stop_over_ros_is_confirmed_and_reports_unwritable_latch(
    ethobot, tmp_path, unwritable_directory
):
    with open_operator(tmp_path) as (operator, domain):
        # As from a container with its own network, the run's socket is not visible.
        changes = {"XDG_STATE_HOME": str(unwritable_directory), "ETHOBOT_RUN_GROUP": tmp_path.name}
        process = ethobot("stop", status=1, env=os.environ | changes)
        assert operator.latch.is_set
    assert process.stdout.count("Stopped and confirmed") == 1
    assert "start no trial" not in process.stdout
    assert f"ROS domain {domain} is not latched for this user" in process.stderr


def test_run_that_keeps_running_is_reported_as_unconfirmed(ethobot, tmp_path):
    with isolate_domain(None) as domain:
        server = StopServer(lambda: StopReport("run", domain, "/", False, ""))
        with contextlib.closing(server):
            process = ethobot("stop", status=1, env=os.environ | {"XDG_STATE_HOME": str(tmp_path)})
    assert "Stopped" not in process.stdout
    assert f"a run on ROS domain {domain} did not confirm the stop" in process.stderr


def test_start_is_rejected_if_latch_cannot_be_stored(unwritable_directory):
    with open_operator(unwritable_directory) as (operator, _):
        operator.poll_start_request("")
        assert "latch cannot be stored" in operator.request_start()
        assert not operator.poll_start_request("")
        with pytest.raises(RunError, match="set XDG_STATE_HOME"):
            EstopLatch().check_writable()


def test_estop_is_repeated_for_late_subscriber():
    from ethobot_core.ros.channel_node import ChannelNode
    from ethobot_core.ros.executor import BackgroundExecutor
    from ethobot_drivers.nodes.operator_client import publish_estop

    receive_times = []

    def create_nodes(context):
        return [ChannelNode("/late", {}, context)]

    def record_estop():
        receive_times.append(time.monotonic())

    with isolate_domain(None), BackgroundExecutor(create_nodes) as executor:
        threading.Timer(2, executor.nodes["/late"].subscribe_estop, [record_estop]).start()
        assert publish_estop() == (1, {})
    assert len(receive_times) > 10
