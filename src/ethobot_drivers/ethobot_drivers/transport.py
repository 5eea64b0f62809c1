"""Fast DDS configuration that disables the shared-memory transport on hardware.

To reach a newly discovered node, Fast DDS opens that node's shared-memory port and checks its
health. The check occasionally sleeps for 333 ms, holding a lock that all publishers of the process
need. That exceeds the guard's staleness timeout, so even `ros2 topic echo` could end a trial.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_TRANSPORT_VARIABLE = "FASTDDS_BUILTIN_TRANSPORTS"
_RANGE_VARIABLE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_USER_CONFIG_VARIABLES = (*_PROFILE_VARIABLES, "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")
_UDP_TRANSPORT = "UDPv4?sockets_size=8MB&non_blocking=true"
"""Linux caps the size at `net.core.rmem_max`. A slow link must not block the sender."""
_FAST_DDS_RMW = "rmw_fastrtps_cpp"


@contextlib.contextmanager
def use_udp_transport() -> Iterator[None]:
    """Select UDP for this process and its children. With LOCALHOST, call before importing rclpy."""
    original_environment = dict(os.environ)
    os.environ.setdefault(_TRANSPORT_VARIABLE, _UDP_TRANSPORT)
    apply_loopback_profile()
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(original_environment)


def apply_loopback_profile() -> None:
    """Replace the LOCALHOST discovery range, which forces shared memory, with `loopback.xml`."""
    if (
        os.getenv(_TRANSPORT_VARIABLE) == _UDP_TRANSPORT
        and os.getenv(_RANGE_VARIABLE) == "LOCALHOST"
        and (os.getenv("RMW_IMPLEMENTATION") or _FAST_DDS_RMW) == _FAST_DDS_RMW
        and not any(map(os.getenv, _USER_CONFIG_VARIABLES))
        # Profiles are loaded once per process. If this one were missed, traffic would leave
        # the loopback interface.
        and "rclpy" not in sys.modules
    ):
        profile_path = Path(__file__).with_name("loopback.xml")
        os.environ.update(dict.fromkeys(_PROFILE_VARIABLES, str(profile_path)))
        os.environ.update({_RANGE_VARIABLE: "SYSTEM_DEFAULT", "RMW_IMPLEMENTATION": _FAST_DDS_RMW})
