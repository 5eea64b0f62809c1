"""`ethobot train cable`: evolves a rule base, tests it and reports the result."""

import dataclasses

from ethobot_core.analysis.comparison import make_means_table
from ethobot_core.config import apply_overrides
from ethobot_core.errors import InputError
from ethobot_core.evolution import evolve
from ethobot_core.experiment import TrainingRequest, TrainingResult
from ethobot_core.findings import Findings, Section
from ethobot_core.graph.faults import find_fault, make_status_columns
from ethobot_core.io.serialization import to_builtins
from ethobot_core.types import Row
from gfs_cable.analysis.metrics import MEASURES, score_trial
from gfs_cable.config import CableConfig
from gfs_cable.fuzzy.explanation import describe_rule_base
from gfs_cable.fuzzy.rule_base import RuleBase
from gfs_cable.graph import build_graph
from gfs_cable.model import serialize_rule_base
from gfs_cable.report.study import make_conditions
from gfs_cable.report.study_figures import plot_training_curve
from gfs_cable.report.trial_report import PAPER_RESULT, format_success_rates
from gfs_cable.simulation.compiled_trial import run_compiled_trial
from gfs_cable.training.presets import make_training_plan

_TEST_TRIAL_COUNT = 25


def train_model(request: TrainingRequest[CableConfig]) -> TrainingResult:
    """Evolve a rule base, then test it on held-out scenarios."""
    config, executor = request.config, request.executor
    if config.controller != "fuzzy":
        raise InputError(f"controller={config.controller}: only `fuzzy` can be trained")
    if request.data or config.model or not config.is_builtin_backend:
        raise InputError("cable trains a new model on `fast`; omit --data, `model` and --backend")
    teams, plan = _make_test_configs(config), make_training_plan(config)
    result = evolve(plan.problem, plan.search, config.seed, executor, request.checkpoint)
    rule_base = plan.decode(result.genome, config.training.defuzzifier)
    futures = {label: executor.submit(_run_test, team, rule_base) for label, team in teams.items()}
    groups = {label: future.result() for label, future in futures.items()}
    rows = [row for group in groups.values() for row in group]
    findings = Findings(
        f"On {len(rows)} held-out scenarios, the rule base {format_success_rates(rows)}.",
        [
            Section("Test", [make_means_table(groups, MEASURES), PAPER_RESULT]),
            Section("Training", [plot_training_curve(result.history)]),
            describe_rule_base(rule_base),
        ],
    )
    provenance = {"seed": config.seed, **to_builtins(config.training)}
    return TrainingResult(serialize_rule_base(rule_base) | {"training": provenance}, rows, findings)


def _make_test_configs(config: CableConfig) -> dict[str, CableConfig]:
    """Return the user's own rig if `anchors` is set, or else the teams of the standard suite."""
    if config.anchors is not None:
        return {"the given anchors": config}
    return {
        condition.label: apply_overrides(config, condition.changes)
        for condition in make_conditions(config)
        if condition.changes["controller"] == "fuzzy"
    }


def _run_test(config: CableConfig, rule_base: RuleBase) -> list[Row]:
    rows = []
    for seed in range(_TEST_TRIAL_COUNT):
        trial = run_compiled_trial(dataclasses.replace(config, seed=seed), rule_base)
        fault = find_fault(build_graph(trial.config), trial.signals)
        rows.append({"seed": seed, **score_trial(trial), **make_status_columns(fault)})
    return rows
