"""The report of `ethobot run` and `ethobot analyze`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ethobot_core.analysis.comparison import compare_conditions, summarize_measures
from ethobot_core.analysis.statistics import estimate_mean, get_column
from ethobot_core.errors import InputError
from ethobot_core.experiment import ScoredTrial
from ethobot_core.experiment.trial import Trial
from ethobot_core.findings import Findings, Item, Section, Table
from ethobot_core.types import Floats, Row
from rat_maze_ga.analysis import metrics
from rat_maze_ga.analysis.metrics import MEASURES, OPEN_ENTRIES, OPEN_TIME, analyze_trial
from rat_maze_ga.analysis.readers import AnimalTrial
from rat_maze_ga.analysis.reference_data import summarize_group
from rat_maze_ga.config import MazeConfig
from rat_maze_ga.model import load_configured_model
from rat_maze_ga.report import trial_figures as figures
from rat_maze_ga.report.animation import make_animation
from rat_maze_ga.report.model_comparison import make_statistics_table


def describe_trials(scored: Sequence[ScoredTrial[MazeConfig]]) -> Findings:
    """Report scores by group, tracks, heat maps, time bins and visits."""
    rows = [result.row for result in scored]
    names, analyses = _make_trial_names(rows), [analyze_trial(result.trial) for result in scored]
    group_indices: dict[str, list[int]] = {}
    for index, result in enumerate(scored):
        label = result.row.get("group") or result.trial.config.controller.rpartition("/")[2]
        group_indices.setdefault(str(label), []).append(index)

    def split_by_group(values: Sequence[Any]) -> dict[str, list[Any]]:
        return {label: [values[i] for i in indices] for label, indices in group_indices.items()}

    groups, bin_s = split_by_group(rows), scored[0].trial.config.time_bin
    bins = [metrics.compute_time_bins(analysis, bin_s) for analysis in analyses]
    plots: list[Item] = [
        figures.plot_tracks(dict(zip(names, analyses, strict=True))),
        figures.plot_heat_map(split_by_group(analyses)),
    ]
    if max(map(len, bins)) > 1:
        plots.append(figures.plot_time_bins(split_by_group(bins)))
    sections = [
        Section("Scores", [_make_scores_table(groups)]),
        Section("Tracks", plots),
    ]
    if len(scored) == 1:
        plots.insert(0, make_animation(analyses[0]))
        sections.reverse()
        if table := _compare_with_model_animals(scored[0].trial):
            sections.append(Section("Comparison with the model's training animals", [table]))
    means = {label: summarize_measures(group, MEASURES) for label, group in groups.items()}
    summary: dict[str, Any] = {"groups": means}
    if len(groups) > 1:
        comparison = compare_conditions(groups, MEASURES, same_seeds=False)
        sections.insert(1, Section("Groups", _select_comparison_items(comparison)))
        summary |= comparison.summary
    bin_rows = _concatenate_tables(rows, bins)
    visit_rows = _concatenate_tables(rows, [metrics.list_zone_visits(a.visits) for a in analyses])
    sections += [
        Section("Time bins", [Table("Each trial's bins.", bin_rows, "time_bins")]),
        Section("Visits", [Table("Each stay in an arm or the centre.", visit_rows, "visits")]),
    ]
    return Findings(_format_headline(scored, groups), sections, summary)


def make_example_section(trial: Trial[MazeConfig]) -> Section:
    """Show the track and the animation of one robot trial."""
    analysis = analyze_trial(trial)
    items: list[Item] = [figures.plot_tracks({"": analysis}), make_animation(analysis)]
    return Section("One trial of the robot", items)


def _format_headline(
    scored: Sequence[ScoredTrial[MazeConfig]], groups: Mapping[str, Sequence[Row]]
) -> str:
    rows = [result.row for result in scored]
    are_animals = all(isinstance(result.trial, AnimalTrial) for result in scored)
    time, entries = (_format_mean(get_column(rows, m.column)) for m in (OPEN_TIME, OPEN_ENTRIES))
    subject, unit = "The animal" if are_animals else "The robot", "%"
    if len(rows) > 1:
        subject = f"{len(rows)} animals" if are_animals else f"Over {len(rows)} trials, the rat"
        unit = "% (mean ± sd)"
    text = f"{subject} spent {time}{unit} of the time on the open arms"
    text += f" and made {entries}% of the entries there" if entries else " and entered no arm"
    if 1 < len(groups) <= 4:
        means = (
            f"{get_column(group, OPEN_TIME.column).mean():.1f}% in {label} (n = {len(group)})"
            for label, group in groups.items()
        )
        text += f"; open time was {', '.join(means)}"
    return f"{text}. It fell off the maze." if any(row.get("fell") for row in rows) else f"{text}."


def _format_mean(values: Floats) -> str:
    count, mean, sd, _ = estimate_mean(values)
    return f"{mean:.1f} ± {sd:.1f}" if count > 1 else f"{mean:.1f}" if count else ""


def _make_scores_table(groups: Mapping[str, Sequence[Row]]) -> Table:
    table: list[Row] = []
    for measure in MEASURES:
        table.append({"Measure": measure.label})
        for label, rows in groups.items():
            values = get_column(rows, measure.column) * measure.scale
            count = estimate_mean(values).n
            suffix = f" ({count} of {len(rows)})" if 0 < count < len(rows) else ""
            table[-1][f"{label} (n = {len(rows)})"] = _format_mean(values) + suffix
    longest_s = max(get_column(rows, "scored_s").max() for rows in groups.values())
    prefix = "Mean ± sd over" if any(len(rows) > 1 for rows in groups.values()) else "Over"
    caption = f"{prefix} {longest_s:.0f} s (`start`, `duration`). Latency needs an open entry."
    if any(row["distance_m"] is None for rows in groups.values() for row in rows):
        caption += " For distances in metres, add arm_width_m to the arena file."
    return Table(caption, table)


def _select_comparison_items(comparison: Findings) -> list[Item]:
    """Keep the tests of every measure, but plots of only the two primary measures."""
    conditions, differences = comparison.sections
    primary = (OPEN_TIME.column, OPEN_ENTRIES.column)
    plots = [item for item in conditions.items if getattr(item, "name", "") in primary]
    return [*plots, *differences.items]


def _compare_with_model_animals(trial: Trial[MazeConfig]) -> Table | None:
    try:
        model = load_configured_model(trial.config) if trial.explicit_keys is None else None
    except InputError:
        return None  # A recording can still be scored if its model file is missing.
    visits = analyze_trial(trial).visits
    if model is None or abs(model.animals.duration - visits.times[-1]) > 1:
        return None
    return make_statistics_table(model.animals, {"this trial": summarize_group([visits])})


def _make_trial_names(rows: Sequence[Row]) -> list[str]:
    """Use the source files' stems, and number them if they are not unique."""
    names = [Path(str(row.get("source", "This trial"))).stem for row in rows]
    is_unique = len(set(names)) == len(names)
    return names if is_unique else [f"{name} ({index})" for index, name in enumerate(names, 1)]


def _concatenate_tables(rows: Sequence[Row], tables: Sequence[Sequence[Row]]) -> list[Row]:
    """Join one table per trial, and label each entry with the trial's name, group and source."""
    return [
        {"trial": name, **entry} | {key: row[key] for key in ("group", "source") if key in row}
        for name, row, table in zip(_make_trial_names(rows), rows, tables, strict=True)
        for entry in table
    ]
