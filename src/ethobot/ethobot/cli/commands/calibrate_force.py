"""The `ethobot calibrate force` command."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ethobot_core.errors import InputError, RunError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--rig", type=Path, required=True, metavar="FILE", help="the rig file")
    parser.add_argument(
        "--weights",
        default="20,50,100,200,500",
        metavar="G,G,...",
        help="reference masses in grams; the largest sets the sensor range (default %(default)s)",
    )
    parser.add_argument(
        "--robot", metavar="N", help="number or name of one robot (default: all local robots)"
    )


def execute(arguments: Namespace) -> None:
    """Calibrate the sensors of the selected boards interactively."""
    from ethobot_core.settings import FieldConstraints
    from ethobot_drivers.calibration.wizard import calibrate_boards
    from ethobot_drivers.rig.config import read_rig

    constraints = FieldConstraints("", "g", 0, 1e6, (2, 30))
    weights = constraints.parse_value("--weights", tuple[float, ...], arguments.weights)
    if len(masses_g := sorted(set(weights) - {0})) < 2:
        raise InputError(f"--weights: expected two or more distinct masses above 0 g: {weights}")
    rig = read_rig(arguments.rig)
    if rig.calibration is None:
        raise InputError(f"{arguments.rig}: add `calibration: sensors.yaml` as the output file")
    robot = arguments.robot and arguments.robot.casefold()
    boards = {
        name: board
        for name, board in rig.boards.items()
        if (robot in (name, name.rpartition("_")[2]) if robot else name not in rig.remote)
    }
    if not boards:
        raise InputError(
            f"--robot: no board selected; the rig has {', '.join(rig.boards) or 'none'}"
        )
    try:
        calibrate_boards(boards, masses_g, rig.calibration)
    except EOFError:
        raise RunError("standard input was closed; the completed sensors are saved") from None
