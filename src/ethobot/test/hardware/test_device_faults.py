"""Faults of devices and processes while an emulated robot moves."""

import signal
import time

import pytest


@pytest.mark.parametrize(
    ("attribute", "key", "value", "expected_reason"),
    [
        ("pose_overrides", "load", None, "tracking is lost"),
        ("pose_overrides", "robot_1", (1.06, 0, 0), "outside the arena"),
        ("forced_counts", "robot_1/rope_force", 800, "tension limit"),
        ("forced_counts", "robot_1/rope_angle", 0, "is disconnected"),
    ],
)
def test_invalid_reading_stops_robot(session, attribute, key, value, expected_reason):
    faults = getattr(session.rig, attribute)
    reason = session.assert_fault_stops_robot(
        lambda: faults.update({key: value}), lambda: (time.sleep(0.3), faults.clear())
    )
    assert expected_reason in reason


@pytest.mark.parametrize(
    ("fault", "expected_reason"), [("hang", "controller is silent"), ("nan", "was not finite")]
)
def test_controller_fault_stops_robot_and_is_reported(session, fault, expected_reason):
    trigger = session.directory / fault
    assert expected_reason in session.assert_fault_stops_robot(trigger.touch, trigger.unlink)
    table = session.recorded.appendix.sections[0].items[0]
    *clamps, stop = (row["intervention"] for row in table.rows)
    assert set(clamps) == {"clamped /robot_1/cmd_vel"}
    assert expected_reason in stop


@pytest.mark.parametrize("name", ["/robot_1/controller", "/tag_tracker", "/guard", "/drivers"])
def test_killed_process_stops_robot(session, name):
    reason = session.assert_fault_stops_robot(
        lambda: session.send_worker_signal(signal.SIGKILL, name)
    )
    assert f"{name} died" in reason


@pytest.mark.parametrize("name", ["/guard", "/drivers"])
def test_suspended_process_does_not_restart_robot_on_resume(session, name):
    reason = session.assert_fault_stops_robot(
        lambda: session.send_worker_signal(signal.SIGSTOP, name),
        lambda: session.send_worker_signal(signal.SIGCONT, name),
    )
    assert "the guard stopped the robots" in reason


@pytest.mark.parametrize("driver", ["/robot_1/driver", "/camera"])
def test_disconnected_device_stops_robot_and_is_reopened(session, driver, wait_until):
    device = session.rig.camera if driver == "/camera" else session.rig.boards["robot_1"]

    def call_with_lock(function):
        with session.rig.lock:
            function()

    reason = session.assert_fault_stops_robot(
        lambda: call_with_lock(device.disconnect), lambda: call_with_lock(device.connect)
    )
    assert "the guard stopped the robots" in reason
    wait_until(lambda: not session.operator.diagnostics[driver].fault, 20)


def test_moved_camera_stops_robot_and_is_named(session):
    move_camera = session.rig.move_camera
    reason = session.assert_fault_stops_robot(
        lambda: move_camera((0.015, 0, 0)), lambda: (time.sleep(0.3), move_camera((0, 0, 0)))
    )
    assert "the camera has moved" in reason


def test_encoders_that_die_while_driving_stop_robot(session):
    board = session.rig.boards["robot_1"]
    reason = session.assert_fault_stops_robot(
        lambda: setattr(board, "encoder_gains", [0, 0]),
        lambda: setattr(board, "encoder_gains", [1, 1]),
    )
    assert "encoder is dead" in reason


def test_encoders_that_are_dead_at_start_stop_robot(session, wait_until):
    board = session.rig.boards["robot_1"]

    def measure_powered_time_s():
        session.start_and_wait_for_motion()
        wait_until(lambda: not session.rig.is_powered, 10)
        return board.motors_off_time - board.motors_on_time

    board.encoder_gains = [0, 0]
    try:
        for _ in range(4):  # Under CPU load, the guard may stop the robot first.
            reason, powered_time_s = session.run_trial(measure_powered_time_s)
            if "encoder is dead" in reason:
                break
    finally:
        board.encoder_gains = [1, 1]
    print(f"Motors off after {powered_time_s:.3f} s: {reason}")
    assert "encoder is dead" in reason
    assert powered_time_s < 0.5
