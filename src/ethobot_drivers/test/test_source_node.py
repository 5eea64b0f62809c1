"""Republishing of the user's own topics as channels."""

import math
import time
from types import SimpleNamespace

import pytest
from geometry_msgs.msg import PoseStamped, TransformStamped, WrenchStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState
from std_msgs.msg import Float32MultiArray, String

from ethobot_core.bags import get_standard_typestore
from ethobot_core.errors import InputError
from ethobot_core.graph import Channel
from ethobot_core.graph.standard_channels import make_pose_channel
from ethobot_core.messages import FORCE, POSE, get_stamp_ns, numbers
from ethobot_core.ros.channel_node import ChannelNode, set_stamp
from ethobot_core.ros.domain import isolate_domain
from ethobot_core.ros.executor import BackgroundExecutor
from ethobot_core.ros.tf_type_support import get_tf_message_class
from ethobot_core.transforms import TF_TYPE
from ethobot_drivers.nodes.source_node import SourceNode
from ethobot_drivers.rig.config import Source
from ethobot_drivers.rig.sources import SourceBinding, get_default_fields, read_field

AGE_NS = 300_000_000


def test_fields_select_attributes_indices_and_joints():
    wrench, joints = WrenchStamped(), JointState(name=["a", "b"], position=[1.0, 2.0])
    wrench.wrench.force.z = 3.0
    assert (read_field(wrench, "wrench.force.z"), read_field(joints, "position.b")) == (3, 2)
    array, channel = Float32MultiArray(data=[4.0, 5.0]), Channel("/floor", numbers("a", "b"))
    for message, expected in ((array, [4, 5]), (joints, [1, 2])):
        assert [read_field(message, f) for f in get_default_fields(channel, message)] == expected
    for field in ("position.c", "position.2", "position", "header.frame_id", "force"):
        with pytest.raises(InputError, match=f"the JointState has no number `{field}`"):
            read_field(joints, field)


def exchange_messages(sources, make_messages, is_finished):
    """Publish until `is_finished(received, error)`. Return the latest (pose, age) and the error."""
    received, publishers = {}, {}

    def create_nodes(context):
        node = ChannelNode("/test", {}, context)

        def on_pose(message):
            received["pose"] = POSE.decode(message), time.time_ns() - get_stamp_ns(message)

        node.create_subscription(PoseStamped, "/load/pose", on_pose, 10)
        for topic, message in make_messages().items():
            message_class = get_tf_message_class() if topic == "/tf" else type(message)
            publishers[topic] = node.create_publisher(message_class, topic, 10)
        return [node, SourceNode(SourceBinding("", sources, "map"), context)]

    with isolate_domain(None), BackgroundExecutor(create_nodes) as executor:
        deadline = time.monotonic() + 20
        while not is_finished(received, error := executor.nodes["/sources"].get_health().error):
            assert time.monotonic() < deadline, error
            for topic, message in make_messages().items():
                publishers[topic].publish(message)
            time.sleep(0.03)
    return received.get("pose"), error


def test_odometry_in_moving_frame_becomes_pose_with_its_original_age():
    def make_messages():
        transform, odometry = TransformStamped(child_frame_id="odom"), Odometry()
        transform.header.frame_id, odometry.header.frame_id = "map", "/odom"
        transform.transform.translation.x = 1.0
        transform.transform.rotation.z = transform.transform.rotation.w = math.sqrt(0.5)
        odometry.pose.pose.position.x = 2.0
        set_stamp(odometry.header.stamp, time.time_ns() - AGE_NS)
        tf = get_standard_typestore().serialize_cdr(
            SimpleNamespace(transforms=[transform]), TF_TYPE
        )
        return {"/tf": bytes(tf), "/lab/odom": odometry}

    sources = {make_pose_channel("load"): Source(topic="/lab/odom", offset=(0.5, 0, 0))}
    (pose, age_ns), _ = exchange_messages(sources, make_messages, lambda received, _: received)
    assert pose == pytest.approx([1, 1.5, 0, math.pi / 2])
    assert AGE_NS <= age_ns < 3 * AGE_NS


def test_each_invalid_source_is_reported_by_name():
    pose = PoseStamped()
    pose.header.frame_id = "world"
    messages = {"/text": String(data="a"), "/lab/pose": pose, "/direct/pose": pose}
    cases = {
        "a": (Source(topic="/text"), "/a/pose: /text: a String has no pose"),
        "b": (Source(topic="/lab/pose"), "TF cannot resolve frame `world` in frame `map`"),
        "c": (Source(frame="bar"), "/c/pose: TF cannot resolve frame `bar`"),
        "d": (Source(topic="/absent"), "/d/pose: no publisher on /absent"),
        "direct": (Source(), "/direct/pose: its frame is `world`, not `map`"),
    }
    sources = {make_pose_channel(body): source for body, (source, _) in cases.items()}
    sources[Channel("/force", FORCE)] = Source(topic="/lab/pose")
    expected = [text for _, text in cases.values()] + ["has no number `wrench.force.x`"]
    _, error = exchange_messages(
        sources, lambda: messages, lambda _, error: all(text in error for text in expected)
    )
    assert error.count("/pose: ") >= len(cases)
