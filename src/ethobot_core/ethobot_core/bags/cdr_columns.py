"""Vectorized deserialization of CDR and ROS 1 messages.

Messages whose strings and sequences have equal lengths have each field at the same offset. The
definition is traversed once for such a group, and each field becomes a view of the group's bytes.
"""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

import numpy as np
from rosbags.interfaces import Nodetype

from ethobot_core.bags.batch import Batch, Bytes, Integers, gather_bytes, group_rows
from ethobot_core.bags.message_definitions import (
    ROS1,
    Topic,
    get_field_definitions,
    get_standard_typestore,
)
from ethobot_core.messages import NANOSECONDS_PER_SECOND

_PADDING_FIELD = "structure_needs_at_least_one_member"
_DTYPES = {"bool": "?", "byte": "u1", "char": "u1", "octet": "u1", "wchar": "u2"}
_BYTE_ORDERS: dict[bytes, Literal["big", "little"]] = {b"\0\0": "big", b"\0\1": "little"}
_CDR_HEADER_BYTES = 4
_MAX_TRAILING_BYTES = 7


class Columns(NamedTuple):
    """A group of messages with the same field offsets."""

    rows: Integers
    """The messages' indices in the batch."""
    message: Any
    """An object with the message's fields, or None if the data do not match the definition.

    A number or string field is an array over the messages. A sequence of numbers has the shape
    (element, message). A sequence of strings is a list that all messages of the group share.
    """


def read_columns(batch: Batch, topic: Topic, rows: Integers) -> Iterator[Columns]:
    """Deserialize the messages at `rows` in groups. Raise `ValueError` if the type is unknown."""
    definitions = get_field_definitions(topic)
    for size, indices in group_rows(batch.sizes[rows]):
        pending = [(rows[indices], gather_bytes(batch.buffer, batch.offsets[rows[indices]], size))]
        while pending:
            group, matrix = pending.pop()
            message, layout_offsets = _decode_matrix(definitions, topic, matrix)
            if message is None and topic.definition and topic.encoding != ROS1:
                # Some converters store a placeholder as the definition of a standard type.
                message, offsets = _decode_matrix(get_standard_typestore().fielddefs, topic, matrix)
                layout_offsets += offsets
            layouts = matrix[:, layout_offsets]
            if (layouts == layouts[0]).all():
                yield Columns(group, message)
            else:
                keys = np.ascontiguousarray(layouts).view(f"V{layouts.shape[1]}")[:, 0]
                layout_ids = np.unique(keys, return_inverse=True)[1]
                pending += [(group[subset], matrix[subset]) for _, subset in group_rows(layout_ids)]


def get_stamps_ns(message: Any) -> Integers:
    """Return the header stamps of a group's `message` in ns."""
    stamp = message.header.stamp
    return np.asarray(stamp.sec.astype(np.int64) * NANOSECONDS_PER_SECOND + stamp.nanosec)


def _decode_matrix(definitions: Any, topic: Topic, matrix: Bytes) -> tuple[Any, list[int]]:
    decoder = _MatrixDecoder(definitions, matrix, is_ros1=topic.encoding == ROS1)
    try:
        return decoder.decode(topic.ros_type), decoder.layout_offsets
    except (ValueError, TypeError, KeyError, RecursionError):
        return None, decoder.layout_offsets


class _MatrixDecoder:
    """Decodes a matrix with one message per row, assuming that all have the first row's layout."""

    def __init__(self, definitions: Any, matrix: Bytes, *, is_ros1: bool) -> None:
        self.layout_offsets: list[int] = []
        """The offsets of the bytes that were read from the first row only, such as lengths."""
        self._definitions = definitions
        self._matrix = matrix
        self._is_ros1 = is_ros1
        self._offset = 0
        self._byte_order: Literal["big", "little"] = "little"

    def decode(self, ros_type: str) -> Any:
        if not self._is_ros1:
            self._byte_order = _BYTE_ORDERS[self._read_layout_bytes(_CDR_HEADER_BYTES)[:2]]
        message = self._read_message(ros_type)
        if self._matrix.shape[1] - self._offset > _MAX_TRAILING_BYTES:
            raise ValueError
        return message

    def _read_message(self, ros_type: str) -> Any:
        _, fields = self._definitions[ros_type]
        values = {
            name: self._read_field(*field) for name, field in fields if name != _PADDING_FIELD
        }
        if not values and not self._is_ros1:
            self._read_bytes(1)
        return SimpleNamespace(**values)

    def _read_field(self, node_type: Nodetype, descriptor: Any) -> Any:
        if node_type == Nodetype.NAME:
            return self._read_message(descriptor)
        if node_type == Nodetype.BASE:
            name = descriptor[0]
            return self._read_string() if name == "string" else self._read_numbers(name, 1)[0]
        (element_node_type, element), count = descriptor
        count = count if node_type == Nodetype.ARRAY else self._read_length()
        if element_node_type == Nodetype.NAME:
            return [self._read_message(element) for _ in range(count)]
        if element[0] == "string":
            strings = (self._read_layout_bytes(self._read_length()) for _ in range(count))
            return [string.rstrip(b"\0").decode(errors="replace") for string in strings]
        return self._read_numbers(element[0], count)

    def _read_numbers(self, type_name: str, count: int) -> Any:
        dtype = np.dtype(_DTYPES.get(type_name, type_name)).newbyteorder(self._byte_order)
        if not count:
            return np.empty((0, len(self._matrix)), dtype)
        self._align_offset(dtype.itemsize)
        return self._read_bytes(count * dtype.itemsize).view(dtype).T

    def _read_string(self) -> Any:
        if length := self._read_length():
            return self._read_bytes(length).view(f"S{length}")[:, 0]
        return np.zeros(len(self._matrix), "S1")

    def _read_length(self) -> int:
        self._align_offset(4)
        length = int.from_bytes(self._read_layout_bytes(4), self._byte_order)
        if length > self._matrix.shape[1]:
            raise ValueError
        return length

    def _align_offset(self, size: int) -> None:
        if not self._is_ros1:
            self._offset += -(self._offset - _CDR_HEADER_BYTES) % min(size, 8)

    def _read_layout_bytes(self, count: int) -> bytes:
        content: bytes = self._read_bytes(count)[0].tobytes()
        self.layout_offsets += range(self._offset - count, self._offset)
        return content

    def _read_bytes(self, count: int) -> Bytes:
        self._offset += count
        if self._offset > self._matrix.shape[1]:
            raise ValueError
        return self._matrix[:, self._offset - count : self._offset]
