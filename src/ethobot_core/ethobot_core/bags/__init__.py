"""Reading and writing of ROS bags, without a ROS installation."""

from ethobot_core.bags.discovery import is_bag
from ethobot_core.bags.disk_space import check_disk_space, check_recording_space
from ethobot_core.bags.message_definitions import get_standard_typestore, read_stamp_ns
from ethobot_core.bags.reader import Bag
from ethobot_core.bags.signals import read_signals
from ethobot_core.bags.writer import BagWriter

__all__ = [
    "Bag",
    "BagWriter",
    "check_disk_space",
    "check_recording_space",
    "get_standard_typestore",
    "is_bag",
    "read_signals",
    "read_stamp_ns",
]
