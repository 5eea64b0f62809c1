"""Generate the packages' parameter files and Gazebo worlds.

Usage, in a checkout: python -m ethobot.share_files src
"""

import dataclasses
import math
import pkgutil
import re
import shutil
import sys
import tempfile
import textwrap
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ethobot.registry import load_experiment
from ethobot_core.config import get_declared_keys, to_builtins
from ethobot_core.ros.parameters import to_parameter_value
from ethobot_core.ros.standalone.executable import Executable
from ethobot_core.ros.standalone.request import SUPERVISOR_KEYS
from ethobot_core.settings import REQUIRED
from sim_worlds.world import BRIDGE_FILE, WORLD_FILE, GazeboWorld

_WORLD_EXPERIMENTS = ("cable", "maze", "rats", "towing")
_EXECUTABLE_REFERENCE = re.compile(r"[\w.]+:[A-Z_]+")
_INDENT = "    "
_COMMENT = f"{_INDENT}# "
_LINE_WIDTH = 100


def write_share_files(source_directory: Path, output_directory: Path) -> None:
    """Write `PACKAGE/config/` for each package with node executables, and `sim_worlds/worlds/`.

    Args:
        source_directory: The directory of the packages, whose `libexec` scripts are read.
        output_directory: Receives one subdirectory for each package.
    """
    for script in sorted(source_directory.glob("*/libexec/*_node")):
        (reference,) = _EXECUTABLE_REFERENCE.findall(script.read_text(encoding="utf-8"))
        package = script.parents[1].name
        path = output_directory / package / "config" / f"{script.name}.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        header = f"# Generated: the parameters of `ros2 run {package} {script.name}`."
        lines = [header, "/**:", "  ros__parameters:", f"{_INDENT}use_sim_time: false"]
        executable: Executable = pkgutil.resolve_name(reference)
        for section_type in executable.parameter_types:
            lines += _format_parameters(section_type)
        path.write_text("\n".join([*lines, ""]), encoding="utf-8")
    for name in _WORLD_EXPERIMENTS:
        _write_world(name, output_directory / "sim_worlds")


def _format_parameters(section_type: type, key_prefix: str = "") -> Iterator[str]:
    """Yield a comment and a line for each key. One without a default is commented out."""
    for name, (annotation, constraints) in get_declared_keys(section_type).items():
        key = key_prefix + name
        if key.partition(".")[0] in SUPERVISOR_KEYS:
            continue
        type_arguments = typing.get_args(annotation)
        section: Any = next(filter(dataclasses.is_dataclass, type_arguments), None)
        if section:
            is_optional = type(None) in type_arguments
            yield from _format_parameters(section, f"{key}." if is_optional else f"{key}.NAME.")
            continue
        comment = f"{constraints.doc} ({constraints.describe_values(annotation)})"
        yield textwrap.fill(
            comment, _LINE_WIDTH, initial_indent=_COMMENT, subsequent_indent=_COMMENT
        )
        default = _get_default(section_type, name)
        if default is REQUIRED:
            yield f"{_COMMENT}{key}: REQUIRED"
        elif default is None or default == ():
            yield f"{_COMMENT}{key}:"
        else:
            entry = {key: to_parameter_value(to_builtins(default))}
            text = yaml.safe_dump(entry, default_flow_style=True, width=math.inf)
            # A key of an optional section would add that section.
            yield (_COMMENT if key_prefix else _INDENT) + text.strip()[1:-1]


def _get_default(section_type: type, key: str) -> Any:
    """Return the default of a dotted key: `REQUIRED` if it has none, and None for a mapping."""
    name, *attributes = key.split(".")
    field = next(field for field in dataclasses.fields(section_type) if field.name == name)
    default = field.default if field.default_factory is dataclasses.MISSING else None
    for attribute in attributes:
        default = getattr(default, attribute)
    return None if isinstance(default, dict) else default


def _write_world(name: str, package_directory: Path) -> None:
    experiment = load_experiment(name)
    config = experiment.add_shipped_model(experiment.config({"backend": "gazebo"}))
    world = GazeboWorld(config, experiment.graph(config), is_interactive=True)
    (worlds_directory := package_directory / "worlds").mkdir(exist_ok=True)
    destinations = {
        WORLD_FILE: worlds_directory / f"{name}.sdf",
        BRIDGE_FILE: package_directory / "config" / f"{name}_bridge.yaml",
    }
    with tempfile.TemporaryDirectory() as temporary_directory:
        world.write_files(directory := Path(temporary_directory, name))
        for path in directory.iterdir():
            shutil.copyfile(path, destinations.get(path.name, worlds_directory / path.name))


if __name__ == "__main__":
    write_share_files(Path(sys.argv[1]), Path(sys.argv[1]))
