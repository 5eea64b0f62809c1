from types import SimpleNamespace

import pytest

from ethobot_core.ros.guard_status import GuardState, GuardStatus


@pytest.mark.parametrize(
    ("level", "text", "expected"),
    [
        (0, "ok", GuardStatus(GuardState.RUNNING)),
        (0, "the trial is over", GuardStatus(GuardState.FINISHED)),
        (1, "clamped /a/cmd_vel", GuardStatus(GuardState.CLAMPING, "clamped /a/cmd_vel")),
        (2, "the trial is over", GuardStatus(GuardState.STOPPED, "the trial is over")),
        (3, "ready", GuardStatus(GuardState.READY)),
        (3, "/a/pose is stale", GuardStatus(GuardState.WAITING, "/a/pose is stale")),
    ],
)
def test_encoding_matches_bags_of_release_0_1_0(level, text, expected):
    message = SimpleNamespace(status=[SimpleNamespace(level=level, message=text)])
    assert GuardStatus.decode(message) == expected
    expected.encode(message)
    assert (message.status[0].level, message.status[0].message) == (bytes([level]), text)
    assert GuardStatus.decode(message) == expected
