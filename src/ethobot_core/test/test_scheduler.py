"""When a real-time controller steps."""

import random

import pytest

from ethobot_core.ros.realtime.scheduler import StepScheduler


def simulate_schedule(arrivals, input_count, period, end):
    """Return the step times for `arrivals` of (time, input index) and a timer at twice the rate."""
    scheduler = StepScheduler(input_count, period, 0.2)
    timer = [(n * period / 2, -1) for n in range(round(2 * end / period))]
    return [
        now
        for now, index in sorted([*arrivals, *timer])
        if (scheduler.is_overdue(now) if index < 0 else scheduler.register_sample(index, now))
    ]


@pytest.mark.parametrize(("sensor_rate", "control_rate"), [(20, 20), (60, 20), (30, 100), (30, 20)])
@pytest.mark.parametrize("loss", [0, 0.1])
def test_step_rate_is_independent_of_sensor_rate_and_loss(sensor_rate, control_rate, loss):
    rng = random.Random(1)
    arrivals = [
        (n / sensor_rate + rng.uniform(0, 0.004), index)
        for n in range(10 * sensor_rate)
        for index in (0, 1)
        if rng.random() >= loss
    ]
    steps = simulate_schedule(arrivals, 2, 1 / control_rate, 10)
    assert len(steps) == pytest.approx((10 - steps[0]) * control_rate, abs=1.5)
    if not loss and sensor_rate % control_rate == 0:
        assert set(steps) <= {now for now, _ in arrivals}, "a step waited for the timer"


def test_steps_are_skipped_while_an_input_is_stale():
    arrivals = [(n / 20, 0) for n in range(60) if not 20 < n < 40]
    steps = simulate_schedule(arrivals, 1, 0.05, 3)
    assert not [now for now in steps if 1.21 < now < 2]
    assert sum(now >= 2 for now in steps) == 20


def test_steps_follow_complete_samples_of_a_drifting_board():
    bursts = [n / 60.3 for n in range(1200)]
    arrivals = [(start + index * 0.001, index) for start in bursts for index in range(3)]
    steps = simulate_schedule(arrivals, 3, 0.05, bursts[-1])
    assert set(steps) <= {now for now, index in arrivals if index == 2}
    assert len(steps) == pytest.approx(20 * bursts[-1], abs=1.5)
