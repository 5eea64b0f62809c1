"""`ethobot keys`, which also generates the reference pages in `docs/reference`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ethobot.cli import options
from ethobot.registry import load_experiment

if TYPE_CHECKING:
    from ethobot_core.experiment import Experiment


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    options.add_experiment_argument(parser)


def execute(arguments: Namespace) -> None:
    """Print the experiment's keys and topics as Markdown."""
    experiment = load_experiment(arguments.experiment)
    print(f"# `{experiment.name}` reference\n")
    print(f"This is the output of `ethobot keys {experiment.name}`.\n")
    print(*_format_keys(experiment), "", *_format_topics(experiment), sep="\n")


def _format_keys(experiment: "Experiment[Any]") -> Iterator[str]:
    from ethobot_core.config import EXTERNAL, flatten_config, get_declared_keys

    defaults = flatten_config(experiment.config_type())
    yield "## Keys\n\n| Key | Default | Values | Meaning |\n|---|---|---|---|"
    for name, (annotation, constraints) in get_declared_keys(experiment.config_type).items():
        values = constraints.describe_values(annotation)
        if name == "controller":
            choices = [*experiment.config_type.CONTROLLERS, EXTERNAL, "FILE.onnx", "FILE.py:NAME"]
            values = ", ".join(choices)
        default = json.dumps(defaults.get(name, {})).replace('"', "")
        yield f"| `{name}` | `{default}` | {values} | {constraints.doc} |"


def _format_topics(experiment: "Experiment[Any]") -> Iterator[str]:
    from ethobot_core.graph import QUEUE_DEPTH, RECORDER

    graph = experiment.graph(experiment.config_type())
    yield "## Topics\n"
    yield f"With the default config. All are reliable and volatile, with a depth of {QUEUE_DEPTH};"
    yield "on Gazebo and hardware, ethobot's nodes subscribe best effort."
    yield "Topics of further robots differ only in the number.\n"
    yield "| Topic | Type | Values | Rate | From | To |\n|---|---|---|---|---|---|"
    for topic, channel in graph.channels.items():
        robot_number = topic.split("/")[1].rpartition("_")[2]
        if robot_number.isdecimal() and robot_number != "1":
            continue
        cells = [
            f"`{topic}`",
            channel.codec.ros_type.replace("/msg", ""),
            ", ".join(channel.codec.names),
            "any" if channel.sporadic else f"{graph.rate_hz:g} Hz",
            graph.publishers.get(topic, "you"),
            ", ".join(sorted(graph.subscribers[topic] - {RECORDER})),
        ]
        yield f"| {' | '.join(cells)} |"
