"""Gain changes, TF and a second request publisher, in real time on the emulated rig."""

import signal
import time

import numpy as np
import pytest
from geometry_msgs.msg import TwistStamped
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter

from ethobot.cli.main import main
from ethobot_core.bags import Bag
from ethobot_core.graph.frame_tree import StampedTransform
from ethobot_core.messages import get_stamp_ns
from ethobot_core.ros.channel_node import LATCHED_QOS
from ethobot_core.ros.tf_broadcaster import serialize_transforms
from ethobot_core.ros.tf_type_support import get_tf_message_class
from ethobot_core.transforms import TransformTree, get_transform_values, to_poses

REQUEST_TOPIC = "/robot_1/cmd_vel_request"
USER_CONTROLLER = """
PARAMS = {"cruise": 0.02}

def pull(params, state, observation, dt):
    return params.cruise
"""


@pytest.fixture(scope="module")
def session(open_session, tmp_path_factory):
    directory = tmp_path_factory.mktemp("session")
    (directory / "own.py").write_text(USER_CONTROLLER)
    overrides = {"robot_controllers.1": f"{directory}/own.py:pull", "duration": 30}
    with open_session(directory, overrides) as hardware_session:
        yield hardware_session


def test_replay_applies_changes_from_before_and_after_the_start(session, wait_until, read_rows):
    client = session.node.create_client(SetParameters, "/robot_1/controller/set_parameters")

    def set_cruise(speed):
        parameter = Parameter("params.cruise", value=speed).to_parameter_msg()
        future = client.call_async(SetParameters.Request(parameters=[parameter]))
        wait_until(lambda: future.done() or session.trial_ended.is_set())

    def operate():
        has_ended = session.trial_ended.is_set
        wait_until(lambda: has_ended() or not session.operator.rejection_reason)
        if has_ended() or not client.wait_for_service(30):
            return False
        set_cruise(0.03)
        session.start_and_wait_for_motion()
        if not session.trial_ended.wait(0.3):
            set_cruise(0.04)
        if session.trial_ended.wait(0.3):
            return False
        signal.raise_signal(signal.SIGINT)
        return True

    # Under CPU load, the guard may correctly stop a trial early.
    assert any(session.run_trial(operate)[1] for _ in range(4))
    run, replay = session.recorded.directory.path, session.directory / "replay"
    speeds = np.array(
        [message.twist.linear.x for *_, message in Bag(run).messages([REQUEST_TOPIC])]
    )
    assert speeds[[0, *np.flatnonzero(np.diff(speeds)) + 1]].tolist() == [0.03, 0.04]
    assert main(["replay", str(run), "--no-ros", f"--out={replay}"]) == 0
    assert read_rows(replay / "trials.csv")[0]["identical"] == "true"


def test_tf_is_published_and_recorded_apart_from_other_nodes_frames(session):
    node, message_class, live_messages = session.node, get_tf_message_class(), []
    subscription = node.create_subscription(
        message_class, "/tf", live_messages.append, 10, raw=True
    )
    publisher = node.create_publisher(message_class, "/tf_static", LATCHED_QOS)
    publisher.publish(
        serialize_transforms([StampedTransform(0, "map", "lamp", (0.0,) * 6 + (1.0,))])
    )

    def operate():
        session.start_and_wait_for_motion()
        if session.trial_ended.wait(1.5):
            return False
        signal.raise_signal(signal.SIGINT)
        return True

    assert any(session.run_trial(operate)[1] for _ in range(4))
    node.destroy_subscription(subscription)
    node.destroy_publisher(publisher)
    assert any(b"robot_1/odom" in data for data in live_messages)
    bag, tree = Bag(session.recorded.directory.path), TransformTree()
    ((*_, other_message),) = bag.messages(["/other/tf_static"])
    assert [item.child_frame_id for item in other_message.transforms] == ["lamp"]
    for item in (item for *_, message in bag.messages(["/tf"]) for item in message.transforms):
        frames = item.header.frame_id, item.child_frame_id
        tree.add_transforms(*frames, [get_stamp_ns(item)], [get_transform_values(item)])
    time_s, poses = session.recorded.trial.signals["/robot_1/pose"]
    actual = to_poses(tree.compute_matrices("map", "robot_1/base_link", time_s * 1e9))
    assert np.ptp(poses[:, 0]) > 0.01 and actual[:, :2] == pytest.approx(poses[:, :2], abs=0.003)


def test_second_request_publisher_stops_the_robot(session):
    publishers = []
    reason = session.assert_fault_stops_robot(
        lambda: publishers.append(session.node.create_publisher(TwistStamped, REQUEST_TOPIC, 10)),
        lambda: session.node.destroy_publisher(publishers.pop()),
    )
    assert f"{REQUEST_TOPIC} has 2 publishers" in reason


def test_second_request_publisher_blocks_the_start(session, wait_until):
    publisher = session.node.create_publisher(TwistStamped, REQUEST_TOPIC, 10)

    def try_start():
        wait_until(lambda: "has 2 publishers" in session.operator.rejection_reason)
        reason = session.try_start()
        time.sleep(0.2)
        is_powered = session.rig.is_powered
        signal.raise_signal(signal.SIGINT)
        return reason, is_powered

    _, (reason, is_powered) = session.run_trial(try_start)
    session.node.destroy_publisher(publisher)
    assert "(/robot_1/controller, /test)" in reason and not is_powered
