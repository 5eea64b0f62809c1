"""`ethobot track`: detect AprilTags in a video, images, a bag, a camera or an image topic."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ethobot.cli import options
from ethobot_core.errors import InputError

_KEYS = "camera, arena, bodies.NAME.{id,size,height,offset}, height, fps, duration, topic, search"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="a video, an image, a directory of images, a bag, or a camera index or device",
    )
    parser.add_argument("--config", type=Path, metavar="FILE", help=f"a YAML file of {_KEYS}")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="set one key; repeatable"
    )
    parser.add_argument("--camera", type=Path, metavar="FILE", help="a ROS or OpenCV calibration")
    parser.add_argument(
        "--arena", type=Path, metavar="FILE", help="the camera's pose, from `calibrate arena`"
    )
    parser.add_argument("--video", action="store_true", help="also write annotated.mp4")
    parser.add_argument(
        "--ros", action="store_true", help="run as a ROS node, with SOURCE as its image topic"
    )
    options.add_result_options(parser)


def execute(arguments: Namespace) -> None:
    """Track a source into an output directory, or an image topic onto pose topics."""
    from ethobot.workflows.tracking import run_tracker_node, track_source
    from tag_tracker.config import read_config

    config = read_config(arguments.config, arguments.set)
    config = config.replace_calibration(arguments.camera, arguments.arena)
    if not arguments.ros:
        track_source(arguments.source, config, arguments.out, arguments.note, arguments.video)
    elif arguments.out or arguments.video:
        raise InputError("--ros publishes topics and writes no files; omit --out and --video")
    else:
        counts = run_tracker_node(arguments.source, config)
        print(f"Frames: {', '.join(f'{count} {outcome}' for outcome, count in counts.items())}.")
