"""Score both rat controllers against held-out rats, over the four folds of the recordings.

Each fold trains on 15 recordings, runs the robots in the built-in plant for two hours a policy, and
scores what they executed against the other 5. It takes about five CPU-minutes.
"""

import os
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from ethobot_core.analysis.trial_loader import TrialLoader
from ethobot_core.config import apply_overrides
from ethobot_core.study import count_usable_cores
from rat_td.analysis.evaluation_summary import DISTANCE_COLUMNS, OTHER_RATS, SHIFTED
from rat_td.analysis.metrics import score_pairs
from rat_td.config import FOLD_COUNT, RatsConfig
from rat_td.experiment import EXPERIMENT
from rat_td.training.evaluation import evaluate_animals, simulate_pair
from rat_td.training.recordings import Recordings, split_recordings
from rat_td.training.train import fit_model

HOURS = 2
CONDITIONS = {
    "imitation": ("imitation", {}),
    "imitation, blind": ("imitation", {"imitation.blind": True}),
    "paper": ("paper", {}),
    "random": ("paper", {"controller": "random"}),
}


def score_fold(recordings: Recordings, fold: int, pool: Executor) -> dict[str, list[float]]:
    configs = {name: RatsConfig(controller=name, duration=3600) for name in ("imitation", "paper")}
    models = {name: fit_model(recordings, config, pool)[0] for name, config in configs.items()}
    reference, scores = models["paper"].reference, {}
    for condition, (name, overrides) in CONDITIONS.items():
        seeds = range(fold * HOURS, (fold + 1) * HOURS)
        trials = [apply_overrides(configs[name], {**overrides, "seed": seed}) for seed in seeds]
        row = score_pairs(list(pool.map(simulate_pair, [models[name]] * HOURS, trials)), reference)
        scores[condition] = [row[column] for column in DISTANCE_COLUMNS]
    controls = evaluate_animals(recordings, reference)
    return scores | {name: controls[name].scores[:3].tolist() for name in (SHIFTED, OTHER_RATS)}


def main() -> None:
    directory = Path(os.environ["ETHOBOT_DATA"]) / "rats"
    data_sets = [directory / name for name in ("rat_pairs", "single_rat_3d", "joint_clips")]
    data = TrialLoader(EXPERIMENT, {}).load_complete_trials(data_sets)
    with ThreadPoolExecutor(count_usable_cores()) as pool:
        folds = [score_fold(split_recordings(data, n), n, pool) for n in range(1, FOLD_COUNT + 1)]
    means = {
        condition: np.mean([fold[condition] for fold in folds], axis=0) for condition in folds[0]
    }
    for index, column in enumerate(DISTANCE_COLUMNS):
        print(f"\n{column}: the mean, then each fold")
        for condition, mean in means.items():
            values = " ".join(f"{fold[condition][index]:.3f}" for fold in folds)
            print(f"  {condition:24} {mean[index]:.3f}   {values}")
        print(f"  imitation / paper        {means['imitation'][index] / means['paper'][index]:.2f}")


if __name__ == "__main__":
    main()
