"""Report tables and plots that compare groups of trials on an experiment's measures."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ethobot_core.analysis import statistics
from ethobot_core.analysis.statistics import AnovaTerm, Comparison, Effect, estimate_mean
from ethobot_core.experiment import Measure
from ethobot_core.findings import Findings, Item, Plot, Section, Table
from ethobot_core.io.csv_writer import get_column_names
from ethobot_core.types import Floats, Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Groups = Mapping[str, Sequence[Row]]

_TRAILING_COLUMN_ORDER = {"completed": 1, "error": 2, "config": 3}
_MAX_HEADLINE_GROUPS = 3
_MAX_MEASURE_COLUMNS = 7
_MAX_PLOTTED_GROUPS = 30
_MAX_PLOTTED_TRIALS = 100


def filter_completed(rows: Sequence[Row]) -> list[Row]:
    """Return the rows that are not marked as failed, aborted or unreadable."""
    return [row for row in rows if _is_completed(row)]


def compute_failure_rate(rows: Sequence[Row]) -> float:
    """Return the fraction of the rows that are in no mean, because they did not complete."""
    return sum(not _is_completed(row) for row in rows) / max(len(rows), 1)


def order_columns(rows: Sequence[Row]) -> list[Row]:
    """Give all rows the same columns, with the status columns last."""
    names = sorted(get_column_names(rows), key=lambda name: _TRAILING_COLUMN_ORDER.get(name, 0))
    return [{name: row.get(name) for name in names} for row in rows]


def summarize_measures(rows: Sequence[Row], measures: Sequence[Measure]) -> dict[str, Any]:
    """Return each measure's count, mean, standard deviation and interval, for `summary.json`."""
    return {
        measure.column: estimate_mean(_get_sample(rows, measure))._asdict() for measure in measures
    }


def summarize_failures(groups: Groups) -> dict[str, Any]:
    """Return the entry `failure_rates` of `summary.json`."""
    return {"failure_rates": {label: compute_failure_rate(rows) for label, rows in groups.items()}}


def make_means_table(groups: Groups, measures: Sequence[Measure]) -> Table:
    """Tabulate each group's means and intervals. The table is transposed if it is too wide."""
    table: list[Row] = []
    for label, rows in groups.items():
        trial_count = len(filter_completed(rows))
        failed = f"{len(rows) - trial_count} ({100 * compute_failure_rate(rows):.3g}%)"
        cells: Row = {"Condition": label, "Completed": trial_count, "Failed": failed}
        for measure in measures:
            value_count = estimate_mean(_get_sample(rows, measure)).n
            suffix = f" ({value_count} of {trial_count})" if value_count < trial_count else ""
            cells[measure.label] = (_format_mean(rows, measure) + suffix).strip()
        table.append(cells)
    if len(measures) > max(len(groups), _MAX_MEASURE_COLUMNS):
        names = list(table[0])[1:]
        table = [{"": name} | {str(row["Condition"]): row[name] for row in table} for name in names]
    caption = "Means with 95% confidence intervals, over the completed trials that have a value."
    return Table(caption, table)


def make_means_plot(groups: Groups, measure: Measure) -> Plot:
    """Plot each group's trials and their mean with its 95% interval."""
    samples = [_get_sample(rows, measure) for rows in groups.values()]
    counts, means, _, _ = np.transpose([estimate_mean(sample) for sample in samples])
    low, high = np.transpose([_compute_interval(rows, measure) for rows in groups.values()])

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        for index, sample in enumerate(samples):
            values = sample[:_MAX_PLOTTED_TRIALS] * measure.scale
            jitter = np.linspace(-0.22, 0.22, len(values) + 2)[1:-1]
            axes.plot(values, index + jitter, ".", color="C0", alpha=0.4, markersize=3)
        centres, positions = means * measure.scale, range(len(groups))
        errors = np.abs(np.array([low, high]) * measure.scale - centres)
        axes.errorbar(centres, positions, xerr=errors, fmt="o", color="black", markersize=3)
        labels = [label.replace(", ", ",\n", 1) if "=" in label else label for label in groups]
        notes = (_format_failures(rows, "\n") for rows in groups.values())
        axes.set_yticks(positions, [label[-40:] + next(notes) for label in labels])
        axes.set(xlabel=measure.label, ylim=(len(groups) - 0.5, -0.5))

    data = {"condition": np.array(list(groups)), "n": counts}
    data |= {"mean": means, "ci95_low": low, "ci95_high": high}
    data["failure_rate"] = np.array([compute_failure_rate(rows) for rows in groups.values()])
    caption = f"{measure.label}: single trials, and their mean with its 95% interval."
    return Plot(measure.column, caption, draw, data, height=0.8 + 0.28 * len(groups))


