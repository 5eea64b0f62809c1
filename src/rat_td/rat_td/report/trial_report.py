"""The reports of a run, of analysed files and of a training."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ethobot_core.analysis.statistics import get_column
from ethobot_core.experiment import ScoredTrial
from ethobot_core.findings import Findings, Item, Section, Table
from ethobot_core.types import Row
from rat_td.analysis import evaluation_summary
from rat_td.analysis.evaluation_summary import HELD_OUT, OTHER_RATS, SCORE_COLUMNS, SHIFTED
from rat_td.analysis.kinematics import compute_pair_motion
from rat_td.analysis.metrics import MEASURES, SHARE_COLUMNS, score_pairs
from rat_td.analysis.reference_data import compute_profile
from rat_td.config import RatsConfig
from rat_td.model import Model, get_arena_size, get_model
from rat_td.report import study_figures, trial_figures
from rat_td.report.animation import animate_pair
from rat_td.robot_description import BODY_LENGTH


def describe_trials(scored: Sequence[ScoredTrial[RatsConfig]]) -> Findings:
    """Return the report of the pooled trials, with the first one as an example."""
    first = scored[0].trial
    model = get_model(first.config)
    pairs = [compute_pair_motion(entry.trial) for entry in scored]
    row = scored[0].row if len(scored) == 1 else score_pairs(pairs, model.reference)
    name = "this trial" if len(scored) == 1 else f"these {len(scored)} trials"
    length, width = get_arena_size(first.config)
    arena = (length / BODY_LENGTH, width / BODY_LENGTH) if first.signals else None
    shares = np.concatenate([get_column([row], column) for column in SHARE_COLUMNS])
    profile = compute_profile(pairs, model.reference)
    comparison: list[Item] = [
        make_score_table({name: row, **get_animal_scores(model)}),
        "The partner measures need about an hour of data to converge; in a short trial they are "
        "mostly sampling noise.",
        trial_figures.plot_distributions({name: profile}, model.reference),
        trial_figures.plot_behaviour_shares({name: shares, HELD_OUT: model.reference.behaviours}),
    ]
    example: list[Item] = [animate_pair(pairs[0], arena), trial_figures.plot_time_course(pairs[0])]
    sections = [
        Section("The trial" if len(scored) == 1 else "The first trial", example),
        Section("Comparison with real animals", comparison),
        *_describe_tracking([entry.row for entry in scored]),
        Section("The model", [format_origin(model)]),
    ]
    pooled = {key: row[key] for key in SCORE_COLUMNS}
    return Findings(f"In {name}, {format_distances(row)}", sections, {"pooled": pooled})


def describe_training(
    model: Model, history: Sequence[Mapping[str, float]], rows: Sequence[Row]
) -> Findings:
    """Return the report of a new model's evaluation on the held-out animals."""
    summaries, policy = model.evidence, model.controller
    scores = {name: summary.scores_by_column for name, summary in summaries.items()}
    shares = {name: summary.behaviours for name, summary in summaries.items() if name != SHIFTED}
    evaluation: list[Item] = [
        "The robots ran for 12 minutes in the built-in plant, so the partner measures are noisy. "
        "A study with this model runs for an hour.",
        make_score_table(scores),
        trial_figures.plot_behaviour_shares(shares),
    ]
    training: list[Item] = [format_origin(model)]
    if policy == "paper":
        training.append(study_figures.plot_rewards(summaries))
        training.append(study_figures.plot_similarity_matrices(summaries))
        training.append(study_figures.plot_windowed_similarity(summaries))
    elif history:
        training.append(trial_figures.plot_training_history(history))
    headline = f"In 12 minutes of the trained {policy} policy, {format_distances(scores[policy])}"
    sections = [Section("On held-out animals", evaluation), Section("Training", training)]
    sections += _describe_tracking(rows)
    return Findings(headline, sections, {"held_out": scores, "origin": model.origin})


def format_distances(row: Mapping[str, Any]) -> str:
    """Format the three distances from the held-out animals as the end of a sentence."""
    own_motion, distance, layout = (row[key] for key in evaluation_summary.DISTANCE_COLUMNS)
    return (
        f"the distance from held-out animals is {own_motion:.2f} for own motion, {distance:.2f} "
        f"for partner distance and {layout:.3f} bits for partner layout (0 is identical)."
    )


def get_animal_scores(model: Model) -> dict[str, dict[str, float]]:
    """Return the scores of the control conditions that consist of real animals."""
    names = [name for name in (SHIFTED, OTHER_RATS, HELD_OUT) if name in model.evidence]
    return {name: model.evidence[name].scores_by_column for name in names}


def make_score_table(scores: Mapping[str, Mapping[str, Any]]) -> Table:
    """Return a table with a row of measures for each policy or control condition."""
    rows: list[Row] = []
    for name, row in scores.items():
        rows.append({"": name})
        for measure in MEASURES:
            value, digits = row[measure.column] * measure.scale, 2 if measure.scale == 1 else 1
            rows[-1][measure.label] = "" if math.isnan(value) else f"{value:.{digits}f}"
    return Table("Lower is closer to the animals. The shuffled entropy is the bias.", rows)


def format_origin(model: Model) -> str:
    """Describe the data that a model was fitted to."""
    origin = model.origin
    text = (
        f"The {model.controller} model was fitted to {len(origin['fitted'])} recordings, including "
        f"any aggressive bouts, and is evaluated on {len(origin['held_out'])} held out. "
        f"It had data for {'; '.join(origin['channels'])}."
    )
    missing = origin["channels_without_data"]
    return f"{text} It had none for {', '.join(missing)}." if missing else text


def _describe_tracking(rows: Sequence[Row]) -> list[Section]:
    rows = [row for row in rows if "dropped_share" in row]
    if not rows:
        return []
    names = ("missing", "implausible", "jump", "bridged", "dropped")
    share = {name: get_column(rows, f"{name}_share").mean() for name in names}
    rates = ", ".join(f"{rate:g}" for rate in np.unique(get_column(rows, "fps")))
    text = (
        f"The files were read at {rates} frames a second; set `fps` if that is wrong. An animal "
        f"was incomplete in {share['missing']:.0%} of its frames, had an implausible shape or "
        f"position in {share['implausible']:.1%} and jumped in {share['jump']:.1%}. Interpolating "
        f"short gaps restored {share['bridged']:.1%}, so {share['dropped']:.0%} were dropped. "
        f"{get_column(rows, 'identity_swaps').sum():.0f} identity swaps were corrected. "
        "trials.csv gives these values for each file."
    )
    return [Section("Tracking", [text])]
