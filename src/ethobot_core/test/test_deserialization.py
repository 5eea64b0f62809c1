import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("rclpy")

from rclpy.serialization import serialize_message

from ethobot_core.graph import Channel
from ethobot_core.messages import FORCE, ODOMETRY, TWIST, JointStateCodec, numbers
from ethobot_core.ros.channel_node import create_message, set_stamp
from ethobot_core.ros.deserialization import create_decoder, get_message_class

FRAMES = st.text("ab/_é", max_size=20)
VALUES = st.lists(st.floats(-1e30, 1e30), min_size=2, max_size=2)


@pytest.mark.parametrize("codec", [FORCE, TWIST, ODOMETRY, numbers("a", "b")])
@given(st.integers(0, 2 * 10**18), FRAMES, FRAMES, VALUES)
def test_decoder_inverts_rclpy_serialization(codec, stamp_ns, frame, child_frame, values):
    message, values = create_message(Channel("/x", codec, child_frame)), values[: len(codec.names)]
    message.header.frame_id = frame
    set_stamp(message.header.stamp, stamp_ns)
    codec.encode(message, values)
    decoded = create_decoder(codec)(serialize_message(message))
    assert (decoded.stamp_ns, decoded.frame, list(decoded.values)) == (stamp_ns, frame, values)


@pytest.mark.parametrize("frame", ["", "a", "abcd", "abcdefg"])
@pytest.mark.parametrize(
    ("names", "positions", "expected"),
    [
        (["j1", "neck"], [1.0, 2.0], [1.0, 2.0]),
        (["neck", "j1"], [1.0, 2.0], [2.0, 1.0]),
        (["j1", "neck", "tail"], [1.0, 2.0, 3.0], [1.0, 2.0]),
        (["j1", "neck"], [1.0], [1.0, math.nan]),
        ([], [], [math.nan, math.nan]),
    ],
)
def test_joint_positions_are_matched_by_name(frame, names, positions, expected):
    codec = JointStateCodec(("j1", "neck"))
    message = get_message_class(codec.ros_type)(name=names, position=positions, velocity=[9.0])
    message.header.frame_id = frame
    decoded = create_decoder(codec)(serialize_message(message))
    assert decoded.frame == frame and decoded.values == pytest.approx(expected, nan_ok=True)
