"""Force curve fitting and the `ethobot calibrate force` command."""

import math
import re
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ethobot.cli.main import main
from ethobot_core.errors import InputError
from ethobot_drivers.calibration.curves import (
    Calibration,
    SensorCalibration,
    SensorLookupTable,
    compute_leave_one_out_error,
    fit_force_curve,
    read_calibration,
)
from ethobot_drivers.emulation.devices import EmulatedBoard
from ethobot_drivers.rig.config import AnalogInput

CALIBRATION_FORCES = np.array([0, 0.2, 0.5, 1, 2, 5])


def compute_fsr_counts(force):
    """Model a power-law FSR with 220 kΩ in parallel and 10 kΩ to ground. `force` is in N."""
    conductance_ratio = 10 / 220 + 10 / 12 * force**0.8
    return 1023 * conductance_ratio / (1 + conductance_ratio)


def fit_lookup_table(counts, forces=CALIBRATION_FORCES):
    sensors = {"fsr": SensorCalibration(curve=fit_force_curve(counts, forces))}
    sensor = AnalogInput(kind="force", pin="A0")
    return SensorLookupTable("fsr", sensor, Calibration(sensors=sensors))


def test_interpolation_error_is_below_two_percent_of_range():
    table = fit_lookup_table(compute_fsr_counts(CALIBRATION_FORCES))
    forces = np.linspace(0, 5, 101)
    measured = [table.values[round(counts)] for counts in compute_fsr_counts(forces)]
    assert measured == pytest.approx(forces, abs=0.1)


@pytest.mark.parametrize("masses_g", [[500, 1000, 2000, 5000, 8500], [2000, 8500]])
@pytest.mark.parametrize("seed", range(3))
def test_linear_load_cell_is_read_within_two_percent(masses_g, seed):
    forces = np.array([0, *masses_g]) * 0.00980665
    noise = np.random.default_rng(seed).uniform(-1, 1, len(forces))
    table = fit_lookup_table(51 + 11 * forces + noise, forces)
    for force in range(10, 81, 10):
        assert table.values[51 + 11 * force] == pytest.approx(force, rel=0.02)


def test_leave_one_out_error_reveals_a_wrong_reading():
    forces, counts = [0, 10, 20, 30, 40], [50, 150, 250, 350, 450]
    assert compute_leave_one_out_error(counts, forces) == pytest.approx(0)
    counts[2] += 30
    assert compute_leave_one_out_error(counts, forces) == pytest.approx(3)


@pytest.mark.parametrize(
    ("kind", "points", "low_rail_value", "high_rail_value"),
    [
        ("range", ((900, 0), (120, 0.15)), 0.15, math.nan),
        ("range", ((60, 0.02), (900, 2.0)), math.nan, 2.0),
        ("floor", ((60, 0), (900, 1)), math.nan, math.nan),
        ("floor", ((2, 0), (900, 1)), 0, math.nan),
    ],
)
def test_sensor_that_sees_nothing_is_not_disconnected(
    kind, points, low_rail_value, high_rail_value
):
    table = SensorLookupTable("ir", AnalogInput(kind=kind, pin="A0", points=points), Calibration())
    expected = pytest.approx([low_rail_value, high_rail_value], nan_ok=True)
    assert [table.values[0], table.values[1023]] == expected


def test_counts_outside_calibrated_range_are_faults():
    table = fit_lookup_table(compute_fsr_counts(CALIBRATION_FORCES))
    assert table.get_fault(3) == table.get_fault(15) == "disconnected"
    assert table.get_fault(round(compute_fsr_counts(6))) == table.get_fault(1023) == "saturated"
    assert math.isnan(table.values[1023])


@given(st.lists(st.floats(-90, 90), min_size=5, max_size=5))
def test_curve_is_monotonic_from_zero_for_noisy_readings(noise):
    table = fit_lookup_table(compute_fsr_counts(CALIBRATION_FORCES) + np.array([0, *noise]))
    valid_forces = np.extract(np.isfinite(table.values), table.values)
    assert valid_forces[0] == 0
    assert (np.diff(valid_forces) >= 0).all()


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([0, 200, 400], "220 kΩ"),
        ([44, 800, 1023], "saturated at 2 N"),
        ([44, 45, 44], "increases by 0.5 counts"),
        ([900, 500, 200], "increases by 0 counts"),
    ],
)
def test_unusable_readings_are_rejected(counts, message):
    with pytest.raises(InputError, match=message):
        fit_force_curve(counts, [0, 1, 2])


def test_command_prompts_for_all_weights_and_preserves_other_sensors(tmp_path, monkeypatch, capsys):
    (tmp_path / "rig.yaml").write_text(
        "experiment: towing\ncalibration: sensors.yaml\nboards:\n  robot_1:\n    port: tty\n"
        "    inputs: {rope_force: {kind: force, pin: A2}, rope_angle: {kind: angle, pin: A1}}\n"
    )
    original_text = "sensors: {robot_2/rope_angle: {zero: 500}}"
    (tmp_path / "sensors.yaml").write_text(original_text)
    board, stop_event, prompted_masses_g = EmulatedBoard(tmp_path / "tty"), threading.Event(), []
    board.connect()
    board.analog[1] = 775

    def simulate_operator(prompt):
        match = re.search(r"hang (\d+) g", prompt)
        prompted_masses_g.append(mass_g := int(match[1]) if match else 0)
        board.analog[2] = round(compute_fsr_counts(mass_g * 0.00981))
        return ""

    def run_board():
        while not stop_event.wait(0.002):
            board.process_io()

    monkeypatch.setattr("builtins.input", simulate_operator)
    (thread := threading.Thread(target=run_board)).start()
    try:
        command = f"calibrate force --rig {tmp_path}/rig.yaml --weights 200,50 --robot 1"
        assert main(command.split()) == 0
    finally:
        stop_event.set()
        thread.join()
        board.disconnect()
    assert "leave-one-out error" in capsys.readouterr().out
    assert prompted_masses_g == [0, 50, 200, 50, 0]
    sensors = read_calibration(tmp_path / "sensors.yaml").sensors
    assert (sensors["robot_1/rope_angle"].zero, sensors["robot_2/rope_angle"].zero) == (775, 500)
    expected = np.array([(compute_fsr_counts(force), force) for force in (0, 0.4903, 1.9613)])
    assert np.array(sensors["robot_1/rope_force"].curve) == pytest.approx(expected, rel=0.02)
    assert (tmp_path / "sensors_previous.yaml").read_text() == original_text
