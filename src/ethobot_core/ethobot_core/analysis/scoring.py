"""Scoring of loaded trials, and their comparison in groups."""

import dataclasses
import difflib
import functools
import statistics
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from ethobot_core.analysis import comparison
from ethobot_core.analysis.comparison import filter_completed, order_columns, summarize_measures
from ethobot_core.analysis.trial_loader import LoadedTrial, prefix_source
from ethobot_core.bags.discovery import natural_sort_key
from ethobot_core.config import Config, apply_overrides, flatten_config, get_declared_keys
from ethobot_core.config.file_references import (
    get_file_settings,
    get_referenced_file,
    replace_referenced_file,
)
from ethobot_core.errors import InputError
from ethobot_core.experiment import Experiment, ScoredTrial
from ethobot_core.findings import Findings, Section, Table
from ethobot_core.io.csv_writer import get_column_names
from ethobot_core.study.design import format_label, make_key_columns
from ethobot_core.study.executors import open_executor
from ethobot_core.tables import fold_case
from ethobot_core.types import Cell, Row

_EXTERNAL_BACKEND = "outside ethobot"
_MAX_WARNINGS = 5
_MIN_LENGTH_RATIO = 0.9
# Trials may differ in these keys and still be pooled without a warning.
_POOLABLE_KEYS = ("seed", "study", "domain", "timeout", "real_time", "gui", "rviz", "rig")


class Analysis(NamedTuple):
    """One row per trial, the report on the completed trials, and warnings for the user."""

    rows: list[Row]
    findings: Findings
    warnings: list[str]


def analyze_trials(
    experiment: Experiment[Any], trials: Sequence[LoadedTrial[Any]], group_by: Sequence[str]
) -> Analysis:
    """Score `trials` and compare them by the keys in `group_by`. Back ends are never pooled."""
    with open_executor() as executor:
        rows = list(executor.map(functools.partial(score_loaded_trial, experiment), trials))
    _unify_label_case(trials, rows)
    if experiment.length_column:
        _mark_short_trials(trials, rows, experiment.length_column)
    scored = [
        ScoredTrial(loaded.trial, row)
        for loaded, row in zip(trials, rows, strict=True)
        if loaded.trial is not None and experiment.measures[0].column in row
    ]
    completed_rows = filter_completed(rows)
    if not scored and not completed_rows:
        error = trials[0].error if trials[0].trial is None else str(rows[0]["error"])
        raise InputError(prefix_source(trials[0].source, error))
    if len({row.get("backend") for row in completed_rows}) > 1:
        group_by = [*group_by, "backend"]
        for row in rows:
            row.setdefault("backend", _EXTERNAL_BACKEND)
    if not group_by and any(loaded.scores for loaded in trials):
        group_by = ["condition"]
    if group_by:
        groups = _group_rows(experiment, trials, rows, group_by)
        findings = _compare_groups(experiment, groups)
    else:
        groups = {"": rows}
        completed = [trial for trial in scored if trial.row["completed"]]
        findings = experiment.describe(completed or scored[:1])
    warnings = [warning for loaded in trials for warning in loaded.warnings][:_MAX_WARNINGS]
    configs = {id(row): loaded.config for row, loaded in zip(rows, trials, strict=True)}
    pools = [[configs[id(row)] for row in filter_completed(group)] for group in groups.values()]
    if mixed_keys := {key for pool in pools for key in _find_differing_keys(pool)} - {*group_by}:
        warnings.append(
            f"Pooled trials differ in {', '.join(sorted(mixed_keys)[:_MAX_WARNINGS])}; "
            "use --group-by to separate them."
        )
    warnings += _check_rows(rows)
    changes = {
        str(loaded.source): loaded.trial.quality.warnings
        for loaded in trials
        if loaded.trial and loaded.trial.quality and loaded.trial.quality.warnings
    }
    warnings += _format_changes(changes)
    findings = dataclasses.replace(findings, summary={**findings.summary, "plausibility": changes})
    if 0 < len(completed_rows) < len(rows):
        excluded = [{"Source": r["source"], "Why": r["error"]} for r in rows if not r["completed"]]
        sections = [*findings.sections, Section("Left out", [Table("", excluded)])]
        findings = dataclasses.replace(findings, sections=sections)
    return Analysis(order_columns(rows), findings, warnings)


