"""`ethobot start`: start the hardware trial that is waiting on `ROS_DOMAIN_ID`."""

from argparse import ArgumentParser, Namespace

from ethobot.runtime.ros_check import require_ros
from ethobot_core.ros.names import set_team_namespace
from ethobot_drivers.transport import use_udp_transport


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("--namespace", metavar="NAME", help="the run's namespace, if it has one")


def execute(arguments: Namespace) -> None:
    """Request the start, and raise `RunError` with the reason if it is rejected."""
    require_ros()
    if arguments.namespace is not None:
        set_team_namespace(arguments.namespace)
    with use_udp_transport():
        from ethobot_drivers.nodes.operator_client import request_start

        request_start()
    print("Started.")
