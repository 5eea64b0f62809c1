"""Command-line options that several subcommands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ethobot.registry import list_experiments

if TYPE_CHECKING:
    from ethobot.workflows.request import Request
    from ethobot_core.experiment import Experiment


def add_experiment_argument(parser: ArgumentParser) -> None:
    """Add the positional EXPERIMENT argument."""
    parser.add_argument("experiment", metavar="EXPERIMENT", help=" | ".join(list_experiments()))


def add_config_options(parser: ArgumentParser) -> None:
    """Add `--config`, `--set`, and the options that are shorthand for a key."""
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="a YAML file, or an output directory to repeat")
    add(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override one config key; repeatable; `ethobot keys` lists them",
    )
    add("--seed", metavar="N", help="the random seed (default 0)")
    add("--rig", metavar="FILE", help="the rig file, for --backend hardware")
    add("--backend", metavar="NAME", help="fast (default), gazebo or hardware")


def add_arena_option(parser: ArgumentParser) -> None:
    """Add `--arena`."""
    parser.add_argument(
        "--arena", type=Path, metavar="FILE", help="the arena geometry in the tracking files"
    )


def add_remap_option(parser: ArgumentParser) -> None:
    """Add `--remap`."""
    parser.add_argument(
        "--remap",
        action="append",
        default=[],
        metavar="RECORDED:=EXPECTED",
        help="read a bag's topic under another name; repeatable",
    )


def add_result_options(parser: ArgumentParser) -> None:
    """Add `--note` and `--out`."""
    add = parser.add_argument
    add("--note", default="", metavar="TEXT", help="a note to store with the result")
    add("--out", type=Path, metavar="DIR", help="the output directory (default: new, in runs/)")


def add_execution_options(parser: ArgumentParser) -> None:
    """Add `--threads`, `--scheduler` and `--resume`."""
    add = parser.add_argument
    add("--threads", type=int, metavar="N", help="the local thread count (default: one per core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's cluster")
    add("--resume", type=Path, metavar="DIR", help="resume from the checkpoint in DIR")


def make_request(
    experiment: "Experiment[Any]", arguments: Namespace, keys: Mapping[str, Any] | None = None
) -> "Request":
    """Validate the config and result options. `keys` are set by a subcommand's own options."""
    from ethobot.workflows.request import Request

    overrides = _parse_key_options(experiment.config_type, arguments, keys or {})
    return Request(experiment, overrides, arguments.config, arguments.out, arguments.note)


def collect_overrides(config_type: type, arguments: Namespace) -> dict[str, Any]:
    """Return the validated keys of `--config`, overridden by the other config options."""
    from ethobot.workflows.request import merge_config_file

    overrides = _parse_key_options(config_type, arguments, {})
    return merge_config_file(config_type, arguments.config, overrides)


def _parse_key_options(
    config_type: type, arguments: Namespace, keys: Mapping[str, Any]
) -> dict[str, Any]:
    from ethobot_core.config import parse_overrides, read_overrides

    keys = {"seed": arguments.seed, "backend": arguments.backend, "rig": arguments.rig, **keys}
    keys = {key: value for key, value in keys.items() if value is not None}
    assignments = read_overrides(config_type, None, arguments.set)
    return assignments | parse_overrides(config_type, keys, Path())