def score_loaded_trial(experiment: Experiment[Any], loaded: LoadedTrial[Any]) -> Row:
    """Return the row of `trials.csv` for one trial, with `error` set if it belongs in no mean."""
    row: Row = {"source": str(loaded.source)}
    if loaded.config:
        row |= make_key_columns([loaded.config], ["backend", "seed", "controller"])[0]
    row |= loaded.scores or {}
    error = loaded.error
    if loaded.trial is not None:
        row |= loaded.trial.labels
        try:
            row |= experiment.score(loaded.trial)
        except InputError as score_error:
            error = "; ".join(filter(None, (error, str(score_error))))
        row |= loaded.trial.quality.to_row() if loaded.trial.quality else {}
    return row | {"completed": not error} | ({"error": error.splitlines()[0]} if error else {})


def _unify_label_case(trials: Sequence[LoadedTrial[Any]], rows: Sequence[Row]) -> None:
    """Spell labels that differ only in case, such as `Saline` and `saline`, as the first one."""
    spellings: dict[tuple[str, str], str] = {}
    for loaded, row in zip(trials, rows, strict=True):
        for column, label in loaded.trial.labels.items() if loaded.trial else ():
            if isinstance(label, str):
                row[column] = spellings.setdefault((column, fold_case(label)), label)


