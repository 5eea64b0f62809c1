"""Message definitions, both standard and embedded in a bag."""

import functools
import re
import struct
from typing import Any, NamedTuple

from rosbags.interfaces.typing import Typesdict
from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from ethobot_core.messages import NANOSECONDS_PER_SECOND

ROS1 = "ros1"
CDR = "cdr"

_CDR_STAMP = struct.Struct("<4xiI")
_TIME_DEFINITION = "int32 sec\nuint32 nanosec"
_IDL_SEPARATOR = re.compile(r"^={80}\nIDL: .*\n", re.MULTILINE)


class Topic(NamedTuple):
    """A topic's declaration in a bag."""

    name: str
    ros_type: str
    encoding: str
    definition: str
    """In .msg or IDL syntax; empty in bags from before ROS 2 Iron."""


@functools.cache
def get_standard_typestore() -> Typestore:
    """Return the standard message types of ROS 2 Jazzy."""
    return get_typestore(Stores.ROS2_JAZZY)


@functools.cache
def get_definition_and_hash(ros_type: str) -> tuple[bytes, str]:
    """Return a standard type's full .msg definition and its RIHS01 hash."""
    store = get_standard_typestore()
    return store.generate_msgdef(ros_type, ros_version=2)[0].encode(), store.hash_rihs01(ros_type)


def read_stamp_ns(data: bytes) -> int:
    """Return the stamp of a CDR message whose first field is a header."""
    seconds, nanoseconds = _CDR_STAMP.unpack_from(data)
    return int(seconds * NANOSECONDS_PER_SECOND + nanoseconds)


def get_field_definitions(topic: Topic) -> Typesdict:
    """Return the fields of the topic's type and its nested types, or raise `ValueError`."""
    if topic.encoding not in (CDR, ROS1):
        raise ValueError(f"its encoding is `{topic.encoding}`, not CDR")
    types = _parse_definition(topic.ros_type, topic.definition)
    if topic.ros_type not in types:
        raise ValueError(f"the bag has no definition of {topic.ros_type}")
    return types


def deserialize_message(topic: Topic, data: bytes) -> Any:
    """Deserialize one message to an object that has its fields as attributes."""
    store = _get_topic_typestore(topic)
    deserialize = store.deserialize_ros1 if topic.encoding == ROS1 else store.deserialize_cdr
    return deserialize(data, topic.ros_type)


@functools.lru_cache(maxsize=1024)
def _get_topic_typestore(topic: Topic) -> Typestore:
    if not topic.definition:
        return get_standard_typestore()
    store = get_typestore(Stores.EMPTY)
    store.register(get_field_definitions(topic))
    return store


@functools.lru_cache(maxsize=256)
def _parse_definition(ros_type: str, definition: str) -> Typesdict:
    if not definition.strip():
        return get_standard_typestore().fielddefs
    # These two are primitive types in ROS 1, so its definitions omit them.
    types = get_types_from_msg(_TIME_DEFINITION, "builtin_interfaces/msg/Time")
    types |= get_types_from_msg(_TIME_DEFINITION, "builtin_interfaces/msg/Duration")
    try:
        if _IDL_SEPARATOR.match(definition):
            for idl in _IDL_SEPARATOR.split(definition)[1:]:
                types |= get_types_from_idl(idl)
        else:
            types |= get_types_from_msg(definition, ros_type)
    except Exception as error:
        raise ValueError(f"the bag's definition of {ros_type} cannot be parsed") from error
    return types
