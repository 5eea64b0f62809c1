"""Lock ROS domains, and confine simulations to a private domain on localhost."""

import contextlib
import os
import random
import re
import socket
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ethobot_core.errors import InputError, RunError
from ethobot_core.ros.names import get_team_namespace

_DOMAINS = range(1, 102)
"""The ports of higher domains overlap Linux's ephemeral port range."""
_FIRST_DDS_PORT = 7400
_PORTS_PER_DOMAIN = 250
_SIMULATION_RMW = "rmw_fastrtps_cpp"
_MAX_LOCK_NAME_LENGTH = 100
_LOCK_NAME = re.compile(r"@ethobot-(domain|hardware)-(\d+)(\S*)$", re.MULTILINE)
_NETWORK_VARIABLES = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS_SUPER_CLIENT",
    "ROS_LOCALHOST_ONLY",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_ENVIRONMENT_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
    "RMW_FASTRTPS_USE_QOS_FROM_XML",
    "GZ_RELAY",
)
"""Environment variables that could route traffic to other hosts."""


class _DomainLock(NamedTuple):
    """A run's claim on a namespace of a domain."""

    is_hardware: bool
    domain: int
    namespace: str

    def conflicts_with(self, other: "_DomainLock") -> bool:
        """Runs of one kind may share a domain, unless one's namespace contains the other's."""
        outer, inner = sorted((f"{self.namespace}/", f"{other.namespace}/"), key=len)
        is_shareable = self.is_hardware == other.is_hardware and not inner.startswith(outer)
        return self.domain == other.domain and not is_shareable


@contextlib.contextmanager
def isolate_domain(requested_domain: int | None) -> Iterator[int]:
    """Lock and yield a domain (None: any free one), and confine this process tree to it.

    Enter it before importing rclpy, which loads the middleware that the environment selects.
    """
    _check_loaded_middleware()
    with contextlib.ExitStack() as locks:
        if requested_domain is None:
            domain = _lock_free_domain(locks)
        else:
            domain = _lock_requested_domain(locks, requested_domain)
        saved_environment = dict(os.environ)
        for name in _NETWORK_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(
            ROS_DOMAIN_ID=str(domain),
            ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
            RMW_IMPLEMENTATION=_SIMULATION_RMW,
            SKIP_DEFAULT_XML_FILE="1",
            GZ_IP="127.0.0.1",
            GZ_PARTITION=f"ethobot_{domain}{get_team_namespace().replace('/', '_')}",
        )
        try:
            yield domain
        finally:
            os.environ.clear()
            os.environ.update(saved_environment)


@contextlib.contextmanager
def reserve_hardware_domain() -> Iterator[None]:
    """Lock `ROS_DOMAIN_ID` against this machine's simulations, and its runs in this namespace."""
    domain = get_environment_domain()
    with contextlib.ExitStack() as locks:
        if not _try_lock(locks, domain, is_hardware=True):
            raise RunError(f"another ethobot run is using ROS domain {domain}; end it first")
        yield


def get_environment_domain() -> int:
    """Return `ROS_DOMAIN_ID`, the domain of real robots, or 0 if it is unset."""
    text = os.environ.get("ROS_DOMAIN_ID", "").strip()
    return int(text) if text.isdecimal() else 0


def format_attach_command(domain: int) -> str:
    """Return the shell command that connects another terminal's ROS tools to `domain`."""
    return f"export ROS_DOMAIN_ID={domain} ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST"


def _check_loaded_middleware() -> None:
    # On a mismatch with RMW_IMPLEMENTATION, rcl would exit the process with status 102.
    if rclpy := sys.modules.get("rclpy"):
        loaded = rclpy.get_rmw_implementation_identifier()
        if loaded != _SIMULATION_RMW:
            raise RunError(
                f"simulations need {_SIMULATION_RMW}, but this process has imported rclpy with "
                f"{loaded}; set RMW_IMPLEMENTATION={_SIMULATION_RMW}, or import rclpy later"
            )


def _lock_requested_domain(locks: contextlib.ExitStack, domain: int) -> int:
    if domain == get_environment_domain():
        raise InputError(
            f"domain: {domain} is this shell's ROS_DOMAIN_ID, which real robots may be using; "
            "choose another"
        )
    if not _try_lock(locks, domain):
        raise InputError(f"domain: another ethobot run is using {domain}; choose another")
    return domain


def _lock_free_domain(locks: contextlib.ExitStack) -> int:
    used_domains = {get_environment_domain(), *_find_active_domains()}
    used_domains |= {lock.domain for lock in _list_locks()}
    # Random order keeps a tool that is still attached to one run from joining the next.
    for domain in random.SystemRandom().sample(_DOMAINS, len(_DOMAINS)):
        if domain not in used_domains and _try_lock(locks, domain):
            return domain
    raise RunError("no ROS domain from 1 to 101 is free on this machine")


def _try_lock(locks: contextlib.ExitStack, domain: int, *, is_hardware: bool = False) -> bool:
    """Lock the team's namespace on `domain` until `locks` closes, unless another run conflicts."""
    # An abstract socket name is visible to all users, and is released even if its owner is killed.
    name = f"ethobot-{'hardware' if is_hardware else 'domain'}-{domain}"
    own = _DomainLock(
        is_hardware, domain, get_team_namespace()[: _MAX_LOCK_NAME_LENGTH - len(name)]
    )
    lock_socket = locks.enter_context(socket.socket(socket.AF_UNIX))
    with contextlib.suppress(OSError):
        # Bind first, so that of two runs that start together, at least one sees the other.
        lock_socket.bind(f"\0{name}{own.namespace}")
        if not any(other != own and own.conflicts_with(other) for other in _list_locks()):
            return True
    lock_socket.close()
    return False


def _list_locks() -> list[_DomainLock]:
    sockets = Path("/proc/net/unix").read_text(errors="replace")
    return [
        _DomainLock(kind == "hardware", int(domain), namespace)
        for kind, domain, namespace in _LOCK_NAME.findall(sockets)
    ]


def _find_active_domains() -> set[int]:
    """Return the domains in which any process on this machine has a UDP port open."""
    sockets = Path("/proc/net/udp").read_text().splitlines()[1:]
    ports = [int(line.split()[1].partition(":")[2], 16) for line in sockets]
    return {(port - _FIRST_DDS_PORT) // _PORTS_PER_DOMAIN for port in ports}
