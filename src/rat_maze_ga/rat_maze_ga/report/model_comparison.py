"""The report sections that compare models with animals."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ethobot_core.findings import Section, Table
from ethobot_core.types import Row
from rat_maze_ga.analysis.metrics import PAPER_MEASURES
from rat_maze_ga.analysis.reference_data import GroupSummary
from rat_maze_ga.analysis.transition_counts import compute_reversal_rate
from rat_maze_ga.report import study_figures as figures

if TYPE_CHECKING:
    from rat_maze_ga.analysis.cycles import Cycles

_SMALL_SAMPLE_SIZE = 10


def format_sample_size(animals: GroupSummary) -> str:
    """Format the number of animals, and flag a small sample with "only"."""
    text = figures.format_animal_count(animals)
    return f"only {text}" if animals.trial_count < _SMALL_SAMPLE_SIZE else text


def format_scaling_note(recorded: GroupSummary, duration: float) -> str:
    """Return a sentence to append if the animals' statistics were scaled to `duration` s."""
    if abs(recorded.duration - duration) < 1:
        return ""
    return (
        f" The animals' statistics are for {recorded.duration:.0f} s, scaled to {duration:g} s; "
        "a real animal's activity is not constant."
    )


def summarize_fit(animals: GroupSummary, model: GroupSummary) -> dict[str, float]:
    """Compute a model's measures of fit, for `summary.json`."""
    return {
        "trials": model.trial_count,
        "error": float(animals.compute_error(model.mean)),
        "spread": animals.compute_spread(model),
        "reversal_rate": compute_reversal_rate(model.counts),
        "animals_reversal_rate": compute_reversal_rate(animals.counts),
    }


def make_statistics_table(animals: GroupSummary, models: Mapping[str, GroupSummary]) -> Table:
    """Tabulate the nine statistics and the measures of fit, with one column per group."""
    labels = [measure.label for measure in PAPER_MEASURES]
    labels += ["Reversals, of all the moves pooled (%)", "Error (sd)", "Spread (of the animals')"]
    rows: list[Row] = [{"Statistic": label} for label in labels]
    for name, group in {"animals": animals, **models}.items():
        fit, has_sd = summarize_fit(animals, group), group.trial_count > 1
        statistics = (
            f"{mean:.1f} ± {sd:.1f}" if has_sd else f"{mean:.1f}"
            for mean, sd in zip(group.mean, group.sd, strict=True)
        )
        spread = round(fit["spread"], 2) if has_sd else None
        cells = [*statistics, round(100 * fit["reversal_rate"], 2), round(fit["error"], 2), spread]
        for row, cell in zip(rows, cells, strict=True):
            row[f"{name} (n = {group.trial_count})"] = cell
    caption = (
        f"Mean ± sd; the reference is {format_sample_size(animals)}. Error is the RMS distance of "
        "the nine means from the animals', in their sd (at least 1). Spread is the median ratio "
        "of the nine sds."
    )
    return Table(caption, rows, "statistics")


def make_comparison_sections(
    animals: GroupSummary, models: Mapping[str, GroupSummary], cycles: Mapping[str, "Cycles"]
) -> list[Section]:
    """Compare the nine statistics, the transitions and dwell times, and the cycles."""
    groups = {"animals": animals, **models}
    note = (
        f"The mean of {format_sample_size(animals)} has a standard error of about "
        f"{animals.trial_count**-0.5:.2f} sd, so a smaller error shows a closer fit to this "
        "sample, not a better model of the population."
    )
    if animals.trial_count == 1:
        note = "One animal has no sd, so errors are in counts and seconds."
    table = make_statistics_table(animals, models)
    return [
        Section("The nine statistics", [table, note, figures.plot_summary_statistics(groups)]),
        Section("Movement", [figures.plot_transitions(groups), figures.plot_dwell_times(groups)]),
        Section("Cycles", [_make_cycles_table(cycles), figures.plot_loop_lengths(groups)]),
    ]


def _make_cycles_table(cycles: Mapping[str, "Cycles"]) -> Table:
    rows: list[Row] = [
        {
            "Controller": name,
            "Runs of 3,000 steps": run_count,
            "Ended in a cycle": len(lengths),
            "Moves in the cycle": ", ".join(map(str, sorted(set(lengths)))),
        }
        for name, (run_count, lengths) in cycles.items()
    ]
    caption = (
        "A cycle repeats throughout a run's second half; 0 moves means a stationary robot. "
        "The paper's robots fell into cycles of 2 to 9 steps."
    )
    return Table(caption, rows)
