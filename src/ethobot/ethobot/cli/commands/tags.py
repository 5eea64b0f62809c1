"""`ethobot tags`: write a PDF of AprilTags and the calibration board."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("--ids", metavar="LIST", help="tag ids, such as 0-3,7 (default 0-11)")
    parser.add_argument(
        "--size", default="0.06", metavar="M", help="edge of the black square in m (default 0.06)"
    )
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="print this tracker config's bodies"
    )
    parser.add_argument("--paper", type=str.lower, choices=("a4", "letter", "a3"), default="a4")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="where to write tags.pdf, or a FILE.pdf (default: a new directory in runs/)",
    )


def execute(arguments: Namespace) -> None:
    """Write the tags and the calibration board as one PDF."""
    from ethobot.workflows.tag_printing import write_tag_pdf
    from ethobot_core.settings import FieldConstraints
    from tag_tracker.calibration.tag_pdf import parse_ids

    size = FieldConstraints("", "m").parse_value("--size", float, arguments.size)
    ids = [] if arguments.config else list(range(12))
    if arguments.ids is not None:
        ids = parse_ids(arguments.ids)
    path, count = write_tag_pdf(arguments.config, ids, size, arguments.paper, arguments.out)
    print(f"{count} pages, with the calibration board last. Print at 100%, not fitted to the page.")
    print(path.absolute())
