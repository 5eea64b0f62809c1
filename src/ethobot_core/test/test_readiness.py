"""The readiness of real-time nodes, and the measurement of latency."""

import pytest

from ethobot_core.ros.latency import LatencyMeter
from ethobot_core.ros.realtime.readiness import GuardReadiness, RecorderReadiness, format_trial_id


def test_guard_is_ready_once_its_checks_have_held_and_does_not_settle_twice():
    readiness = GuardReadiness(7)
    assert readiness.get_blocker("", 0.0)
    assert readiness.get_blocker("tracking is lost", 0.5) == "tracking is lost"
    assert readiness.get_blocker("", 0.7)
    assert not readiness.get_blocker("", 1.4)
    assert readiness.get_blocker("tracking is lost", 1.5)
    assert not readiness.get_blocker("", 1.6)


def test_guard_waits_for_driver_acknowledgement_of_trial_id():
    readiness = GuardReadiness(7)
    readiness.register_driver("/rat/driver", format_trial_id(6.0), expiry_time=9)
    assert all("/rat/driver" in readiness.get_blocker("", now) for now in (0, 1))
    readiness.register_driver("/rat/driver", format_trial_id(7.0), expiry_time=9)
    readiness.get_blocker("", 2)
    assert not readiness.get_blocker("", 3)


def test_recorder_waits_for_required_topics_and_briefly_for_others():
    readiness, has_publisher = RecorderReadiness(["/pose"]), {"/rosout", "/late"}.__contains__
    assert "/pose" in readiness.get_blocker(has_publisher, 100)
    readiness.register_message("/pose")
    readiness.register_topics(["/estop", "/rosout"], 100)
    assert "/rosout" in readiness.get_blocker(has_publisher, 101)
    assert not readiness.get_blocker(has_publisher, 102)
    readiness.register_topics(["/late"], 102)
    assert not readiness.get_blocker(has_publisher, 102)


@pytest.mark.parametrize("clock_offset_s", [-3, 0, 3])
def test_latency_is_independent_of_clock_offset_and_drift(clock_offset_s):
    meter = LatencyMeter()

    def receive_message(time_s, age_s, transit_s, queue_s=0):
        sent_s, received_s = (time_s + clock_offset_s) * (1 - 1e-4), time_s + transit_s
        times_s = sent_s - age_s, sent_s, received_s, received_s + queue_s
        meter.register_message(*(round(value * 1e9) for value in times_s))
        return meter.latency_s

    assert receive_message(-1, 0, 0, queue_s=0.3) == pytest.approx(0.3)
    assert [receive_message(t, 0.04, 0) for t in range(3600)] == pytest.approx(
        [0.04] * 3600, abs=1e-3
    )
    assert receive_message(3600, 1.0, 0) == pytest.approx(1.0, abs=0.01)
    assert receive_message(3601, 0.04, 0.5) == pytest.approx(0.54, abs=0.01)
