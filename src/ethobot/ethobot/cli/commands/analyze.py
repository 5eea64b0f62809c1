"""`ethobot analyze`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ethobot.cli import options
from ethobot.registry import load_experiment


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    options.add_experiment_argument(parser)
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a bag, an output directory, a tracking file, or a directory of these",
    )
    parser.add_argument(
        "--group-by",
        action="append",
        default=[],
        metavar="KEY",
        help="compare the trials by a config key or a column of trials.csv; repeatable",
    )
    options.add_remap_option(parser)
    options.add_arena_option(parser)
    options.add_config_options(parser)
    options.add_result_options(parser)


def execute(arguments: Namespace) -> None:
    """Score the trials and write their report."""
    from ethobot.workflows.analysis import analyze_files
    from ethobot_core.bags.reader import parse_remaps

    request = options.make_request(load_experiment(arguments.experiment), arguments)
    group_by = [key.strip() for entry in arguments.group_by for key in entry.split(",")]
    remap = parse_remaps(arguments.remap)
    analyze_files(request, arguments.paths, group_by, arguments.arena, remap)
