"""`ethobot train rats`: fit a policy, then evaluate it on held-out animals."""

import dataclasses
from concurrent.futures import Executor

import numpy as np

from ethobot_core.config import apply_overrides
from ethobot_core.errors import InputError
from ethobot_core.experiment import TrainingRequest, TrainingResult
from ethobot_core.types import Floats, Row
from rat_td.analysis import evaluation_summary
from rat_td.analysis.evaluation_summary import ON_NOISE, RANDOM, EvaluationSummary
from rat_td.analysis.kinematics import CHANNELS
from rat_td.analysis.reference_data import compute_reference
from rat_td.config import RATE_HZ, RatsConfig
from rat_td.model import Model
from rat_td.report.trial_report import describe_training
from rat_td.training import temporal_difference
from rat_td.training.evaluation import evaluate_animals, evaluate_pairs, simulate_pair
from rat_td.training.fitting import fit_imitation_model
from rat_td.training.iterative_scaling import fit_preferences
from rat_td.training.recordings import Recordings, split_recordings

_EVALUATION_TRIAL_COUNT = 6


def train_model(request: TrainingRequest[RatsConfig]) -> TrainingResult:
    """Return the trained model, a row for each input file, and the report."""
    config, data = request.config, request.data
    if config.controller not in ("paper", "imitation"):
        raise InputError(
            f"controller: `{config.controller}` is not trainable; use paper or imitation"
        )
    recordings = split_recordings(data, config.fold)
    model, history = fit_model(recordings, config, request.executor)
    model = _add_evaluation(model, recordings, config, request.executor)
    rows: list[Row] = [{"source": str(path), **trial.labels} for path, trial in data.items()]
    return TrainingResult(model.to_dict(), rows, describe_training(model, history, rows))


def fit_model(
    recordings: Recordings, config: RatsConfig, executor: Executor
) -> tuple[Model, list[dict[str, float]]]:
    """Fit `config.controller`. For `imitation`, also return each round's scores."""
    reference, origin = compute_reference(recordings.held_out), _describe_origin(recordings, config)
    model = Model(config.controller, recordings.centre_range, reference, origin=origin)
    if config.controller == "paper":
        return _add_value_tables(model, recordings, config), []
    fitted, history = fit_preferences(fit_imitation_model(recordings), recordings, config, executor)
    return dataclasses.replace(model, imitation=fitted), history


def _add_value_tables(model: Model, recordings: Recordings, config: RatsConfig) -> Model:
    """Learn the value tables, and record the reward curves of figure 5B."""
    settings, seed = config.paper, config.seed
    real = temporal_difference.make_demonstration(recordings.training)
    held_out = temporal_difference.make_demonstration(recordings.held_out)
    noise = temporal_difference.replace_with_noise(real, seed)
    no_learning = dataclasses.replace(settings, learning_rate=0.0)
    rewards = {}
    values, rewards["paper"] = temporal_difference.learn_values(real, settings, seed)
    noise_values, rewards[ON_NOISE] = temporal_difference.learn_values(noise, settings, seed)
    _, rewards[RANDOM] = temporal_difference.learn_values(real, no_learning, seed)
    for name, target, shift_ticks in (
        (evaluation_summary.SHIFTED, real, round(evaluation_summary.SHIFT_S * RATE_HZ)),
        (evaluation_summary.OTHER_RATS, held_out, 0),
    ):
        reward = temporal_difference.compute_animal_reward(target, real, shift_ticks, settings)
        rewards[name] = np.full(settings.iterations, reward)
    iterations = _average_bins(np.arange(1, settings.iterations + 1, dtype=np.float64))
    curves = {
        name: EvaluationSummary(iterations=iterations, rewards=_average_bins(curve))
        for name, curve in rewards.items()
    }
    return dataclasses.replace(model, values=values, noise_values=noise_values, evidence=curves)


def _add_evaluation(
    model: Model, recordings: Recordings, config: RatsConfig, executor: Executor
) -> Model:
    conditions: dict[str, dict[str, object]] = {model.controller: {}}
    if model.controller == "paper":
        conditions[ON_NOISE] = {"paper.on_noise": True}
    conditions[RANDOM] = {"controller": "random"}
    defaults = {"paper.on_noise": False, "imitation.blind": False, "duration": 120.0}
    jobs, seeds = {}, range(_EVALUATION_TRIAL_COUNT)
    for name, overrides in conditions.items():
        configs = [apply_overrides(config, defaults | overrides | {"seed": seed}) for seed in seeds]
        jobs[name] = [executor.submit(simulate_pair, model, seeded) for seeded in configs]
    animals = evaluate_animals(recordings, model.reference)
    summaries = {
        name: evaluate_pairs([job.result() for job in trials], recordings.held_out, model.reference)
        for name, trials in jobs.items()
    } | animals
    for name, curve in model.evidence.items():
        summaries[name] = dataclasses.replace(
            summaries[name], iterations=curve.iterations, rewards=curve.rewards
        )
    return dataclasses.replace(model, evidence=summaries)


def _describe_origin(recordings: Recordings, config: RatsConfig) -> dict[str, list[str]]:
    sources = {name: ["pairs"] for name in recordings.pair_channels}
    if config.controller == "imitation":
        sources |= recordings.posture_sources
        if "j2" in sources:
            sources["j5"] = sources["j2"]  # J5 is coupled to J2.
    return {
        "fitted": recordings.training_names,
        "held_out": recordings.held_out_names,
        "channels": [f"{key} ({', '.join(sources[key])})" for key in CHANNELS if key in sources],
        "channels_without_data": [key for key in CHANNELS if key not in sources],
    }


def _average_bins(values: Floats) -> Floats:
    bins = np.array_split(values, evaluation_summary.REWARD_BIN_COUNT)
    return np.array([part.mean() for part in bins])
