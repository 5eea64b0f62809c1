import contextlib
import itertools
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest

pytest.importorskip("rclpy")

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from ethobot_core.bags import get_standard_typestore
from ethobot_core.messages import POSE, get_stamp_ns
from ethobot_core.ros.channel_node import set_stamp
from ethobot_core.ros.domain import isolate_domain
from ethobot_core.ros.executor import BackgroundExecutor
from ethobot_core.ros.tf_type_support import get_tf_message_class
from ethobot_core.transforms import TF_TYPE, get_transform_values
from tag_tracker.nodes.tracker_node import IMAGE_TOPIC, TrackerNode
from tag_tracker.transport import enable_large_image_transport

FRAME_PERIOD_NS = 33_333_333
TIMEOUT_S = 90


class Harness:
    """Publishes frames as `usb_cam`, and records the load's poses and the latest diagnostics."""

    def __init__(self, context):
        self.context = context
        self.node = rclpy.create_node("usb_cam", context=context)
        self.executor = SingleThreadedExecutor(context=context)
        self.executor.add_node(self.node)
        self.poses, self.statuses = [], {}
        self.pose_subscription = self.node.create_subscription(
            PoseStamped, "/load/pose", self.poses.append, 100
        )
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self.on_diagnostics, 100)
        self.frame_numbers = itertools.count(1)

    def on_diagnostics(self, message):
        self.statuses |= {status.name.split(": ")[1]: status.message for status in message.status}

    def connect_camera(self, message_type=Image, reliability=ReliabilityPolicy.RELIABLE):
        qos = QoSProfile(depth=10, reliability=reliability)
        self.camera = self.node.create_publisher(message_type, IMAGE_TOPIC, qos)
        self.wait_until(self.camera.get_subscription_count)
        self.wait_until(self.pose_subscription.get_publisher_count)

    def publish_frame(self, frame, number=None, stamp_ns=None):
        if self.camera.msg_type is CompressedImage:
            image = CompressedImage(format="jpeg", data=cv2.imencode(".jpg", frame)[1].tobytes())
        else:
            height, width = frame.shape
            image = Image(height=height, width=width, step=width, encoding="mono8")
            image.data.frombytes(frame.tobytes())
        set_stamp(
            image.header.stamp, stamp_ns or (number or next(self.frame_numbers)) * FRAME_PERIOD_NS
        )
        self.camera.publish(image)

    def wait_until(self, condition, frame=None):
        """Spin until `condition()` is true, publishing `frame` repeatedly if one is passed."""
        deadline = time.monotonic() + TIMEOUT_S
        while not condition():
            assert time.monotonic() < deadline, self.statuses
            if frame is not None:
                self.publish_frame(frame)
                time.sleep(0.03)
            for _ in range(5):
                self.executor.spin_once(timeout_sec=0.005)

    def wait_for_status(self, name, text, frame=None):
        self.wait_until(lambda: text in self.statuses.get(name, ""), frame)


@pytest.fixture
def harness():
    with isolate_domain(None), contextlib.ExitStack() as stack:
        enable_large_image_transport()
        context = Context()
        rclpy.init(args=["--ros-args", "--disable-external-lib-logs"], context=context)
        stack.callback(context.try_shutdown)
        harness = Harness(context)
        stack.callback(harness.node.destroy_node)
        yield harness


def test_tracker_process_publishes_pose_with_frame_stamp(harness, config_path, renderer, get_poses):
    command = [sys.executable, "-P", "-m", "ethobot", "track", IMAGE_TOPIC, "--ros"]
    with subprocess.Popen([*command, "--config", config_path], stdout=subprocess.PIPE) as process:
        try:
            harness.connect_camera()
            harness.wait_until(lambda: harness.poses, renderer.render(get_poses(0)))
            for number in range(10_000, 10_020):
                expected, stamp_ns = get_poses((number - 10_000) / 30), number * FRAME_PERIOD_NS
                harness.publish_frame(renderer.render(expected), number)
                harness.wait_until(lambda stamp=stamp_ns: get_stamp_ns(harness.poses[-1]) == stamp)
                x, y, yaw = expected["load"]
                assert POSE.decode(harness.poses[-1]) == pytest.approx((x, y, 0, yaw), abs=0.005)
        finally:
            process.terminate()
        assert b"0 refused" in process.stdout.read()
    assert (process.returncode, harness.poses[0].header.frame_id) == (0, "map")


