"""The entry point of the towing experiment."""

from ethobot_core.experiment import Experiment, LabFiles
from towing_ctrl.analysis.metrics import MEASURES, score_trial
from towing_ctrl.analysis.readers import SUFFIXES, get_track_limits, read_camera_file
from towing_ctrl.config import TowingConfig
from towing_ctrl.graph import build_graph
from towing_ctrl.report.study import STUDY
from towing_ctrl.report.trial_report import describe_trials
from towing_ctrl.simulation.compiled_trial import run_compiled_batch, run_compiled_trial

EXPERIMENT = Experiment(
    name="towing",
    title="Ant-like collective towing",
    config_type=TowingConfig,
    graph=build_graph,
    compiled_trial=run_compiled_trial,
    compiled_batch=run_compiled_batch,
    score=score_trial,
    measures=MEASURES,
    describe=describe_trials,
    study=STUDY,
    lab_files=LabFiles(SUFFIXES, read_camera_file),
    track_limits=get_track_limits,
    learning="towing_ctrl.learning:LEARNING",
)
