import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ethobot_core.graph.controller import load_controller
from towing_ctrl.config import TowingConfig
from towing_ctrl.experiment import EXPERIMENT
from towing_ctrl.nodes.controller_node import make_robot_settings
from towing_ctrl.simulation.sensors import COUNTS_PER_RADIAN, Observation


def make_controller(name, max_speed=0.12, **keys):
    """Return a function that steps one controller on a constant observation, and its state."""
    config = EXPERIMENT.config({"controller": name, "max_speeds": [max_speed], **keys})
    controller = load_controller(make_robot_settings(config, 1))

    def run_ticks(force, angle, ticks=40):
        observation = Observation(float(force), float(angle), 0.0)
        return [controller.step(observation, 0.05, (1,))[0] for _ in range(ticks)]

    return run_ticks, controller.state


def test_paper_steps_every_2_s_by_the_rule_in_the_logs():
    run_ticks, _ = make_controller("paper")
    assert set(run_ticks(0, 0)) == {0.03}
    expected_cm_s = 3 + 0.8 * (1 - 3 / 12) + (730 - 775) / 775
    assert run_ticks(0, (730 - 775) / COUNTS_PER_RADIAN) == pytest.approx(
        [expected_cm_s / 100] * 40
    )


def test_printed_steps_by_the_unsigned_angle():
    run_ticks, _ = make_controller("printed")
    run_ticks(0, 0)
    assert run_ticks(0, -0.5)[0] == pytest.approx(0.03 + 0.01 * 0.5 / math.pi + 0.008 * 0.75)


def test_paper_matches_the_logged_action_frequencies():
    rng, changes = np.random.default_rng(0), []
    for seed in range(150):
        run_ticks, state = make_controller("paper", seed=seed, **{"learner.period": 0.05})
        for angle in rng.normal(0, 0.1, 20):
            state.speed = 0.06
            changes.append(np.sign(run_ticks(1, angle, 1)[0] - 0.06))
    frequencies = [np.mean(np.equal(changes, sign)) for sign in (-1, 0, 1)]
    assert frequencies == pytest.approx([0.39, 0.35, 0.26], abs=0.045)


@pytest.mark.parametrize(
    ("force", "frozen", "learns"), [(1, 0, True), (0, 0, False), (1, 1, False)]
)
def test_weights_change_only_on_a_taut_rope_and_unless_frozen(force, frozen, learns):
    run_ticks, state = make_controller("paper", **{"learner.frozen": frozen})
    before = state.weights.copy()
    for angle in [0.1, 0.3, 0.2, 0.4] * 5:
        run_ticks(force, angle)
    assert (state.weights != before).any() == learns


def test_stepping_pulls_for_half_of_every_3_s():
    speeds = np.array(make_controller("stepping", 0.08)[0](0, 0, 600))
    assert set(speeds) == {0, 0.08}
    assert speeds.mean() == pytest.approx(0.04)
    assert np.array_equal(speeds[60:], speeds[:-60])


@given(
    st.sampled_from(list(TowingConfig.CONTROLLERS)),
    st.floats(0.001, 1),
    st.lists(st.tuples(st.floats(0, 50), st.floats(-3.6, 1.2)), min_size=5, max_size=12),
)
def test_speed_command_never_exceeds_max_speed(controller, max_speed, readings):
    run_ticks, _ = make_controller(controller, max_speed)
    assert all(abs(speed) <= max_speed for reading in readings for speed in run_ticks(*reading))


def test_balance_tows_at_the_slowest_speed_and_keeps_the_load_square():
    rng, rows = np.random.default_rng(5), []
    for seed in range(28):
        slowest = rng.uniform(0.03, 0.08)
        team = (slowest, *rng.uniform(slowest, 0.15, 1 + seed % 7).tolist())
        config = TowingConfig(controller="balance", max_speeds=team, seed=seed)
        row = EXPERIMENT.score(EXPERIMENT.simulate(config))
        rows.append((row["speed_m_s"] / slowest, row["rotation_rms_rad"], row["settled"]))
    speed, rotation, settled = np.mean(rows, axis=0)
    assert 0.92 < speed < 1.05
    assert math.degrees(rotation) < 5
    assert settled > 0.8
