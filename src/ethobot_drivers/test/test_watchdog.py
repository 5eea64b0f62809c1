"""The state machine that enables a driver's motors."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ethobot_drivers.safety.watchdog import MotorWatchdog


def make_enabled_watchdog():
    watchdog = MotorWatchdog(["/cmd"])
    watchdog.record_heartbeat(trial_id=1, is_running=False, now=0)
    assert not watchdog.accept_command("/cmd", now=0)
    watchdog.record_heartbeat(trial_id=1, is_running=True, now=0)
    assert watchdog.accept_command("/cmd", now=0)
    return watchdog


def test_driver_started_during_trial_stays_disabled():
    watchdog = MotorWatchdog(["/cmd"])
    watchdog.record_heartbeat(trial_id=1, is_running=True, now=0)
    assert not watchdog.accept_command("/cmd", now=0)


@pytest.mark.parametrize("missing_source", ["heartbeat", "/cmd"])
def test_missing_heartbeat_or_command_disables_within_200_ms(missing_source):
    watchdog = make_enabled_watchdog()
    if missing_source == "heartbeat":
        watchdog.accept_command("/cmd", now=0.1)
    else:
        watchdog.record_heartbeat(trial_id=1, is_running=True, now=0.1)
    assert watchdog.is_enabled(now=0.18)
    assert not watchdog.is_enabled(now=0.195)
    assert missing_source in watchdog.fault


@given(st.lists(st.tuples(st.booleans(), st.floats(0, 0.3))))
def test_only_a_new_trial_enables_motors_after_a_fault(heartbeats):
    watchdog, now = make_enabled_watchdog(), 0.0
    watchdog.disable("emergency stop")
    for is_running, delay_s in heartbeats:
        now += delay_s
        watchdog.record_heartbeat(trial_id=1, is_running=is_running, now=now)
        assert not watchdog.accept_command("/cmd", now)
    watchdog.record_heartbeat(trial_id=2, is_running=False, now=now)
    watchdog.record_heartbeat(trial_id=2, is_running=True, now=now)
    assert watchdog.accept_command("/cmd", now)
    assert not watchdog.fault
