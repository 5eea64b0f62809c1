"""`ethobot tune`."""

from argparse import SUPPRESS, ArgumentParser, Namespace

from ethobot.cli import options
from ethobot.registry import load_experiment


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    options.add_experiment_argument(parser)
    add = parser.add_argument_group("search", argument_default=SUPPRESS).add_argument
    add(
        "--param",
        dest="parameters",
        action="append",
        metavar="KEY=LOW:HIGH",
        help="a key to tune; repeatable",
    )
    add("--minimize", metavar="COLUMN", help="the column of trials.csv whose mean to minimise")
    add("--maximize", metavar="COLUMN", help="the column of trials.csv whose mean to maximise")
    add(
        "--require",
        dest="requirements",
        action="append",
        metavar="'COLUMN>=VALUE'",
        help="a bound on a column's mean, with >= or <=; repeatable",
    )
    add("--trials", dest="trial_count", type=int, metavar="N", help="per candidate (default 20)")
    add("--generations", dest="generation_count", type=int, metavar="N", help="default 30")
    options.add_config_options(parser)
    options.add_result_options(parser)
    options.add_execution_options(parser)


def execute(arguments: Namespace) -> None:
    """Tune numeric keys and write `tuned.yaml`."""
    from ethobot.workflows.tuning import TuningOptions, tune_parameters

    request = options.make_request(load_experiment(arguments.experiment), arguments)
    search = {
        name: value for name, value in vars(arguments).items() if name in TuningOptions._fields
    }
    execution = arguments.resume, arguments.scheduler, arguments.threads
    tune_parameters(request, TuningOptions(**search), *execution)
