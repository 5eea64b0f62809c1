"""`ethobot study`."""

from argparse import ArgumentParser, Namespace

from ethobot.cli import options
from ethobot.registry import load_experiment


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    options.add_experiment_argument(parser)
    parser.add_argument("--trials", metavar="N", help="the number of trials per condition")
    parser.add_argument(
        "--vary", action="append", metavar="KEY=A,B", help="compare a key's values; repeat to cross"
    )
    options.add_config_options(parser)
    options.add_result_options(parser)
    options.add_execution_options(parser)


def execute(arguments: Namespace) -> None:
    """Run the paper's study, or the custom one that the options define."""
    from ethobot.workflows.study import run_study

    keys = {"study.trials": arguments.trials, "study.vary": arguments.vary}
    request = options.make_request(load_experiment(arguments.experiment), arguments, keys)
    run_study(
        request, arguments.resume, arguments.scheduler, arguments.threads, is_interactive=True
    )
