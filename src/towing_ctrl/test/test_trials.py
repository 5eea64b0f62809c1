import json
import math

import numpy as np
import pytest

from ethobot_core.graph.simulation import simulate_graph
from towing_ctrl.config import TowingConfig
from towing_ctrl.experiment import EXPERIMENT


def simulate_trial(**keys):
    return EXPERIMENT.simulate(EXPERIMENT.config(keys))


def test_trial_is_determined_by_its_seed():
    first, repeated, other = (simulate_trial(seed=seed).tracks.of("load").yaw for seed in (3, 3, 4))
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("controller", TowingConfig.CONTROLLERS)
def test_graph_and_compiled_loop_give_the_same_trial(controller):
    trial = simulate_trial(controller=controller, duration=25, seed=2)
    signals = simulate_graph(EXPERIMENT.graph(trial.config))
    for topic, signal in trial.signals.items():
        assert np.array_equal(signals[topic].values, signal.values), topic


def test_a_trial_ends_at_its_distance():
    load = simulate_trial(distance=1.0).tracks.of("load")
    assert load.x[-2] < 1.0 <= load.x[-1]


def test_the_example_controller_tows_at_its_cruising_speed(checkout):
    controller = f"{checkout}/examples/follow_tension.py:step"
    row = EXPERIMENT.score(
        simulate_trial(controller=controller, duration=30, params={"cruise": 0.03})
    )
    assert row["speed_m_s"] == pytest.approx(0.03, rel=0.08)
    assert row["rotation_rms_rad"] < math.radians(5)


def test_the_study_draws_the_papers_figures(ethobot, read_rows, tmp_path):
    ethobot("study", "towing", "--trials", 3, "--set", "duration=40", "--out", tmp_path)
    rows = read_rows(tmp_path / "trials.csv")
    assert len(rows) == 18 * 3
    assert (
        0 <= json.loads((tmp_path / "summary.json").read_text())["stepping_anova"]["all"]["p"] <= 1
    )
    for figure in ("figure_3", "figure_7", "figure_8"):
        assert (tmp_path / "figures" / f"{figure}.pdf").stat().st_size > 1000
    model = [float(row["model_mean_m_s"]) for row in read_rows(tmp_path / "figures/figure_3.csv")]
    assert model == pytest.approx([0.006629, 0.005003, 0.004157, 0.003616], abs=1e-6)


def test_invalid_ants_file_is_rejected_before_the_trials(refused, tmp_path):
    (tmp_path / "ants.csv").write_text("speed\n-1\n")
    assert "negative" in refused("study", "towing", "--set", f"ants.file={tmp_path / 'ants.csv'}")
