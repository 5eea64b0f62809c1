"""The UDP-only Fast DDS configuration."""

import os
import subprocess
import sys

import pytest

from ethobot_core.ros.domain import isolate_domain
from ethobot_drivers.transport import use_udp_transport

pytest.importorskip("rclpy")

CHECK_TRANSPORT_SCRIPT = """
import psutil
from ethobot_drivers.transport import use_udp_transport
with use_udp_transport():
    import rclpy
    rclpy.init()
    node = rclpy.create_node("test")
process = psutil.Process()
assert not [mapping for mapping in process.memory_maps() if "shm/fastrtps" in mapping.path]
assert {socket.laddr.ip for socket in process.net_connections("udp")} == {"127.0.0.1"}
"""


def test_loopback_profile_binds_only_loopback_without_shared_memory():
    with isolate_domain(None):
        subprocess.run([sys.executable, "-c", CHECK_TRANSPORT_SCRIPT], check=True, timeout=60)


def test_localhost_range_is_kept_if_rclpy_is_already_imported():
    with isolate_domain(None), use_udp_transport():
        assert os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
