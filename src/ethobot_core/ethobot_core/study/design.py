"""The conditions of a study, and the config of each."""

import itertools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ethobot_core.config import MAX_TRIALS, AnyConfig, Config, apply_overrides, parse_overrides
from ethobot_core.config.file_references import get_referenced_file, replace_referenced_file
from ethobot_core.config.yaml_loader import parse_yaml
from ethobot_core.errors import InputError
from ethobot_core.experiment import Condition, Experiment
from ethobot_core.io.serialization import to_builtins
from ethobot_core.types import Cell, Row

SHIPPED_MODELS_DIRECTORY = Path("shipped")
"""The subdirectory of `inputs/` with copies of the shipped models that a study used."""


def parse_factors(config: Config, base_directory: Path = Path()) -> dict[str, list[Any]]:
    """Return the validated levels of each key in `study.vary`, with paths resolved."""
    factors: dict[str, list[Any]] = {}
    for entry in config.study.vary:
        name, _, text = entry.partition("=")
        values = parse_yaml(f"[{text}]", f"--vary {name}")
        levels = [parse_overrides(type(config), {name: value}, base_directory) for value in values]
        keys = {key for level in levels for key in level}
        if len(keys) != 1 or not all(levels):
            raise InputError(f"--vary {entry}: expected one key and its values, as KEY=A,B")
        key = keys.pop()
        if key in factors or key.split(".")[0] in ("seed", "study"):
            raise InputError(f"--vary {key}: vary each key once, and neither `seed` nor `study.*`")
        factors[key] = list({repr(level[key]): level[key] for level in levels}.values())
    if (count := math.prod(map(len, factors.values()))) > MAX_TRIALS:
        raise InputError(f"--vary gives {count} conditions, over the limit of {MAX_TRIALS} trials")
    return factors


def map_factor_files(
    config: AnyConfig,
    base_directory: Path,
    map_file: Callable[[Path, Path], Path] = lambda file, _short_name: file,
) -> AnyConfig:
    """Resolve each file in `study.vary`, and replace it with `map_file(file, short_name)`."""
    entries = list(config.study.vary)
    for index, (key, levels) in enumerate(parse_factors(config, base_directory).items()):
        if names := _shorten_paths(levels):
            levels = _replace_files(levels, {file: map_file(file, names[file]) for file in names})
            entries[index] = f"{key}={json.dumps(to_builtins(levels), ensure_ascii=False)[1:-1]}"
    return apply_overrides(config, {"study.vary": tuple(entries)})


def make_factorial_conditions(config: Config) -> list[Condition]:
    """Return every combination of the levels in `study.vary`, or one condition if it is empty."""
    factors = parse_factors(config)
    if not factors:
        return [Condition(str(_format_cells([config.controller])[0]))]
    cells = itertools.product(*map(_format_cells, factors.values()))
    return [
        Condition(
            format_label(dict(zip(factors, labels, strict=True))),
            dict(zip(factors, levels, strict=True)),
        )
        for labels, levels in zip(cells, itertools.product(*factors.values()), strict=True)
    ]


def make_condition_config(
    experiment: Experiment[AnyConfig],
    config: AnyConfig,
    condition: Condition,
    inputs_directory: Path | None = None,
) -> AnyConfig:
    """Apply a condition's overrides to `config`, and set `model` if the controller needs one.

    An earlier study's model copies in `inputs_directory` take precedence over the shipped models.
    """
    overrides = experiment.add_model_controller(condition.changes)
    try:
        config = apply_overrides(config, overrides)
        model = getattr(experiment.add_shipped_model(config), "model", None)
    except InputError as error:
        raise InputError(f"{condition.label}: {error}" if overrides else str(error)) from None
    if model is None or getattr(config, "model", None) is not None:
        return config
    copy = inputs_directory and inputs_directory / SHIPPED_MODELS_DIRECTORY / model.name
    return apply_overrides(config, {"model": copy.absolute() if copy and copy.is_file() else model})


def list_seeds(config: Config, condition_count: int, trial_count: int) -> range:
    """Return the seeds that all conditions share. Raise `InputError` if a limit is exceeded."""
    if (total := trial_count * condition_count) > MAX_TRIALS:
        raise InputError(f"study.trials: {total} trials in total is over the limit of {MAX_TRIALS}")
    seeds = range(config.seed, config.seed + trial_count)
    parse_overrides(type(config), {"seed": seeds[-1]}, Path())
    return seeds


def make_key_columns(configs: Sequence[Config], keys: Sequence[str]) -> list[Row]:
    """Return one row per config, with its values of the dotted `keys`."""
    columns = {key: _format_cells([_get_value(config, key) for config in configs]) for key in keys}
    return [{key: columns[key][index] for key in keys} for index in range(len(configs))]


def format_label(values: Row) -> str:
    """Format a condition label as `KEY=VALUE, KEY=VALUE`."""
    return ", ".join(
        f"{key}={cell if isinstance(cell, str) else json.dumps(cell)}"
        for key, cell in values.items()
    )


def _format_cells(values: Sequence[Any]) -> list[Cell]:
    values = to_builtins(_replace_files(values, _shorten_paths(values)))
    return [json.dumps(value) if isinstance(value, list) else value for value in values]


def _replace_files(values: Sequence[Any], replacements: Mapping[Path, Path]) -> list[Any]:
    return [
        replace_referenced_file(value, replacements[file]) if file else value
        for value, file in zip(values, map(get_referenced_file, values), strict=True)
    ]


def _shorten_paths(values: Sequence[Any]) -> dict[Path, Path]:
    """Map each file that `values` name to the shortest path suffix that keeps them distinct."""
    files = {file: file.resolve().parts[1:] for file in map(get_referenced_file, values) if file}
    for depth in itertools.count(1):
        names = {file: Path(*parts[-depth:]) for file, parts in files.items()}
        if len(set(names.values())) == len(set(files.values())):
            break
    return names


def _get_value(config: Any, key: str) -> Any:
    for part in key.split("."):
        config = config.get(part) if isinstance(config, Mapping) else getattr(config, part)
    return config
