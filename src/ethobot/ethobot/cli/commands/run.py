"""`ethobot run`: run and record one trial. It is also the supervisor of a launch."""

import contextlib
import json
from argparse import REMAINDER, SUPPRESS, ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from ethobot.cli import options
from ethobot.registry import load_experiment
from ethobot.runtime.launched_nodes import accept_launched_nodes
from ethobot.runtime.ros_check import require_ros
from ethobot_core.errors import InputError
from ethobot_core.ros.names import ANY_NODE, set_node_arguments, set_team_namespace

if TYPE_CHECKING:
    from ethobot_core.config import Config
    from ethobot_core.experiment import Experiment


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    options.add_experiment_argument(parser)
    options.add_config_options(parser)
    options.add_result_options(parser)
    parser.add_argument(
        "--processes",
        type=int,
        metavar="N",
        help="spread the nodes over up to N processes (default 1)",
    )
    parser.add_argument(
        "--robot",
        type=int,
        metavar="N",
        help="on robot N's own computer: run only its driver and controllers, until Ctrl-C",
    )
    parser.add_argument(
        "--namespace", metavar="NAME", help="the ROS namespace of all nodes and topics"
    )
    # These are the interface to `launch_plan`.
    parser.add_argument("--set-if-key", action="append", default=[], help=SUPPRESS)
    parser.add_argument("--list-nodes", action="store_true", help=SUPPRESS)
    parser.add_argument("--link", help=SUPPRESS)
    parser.add_argument("--linked-node", action="append", default=[], help=SUPPRESS)
    parser.add_argument("--ros-args", nargs=REMAINDER, help=SUPPRESS)


def execute(arguments: Namespace) -> None:
    """Run one trial or, with `--robot`, serve one remote robot."""
    if arguments.namespace is not None:
        set_team_namespace(arguments.namespace)
    with contextlib.ExitStack() as stack:
        if arguments.link:
            # Accept the links first, so that the nodes exit with this process on any error.
            links = accept_launched_nodes(arguments.link, arguments.linked_node)
            own_arguments = ["--ros-args", *(arguments.ros_args or ())]
            set_node_arguments({ANY_NODE: own_arguments, **stack.enter_context(links)})
        elif arguments.ros_args is not None:
            raise InputError("--ros-args: use --namespace and --set, or a launch file")
        experiment = load_experiment(arguments.experiment)
        config = _make_config(experiment, arguments)
        if arguments.list_nodes:
            _print_nodes(experiment, config, arguments)
        elif arguments.robot is None:
            _run_trial(experiment, config, arguments)
        else:
            require_ros()
            from ethobot.hardware.remote_robot import serve_robot

            serve_robot(experiment, config, arguments.robot)


def _make_config(experiment: "Experiment[Any]", arguments: Namespace) -> "Config":
    from ethobot_core.config import get_declared_keys

    sections = {key.partition(".")[0] for key in get_declared_keys(experiment.config_type)}
    inherited = [
        assignment
        for assignment in arguments.set_if_key
        if assignment.partition("=")[0].partition(".")[0] in sections
    ]
    arguments.set = [*inherited, *arguments.set]
    overrides = options.collect_overrides(experiment.config_type, arguments)
    config: Config = experiment.add_shipped_model(experiment.make_config(overrides))
    if arguments.rig and not config.is_hardware_backend:
        raise InputError("--rig: add --backend hardware, or omit --rig to simulate")
    if arguments.robot is not None and not config.is_hardware_backend:
        raise InputError(f"--robot needs --backend hardware, not {config.backend}")
    if config.is_hardware_backend and "use_sim_time:=True" in (arguments.ros_args or ()):
        raise InputError("use_sim_time: real robots run in real time; expected false")
    return config


def _print_nodes(experiment: "Experiment[Any]", config: "Config", arguments: Namespace) -> None:
    from ethobot.backends.base import load_backend

    nodes = []
    # A robot's own computer starts new controllers for each trial, so a launch cannot.
    if arguments.robot is None:
        nodes = load_backend(experiment, config).list_nodes(experiment.graph(config))
    print(f"\n{json.dumps(nodes)}")


def _run_trial(experiment: "Experiment[Any]", config: "Config", arguments: Namespace) -> None:
    from ethobot.workflows.trial import run_trial
    from ethobot_core.graph import MAX_PROCESSES

    process_count = arguments.processes
    if process_count is None:
        # In lock-step, each process would wait for the others on every tick.
        process_count = MAX_PROCESSES if arguments.link and not config.is_builtin_backend else 1
    run_trial(experiment, config, arguments.out, note=arguments.note, process_count=process_count)
