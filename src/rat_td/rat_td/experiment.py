"""The entry point of the rats experiment."""

from ethobot_core.experiment import Experiment, LabFiles, Training
from ethobot_core.experiment.trial import Trial
from ethobot_core.tracking_files import SUFFIXES
from rat_td.analysis.metrics import MEASURES, score_trial
from rat_td.analysis.preprocessing import get_track_limits
from rat_td.analysis.readers import read_lab_file
from rat_td.config import RatsConfig
from rat_td.graph import build_graph
from rat_td.model import get_shipped_model
from rat_td.report.study import STUDY
from rat_td.report.trial_report import describe_trials
from rat_td.training.train import train_model


def _run_compiled_trial(config: RatsConfig) -> Trial[RatsConfig]:
    from rat_td.simulation.compiled_trial import run_compiled_trial

    return run_compiled_trial(config)


EXPERIMENT = Experiment(
    name="rats",
    title="Two robotic rats that learn to interact",
    config_type=RatsConfig,
    graph=build_graph,
    compiled_trial=_run_compiled_trial,
    score=score_trial,
    measures=MEASURES,
    describe=describe_trials,
    study=STUDY,
    lab_files=LabFiles(SUFFIXES, read_lab_file),
    training=Training(train_model, get_shipped_model),
    scoring_keys=("model",),
    track_limits=get_track_limits,
    learning="rat_td.learning:LEARNING",
)
