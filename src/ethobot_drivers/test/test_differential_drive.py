"""Wheel speed control against simulated motors."""

import math

import pytest

from ethobot_drivers.differential_drive import DifferentialDrive
from ethobot_drivers.rig.config import Wheels
from ethobot_drivers.serial.protocol import MAX_DUTY, Sample

WHEELS = Wheels(radius=0.03, track=0.1, counts_per_turn=1800, top_speed=0.2)
COUNTS_PER_METRE = WHEELS.counts_per_turn / (math.tau * WHEELS.radius)
RATE_HZ = 60
MOTOR_LAG_S = 0.1


def simulate_motors(drive, duration_s, motor_gain=1, encoder_gains=(1, 1), deadband=0):
    """Return the final wheel speeds. The clock and encoder counters overflow during the run."""
    speeds, distances = [0.0, 0.0], [0.0, 0.0]
    for step in range(round(duration_s * RATE_HZ)):
        for side, duty in enumerate(drive.duties):
            is_turning = abs(duty) > deadband * MAX_DUTY
            steady_speed = motor_gain * WHEELS.top_speed * duty / MAX_DUTY if is_turning else 0
            speeds[side] += (steady_speed - speeds[side]) / (MOTOR_LAG_S * RATE_HZ)
            distances[side] += speeds[side] / RATE_HZ * encoder_gains[side]
        counts = [round(distance * COUNTS_PER_METRE) - 500 for distance in distances]
        encoders = tuple(count % 2**32 - 2**31 for count in counts)
        time_us = (step * round(1e6 / RATE_HZ) - 10**6) % 2**32
        drive.process_sample(Sample(0, time_us, False, 3, 0, (), encoders))
        if drive.stalled_side:
            break
    return speeds


@pytest.mark.parametrize("motor_gain", [0.7, 1.3])
def test_wheels_reach_target_speed_despite_gain_error(motor_gain):
    drive = DifferentialDrive(WHEELS, window_size=3)
    drive.set_target(0.08, 0.4)
    assert simulate_motors(drive, 4, motor_gain) == pytest.approx([0.06, 0.1], abs=0.002)
    assert drive.twist == pytest.approx((0.08, 0.4), abs=0.03)
    assert not drive.stalled_side
    drive.set_target(0, 0)
    assert drive.duties == (0, 0)


@pytest.mark.parametrize("speed", [0.01, 0.06, -0.2])
@pytest.mark.parametrize(
    ("encoder_gains", "side"), [((0, 0), "left"), ((1, 0), "right"), ((1, -1), "right")]
)
def test_dead_or_reversed_encoder_is_reported_within_half_a_second(speed, encoder_gains, side):
    drive = DifferentialDrive(WHEELS, window_size=3)
    drive.set_target(speed, 0)
    simulate_motors(drive, 0.47, encoder_gains=encoder_gains)
    assert drive.stalled_side == side


def test_encoder_that_dies_while_driving_is_reported_within_half_a_second():
    drive = DifferentialDrive(WHEELS, window_size=3)
    drive.set_target(0.06, 0)
    simulate_motors(drive, 2)
    simulate_motors(drive, 0.47, encoder_gains=(0, 0))
    assert drive.stalled_side


@pytest.mark.parametrize("speed", [0.0005, 0.005, 0.02, -0.04])
def test_static_friction_is_not_reported_as_fault(speed):
    drive = DifferentialDrive(WHEELS, window_size=3)
    drive.set_target(speed, 0)
    simulate_motors(drive, 10, deadband=0.3)
    assert not drive.stalled_side
