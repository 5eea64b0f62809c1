"""`ethobot replay`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ethobot.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("path", type=Path, metavar="PATH", help="an output directory or a bag")
    parser.add_argument(
        "--experiment", metavar="NAME", help="the experiment, for a bag outside an output directory"
    )
    parser.add_argument(
        "--no-ros",
        action="store_true",
        help="call the controllers without their nodes, which is faster and records no bag",
    )
    options.add_remap_option(parser)
    tracking = parser.add_argument_group("re-tracking the recorded images")
    for flag, description in (
        ("--tracker", "a tracker.yaml (default: the recorded one)"),
        ("--camera", "a new camera calibration"),
        ("--arena", "a new arena calibration"),
    ):
        tracking.add_argument(flag, type=Path, metavar="FILE", help=description)
    options.add_config_options(parser)
    options.add_result_options(parser)


def execute(arguments: Namespace) -> None:
    """Replay the recording and compare the commands."""
    from ethobot.workflows.replay import find_experiment, replay_recording
    from ethobot_core.bags.reader import parse_remaps
    from ethobot_core.errors import InputError

    if arguments.backend or arguments.rig:
        raise InputError("a replay moves nothing, so it takes neither --backend nor --rig")
    experiment = find_experiment(arguments.path, arguments.experiment)
    replay_recording(
        options.make_request(experiment, arguments),
        arguments.path,
        parse_remaps(arguments.remap),
        use_ros=not arguments.no_ros,
        tracker_file=arguments.tracker,
        camera_file=arguments.camera,
        arena_file=arguments.arena,
    )
