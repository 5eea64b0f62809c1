import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import median_filter

from ethobot_core.analysis.bag_trial import screen_trial
from ethobot_core.experiment import AnalysisRequest
from ethobot_core.experiment.tracks import CENTRE, Track, Tracks
from ethobot_core.experiment.trial import Trial
from towing_ctrl.analysis.metrics import compute_running_median, score_trial
from towing_ctrl.analysis.readers import read_camera_file
from towing_ctrl.config import TowingConfig
from towing_ctrl.experiment import EXPERIMENT

TIME = np.arange(0, 80, 1 / 30)
HEADER = "LoadID,center_x,center_y,angle (radians from x axis),time,Frame Number"


def score_track(x, yaw=0 * TIME):
    track = Track(TIME, x, 0 * TIME, 0 * TIME, yaw)
    return score_trial(
        screen_trial(Trial(TowingConfig(), Tracks({("load", CENTRE): track})), EXPERIMENT)
    )


def make_camera_csv(header=HEADER):
    """Two robots tow toward -x at 4 cm/s, with the load 0.1 rad from square."""
    lines = [header]
    for frame, time in enumerate(TIME[:600]):
        for tag, lead_cm, y in ((40, 0, 100), (30, 58, 74), (32, 58, 126)):
            lines.append(
                f"{tag},{300 - lead_cm - 4 * time:.3f},{y},{0.1 - math.pi:.4f},{time:.4f},{frame}"
            )
    return "\n".join(lines) + "\n"


def score_file(path):
    return score_trial(read_camera_file(path, AnalysisRequest(TowingConfig(), frozenset())))


def test_standstill_and_outliers_are_excluded():
    x = 0.04 * np.clip(TIME - 10, 0, 60)
    x[[500, 1500]] += 2
    row = score_track(x, np.where(x > 0, 0.2 * np.sin(TIME * math.pi / 10), 1.0))
    assert row["speed_m_s"] == pytest.approx(0.04)
    assert row["rotation_rms_rad"] == pytest.approx(0.2 / math.sqrt(2), rel=0.01)
    assert row["rotation_peak_rad"] == pytest.approx(0.2, rel=0.01)


def test_settling_time_is_when_the_10_s_mean_is_within_10_percent():
    # From 2 to 4 cm/s at 30 s: the mean of 10 s reaches 3.6 cm/s after 8 s more.
    x = 0.02 * TIME + 0.02 * np.clip(TIME - 30, 0, None)
    assert score_track(x)["settle_s"] == pytest.approx(38, abs=0.1)
    assert score_track(0.02 * TIME)["settled"] is False


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=40), st.floats(0, 1))
def test_the_running_median_agrees_with_scipy(values, fraction):
    values, half_width = np.array(values, float), int(fraction * (len(values) - 1) / 2)
    expected = median_filter(values, 2 * half_width + 1, mode="mirror")
    assert np.array_equal(compute_running_median(values, half_width), expected)


def test_a_load_that_never_moves_has_no_speed():
    assert score_track(0 * TIME)["speed_m_s"] == 0


@pytest.mark.parametrize(
    "reformat",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "Trial 1\n\n" + text.replace(",", "\t").upper().replace("\n30", "\n\n30"),
    ],
)
def test_camera_file_score_is_independent_of_its_csv_dialect(tmp_path, reformat):
    file = tmp_path / "essai é.csv"
    file.write_bytes(reformat(make_camera_csv()).encode())
    row = score_file(file)
    assert (row["team_size"], row["settled"]) == (2, None)
    assert (row["speed_m_s"], row["rotation_rms_rad"]) == pytest.approx((0.04, 0.1), rel=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (make_camera_csv()[:-14], "truncated"),
        (make_camera_csv()[:-2], "truncated"),
        (HEADER + "\n", "no rows"),
        (make_camera_csv().replace("\n40,", "\n41,"), "load_tag"),
        (make_camera_csv().replace("-3.0416", "-174.3"), "degrees"),
        (make_camera_csv() + make_camera_csv(), "earlier"),
    ],
    ids=["truncated row", "truncated number", "empty", "no load", "degrees", "two trials"],
)
def test_invalid_camera_file_is_rejected_with_its_name(refused, tmp_path, text, message):
    (tmp_path / "trial.csv").write_text(text)
    error = refused("analyze", "towing", tmp_path / "trial.csv")
    assert "trial.csv" in error
    assert message in error
