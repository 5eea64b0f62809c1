"""The report on a run or on analysed recordings."""

from collections.abc import Sequence

from ethobot_core.analysis.comparison import make_means_table
from ethobot_core.analysis.statistics import get_column
from ethobot_core.experiment import ScoredTrial
from ethobot_core.findings import Findings, Item, Section
from ethobot_core.types import Row
from gfs_cable.analysis.metrics import ARRIVAL, ARRIVED, COST, FINAL_ERROR, HELD, MEASURES
from gfs_cable.config import CableConfig
from gfs_cable.fuzzy.explanation import describe_rule_base
from gfs_cable.model import load_rule_base
from gfs_cable.report.animation import make_top_view
from gfs_cable.report.trial_figures import plot_trial

PAPER_RESULT = (
    "The paper reports 100% arrival within 2 cm for 3 to 25 robots, after 2 hours of training, and "
    "loses targets near the boundary. Its constants are not known, so times and costs cannot be "
    "compared."
)


def describe_trials(scored: Sequence[ScoredTrial[CableConfig]]) -> Findings:
    """Describe the first trial in detail and, if there are several, their means by team."""
    first = scored[0].trial
    items: list[Item] = [make_top_view(first), *plot_trial(first), PAPER_RESULT]
    sections = [Section("The trial" if len(scored) == 1 else "The first trial", items)]
    if first.config.controller == "fuzzy" and first.is_key_known("model"):
        sections.append(describe_rule_base(load_rule_base(first.config.model)))
    rows = [result.row for result in scored]
    if len(rows) == 1:
        return Findings(_format_outcome(rows[0]), sections)
    groups: dict[str, list[Row]] = {}
    for result, row in zip(scored, rows, strict=True):
        has_config = result.trial.explicit_keys is None
        label = f"{result.trial.config.controller}, {row['robots']} {row['topology']}"
        groups.setdefault(label if has_config else "unknown", []).append(row)
    return Findings(
        f"Over {len(rows)} trials the team {format_success_rates(rows)}.",
        [Section("By team", [make_means_table(groups, MEASURES)]), *sections],
    )


def format_success_rates(rows: Sequence[Row]) -> str:
    """Return the arrival rate, hold rate and mean cost as a clause without a subject."""
    arrived, held, cost = (get_column(rows, m.column).mean() for m in (ARRIVED, HELD, COST))
    return f"arrived in {arrived:.1%} and held in {held:.1%}, at a mean cost of {cost:.3f} m s"


def _format_outcome(row: Row) -> str:
    arrival, error, cost = (get_column([row], m.column)[0] for m in (ARRIVAL, FINAL_ERROR, COST))
    text = f"{row['robots'] or 'The'} robots "
    if row[ARRIVED.column]:
        text += f"reached the target in {arrival:.2f} s "
        text += "and held it" if row[HELD.column] else "but did not hold it to the end"
    else:
        text += "never reached the target"
    if row["broken_constraint"]:
        text += f", and broke the {row['broken_constraint']} constraint"
    return f"{text}; the final error was {1000 * error:.1f} mm and the cost {cost:.3f} m s."
