"""The report of `ethobot tune`."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ethobot_core.analysis.comparison import filter_completed
from ethobot_core.analysis.statistics import (
    SIGNIFICANCE,
    compute_paired_effect,
    estimate_mean,
    get_column,
)
from ethobot_core.findings import Findings, Plot, Section, Table
from ethobot_core.study.tuning import Candidate
from ethobot_core.study.tuning_problem import Objective, Parameter
from ethobot_core.types import Floats, Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def describe_tuning(
    parameters: Sequence[Parameter],
    objective: Objective,
    history: Sequence[Sequence[Candidate]],
    tuned: Mapping[str, float],
    start_rows: Sequence[Row],
    tuned_rows: Sequence[Row],
) -> tuple[Findings, list[str]]:
    """Compare the tuned and the starting values on fresh seeds. Also return the warnings."""
    before, after = (_get_completed(rows, objective.column) for rows in (start_rows, tuned_rows))
    effect = compute_paired_effect(before, after)
    start_score, tuned_score = map(objective.score_rows, (start_rows, tuned_rows))
    is_tie = tuned_score[:-1] == start_score[:-1] and not effect.p < SIGNIFICANCE
    is_better = tuned_score < start_score and not is_tie
    warnings = (
        [] if is_better else ["On fresh seeds, the tuned values are no better than the start."]
    )
    for requirement in objective.requirements:
        mean = estimate_mean(_get_completed(tuned_rows, requirement.column)).mean
        if not requirement.measure_violation(mean) <= 0:
            warnings.append(f"On fresh seeds, {requirement} is not met: the mean is {mean:.4g}.")
    headline = (
        f"On {len(tuned_rows)} fresh seeds, {objective.column} is {_format_mean(after)} with the "
        f"tuned values and {_format_mean(before)} at the start (paired p = {effect.p:.2g})."
    )
    if start_score.failure_count or tuned_score.failure_count:
        headline += (
            f" Failed trials: {tuned_score.failure_count} tuned, "
            f"{start_score.failure_count} at the start."
        )
    keys: list[Row] = [
        {
            "Key": item.key,
            "Range": f"{item.low:g} to {item.high:g}" + (", integers" if item.is_integer else ""),
            "Start": item.start,
            "Tuned": tuned.get(item.key, item.start),
        }
        for item in parameters
    ]
    comparison: list[Row] = [
        {
            "Values": label,
            "Failed trials": f"{len(rows) - len(filter_completed(rows))} of {len(rows)}",
            **{name: _format_mean(_get_completed(rows, name)) for name in objective.columns},
        }
        for label, rows in (("start", start_rows), ("tuned", tuned_rows))
    ]
    caption = "Mean ± 95% interval, on seeds that the search did not use."
    sections = [
        Section(
            "Result", [Table("tuned.yaml has these values.", keys), Table(caption, comparison)]
        ),
        Section("The search", [_plot_search(objective, history)]),
    ]
    return Findings(headline, sections, {"tuned": dict(tuned), "is_better": is_better}), warnings


def _get_completed(rows: Sequence[Row], column: str) -> Floats:
    return np.where(get_column(rows, "completed") == 1, get_column(rows, column), np.nan)


def _format_mean(values: Floats) -> str:
    estimate = estimate_mean(values)
    return f"{estimate.mean:.4g} ± {estimate.ci95:.2g}" if estimate.n else "not measured"


def _plot_search(objective: Objective, history: Sequence[Sequence[Candidate]]) -> Plot:
    candidates = [candidate for generation in history for candidate in generation]
    numbers = np.repeat(np.arange(1, len(history) + 1), [len(generation) for generation in history])
    sign = -1 if objective.is_maximized else 1
    means = sign * np.array([candidate.score.cost for candidate in candidates])
    is_valid = np.array([not any(candidate.score[:-1]) for candidate in candidates])
    best = list(itertools.accumulate((candidate.score for candidate in candidates), min))
    best_means = [np.nan if any(score[:-1]) else sign * score.cost for score in best]

    def draw_figure(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.plot(numbers[is_valid], means[is_valid], ".", markersize=3, label="candidate")
        if not is_valid.all():
            label = "failed a trial or a requirement"
            axes.plot(numbers[~is_valid], means[~is_valid], "x", c="0.6", ms=3, label=label)
        axes.plot(numbers, best_means, color="black", label="best so far")
        axes.locator_params(axis="x", integer=True)
        axes.set(xlabel="Generation", ylabel=objective.column)
        figure.legend(loc="outside upper center", ncols=2)

    data = {"generation": numbers, "mean": means, "is_valid": is_valid}
    data |= {
        key: np.array([item.values[key] for item in candidates]) for key in candidates[0].values
    }
    return Plot("search", "Each candidate's mean on the search's seeds.", draw_figure, data)
