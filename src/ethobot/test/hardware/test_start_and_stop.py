"""The operator's start and emergency stop, on an emulated rig."""

import functools
import re
import signal
import time

from std_msgs.msg import Bool

from ethobot_core.ros.channel_node import ESTOP_TOPIC
from ethobot_core.ros.deserialization import get_message_class
from ethobot_drivers.safety.estop_latch import EstopLatch


def test_estop_topic_latches_until_released(session, ethobot, wait_until):
    publish = session.estop_publisher.publish
    reason = session.assert_fault_stops_robot(lambda: publish(Bool(data=True)))
    assert "emergency stop" in reason
    publish(Bool(data=False))

    def release_start_and_stop():
        wait_until(lambda: "is latched" in session.operator.rejection_reason)
        assert "is latched" in session.try_start()
        assert "Released on ROS domain" in ethobot("stop", "--release").stdout
        assert not session.rig.is_powered
        session.start_and_wait_for_motion()
        assert "Stopped" in ethobot("stop").stdout

    try:
        session.run_trial(release_start_and_stop)
        assert EstopLatch().is_set
        assert not session.rig.is_powered
    finally:
        EstopLatch().release()


def test_start_request_survives_transient_fault_but_not_persistent_one(session, wait_until):
    operator, pose_overrides = session.operator, session.rig.pose_overrides
    test_start_time = time.monotonic()

    def start_during_faults():
        wait_until(lambda: not operator.rejection_reason)
        pose_overrides["load"] = None
        wait_until(lambda: "tracking is lost" in operator.rejection_reason)
        assert re.search("not started: .*tracking is lost", session.try_start())
        pose_overrides.clear()
        wait_until(lambda: not operator.rejection_reason)
        time.sleep(0.3)
        assert not operator.is_trial_running
        pose_overrides["load"] = None
        wait_until(lambda: operator.rejection_reason)
        assert not operator.request_start()
        pose_overrides.clear()
        wait_until(lambda: operator.trial_start_time > test_start_time, 10)
        if not session.trial_ended.wait(0.5):
            signal.raise_signal(signal.SIGINT)

    try:
        session.run_trial(start_during_faults)
    finally:
        pose_overrides.clear()


def test_resumed_guard_ignores_expired_start_command(session, wait_until):
    test_start_time = time.monotonic()

    def start_while_guard_is_suspended():
        wait_until(lambda: not session.operator.rejection_reason)
        session.send_worker_signal(signal.SIGSTOP, "/guard")
        try:
            assert "not started" in session.try_start()
        finally:
            session.send_worker_signal(signal.SIGCONT, "/guard")
        time.sleep(1)
        signal.raise_signal(signal.SIGINT)

    session.run_trial(start_while_guard_is_suspended)
    assert session.operator.trial_start_time < test_start_time


def test_playing_back_messages_of_same_session_moves_nothing(session, wait_until):
    node, graph = session.node, session.runner.backend.experiment.graph(session.config)
    types = {"/trial": "sensor_msgs/msg/JointState", ESTOP_TOPIC: "std_msgs/msg/Bool"}
    types |= {topic: channel.codec.ros_type for topic, channel in graph.channels.items()}
    classes = {topic: get_message_class(ros_type) for topic, ros_type in types.items()}
    messages = []

    def record_message(topic, data):
        messages.append((time.monotonic(), topic, data))

    subscriptions = [
        node.create_subscription(
            classes[topic], topic, functools.partial(record_message, topic), 100, raw=True
        )
        for topic in types
    ]
    trigger = session.directory / "nan"
    session.assert_fault_stops_robot(trigger.touch, trigger.unlink)
    for subscription in subscriptions:
        node.destroy_subscription(subscription)
    publishers = {topic: node.create_publisher(classes[topic], topic, 100) for topic in types}
    motion_time = next(stamp for stamp, topic, _ in messages if topic == "/robot_1/cmd_vel")
    messages = [message for message in messages if message[0] > motion_time - 0.5]
    board = session.rig.boards["robot_1"]
    off_time = board.motors_off_time

    def play_messages():
        wait_until(publishers["/robot_1/cmd_vel"].get_subscription_count)
        offset_s = time.monotonic() - messages[0][0]
        for receive_time, topic, data in messages:
            time.sleep(max(receive_time + offset_s - time.monotonic(), 0))
            publishers[topic].publish(data)
            assert not session.rig.is_powered

    def play_to_waiting_trial():
        wait_until(lambda: publishers["/robot_1/cmd_vel_request"].get_subscription_count() >= 2)
        play_messages()
        signal.raise_signal(signal.SIGINT)

    play_messages()
    session.run_trial(play_to_waiting_trial)
    assert board.motors_off_time == off_time
    for publisher in publishers.values():
        node.destroy_publisher(publisher)
