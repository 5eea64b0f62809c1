"""The `ethobot` command. Each subcommand is a module of `commands`, imported only when it runs."""

import argparse
import atexit
import gc
import importlib
import signal
import sys
from collections.abc import Sequence
from types import ModuleType

from ethobot_core import __version__
from ethobot_core.errors import EthobotError
from ethobot_core.io.streams import tolerate_closed_streams

# Imports allocate many long-lived objects, which frequent collections would scan for nothing.
_GC_THRESHOLD = 50_000

COMMANDS = {
    "run": "run one trial on the ROS graph, and record it",
    "tune": "search numeric config keys, and write tuned.yaml",
    "train": "fit a controller, and write model.json",
    "study": "run many seeded trials, with statistics",
    "analyze": "score bags, output directories or a lab's tracking files",
    "replay": "feed recorded sensor data through the controllers",
    "export": "write a bag's topics as CSV, or a model in other formats",
    "track": "detect AprilTags in a video, images, a bag or a camera",
    "calibrate": "calibrate a camera, an arena or a force sensor",
    "tags": "write a true-to-scale PDF of tags and a calibration board",
    "start": "start the trial on hardware",
    "stop": "stop the robots, until released",
    "doctor": "check the installation and a rig",
    "keys": "list an experiment's config keys and topics",
}


def parse_command_line(argv: Sequence[str]) -> tuple[ModuleType, argparse.Namespace]:
    """Import the subcommand's module, and return it with the parsed arguments."""
    parser = argparse.ArgumentParser(
        prog="ethobot", description="A ROS 2 lab stack for bio-inspired robot experiments."
    )
    parser.add_argument("--version", action="version", version=f"ethobot {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    parsers = {
        name: subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for name, summary in COMMANDS.items()
    }
    name = argv[0] if argv and argv[0] in parsers else parser.parse_args(argv).command
    module = importlib.import_module(f"ethobot.cli.commands.{name}")
    module.add_arguments(parsers[name])
    return module, parsers[name].parse_args(argv[1:], argparse.Namespace(command=name))


@tolerate_closed_streams()
def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 0, 1 for a failed run, or 2 for invalid input."""
    argv = sys.argv[1:] if argv is None else argv
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    try:
        module, arguments = parse_command_line(argv)
        from ethobot.cli.output import log_to_terminal  # `--help` should not import `logging`.

        with log_to_terminal():
            module.execute(arguments)
        sys.stdout.flush()
    except EthobotError as error:
        return _report_error(str(error), error.exit_status)
    except OSError as error:
        return _report_error(f"{error.filename or argv[0]}: {error.strerror or error}")
    except KeyboardInterrupt as interrupt:
        return _report_error(str(interrupt) or "interrupted")
    return 0


def _report_error(message: str, exit_status: int = 1) -> int:
    print(f"ethobot: {message}", file=sys.stderr)
    return exit_status
