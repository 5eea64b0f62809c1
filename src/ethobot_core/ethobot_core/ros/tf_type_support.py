"""A message class for `/tf`, also where `tf2_msgs` is not installed.

The pinned ROS wheels lack `tf2_msgs`. For serialized messages, the middleware uses only the name
and the hash of a type, so a renamed copy of another unbounded type's support serves in its place.
"""

import ctypes
import functools
from typing import Any

from nav_msgs.msg import Path
from rclpy.type_support import check_for_type_support

from ethobot_core.bags.message_definitions import get_definition_and_hash
from ethobot_core.transforms import TF_TYPE

_FAST_DDS_IDENTIFIER = b"rosidl_typesupport_fastrtps_c"
_GetHandle = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
_GetHash = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)


class _TypeSupport(ctypes.Structure):
    """Jazzy's `rosidl_message_type_support_t`."""

    _fields_ = (
        ("identifier", ctypes.c_char_p),
        ("data", ctypes.c_void_p),
        ("get_handle", _GetHandle),
        ("get_hash", _GetHash),
        ("description_functions", ctypes.c_void_p * 2),
    )


class _Callbacks(ctypes.Structure):
    """Jazzy's `message_type_support_callbacks_t`, of `rosidl_typesupport_fastrtps_cpp`."""

    _fields_ = (
        ("namespace", ctypes.c_char_p),
        ("name", ctypes.c_char_p),
        ("serialization_functions", ctypes.c_void_p * 4),
        ("key_callbacks", ctypes.c_void_p),
    )


@functools.cache
def get_tf_message_class() -> Any:
    """Return the class with which to create a publisher or subscription of `TFMessage`.

    Returns:
        A class that may have no fields: publish CDR bytes, and subscribe with `raw=True`.
    """
    try:
        from tf2_msgs.msg import TFMessage
    except ImportError:
        return _create_serialized_class()
    return TFMessage


def _create_serialized_class() -> Any:
    check_for_type_support(Path)
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    create_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
        ("PyCapsule_New", ctypes.pythonapi)
    )
    template_address = get_pointer(type(Path)._TYPE_SUPPORT, None)
    template = _TypeSupport.from_address(template_address)
    fast_dds = _copy_struct(
        _TypeSupport, template.get_handle(template_address, _FAST_DDS_IDENTIFIER)
    )
    callbacks = _copy_struct(_Callbacks, fast_dds.data)
    callbacks.namespace, callbacks.name = b"tf2_msgs::msg", b"TFMessage"
    fast_dds.data = ctypes.addressof(callbacks)
    # A `rosidl_type_hash_t` is a version byte and a SHA-256 digest.
    digest = bytes.fromhex(get_definition_and_hash(TF_TYPE)[1].removeprefix("RIHS01_"))
    type_hash = ctypes.create_string_buffer(b"\1" + digest)

    def get_handle(_: int, identifier: bytes) -> Any:
        if identifier == _FAST_DDS_IDENTIFIER:
            return ctypes.addressof(fast_dds)
        return template.get_handle(template_address, identifier)

    support = _copy_struct(_TypeSupport, template_address)
    support.get_handle = _GetHandle(get_handle)
    support.get_hash = fast_dds.get_hash = _GetHash(lambda _: ctypes.addressof(type_hash))

    class Metaclass(type):
        _TYPE_SUPPORT = create_capsule(ctypes.addressof(support), None, None)
        # rclpy requires these to be set, and calls them only for deserialized messages.
        _CREATE_ROS_MESSAGE = _DESTROY_ROS_MESSAGE = NotImplemented
        _CONVERT_FROM_PY = _CONVERT_TO_PY = NotImplemented
        referenced_memory = support, callbacks

    class TFMessage(metaclass=Metaclass):
        @staticmethod
        def get_fields_and_field_types() -> dict[str, str]:
            return {"transforms": "sequence<geometry_msgs/TransformStamped>"}

    return TFMessage


def _copy_struct(struct_type: type[ctypes.Structure], address: int) -> Any:
    return struct_type.from_buffer_copy(struct_type.from_address(address))
