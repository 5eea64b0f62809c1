import math

import numpy as np
import pytest

from towing_ctrl.calibration.dataset import read_logged_trials
from towing_ctrl.calibration.fit import replay_trial
from towing_ctrl.config import PlantSettings


def test_analysis_agrees_with_the_reference_on_all_50_trials(ethobot, data, read_rows, tmp_path):
    ethobot("analyze", "towing", data / "towing", "--out", tmp_path)
    rows = {row["source"]: row for row in read_rows(tmp_path / "trials.csv")}
    references = read_rows(data / "towing" / "reference.csv")
    assert len(rows) == len(references) == 50
    for reference in references:
        row = rows[str(data / "towing" / reference["file"])]
        assert row["team_size"] == reference["team_size"]
        assert float(row["speed_m_s"]) == pytest.approx(float(reference["speed_m_s"]), rel=0.02)
        error = float(row["rotation_rms_rad"]) - float(reference["rotation_rms_rad"])
        assert abs(error) < math.radians(1)


def test_the_plant_follows_trials_that_it_was_not_fitted_to(data):
    errors = {False: [], True: []}
    for trial in read_logged_trials(data / "towing"):
        if trial.number > 2:
            errors[trial.is_stepping].append(abs(replay_trial(trial, PlantSettings()).speed_error))
    assert (len(errors[False]), len(errors[True])) == (18, 9)
    assert np.median(errors[False]) < 0.05
    assert np.median(errors[True]) < 0.10
