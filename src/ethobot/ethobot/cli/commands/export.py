"""`ethobot export`: convert a bag to CSV, or a model to its experiment's other formats."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ethobot.registry import load_experiment
from ethobot_core.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "path", type=Path, metavar="PATH", help="a bag, a model.json, or an output directory"
    )
    parser.add_argument(
        "--topic", action="append", metavar="NAME", help="export only this topic; repeatable"
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="output directory (default: a new one in runs/)"
    )


def execute(arguments: Namespace) -> None:
    """Export the model or the bag at `arguments.path`."""
    from ethobot_core.io.model_file import MODEL_FILE

    path = arguments.path
    if path.suffix.lower() == ".json" or (path / MODEL_FILE).is_file():
        _export_model(path / MODEL_FILE if path.is_dir() else path, arguments.out)
    else:
        _export_bag(path, arguments.topic, arguments.out)


def _export_bag(path: Path, topics: list[str] | None, output_path: Path | None) -> None:
    from ethobot_core.bags import Bag
    from ethobot_core.bags.csv_export import export_csv
    from ethobot_core.output_directory import create_output_directory

    bag = Bag(path)
    with (
        create_output_directory(output_path, "export") as output,
        output.stage_files() as directory,
    ):
        files, warnings = export_csv(bag, directory, topics)
    for warning in warnings:
        print(f"ethobot: {warning}", file=sys.stderr)
    noun = "topic" if len(files) == 1 else "topics"
    print(f"{len(files)} {noun} as CSV in {output.path.absolute()}")


def _export_model(path: Path, output_path: Path | None) -> None:
    from ethobot_core.io.model_file import read_model
    from ethobot_core.output_directory import create_output_directory

    experiment = load_experiment(read_model(path)["experiment"])
    if experiment.training is None or experiment.training.export is None:
        raise InputError(f"{path}: `{experiment.name}` models have no other format")
    with (
        create_output_directory(output_path, f"{experiment.name}_export") as output,
        output.stage_files() as directory,
    ):
        files = experiment.training.export(path, directory)
    for file in files:
        print((output.path / file.relative_to(directory)).absolute())
