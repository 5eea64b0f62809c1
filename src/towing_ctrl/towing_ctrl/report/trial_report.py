"""The report on a run, or on analysed files."""

from collections.abc import Sequence

from ethobot_core.analysis.comparison import make_means_plot, make_means_table
from ethobot_core.analysis.statistics import estimate_mean, get_column
from ethobot_core.experiment import ScoredTrial
from ethobot_core.findings import Findings, Item, Section, Table
from ethobot_core.types import Row
from towing_ctrl.analysis.metrics import MEASURES, PEAK, ROTATION, SETTLING, SPEED
from towing_ctrl.analysis.published_results import find_hardware_result, format_team
from towing_ctrl.config import TowingConfig
from towing_ctrl.report.animation import make_top_view
from towing_ctrl.report.trial_figures import plot_trial

_MAX_PLOTTED_GROUPS = 30


def describe_trials(scored: Sequence[ScoredTrial[TowingConfig]]) -> Findings:
    """Describe one trial in detail, or several by condition with the first as an example."""
    return (
        _describe_single_trial(scored[0]) if len(scored) == 1 else _describe_multiple_trials(scored)
    )


def _describe_single_trial(scored: ScoredTrial[TowingConfig]) -> Findings:
    trial, row = scored.trial, scored.row
    config = trial.config
    speed, rotation, peak, settle = (
        float(get_column([row], m.column)[0]) * m.scale for m in MEASURES
    )
    team = "1 robot" if row["team_size"] == 1 else f"{row['team_size'] or 'The'} robots"
    headline = f"{team} towed the load at {speed:.2f} cm/s"
    if trial.is_key_known("max_speeds"):
        headline += f", {speed / min(config.max_speeds):.0f}% of the slowest one's top speed"
    headline += f", and it turned by {rotation:.1f}° RMS."
    trial_row: Row = {
        "": "This trial",
        SPEED.label: f"{speed:.2f}",
        ROTATION.label: f"{rotation:.1f}",
        PEAK.label: f"{peak:.1f}",
    }
    if row["settled"] is not None:
        trial_row[SETTLING.label] = f"{settle:.1f}" if row["settled"] else "never settled"
    rows = [trial_row]
    published = (
        find_hardware_result(config.controller, config.max_speeds)
        if trial.is_key_known("max_speeds") and not config.robot_controllers
        else None
    )
    if published:
        rows.append({"": "The authors' robots (mean ± sd of 10)", **published.format_cells()})
    caption = "Speed is that of the second half of the motion."
    if trial.explicit_keys is None:
        caption = f"Top speeds {format_team(config.max_speeds)}, seed {config.seed}. {caption}"
    return Findings(
        headline,
        [
            Section("The trial", [make_top_view(trial), Table(caption, rows)]),
            Section("Over time", plot_trial(trial)),
        ],
    )


def _describe_multiple_trials(scored: Sequence[ScoredTrial[TowingConfig]]) -> Findings:
    groups: dict[str, list[Row]] = {}
    for item in scored:
        config = item.trial.config
        is_known = item.trial.explicit_keys is None
        label = f"{config.controller} {format_team(config.max_speeds)}" if is_known else "unknown"
        groups.setdefault(str(item.row.get("condition", label)), []).append(item.row)
    items: list[Item] = [make_means_table(groups, MEASURES)]
    if len(groups) <= _MAX_PLOTTED_GROUPS:
        items += [make_means_plot(groups, measure) for measure in (SPEED, ROTATION)]
    rows = [item.row for item in scored]
    speed = estimate_mean(get_column(rows, SPEED.column)).format(SPEED.scale)
    rotation = estimate_mean(get_column(rows, ROTATION.column)).format(ROTATION.scale, 1)
    first = scored[0]
    example: list[Item] = [
        str(first.row["source"]),
        make_top_view(first.trial),
        *plot_trial(first.trial),
    ]
    return Findings(
        f"Over {len(rows)} trials the load moved at {speed} cm/s and turned by {rotation}° RMS "
        "(mean ± 95% interval).",
        [Section("By condition", items), Section("The first trial", example)],
    )