def compare_conditions(
    groups: Groups,
    measures: Sequence[Measure],
    factors: Mapping[str, int] | None = None,
    *,
    same_seeds: bool = True,
    tested_groups: Groups | None = None,
) -> Findings:
    """Report each group's means, an ANOVA, and each group's difference from the first.

    Args:
        groups: Rows of `trials.csv` by condition label.
        measures: The columns to compare. The first gives the headline.
        factors: The level count of each key that was crossed to form `groups`.
        same_seeds: Whether every group has one row per seed, in the same order.
        tested_groups: The rows for the tests, to which `same_seeds` then refers. By default, all.

    Returns:
        The report sections, with the test results in SI units as their summary.
    """
    items: list[Item] = [make_means_table(groups, measures)]
    if len(groups) <= _MAX_PLOTTED_GROUPS:
        all_rows = [row for rows in groups.values() for row in rows]
        items += [
            make_means_plot(groups, measure)
            for measure in measures
            if np.isfinite(_get_sample(all_rows, measure)).any()
        ]
    headline, sections = _format_headline(groups, measures[0]), [Section("Conditions", items)]
    summary = summarize_failures(groups)
    groups = groups if tested_groups is None else tested_groups
    if len(groups) < 2:
        return Findings(headline, sections, summary)
    terms, effects = {}, {}
    for measure in measures:
        samples = {label: _get_sample(rows, measure) for label, rows in groups.items()}
        terms[measure] = _run_anova(list(samples.values()), factors, same_seeds)
        effects[measure] = _compute_effects(samples, same_seeds)
    tables = [_make_anova_table(terms, same_seeds)] if len(groups) > 2 else []
    tables.append(_make_effects_table(effects, list(groups), same_seeds))
    summary |= {"anova": _summarize_tests(terms), "effects": _summarize_tests(effects)}
    return Findings(headline, [*sections, Section("Differences", tables)], summary)


def _format_headline(groups: Groups, measure: Measure) -> str:
    means = {label: estimate_mean(_get_sample(rows, measure)) for label, rows in groups.items()}
    texts = {
        label: f"{_format_mean(rows, measure) or 'none'} with {label}{_format_failures(rows, ' ')}"
        for label, rows in groups.items()
    }
    ranked = sorted((label for label in means if means[label].n), key=lambda key: means[key].mean)
    result = "; ".join(list(texts.values())[:_MAX_HEADLINE_GROUPS])
    if len(groups) > _MAX_HEADLINE_GROUPS and ranked:
        result = f"from {texts[ranked[0]]} to {texts[ranked[-1]]}, among {len(groups)} conditions"
    counts = sorted({len(filter_completed(rows)) for rows in groups.values()})
    count = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
    noun = "trial" if counts == [1] else "trials"
    return f"{measure.label}, over {count} {noun}{' each' if len(groups) > 1 else ''}: {result}."


def _format_failures(rows: Sequence[Row], separator: str) -> str:
    failed_count = len(rows) - len(filter_completed(rows))
    return f"{separator}({failed_count} of {len(rows)} failed)" if failed_count else ""


def _is_completed(row: Row) -> bool:
    return bool(row.get("completed", True))


def _is_proportion(rows: Sequence[Row], measure: Measure) -> bool:
    return any(isinstance(row.get(measure.column), bool) for row in filter_completed(rows))


