"""`ethobot doctor`: check the installation and a rig."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ethobot.cli import options
from ethobot.registry import load_experiment
from ethobot_core.errors import InputError, RunError

if TYPE_CHECKING:
    from ethobot.hardware.diagnostics import Check


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    options.add_config_options(parser)
    parser.add_argument(
        "--measure-timeouts",
        action="store_true",
        help="turn each third-party base on the spot, and measure when it stops by itself",
    )


def execute(arguments: Namespace) -> None:
    """Print the result of each check, and raise `RunError` if any fails."""
    from ethobot.hardware.diagnostics import Level, check_installation, check_rig
    from ethobot_drivers.rig.config import read_rig

    if arguments.measure_timeouts and not arguments.rig:
        raise InputError("--measure-timeouts needs --rig FILE")
    levels = _print_checks(check_installation())
    if arguments.rig:
        rig = read_rig(Path(arguments.rig))
        experiment = load_experiment(rig.experiment)
        overrides = options.collect_overrides(experiment.config_type, arguments)
        config = experiment.make_config(overrides | {"backend": "hardware"})
        config = experiment.add_shipped_model(config)
        checks = check_rig(rig, experiment, config, measure_timeouts=arguments.measure_timeouts)
        levels += _print_checks(checks)
    if failure_count := levels.count(Level.FAIL):
        raise RunError(f"{failure_count} of {len(levels)} checks failed")
    print("All checks passed." + ("" if arguments.rig else " Give --rig to check a rig."))


def _print_checks(checks: Iterable["Check"]) -> list[str]:
    """Print each check as soon as it finishes, and return their levels."""
    levels: list[str] = []
    for level, subject, message in checks:
        print(f"{level:<5} {subject}: {message}", flush=True)
        levels.append(level)
    return levels
