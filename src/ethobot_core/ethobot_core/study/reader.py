"""Reading a study's finished trials from its output directory."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Iterator
from pathlib import Path

from ethobot_core.config import AnyConfig, apply_overrides, read_overrides
from ethobot_core.errors import InputError
from ethobot_core.experiment import Experiment
from ethobot_core.output_directory import CONDITIONS_DIRECTORY, CONFIG_FILE, STUDY_CHECKPOINT_FILE
from ethobot_core.study import design
from ethobot_core.study.checkpoint import StudyCheckpoint
from ethobot_core.types import Row

# Boolean measures count as 1 and 0, and infinite values are excluded from means.
_NUMERIC_CELLS = {"true": "1", "false": "0", "inf": "", "-inf": ""}


def is_study(directory: Path) -> bool:
    """Return whether `directory` contains a study of simulated trials, finished or not."""
    has_rows = any((directory / name).is_file() for name in ("trials.csv", STUDY_CHECKPOINT_FILE))
    return has_rows and (directory / CONDITIONS_DIRECTORY).is_dir()


def get_condition_file(index: int) -> str:
    """Return the path of a condition's config file, relative to the study's directory."""
    return f"{CONDITIONS_DIRECTORY}/{index + 1}.yaml"


def read_study_rows(
    directory: Path, experiment: Experiment[AnyConfig]
) -> Iterator[tuple[AnyConfig, Row]]:
    """Return the config and measures of each `fast` trial. Other trials have their own bags."""

    @functools.cache
    def read_config(file: str) -> AnyConfig:
        overrides = read_overrides(experiment.config_type, directory / file, [])
        return apply_overrides(experiment.config_type(), overrides)

    if (directory / "trials.csv").is_file():
        return _read_table_rows(directory, experiment, read_config)
    return _read_checkpoint_rows(directory, experiment, read_config)


def _read_checkpoint_rows(
    directory: Path, experiment: Experiment[AnyConfig], read_config: Callable[[str], AnyConfig]
) -> Iterator[tuple[AnyConfig, Row]]:
    """Read an unfinished study, whichever version of ethobot wrote its checkpoint."""
    config = design.map_factor_files(read_config(CONFIG_FILE), directory)
    paper_study = experiment.study if config.study.design == "paper" else None
    make_conditions = paper_study.conditions if paper_study else design.make_factorial_conditions
    labels = dict(enumerate(condition.label for condition in make_conditions(config)))
    checkpoint = StudyCheckpoint(directory, {})
    outcomes = checkpoint.read_outcomes()
    progress = f"{directory}: this study is unfinished; {len(outcomes)} trials have run."
    for warning in (progress, *checkpoint.list_warnings()):
        logging.getLogger("ethobot").warning(warning)
    for index, seed in sorted(outcomes):
        if not (condition_config := read_config(get_condition_file(index))).needs_ros:
            row = outcomes[index, seed].row | {"seed": seed}
            yield condition_config, row | {"condition": labels.get(index, str(index + 1))}


def _read_table_rows(
    directory: Path, experiment: Experiment[AnyConfig], read_config: Callable[[str], AnyConfig]
) -> Iterator[tuple[AnyConfig, Row]]:
    from ethobot_core.tables import normalize_heading, read_sheet  # Polars is slow to import.

    measures = [measure.column for measure in experiment.measures]
    names = ["condition", "seed", "config", "completed", "error", *measures]
    try:
        table = read_sheet(directory / "trials.csv").find_table(
            {name: [normalize_heading(name)] for name in names}, optional=["error", *measures]
        )
    except InputError as error:
        # Not an `UnsupportedFileError`: a damaged trials.csv must be reported, not skipped.
        raise InputError(str(error)) from error
    strings = {name: table.get_strings(name) for name in table.headings}
    cells = {name: [_NUMERIC_CELLS.get(s.casefold(), s) for s in strings[name]] for name in strings}
    table = dataclasses.replace(table, cells=type(table.cells)(cells))
    numeric_names = [name for name in ("seed", "completed", *measures) if name in strings]
    numbers = {name: table.parse_numbers(name).tolist() for name in numeric_names}
    for index, file in enumerate(strings["config"]):
        if not (directory / file).is_file():
            raise table.make_cell_error(index, "config", "is not a file of this study")
        if (config := read_config(file)).needs_ros:
            continue
        if not (seed := numbers["seed"][index]) >= 0:
            raise table.make_cell_error(index, "seed", "is not a seed")
        row: Row = {name: values[index] for name, values in numbers.items()}
        row |= {"seed": int(seed), "condition": strings["condition"][index]}
        if row.pop("completed") != 1:
            row["error"] = ("error" in strings and strings["error"][index]) or "did not complete"
        yield config, row
