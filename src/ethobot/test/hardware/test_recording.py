"""What the real-time recorder keeps of a trial that starts as soon as it is ready."""

import signal
import time

import pytest
from sensor_msgs.msg import Temperature

from ethobot_core.bags import Bag
from ethobot_core.messages import get_stamp_ns
from ethobot_core.ros.channel_node import set_stamp

MESSAGE_COUNT, STAMP_AGE_NS, UPTIME_NS = 10, 600_000_000, 5_000_000_000


@pytest.fixture(scope="module")
def bag(session):
    stamp_getters = {"/late": lambda: time.time_ns() - STAMP_AGE_NS, "/uptime": lambda: UPTIME_NS}
    publishers = {t: session.node.create_publisher(Temperature, t, 10) for t in stamp_getters}

    def publish_during_trial():
        session.start_and_wait_for_motion()
        for _ in range(MESSAGE_COUNT):
            for topic, publisher in publishers.items():
                message = Temperature()
                set_stamp(message.header.stamp, stamp_getters[topic]())
                publisher.publish(message)
            time.sleep(0.02)
        if is_running := not session.trial_ended.wait(0.2):
            signal.raise_signal(signal.SIGINT)
        return is_running

    # Under CPU load, the guard may correctly stop the trial first.
    assert any(session.run_trial(publish_during_trial)[1] for _ in range(4))
    return Bag(session.output_path / "bag")


def read_stamps_ns(bag, topic):
    return [get_stamp_ns(message) for _, _, message in bag.messages([topic])]


def test_every_topic_is_recorded_from_the_start(bag):
    names = "pose", "rope_force", "odom", "board", "cmd_vel_request", "cmd_vel"
    for topic in (*(f"/robot_1/{n}" for n in names), "/trial", "/camera/image_raw/compressed"):
        assert 0 <= read_stamps_ns(bag, topic)[0] < 0.25e9, topic


def test_old_stamps_of_another_device_are_recorded_in_trial_time(bag):
    stamps_ns = read_stamps_ns(bag, "/late")
    assert len(stamps_ns) == MESSAGE_COUNT
    assert stamps_ns[0] == pytest.approx(0.25e9 - STAMP_AGE_NS, abs=0.26e9)


def test_stamps_on_a_device_clock_are_kept(bag):
    assert read_stamps_ns(bag, "/uptime") == [UPTIME_NS] * MESSAGE_COUNT
