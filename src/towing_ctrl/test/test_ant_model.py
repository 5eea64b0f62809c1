import numpy as np
import pytest
from scipy import stats

from ethobot_core.errors import InputError
from towing_ctrl.analysis.ant_model import (
    compute_intermittent_speed,
    compute_order_statistic,
    read_ants,
)
from towing_ctrl.config import AntSettings


@pytest.mark.parametrize(("rank", "team"), [(1, 1), (1, 2), (1, 4), (2, 3), (4, 4), (1, 30)])
def test_order_statistics_agree_with_sampling(rank, team):
    ants = AntSettings()
    bounds = (np.array([0, ants.top]) - ants.mean) / ants.sd
    draws = stats.truncnorm.rvs(*bounds, ants.mean, ants.sd, (40_000, team), random_state=1)
    ranked = np.sort(draws, axis=1)[:, rank - 1]
    assert compute_order_statistic(ants, rank, team) == pytest.approx(
        (ranked.mean(), ranked.std()), 0.02
    )


def test_steady_speed_balances_pull_and_friction():
    speed = compute_intermittent_speed(0.08, drag=1.5, team_size=3, gain=40, duty=0.5)
    assert 0.5 * 3 * 40 * (0.08 - speed) == pytest.approx(1.5)
    assert compute_intermittent_speed(0.08, drag=3.0, team_size=6, gain=40, duty=0.5) == speed
    assert compute_intermittent_speed(0.08, drag=100, team_size=3, gain=40) == 0


def test_the_model_is_fitted_to_single_ants_only(tmp_path):
    file = tmp_path / "ants.csv"
    file.write_text("My ants\n\nTeam size;Speed (mm/s)\n1;4,0\n1;8,0\n2;1,0\n")
    ants, measured = read_ants(AntSettings(file=file))
    assert (ants.mean, ants.sd) == pytest.approx((0.006, 0.002 * 2**0.5))
    assert ants.top > 0.008
    assert measured.team_size.tolist() == [1, 1, 2]


def test_negative_speed_is_rejected_with_its_line_number(tmp_path):
    file = tmp_path / "ants.csv"
    file.write_text("speed,team_size\n0.5,1\n-0.4,1\n")
    with pytest.raises(InputError, match=r"line 3.*negative"):
        read_ants(AntSettings(file=file))
