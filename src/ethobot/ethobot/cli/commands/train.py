"""`ethobot train`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ethobot.cli import options
from ethobot.registry import load_experiment


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    options.add_experiment_argument(parser)
    parser.add_argument(
        "--data",
        action="append",
        default=[],
        type=Path,
        metavar="PATH",
        help="a tracking file to fit, or a directory of them; repeatable",
    )
    options.add_arena_option(parser)
    options.add_config_options(parser)
    options.add_result_options(parser)
    options.add_execution_options(parser)


def execute(arguments: Namespace) -> None:
    """Train a controller and write `model.json`."""
    from ethobot.workflows.training import train_model

    experiment = load_experiment(arguments.experiment)
    training = experiment.training
    keys = training.graph_overrides if training and arguments.backend else None
    request = options.make_request(experiment, arguments, keys)
    execution = arguments.resume, arguments.scheduler, arguments.threads
    train_model(request, arguments.data, arguments.arena, *execution)
