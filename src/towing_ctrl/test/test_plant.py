import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ethobot_core.kernels.structured_arrays import as_record
from towing_ctrl import rig
from towing_ctrl.experiment import EXPERIMENT
from towing_ctrl.simulation.plant import advance_plant
from towing_ctrl.simulation.sensors import COUNTS_PER_RADIAN, read_sensors
from towing_ctrl.simulation.state import make_initial_state


def simulate_towing(speeds, seconds, **keys):
    keys = {"max_speeds": [1] * len(speeds), "places": "listed", "plant.motor_spread": 0, **keys}
    config = EXPERIMENT.config(keys)
    plant, (load, robots) = as_record(config.plant), make_initial_state(config)
    commands = np.column_stack([speeds, np.zeros(len(speeds))])
    for _ in range(round(20 * seconds)):
        advance_plant(plant, load, robots, commands, 0.05)
    return config, load, robots


@pytest.mark.parametrize("team", [1, 2, 4, 9, 64])
def test_tensions_sum_to_the_friction_at_a_steady_speed(team):
    config, load, robots = simulate_towing([0.05] * team, 10)
    assert robots.tension.sum() == pytest.approx(rig.compute_load_drag(config), rel=0.01)
    assert load.x > 0.15
    assert abs(load.yaw) < 1e-3


def test_steady_speed_is_that_of_equation_3_9_while_the_wheels_grip():
    keys = {"plant.motor_droop": 0.02, "plant.traction": 2, "plant.motor_gain": 1}
    config, load, _ = simulate_towing([0.08] * 3, 10, **keys)
    assert load.vx == pytest.approx(0.08 - 0.02 * rig.compute_load_drag(config) / 3, rel=0.002)


def test_load_above_the_traction_limit_does_not_move():
    config, load, robots = simulate_towing([0.05] * 2, 10, load_mass=50)
    assert abs(load.x) < 1e-3
    traction_limit = config.plant.traction * config.plant.robot_mass * rig.GRAVITY
    assert robots.tension == pytest.approx([traction_limit] * 2, rel=0.02)


def test_slack_rope_has_zero_tension_and_reads_zero():
    config, load, robots = simulate_towing([0.05, 0.03, 0.05], 8)
    observation, counts, _ = read_sensors(as_record(config.plant), load, robots[1])
    assert robots[1].tension == observation.force == counts == 0


def test_a_faster_left_robot_turns_the_load_clockwise_and_its_rope_the_other_way():
    config, load, robots = simulate_towing([0.06, 0.05], 10)
    observation, force_counts, pot_counts = read_sensors(as_record(config.plant), load, robots[0])
    assert load.yaw == pytest.approx(-np.arcsin((robots.x[0] - robots.x[1]) / 0.52), abs=0.01)
    deadband = config.plant.angle_friction / robots[0].tension
    assert observation.angle == pytest.approx(-load.yaw - deadband, abs=0.03)
    assert observation.force == pytest.approx(robots[0].tension, abs=0.05)
    assert force_counts.is_integer()
    assert observation.angle * COUNTS_PER_RADIAN == pytest.approx(pot_counts - 775)


def test_the_load_cannot_pass_through_a_robot():
    _, load, robots = simulate_towing([0.06, 0.0, 0.06], 20)
    assert robots[1].x - load.x == pytest.approx(rig.LOAD_WIDTH / 2 + rig.ROBOT_RADIUS, abs=0.003)


@given(st.lists(st.floats(0, 0.15), min_size=1, max_size=6))
def test_ropes_keep_their_length_and_the_load_is_never_faster_than_the_team(speeds):
    config, load, robots = simulate_towing(speeds, 15)
    assert (robots.rope.stretch < 0.02).all()
    assert (robots.tension >= 0).all()
    assert load.x <= 15 * max(speeds) * config.plant.motor_gain + 1e-6