def _format_changes(changes: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Yield what the plausibility stage changed in the first sources."""
    for source in list(changes)[:_MAX_WARNINGS]:
        yield f"{source}: {'; '.join(changes[source])}."
    if len(changes) > _MAX_WARNINGS:
        yield (
            f"The plausibility checks affect {len(changes) - _MAX_WARNINGS} more trials; see "
            "`plausibility` in summary.json."
        )


def _check_rows(rows: Sequence[Row]) -> Iterator[str]:
    """Yield warnings about duplicate and incomplete trials."""
    completed = filter_completed(rows)
    simulated = [repr(row | {"source": ""}) for row in completed if row.get("backend") == "fast"]
    if duplicate_count := len(simulated) - len(set(simulated)):
        yield (
            f"{duplicate_count} simulated trials duplicate the seed and results of another trial, "
            "which makes the confidence intervals too narrow."
        )
    if excluded := [row for row in rows if not row["completed"]]:
        example = prefix_source(Path(str(excluded[0]["source"])), str(excluded[0]["error"]))
        if completed:
            yield (
                f"{len(excluded)} of {len(rows)} trials are aborted, short or unusable. They are "
                f"marked in trials.csv and excluded from the means. The first: {example}"
            )
        else:
            yield f"No trial is complete; the results describe a partial trial. {example}"


def _mark_short_trials(
    trials: Sequence[LoadedTrial[Any]], rows: Sequence[Row], length_column: str
) -> None:
    """Mark as incomplete each trial that is shorter than others of the same `duration`."""
    by_duration: dict[float, list[tuple[Row, float]]] = {}
    for row, loaded in zip(rows, trials, strict=True):
        if loaded.trial is not None and row["completed"]:
            group = by_duration.setdefault(loaded.trial.config.duration, [])
            group.append((row, float(str(row[length_column]))))
    for group in by_duration.values():
        median_s = statistics.median_high(length_s for _, length_s in group)
        for row, length_s in group:
            if length_s < _MIN_LENGTH_RATIO * median_s:
                row["completed"] = False
                row["error"] = (
                    f"the trial lasts {length_s:.0f} s and the median is {median_s:.0f} s; "
                    "set a shorter `duration` to include it"
                )


def _group_rows(
    experiment: Experiment[Any],
    trials: Sequence[LoadedTrial[Any]],
    rows: list[Row],
    keys: Sequence[str],
) -> dict[str, list[Row]]:
    """Add a column to `rows` for each of `keys`, and return the rows by group label."""
    config_keys, columns = get_declared_keys(experiment.config_type), get_column_names(rows)
    keys = list(dict.fromkeys(_resolve_key(key, [*columns, *config_keys]) for key in keys))
    for key in keys:
        if key in config_keys or key not in columns:
            for row, cells in zip(rows, _get_config_cells(trials, key), strict=True):
                # A measured column takes precedence over the config key of the same name. The
                # exception is `controller`, whose files are distinguished by content.
                if key not in row or key == "controller":
                    row.update(cells)
    groups: dict[str, list[Row]] = {}
    for row in rows:
        label = format_label({key: row.get(key, "unknown") for key in keys})
        groups.setdefault(label, []).append(row)
    # The order matters: the first group is the baseline of the comparisons.
    labels = sorted(groups, key=lambda label: [_get_sort_key(groups[label][0], k) for k in keys])
    # A condition whose trials all failed stays in the comparison, unlike a group of bad files.
    valid_labels = (
        k for k in labels if any(row["completed"] or "seed" in row for row in groups[k])
    )
    return {label: groups[label] for label in valid_labels} or groups


def _resolve_key(key: str, valid_keys: Sequence[str]) -> str:
    if key.startswith("params."):
        return key
    by_folded_name = {name.casefold(): name for name in valid_keys}
    if name := by_folded_name.get(key.casefold().replace("-", "_")):
        return name
    matches = difflib.get_close_matches(key, valid_keys, n=1, cutoff=0.7)
    hint = (
        f"; did you mean `{matches[0]}`?" if matches else f", such as {', '.join(valid_keys[:4])}"
    )
    raise InputError(f"--group-by {key}: expected a config key or a column of trials.csv{hint}")


def _get_config_cells(trials: Sequence[LoadedTrial[Any]], key: str) -> list[Row]:
    """Return `{key: value}` for each trial, or an empty row where the value is unknown."""
    configs = {}
    # Each output directory has its own copy of a model or controller, so compare file contents.
    first_copies: dict[tuple[str, bytes], Path] = {}
    for index, loaded in enumerate(trials):
        trial = loaded.trial
        if not (config := loaded.config or (trial and trial.is_key_known(key) and trial.config)):
            continue
        value = get_file_settings(config).get(key)
        if value and (file := get_referenced_file(value)) and file.is_file():
            file = first_copies.setdefault((file.name, sha256(file.read_bytes()).digest()), file)
            config = apply_overrides(config, {key: replace_referenced_file(value, file)})
        configs[index] = config
    cells = dict(zip(configs, make_key_columns(list(configs.values()), [key]), strict=True))
    return [cells.get(index, {}) for index in range(len(trials))]


def _find_differing_keys(configs: Sequence[Config | None]) -> set[str]:
    flattened = [
        flatten_config(config) | {k: Path(v).name for k, v in get_file_settings(config).items()}
        for config in {id(config): config for config in configs if config}.values()
    ]
    keys = {key for values in flattened for key in values if values[key] != flattened[0].get(key)}
    return {key for key in keys if key.split(".")[0] not in _POOLABLE_KEYS}


def _get_sort_key(row: Row, column: str) -> tuple[int, Any]:
    """Sort numbers first, then text in natural order, then missing values."""
    value: Cell = row.get(column)
    if isinstance(value, str):
        return 1, natural_sort_key(Path(value.replace("/", " ")))
    return (2, 0) if value is None else (0, value)


def _compare_groups(experiment: Experiment[Any], groups: dict[str, list[Row]]) -> Findings:
    def get_seed(row: Row) -> int:
        return int(str(row.get("seed", -1)))

    by_seed = {key: sorted(filter_completed(rows), key=get_seed) for key, rows in groups.items()}
    by_seed = {key: rows for key, rows in by_seed.items() if rows} or by_seed
    first, *others = (list(map(get_seed, rows)) for rows in by_seed.values())
    same_seeds = len(set(first)) == len(first) > 1 and all(seeds == first for seeds in others)
    findings = comparison.compare_conditions(
        groups, experiment.measures, same_seeds=same_seeds, tested_groups=by_seed
    )
    means = {label: summarize_measures(rows, experiment.measures) for label, rows in groups.items()}
    return dataclasses.replace(findings, summary={**findings.summary, "conditions": means})
