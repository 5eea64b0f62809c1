"""The paper's tables 2 and 3 and figures 6 to 9, for both controllers on the same scenarios."""

import itertools
from collections.abc import Sequence

import numpy as np

from ethobot_core.analysis.statistics import estimate_mean, get_column, run_paired_t_test
from ethobot_core.config import apply_overrides
from ethobot_core.experiment import Condition, Outcomes, PaperStudy
from ethobot_core.findings import Findings, Plot, Section, Table
from ethobot_core.types import Row
from gfs_cable.analysis.metrics import ARRIVAL, ARRIVED, COST, FINAL_ERROR, HELD, read_trajectory
from gfs_cable.config import CableConfig
from gfs_cable.fuzzy.explanation import describe_rule_base
from gfs_cable.model import load_rule_base
from gfs_cable.report.study_figures import TeamExamples, plot_teams
from gfs_cable.report.trial_figures import decimate_trajectory
from gfs_cable.report.trial_report import PAPER_RESULT, format_success_rates
from gfs_cable.simulation.compiled_trial import run_compiled_trial

TEAM_SIZES = (3, 5, 10, 25)
TOPOLOGIES = ("symmetric", "asymmetric")

_CONTROLLERS = ("fuzzy", "pd")
_EXAMPLE_REACH, _BOUNDARY_REACH, _CIRCLE_REACH = 0.6, 0.95, 0.5


def make_conditions(config: CableConfig) -> list[Condition]:
    """Return the standard suite. A seed gives both controllers the same anchors and target."""
    load_rule_base(config.model)  # Reject an invalid model once, instead of failing 800 trials.
    return [
        Condition(
            _format_label(controller, topology, robots),
            {"controller": controller, "robots": robots, "topology": topology, "anchors": None},
        )
        for topology, robots, controller in itertools.product(TOPOLOGIES, TEAM_SIZES, _CONTROLLERS)
    ]


def describe_study(config: CableConfig, outcomes: Outcomes) -> Findings:
    fuzzy, pd = (_pool_rows(outcomes, controller) for controller in _CONTROLLERS)
    fuzzy_costs, pd_costs = get_column(fuzzy, COST.column), get_column(pd, COST.column)
    test = run_paired_t_test(fuzzy_costs, pd_costs)
    difference = estimate_mean(fuzzy_costs - pd_costs).format(digits=4)
    comparison = (
        f"Over all {len(fuzzy)} scenarios, in both topologies, the cost of fuzzy minus that of "
        f"pd is {difference} m s (paired t-test, {test.format()})."
    )
    figure_6, figure_7, figure_8, figure_9 = _plot_examples(config)
    return Findings(
        f"Over {len(fuzzy)} scenarios, fuzzy {format_success_rates(fuzzy)}; "
        f"pd {format_success_rates(pd)}.",
        [
            Section("Overall", [PAPER_RESULT, comparison]),
            Section("Symmetric teams", [_make_table(outcomes, "symmetric", 2), figure_6]),
            Section("Near the boundary", [figure_7]),
            Section("Asymmetric teams", [_make_table(outcomes, "asymmetric", 3), figure_8]),
            Section("A moving target", [figure_9]),
            describe_rule_base(load_rule_base(config.model)),
        ],
        {"cost_test": test._asdict()},
    )


def _make_table(outcomes: Outcomes, topology: str, table_number: int) -> Table:
    table: list[Row] = []
    for robots, controller in itertools.product(TEAM_SIZES, _CONTROLLERS):
        rows = [outcome.row for outcome in outcomes[_format_label(controller, topology, robots)]]
        summary: Row = {"Robots": robots, "Controller": controller}
        for measure in (ARRIVED, HELD):
            summary[measure.label] = float(get_column(rows, measure.column).mean() * measure.scale)
        for measure in (ARRIVAL, COST, FINAL_ERROR):
            values = get_column(rows, measure.column) * measure.scale
            summary[f"{measure.label}, mean"] = estimate_mean(values).mean
            summary[f"{measure.label}, max"] = float(np.fmax.reduce(values))
        table.append(summary)
    caption = f"Table {table_number}: {topology} teams, {len(rows)} scenarios each."
    return Table(caption, table, f"table_{table_number}")


def _plot_examples(config: CableConfig) -> list[Plot]:
    symmetric = _run_examples(config, TEAM_SIZES, "symmetric", _EXAMPLE_REACH)
    boundary = _run_examples(config, (10, 25), "symmetric", _BOUNDARY_REACH)
    asymmetric = _run_examples(config, TEAM_SIZES, "asymmetric", _EXAMPLE_REACH)
    circling = _run_examples(config, (5, 10), "symmetric", 0, _CIRCLE_REACH * config.radius)
    caption = f"Targets at {_BOUNDARY_REACH:.0%} reach, where the paper's controller drifts off."
    return [
        plot_teams(6, "Symmetric teams.", symmetric),
        plot_teams(7, caption, boundary),
        plot_teams(8, "Asymmetric teams.", asymmetric),
        plot_teams(9, "A target that circles, along the dotted line.", circling),
    ]


def _run_examples(
    config: CableConfig, sizes: Sequence[int], topology: str, reach: float, circle_radius: float = 0
) -> TeamExamples:
    """Run one trial of each controller for each team size."""
    overrides = {"anchors": None, "target": None, "topology": topology, "reach": (reach, reach)}
    teams = {}
    for size in sizes:
        team = apply_overrides(config, overrides | {"circle.radius": circle_radius, "robots": size})
        trajectories = {}
        for controller in _CONTROLLERS:
            trial = run_compiled_trial(apply_overrides(team, {"controller": controller}))
            trajectories[controller] = decimate_trajectory(read_trajectory(trial))
        teams[size] = team.make_scenario().anchors, trajectories
    return teams


def _pool_rows(outcomes: Outcomes, controller: str) -> list[Row]:
    teams = itertools.product(TOPOLOGIES, TEAM_SIZES)
    return [outcome.row for team in teams for outcome in outcomes[_format_label(controller, *team)]]


def _format_label(controller: str, topology: str, robots: int) -> str:
    return f"{controller}: {robots} {topology}"


STUDY = PaperStudy(make_conditions, trial_count=100, describe=describe_study)