def _get_sample(rows: Sequence[Row], measure: Measure) -> Floats:
    """Return one value per row, with NaN for a trial that did not complete."""
    masked_rows = (row if _is_completed(row) else {} for row in rows)
    return statistics.get_column(masked_rows, measure.column)


def _compute_interval(rows: Sequence[Row], measure: Measure) -> tuple[float, float]:
    count, mean, _, half_width = estimate_mean(_get_sample(rows, measure))
    if _is_proportion(rows, measure):
        return statistics.compute_wilson_interval(round(mean * count), count)
    return mean - half_width, mean + half_width


def _format_mean(rows: Sequence[Row], measure: Measure) -> str:
    estimate, scale = estimate_mean(_get_sample(rows, measure)), measure.scale
    if not _is_proportion(rows, measure):
        return estimate.format(scale)
    low, high = _compute_interval(rows, measure)
    return f"{estimate.mean * scale:.4g} ({low * scale:.3g} to {high * scale:.3g})"


def _run_anova(
    samples: list[Floats], factors: Mapping[str, int] | None, same_seeds: bool
) -> dict[str, AnovaTerm]:
    factors = factors or {"condition": len(samples)}
    if same_seeds:
        values = np.transpose(samples).reshape(-1, *factors.values())
        terms = statistics.run_repeated_measures_anova(values)
    else:
        terms = [statistics.run_between_subjects_anova(samples)]
    return {" × ".join(list(factors)[index] for index in term.factors): term for term in terms}


def _compute_effects(samples: Mapping[str, Floats], same_seeds: bool) -> dict[str, Effect]:
    """Compare each group with the first, with Holm-adjusted p-values."""
    compare = (
        statistics.compute_paired_effect if same_seeds else statistics.compute_independent_effect
    )
    (_, baseline), *others = samples.items()
    effects = {label: compare(baseline, sample) for label, sample in others}
    p_values = statistics.adjust_p_values([effect.p for effect in effects.values()])
    return {label: effects[label]._replace(p=p) for label, p in zip(effects, p_values, strict=True)}


def _make_anova_table(terms: Mapping[Measure, dict[str, AnovaTerm]], same_seeds: bool) -> Table:
    rows: list[Row] = [
        {
            "Measure": measure.label,
            "Effect of": name,
            "F": term.f,
            "df": f"{round(term.df_effect, 1):g}, {round(term.df_error, 1):g}",
            "Test": Comparison(term.f, term.p).format(),
            "Partial η²": round(term.partial_eta_squared, 3),
        }
        for measure in terms
        for name, term in terms[measure].items()
    ]
    caption = "Repeated-measures ANOVA over the seeds, with the Greenhouse–Geisser correction."
    return Table(caption if same_seeds else "One-way ANOVA.", rows, "anova")


def _make_effects_table(
    effects: Mapping[Measure, dict[str, Effect]], labels: list[str], same_seeds: bool
) -> Table:
    rows: list[Row] = [
        {
            "Measure": measure.label,
            "Condition": label,
            "Pairs" if same_seeds else "Trials in both": effect.n,
            "Difference": effect.difference * measure.scale,
            "± 95%": effect.ci95 * measure.scale,
            "Cohen's dz" if same_seeds else "Hedges' g": round(effect.size, 2),
            "Test": Comparison(effect.size, effect.p).format(),
        }
        for measure in effects
        for label, effect in effects[measure].items()
    ]
    test = "paired t-tests on the same seeds" if same_seeds else "Welch's t-tests"
    correction = ", with Holm's correction within each measure" if len(labels) > 2 else ""
    return Table(f"Against {labels[0]}: {test}{correction}.", rows, "differences")


def _summarize_tests(results: Mapping[Measure, Mapping[str, AnovaTerm | Effect]]) -> dict[str, Any]:
    return {
        measure.column: {
            name: {key: value for key, value in result._asdict().items() if key != "factors"}
            for name, result in results[measure].items()
        }
        for measure in results
    }
