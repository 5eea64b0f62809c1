"""The entry point of the plus-maze experiment.

Modules that need Numba are imported on first use, because scoring animals does not need it.
"""

from pathlib import Path

from ethobot_core.experiment import Experiment, LabFiles, Training, TrainingRequest, TrainingResult
from ethobot_core.experiment.trial import Trial
from ethobot_core.graph import Graph
from ethobot_core.tracking_files import SUFFIXES
from rat_maze_ga.analysis.metrics import MEASURES, score_trial
from rat_maze_ga.analysis.plausibility import get_track_limits
from rat_maze_ga.analysis.readers import read_animal
from rat_maze_ga.config import MazeConfig
from rat_maze_ga.model import get_shipped_model
from rat_maze_ga.report.study import STUDY
from rat_maze_ga.report.trial_report import describe_trials


def _build_graph(config: MazeConfig) -> Graph:
    from rat_maze_ga.graph import build_graph

    return build_graph(config)


def _run_compiled_trial(config: MazeConfig) -> Trial[MazeConfig]:
    from rat_maze_ga.simulation.compiled_trial import run_compiled_trial

    return run_compiled_trial(config)


def _train_model(request: TrainingRequest[MazeConfig]) -> TrainingResult:
    from rat_maze_ga.training.train import train_model

    return train_model(request)


def _export_model(model_path: Path, output_directory: Path) -> list[Path]:
    from rat_maze_ga.export import write_header

    return [write_header(model_path, output_directory)]


EXPERIMENT = Experiment(
    name="maze",
    title="The elevated plus-maze",
    config_type=MazeConfig,
    graph=_build_graph,
    compiled_trial=_run_compiled_trial,
    score=score_trial,
    measures=MEASURES,
    describe=describe_trials,
    study=STUDY,
    lab_files=LabFiles(SUFFIXES, read_animal),
    training=Training(_train_model, get_shipped_model, _export_model, {"evolution.on_robot": True}),
    scoring_keys=("duration", "margin", "time_bin"),
    length_column="scored_s",
    track_limits=get_track_limits,
    learning="rat_maze_ga.learning:LEARNING",
)
