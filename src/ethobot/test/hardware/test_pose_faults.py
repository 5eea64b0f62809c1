"""A pose source whose data is present and wrong, while emulated robots move."""

import signal
import time

import pytest

from towing_ctrl.rig import ROBOT_RADIUS

EDGE_X = 0.85


@pytest.fixture(scope="module")
def session(open_session, tmp_path_factory):
    directory = tmp_path_factory.mktemp("session")
    (directory / "steady.py").write_text("def step(params, state, observation, dt):\n return 0.1")
    overrides = {"controller": f"{directory}/steady.py:step", "duration": 30}
    overrides |= {"max_speeds": [0.1], "plant.bar_drag": 0.2}
    with open_session(directory, overrides, arena=((-0.1, EDGE_X, -0.2, 0.2),)) as hardware_session:
        yield hardware_session


@pytest.mark.parametrize(
    ("attribute", "value", "expected_reason"),
    [
        ("is_camera_frozen", True, "the camera or pose source is frozen"),
        ("pose_offsets", {"load": (0.2, 0, 0)}, "load jumped 0.2"),
        ("tag_carriers", {"load": "robot_1", "robot_1": "load"}, "identities are swapped"),
    ],
)
def test_wrong_poses_stop_robot(session, attribute, value, expected_reason):
    rig, original = session.rig, getattr(session.rig, attribute)
    reason = session.assert_fault_stops_robot(
        lambda: setattr(rig, attribute, value), lambda: setattr(rig, attribute, original)
    )
    assert expected_reason in reason


def test_tag_that_stays_behind_stops_robot(session):
    rig = session.rig
    reason = session.assert_fault_stops_robot(
        lambda: rig.pose_overrides.update(robot_1=tuple(rig.get_true_poses()["robot_1"])),
        rig.pose_overrides.clear,
    )
    assert "robot_1 was driven but not seen to move" in reason


def test_late_frames_with_new_stamps_stop_robot_before_the_delay_has_passed(session):
    session.rig.reset(0)
    start_x = session.rig.get_true_poses()["robot_1"][0]
    session.rig.camera_delay_s = 1.0
    try:
        time.sleep(1)
        reason, _ = session.run_trial(session.start_and_wait_for_motion)
    finally:
        session.rig.camera_delay_s = 0.0
    assert "its pose is frozen or late" in reason
    assert 0 < session.rig.get_true_poses()["robot_1"][0] - start_x < 0.1


def test_robot_driven_at_the_edge_stays_inside_and_is_reported(session):
    def drive_to_edge():
        session.start_and_wait_for_motion()
        while not session.trial_ended.wait(0.1):
            if session.rig.get_true_poses()["robot_1"][0] > EDGE_X - ROBOT_RADIUS - 0.02:
                break
        if not session.trial_ended.wait(2):
            signal.raise_signal(signal.SIGINT)

    # Under CPU load, the guard may correctly stop the trial first.
    assert any(session.run_trial(drive_to_edge)[0] == "interrupted" for _ in range(4))
    assert session.rig.get_true_poses()["robot_1"][0] < EDGE_X - ROBOT_RADIUS + 0.005
    interventions = [
        row["intervention"] for row in session.recorded.appendix.sections[0].items[0].rows
    ]
    assert "clamped /robot_1/cmd_vel near the arena's edge" in interventions
