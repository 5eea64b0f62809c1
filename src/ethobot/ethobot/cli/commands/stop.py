"""`ethobot stop`: latch or release the emergency stop."""

from argparse import ArgumentParser, Namespace

from ethobot.workflows.emergency_stop import release_stop, stop_runs


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "--release", action="store_true", help="release the emergency stop; starts no trial"
    )


def execute(arguments: Namespace) -> None:
    """Stop every run on this computer and on `ROS_DOMAIN_ID`, or release that domain."""
    if arguments.release:
        release_stop()
    else:
        stop_runs()
