from pathlib import Path

import pytest

from ethobot.registry import load_experiment
from ethobot_core.analysis.scoring import score_loaded_trial
from ethobot_core.analysis.trial_loader import TrialLoader


@pytest.fixture(scope="session")
def cases():
    """The directory of synthetic inputs, each with one kind of fault."""
    return Path(__file__).with_name("cases")


@pytest.fixture(scope="session")
def score_paths():
    """Return a function that gives the rows of `ethobot analyze`, without writing a report."""

    def score_paths(name, path, arena=None, **keys):
        experiment = load_experiment(name)
        trials = TrialLoader(experiment, keys, arena).load_trials([path])
        return [score_loaded_trial(experiment, trial) for trial in trials]

    return score_paths
