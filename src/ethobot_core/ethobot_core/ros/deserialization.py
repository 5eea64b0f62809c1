"""Decode serialized messages into channel values."""

import importlib
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rclpy.serialization import deserialize_message

from ethobot_core.messages import (
    FORCE,
    NANOSECONDS_PER_SECOND,
    ODOMETRY,
    ODOMETRY_POSE,
    QUATERNION_POSE,
    TWIST,
    JointStateCodec,
    MessageCodec,
    get_stamp_ns,
)

_LITTLE_ENDIAN_CDR = b"\0\1"
_HEADER = struct.Struct("<4xiII")
_LENGTH = struct.Struct("<I")
_VALUE_STRUCTS: dict[MessageCodec, struct.Struct] = {
    FORCE: struct.Struct("<d"),
    TWIST: struct.Struct("<d32xd"),
    QUATERNION_POSE: struct.Struct("<7d"),
    ODOMETRY_POSE: struct.Struct("<7d"),
    ODOMETRY: struct.Struct("<344xd32xd"),
}
"""The bytes after the frame IDs. Unpacking them saves up to 70 µs per message over rclpy."""


class DecodedMessage(NamedTuple):
    """The header and channel values of a message."""

    stamp_ns: int
    frame: str
    values: Sequence[float]


def get_message_class(ros_type: str) -> Any:
    """Import the rclpy class of a type name such as `geometry_msgs/msg/PoseStamped`."""
    package, _, name = ros_type.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), name)


def create_decoder(codec: MessageCodec) -> Callable[[bytes], DecodedMessage]:
    """Return a function that decodes CDR-serialized messages with `codec`."""
    message_class, value_struct = get_message_class(codec.ros_type), _VALUE_STRUCTS.get(codec)
    has_child_frame = codec.ros_type == ODOMETRY.ros_type
    prefix = b""
    if isinstance(codec, JointStateCodec) and codec.quantities == ("position",) and codec.joints:
        count = _LENGTH.pack(len(codec.joints))
        prefix = b"".join([count, *map(serialize_string, codec.joints), count])
        value_struct = struct.Struct(f"<{len(codec.joints)}d")

    def decode_with_rclpy(data: bytes) -> DecodedMessage:
        message = deserialize_message(data, message_class)
        return DecodedMessage(get_stamp_ns(message), message.header.frame_id, codec.decode(message))

    def decode(data: bytes) -> DecodedMessage:
        if value_struct is None or not data.startswith(_LITTLE_ENDIAN_CDR):
            return decode_with_rclpy(data)
        seconds, nanoseconds, frame_length = _HEADER.unpack_from(data)
        offset = _HEADER.size + frame_length
        frame = data[_HEADER.size : offset - 1].decode(errors="replace")
        offset += -offset % 4
        if has_child_frame:
            offset += _LENGTH.size + _LENGTH.unpack_from(data, offset)[0]
        if not data.startswith(prefix, offset):  # It has other joints, or another order.
            return decode_with_rclpy(data)
        offset += len(prefix)
        # Doubles are 8-byte aligned relative to the end of the 4-byte encapsulation header.
        values = list(value_struct.unpack_from(data, offset + (4 - offset) % 8))
        return DecodedMessage(seconds * NANOSECONDS_PER_SECOND + nanoseconds, frame, values)

    return decode


def serialize_string(text: str) -> bytes:
    """Return a CDR string: its length, its bytes and a null, padded to a multiple of 4 bytes."""
    data = text.encode()
    return _LENGTH.pack(len(data) + 1) + data + bytes(4 - len(data) % 4)
