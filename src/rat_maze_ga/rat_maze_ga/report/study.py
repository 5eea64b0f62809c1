"""The paper's study: each controller on the robot, compared with the animals it was fitted to."""

from ethobot_core.config import apply_overrides
from ethobot_core.experiment import Condition, Outcomes, PaperStudy
from ethobot_core.experiment.trial import Trial
from ethobot_core.findings import Findings
from rat_maze_ga.analysis.metrics import analyze_trial
from rat_maze_ga.analysis.reference_data import GroupSummary, load_shipped_rats, summarize_group
from rat_maze_ga.analysis.visits import Visits
from rat_maze_ga.config import MazeConfig
from rat_maze_ga.model import load_configured_model, load_weights
from rat_maze_ga.report import model_comparison as comparison


def make_conditions(config: MazeConfig) -> list[Condition]:
    """Select the user's model, or else the shipped ones. The open maze has only `paper`."""
    if _load_model_animals(config):
        return [Condition(config.controller, {}, _get_visits)]
    names = config.CONTROLLERS if config.has_walls else ("paper",)
    return [Condition(name, {"controller": name, "model": None}, _get_visits) for name in names]


def describe_study(config: MazeConfig, outcomes: Outcomes) -> Findings:
    """Report each condition's fit to the animals, its falls and its cycles."""
    from rat_maze_ga.analysis.cycles import find_cycles  # Imports Numba, which is slow.

    recorded = _load_model_animals(config) or load_shipped_rats(config.has_walls)
    animals = recorded.scale_to_duration(config.duration)
    # A trace from a checkpoint is a generic named tuple, so it is converted by position.
    groups = {
        label: summarize_group([Visits(*outcome.trace) for outcome in trials])
        for label, trials in outcomes.items()
    }
    cycles = {}
    for condition in make_conditions(config):
        condition_config = apply_overrides(config, condition.changes)
        cycles[condition.label] = find_cycles(condition_config, load_weights(condition_config))
    fits = {label: comparison.summarize_fit(animals, group) for label, group in groups.items()}
    errors = ", ".join(f"{fit['error']:.2f} sd with {label}" for label, fit in fits.items())
    falls = [bool(outcome.row["fell"]) for trials in outcomes.values() for outcome in trials]
    headline = (
        f"Against {comparison.format_sample_size(animals)}, the robot's error is {errors}. "
        f"It fell in {sum(falls)} of {len(falls)} trials."
        + comparison.format_scaling_note(recorded, config.duration)
    )
    cycle_counts = {label: result.to_dict() for label, result in cycles.items()}
    summary = {"fit": fits, "falls": sum(falls), "cycles": cycle_counts}
    return Findings(headline, comparison.make_comparison_sections(animals, groups, cycles), summary)


def _load_model_animals(config: MazeConfig) -> GroupSummary | None:
    """Return the animals of `config.model`, if it is set and their maze matches `preset`."""
    model = load_configured_model(config) if config.model else None
    return model.animals if model and model.animals.has_walls == config.has_walls else None


def _get_visits(trial: Trial[MazeConfig]) -> Visits:
    return analyze_trial(trial).visits


STUDY = PaperStudy(make_conditions, trial_count=200, describe=describe_study)