def test_faults_are_diagnosed_and_publish_no_pose(harness, tracker_setup, renderer, get_poses):
    frame, annotated_images = renderer.render(get_poses(0)), []
    with BackgroundExecutor(lambda context: [TrackerNode(tracker_setup, context)]) as executor:
        harness.connect_camera(CompressedImage, ReliabilityPolicy.BEST_EFFORT)
        harness.wait_for_status("load", "tag 40 is not in view", renderer.render({}))
        harness.wait_for_status("camera", "mirrored", np.fliplr(frame))
        harness.wait_for_status("camera", "calibration is for 640 x 480", frame[:100])
        assert not harness.poses
        harness.wait_until(lambda: harness.poses and harness.statuses["load"] == "tracked", frame)
        harness.wait_for_status("camera", "unplugged")
        harness.wait_for_status("load", "lost")
        topic = "/tag_tracker/annotated"
        harness.node.create_subscription(Image, topic, annotated_images.append, 1)
        harness.wait_until(lambda: annotated_images, frame)
        executor.raise_if_failed()
    red, _, blue = np.reshape(annotated_images[0].data, (480, 640, 3)).T
    assert 300 < np.count_nonzero(red != blue) < 10_000


def test_backlog_is_dropped_except_newest_frame(harness, tracker_setup, renderer, get_poses):
    node = TrackerNode(tracker_setup, harness.context)
    harness.executor.add_node(node)
    harness.connect_camera()
    frame = renderer.render(get_poses(0))
    for _ in range(7):
        harness.publish_frame(frame)
    harness.camera.wait_for_all_acked()
    harness.wait_until(lambda: harness.poses)
    assert [get_stamp_ns(pose) for pose in harness.poses] == [7 * FRAME_PERIOD_NS]
    assert node.diagnostics.frame_counts == {"tracked": 1, "dropped": 6, "refused": 0}
    node.destroy_node()


def test_early_stamps_are_corrected_after_driver_restarts(
    harness, tracker_setup, renderer, get_poses
):
    frame = renderer.render(get_poses(0))

    def measure_stamp_error_s(offset_s, frame_count):
        for _ in range(frame_count):
            capture_time_ns = time.time_ns() - FRAME_PERIOD_NS
            harness.poses.clear()
            harness.publish_frame(frame, stamp_ns=capture_time_ns - round(offset_s * 1e9))
            deadline = time.monotonic() + 0.5
            harness.wait_until(lambda end=deadline: harness.poses or time.monotonic() > end)
        harness.wait_until(lambda: harness.poses)
        return (get_stamp_ns(harness.poses[-1]) - capture_time_ns) / 1e9

    with BackgroundExecutor(lambda context: [TrackerNode(tracker_setup, context)]):
        for offset_s, frame_count in ((0.3, 12), (0.9, 8), (0.0, 4)):
            harness.connect_camera()
            assert abs(measure_stamp_error_s(offset_s, frame_count)) < 0.03
            harness.node.destroy_publisher(harness.camera)


def test_transforms_match_poses(harness, tracker_setup, renderer, get_poses):
    node, tf_messages = TrackerNode(tracker_setup, harness.context), []
    subscription = harness.node.create_subscription(
        get_tf_message_class(), "/tf", tf_messages.append, 10, raw=True
    )
    harness.executor.add_node(node)
    harness.connect_camera()
    harness.wait_until(subscription.get_publisher_count)
    harness.wait_until(lambda: harness.poses and tf_messages, renderer.render(get_poses(1)))
    stamped = get_standard_typestore().deserialize_cdr(tf_messages[0], TF_TYPE).transforms[0]
    pose = harness.poses[0].pose
    assert (stamped.header.frame_id, stamped.child_frame_id) == ("map", "load/base_link")
    assert get_transform_values(stamped) == get_transform_values(pose)
    harness.node.destroy_subscription(subscription)
    node.destroy_node()


def test_repeated_frame_repeats_its_poses_exactly(harness, tracker_setup, renderer, get_poses):
    with BackgroundExecutor(lambda context: [TrackerNode(tracker_setup, context)]):
        harness.connect_camera()
        harness.wait_until(lambda: len(harness.poses) >= 5, renderer.render(get_poses(0)))
    assert len({tuple(POSE.decode(pose)) for pose in harness.poses}) == 1
