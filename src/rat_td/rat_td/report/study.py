"""The paper's study with its control conditions, and the report that tests the paper's claims."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ethobot_core.analysis.statistics import estimate_mean, get_column
from ethobot_core.config import apply_overrides
from ethobot_core.experiment import Condition, Outcome, Outcomes, PaperStudy
from ethobot_core.experiment.trial import Trial
from ethobot_core.findings import Findings, Item, Section
from ethobot_core.types import Floats
from rat_td.analysis import evaluation_summary
from rat_td.analysis.evaluation_summary import BLIND, ON_NOISE, RANDOM, EvaluationSummary
from rat_td.analysis.kinematics import compute_pair_motion
from rat_td.analysis.metrics import ENTROPY, SHARE_COLUMNS, SHUFFLED_ENTROPY
from rat_td.analysis.reference_data import Profile, compare_profile, compute_profile, pool_profiles
from rat_td.analysis.transfer_entropy import average_finite, compute_fragment_entropies
from rat_td.config import RatsConfig
from rat_td.model import Model, get_model
from rat_td.report import study_figures, trial_figures, trial_report

Summaries = Mapping[str, EvaluationSummary]

_CONDITION_KEYS = ("controller", "imitation.blind", "paper.on_noise")
_CONDITIONS = {
    "imitation": ("imitation", False, False),
    BLIND: ("imitation", True, False),
    "paper": ("paper", False, False),
    ON_NOISE: ("paper", False, True),
    RANDOM: ("random", False, False),
}
_ANIMALS = (evaluation_summary.HELD_OUT, evaluation_summary.SHIFTED, evaluation_summary.OTHER_RATS)


class Trace(NamedTuple):
    """The data that the study keeps of a trial. Checkpoints depend on the field order."""

    quantiles: Floats
    layout: Floats
    fragment_bits: Floats


def make_conditions(config: RatsConfig) -> list[Condition]:
    """Return both policies with their controls or, if `model` is set, only that model's."""
    allowed = config.CONTROLLERS if config.model is None else (get_model(config).controller, RANDOM)
    return [
        Condition(name, dict(zip(_CONDITION_KEYS, values, strict=True)), _extract_trace)
        for name, values in _CONDITIONS.items()
        if values[0] in allowed
    ]


def describe_study(config: RatsConfig, outcomes: Outcomes) -> Findings:
    """Return the report of the paper's study."""
    trained = [name for name in ("imitation", "paper") if name in outcomes]
    models = [get_model(apply_overrides(config, {"controller": name})) for name in trained]
    reference, animal_scores = models[0].reference, trial_report.get_animal_scores(models[0])
    summaries = {name: summary for model in models for name, summary in model.evidence.items()}
    profiles, scores, shares = {}, {}, {}
    for name, trials in outcomes.items():
        traces = [Trace(*trial.trace) for trial in trials]
        profiles[name] = pool_profiles([Profile(trace.quantiles, trace.layout) for trace in traces])
        scores[name] = compare_profile(profiles[name], reference)
        for measure in (ENTROPY, SHUFFLED_ENTROPY):
            scores[name][measure.column] = _get_scores(trials, measure.column).mean()
        shares[name] = np.array([_get_scores(trials, column).mean() for column in SHARE_COLUMNS])
    shares |= {name: summaries[name].behaviours for name in _ANIMALS if name in summaries}
    comparison: list[Item] = [
        "The first three measures pool the trials of each condition. Those of single trials, in "
        "trials.csv, are larger because of sampling noise.",
        trial_report.make_score_table(scores | animal_scores),
        trial_figures.plot_distributions(profiles, reference),
        trial_figures.plot_behaviour_shares(shares),
    ]
    sections = [Section("How rat-like are the robots?", comparison)]
    if "paper" in summaries and ON_NOISE in summaries:
        sections.append(Section("Does the reward measure learning?", _describe_rewards(summaries)))
    entropy = _describe_entropy(outcomes, summaries, models[0])
    sections += [
        Section(
            "Are the robots' motions similar to the animals'?", _describe_similarity(summaries)
        ),
        Section("Do the robots exchange as much information?", entropy),
        Section("The models", [trial_report.format_origin(model) for model in models]),
    ]
    return Findings(_format_headline(scores), sections, {"pooled": scores | animal_scores})


def _format_headline(scores: Mapping[str, Mapping[str, float]]) -> str:
    first = next(iter(scores))
    names = [name for name in ("paper", RANDOM) if name in scores and name != first]
    others = " and ".join(f"{scores[name]['own_motion_w1']:.2f} with {name}" for name in names)
    return f"With {first}, {trial_report.format_distances(scores[first])} Own motion is {others}."


def _describe_rewards(summaries: Summaries) -> list[Item]:
    real, noise, random = (
        summaries[key].rewards[-10:].mean() for key in ("paper", ON_NOISE, RANDOM)
    )
    return [
        "The paper interprets a rising reward as learning. In the last quarter of training it is "
        f"{real:.3f} on the recordings and {noise:.3f} on white noise; a random policy gets "
        f"{random:.3f}. Eq. 3 penalizes every chance correlation, and a stationary joint has none, "
        "so moving less raises the reward regardless of the animals' motion.",
        study_figures.plot_rewards(summaries),
    ]


def _describe_similarity(summaries: Summaries) -> list[Item]:
    means = {
        key: estimate_mean(summaries[key].short_similarity).format(digits=3) for key in summaries
    }
    listing = "; ".join(f"{name} {mean}" for name, mean in means.items() if mean)
    return [
        "The paper finds a strong diagonal, and a similarity that rises after 30 s. Here the mean "
        f"correlation in 1 s windows is: {listing}. Real rats of two pairs are not synchronized "
        "either, so this measure cannot distinguish a good policy from a bad one. Both figures "
        "need the recordings, so they were computed when the model was trained.",
        study_figures.plot_similarity_matrices(summaries),
        study_figures.plot_windowed_similarity(summaries),
    ]


def _describe_entropy(outcomes: Outcomes, summaries: Summaries, model: Model) -> list[Item]:
    bits, excess = {}, {}
    for name, trials in outcomes.items():
        bits[name] = average_finite(
            np.array([Trace(*trial.trace).fragment_bits for trial in trials])
        )
        values = _get_scores(trials, ENTROPY.column) - _get_scores(trials, SHUFFLED_ENTROPY.column)
        excess[name] = estimate_mean(values).format(1000, 1)
    bits |= {name: summaries[name].fragment_bits for name in _ANIMALS if name in summaries}
    for name, row in trial_report.get_animal_scores(model).items():
        excess[name] = f"{1000 * (row[ENTROPY.column] - row[SHUFFLED_ENTROPY.column]):.1f}"
    listing = "; ".join(f"{name} {text}" for name, text in excess.items())
    return [
        "The paper finds that the robots' entropy in 10 s fragments approaches the rats'. In so "
        "short a time the estimate is mostly bias. Over whole trials, minus the shuffled pair's "
        f"value, it is in millibits: {listing}.",
        study_figures.plot_fragment_entropies(bits),
    ]


def _get_scores(trials: Sequence[Outcome], column: str) -> Floats:
    return get_column((trial.row for trial in trials), column)


def _extract_trace(trial: Trial[RatsConfig]) -> Trace:
    pair = compute_pair_motion(trial)
    profile = compute_profile([pair], get_model(trial.config).reference)
    return Trace(*profile, compute_fragment_entropies(pair))


STUDY = PaperStudy(make_conditions, trial_count=30, describe=describe_study)
