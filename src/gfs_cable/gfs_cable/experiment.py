"""The entry point that registers the cable experiment."""

from ethobot_core.experiment import Experiment, Training
from gfs_cable.analysis.metrics import MEASURES, get_track_limits, score_trial
from gfs_cable.config import CableConfig
from gfs_cable.export import export_model
from gfs_cable.graph import build_graph
from gfs_cable.model import get_shipped_model
from gfs_cable.report.study import STUDY
from gfs_cable.report.trial_report import describe_trials
from gfs_cable.simulation.compiled_trial import run_compiled_batch, run_compiled_trial
from gfs_cable.training.train import train_model

EXPERIMENT = Experiment(
    name="cable",
    title="Genetic fuzzy cable robots",
    config_type=CableConfig,
    graph=build_graph,
    compiled_trial=run_compiled_trial,
    compiled_batch=run_compiled_batch,
    score=score_trial,
    measures=MEASURES,
    describe=describe_trials,
    study=STUDY,
    training=Training(train_model, get_shipped_model, export_model),
    track_limits=get_track_limits,
    learning="gfs_cable.learning:LEARNING",
)
