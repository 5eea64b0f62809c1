"""The lifetime of the operator's start request."""

from ethobot_drivers.safety.start_request import START_TIMEOUT_S, StartRequest


def test_start_request_stays_pending_during_transient_fault():
    request = StartRequest()
    assert not request.poll("", now=0)
    request.submit(now=1)
    assert not request.poll("tracking is lost", now=1.1)
    assert request.poll("", now=1.5)
    request.resolve()
    assert not request.poll("", now=1.6)
    assert not request.rejection_reason


def test_start_request_expires_with_last_blocker_as_reason():
    request = StartRequest()
    request.submit(now=0)
    assert not request.poll("tracking is lost", now=START_TIMEOUT_S - 0.1)
    assert not request.poll("", now=START_TIMEOUT_S + 0.1)
    assert not request.poll("", now=START_TIMEOUT_S + 1)
    assert (request.is_pending, request.rejection_reason) == (False, "tracking is lost")
