"""`ethobot calibrate`: calibrate the camera, the arena or the force sensors."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ethobot.cli import options
from ethobot.cli.commands import calibrate_force


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the subcommands and their arguments."""
    subparsers = parser.add_subparsers(dest="subject", metavar="WHAT", required=True)

    def add_subcommand(name: str, summary: str) -> ArgumentParser:
        return subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    camera = add_subcommand(
        "camera", "fit intrinsics to views of a chessboard or ChArUco board, and write camera.yaml"
    )
    camera.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="photographs, their directory, a video or a bag",
    )
    arena = add_subcommand(
        "arena", "find the camera's pose from tags on the floor, and write arena.yaml"
    )
    arena.add_argument("source", metavar="SOURCE", help="an image, a video, a bag or a camera")
    arena.add_argument(
        "--camera", type=Path, required=True, metavar="FILE", help="a ROS or OpenCV calibration"
    )
    arena.add_argument(
        "--tag",
        action="append",
        default=[],
        metavar="ID=X,Y",
        help="a reference tag's centre in m; at least four are required",
    )
    arena.add_argument(
        "--references",
        type=Path,
        metavar="FILE",
        help="reference tag centres, as YAML lines of `ID: [X, Y]`",
    )
    for subparser in (camera, arena):
        subparser.add_argument(
            "--topic", metavar="NAME", help="the image topic, if a bag has several"
        )
        options.add_result_options(subparser)
    force = add_subcommand(
        "force", "fit force sensors to known weights, and zero the potentiometers"
    )
    calibrate_force.add_arguments(force)


def execute(arguments: Namespace) -> None:
    """Run the subcommand."""
    arguments.command = f"calibrate {arguments.subject}"
    handlers = {"camera": _run_camera, "arena": _run_arena, "force": calibrate_force.execute}
    handlers[arguments.subject](arguments)


def _run_camera(arguments: Namespace) -> None:
    from ethobot.workflows.camera_calibration import calibrate_intrinsics

    path = calibrate_intrinsics(arguments.sources, arguments.topic, arguments.out, arguments.note)
    print(f"Calibration: {path.absolute()}")


def _run_arena(arguments: Namespace) -> None:
    from ethobot.workflows.camera_calibration import calibrate_extrinsics
    from tag_tracker.calibration.extrinsics import read_references

    source, references = arguments.source, read_references(arguments.references, arguments.tag)
    path = calibrate_extrinsics(
        source, arguments.camera, references, arguments.topic, arguments.out, arguments.note
    )
    print(f"Camera pose: {path.absolute()}")
