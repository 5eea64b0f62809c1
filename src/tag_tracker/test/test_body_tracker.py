import dataclasses

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ethobot_core.errors import InputError
from ethobot_core.experiment.tracks import wrap_angle
from tag_tracker.body_tracker import DUPLICATE_TIMEOUT_S, BodyTracker, LossCause
from tag_tracker.config import Body
from tag_tracker.detection.geometry import project_map_points
from tag_tracker.detection.search import run_pupil_detector
from tag_tracker.emulation.renderer import Renderer


def assert_poses_close(actual, expected, tolerance_m=0.001, tolerance_deg=0.5):
    assert actual.keys() == expected.keys()
    for name, pose in actual.items():
        x_error, y_error, yaw_error = np.subtract(pose, expected[name])
        assert np.hypot(x_error, y_error) < tolerance_m
        assert abs(np.degrees(wrap_angle(yaw_error))) < tolerance_deg


def test_renderer_matches_opencv_projection(tracker_setup, renderer):
    (tag,) = run_pupil_detector(renderer.render({"robot_2": (0.4, 0.2, np.pi / 2)}), 1.0)
    camera, pose = tracker_setup.require_calibration()
    top_left = np.array([[0.4 - 0.04, 0.2 - 0.04, 0.25]])
    rvec, tvec = cv2.Rodrigues(pose.rotation.T)[0], -pose.rotation.T @ pose.origin
    expected, _ = cv2.projectPoints(
        top_left, rvec, tvec, camera.matrix, np.array(camera.distortion)
    )
    assert tag.tag_id == 586
    assert tag.corners[3] - 0.5 == pytest.approx(expected.ravel(), abs=0.4)


def test_tag_offset_is_removed_from_body_pose(tracker_setup):
    without_offset = dataclasses.replace(tracker_setup, bodies=[Body("robot_1", 1, 0.08, 0.1)])
    frame = Renderer(without_offset).render({"robot_1": (0.02, 0.03, np.pi / 2 + 0.5)})
    poses = BodyTracker(tracker_setup).update(frame, 0.0).poses
    assert_poses_close(poses, {"robot_1": (0, 0, np.pi / 2)})


def test_moving_bodies_at_three_heights_have_pose_in_every_frame(
    tracker_setup, renderer, get_poses
):
    tracker = BodyTracker(tracker_setup)
    for time in np.arange(45) / 30:
        expected = get_poses(time)
        assert_poses_close(tracker.update(renderer.render(expected), time).poses, expected)


def test_hidden_body_is_lost_immediately_and_reacquired(tracker_setup, renderer, get_poses):
    tracker = BodyTracker(tracker_setup)
    tracker.update(renderer.render(get_poses(0)), 0.0)
    for index in range(1, 40):
        observation = tracker.update(renderer.render({}), index / 30)
        assert observation.poses == {}
        assert observation.losses["load"] == (LossCause.NOT_VISIBLE, "tag 40 is not in view")
    for index in range(40, 55):
        observation = tracker.update(renderer.render(get_poses(2)), index / 30)
    assert_poses_close(observation.poses, get_poses(2))


@given(st.floats(-0.04, 0.04), st.floats(-0.04, 0.04), st.floats(-0.6, 0.6))
def test_pose_is_accurate_after_sudden_displacement(tracker_setup, renderer, x, y, yaw):
    tracker = BodyTracker(tracker_setup)
    tracker.update(renderer.render({"load": (0, 0, 0)}), 0.0)
    expected = {"load": (x, y, yaw)}
    assert_poses_close(tracker.update(renderer.render(expected), 0.03).poses, expected)


@given(st.floats(0, 2 * np.pi), st.integers(0, 30), st.sampled_from([20, 120, 230]))
def test_occluded_tag_gives_accurate_pose_or_none(tracker_setup, renderer, angle, distance, grey):
    tracker, expected = BodyTracker(tracker_setup), {"load": (0, 0, 0.2)}
    tracker.update(renderer.render(expected), 0.0)
    frame = renderer.draw_bodies(expected)
    (centre,) = project_map_points(tracker_setup.camera, tracker_setup.pose, np.zeros((1, 3)))
    occluder = centre + (10 + distance) * np.array([np.cos(angle), np.sin(angle)])
    cv2.circle(frame, occluder.astype(int).tolist(), 10, grey, -1)
    poses = tracker.update(renderer.add_blur_and_noise(frame), 0.03).poses
    assert_poses_close(poses, expected if poses else {}, tolerance_m=0.003, tolerance_deg=2.5)


def test_duplicate_id_suppresses_pose_until_timeout(tracker_setup, renderer, get_poses):
    duplicate_setup = dataclasses.replace(tracker_setup, bodies=[Body("copy", 40, 0.1, 0.0)])
    frame = renderer.draw_bodies(get_poses(0))
    duplicate_frame = Renderer(duplicate_setup, background=frame).render({"copy": (0.3, 0.3, 0)})
    tracker = BodyTracker(tracker_setup)
    observation = tracker.update(duplicate_frame, 0.0)
    assert observation.tags.ids.tolist().count(40) == 2
    assert observation.losses["load"].cause is LossCause.DUPLICATE_ID
    assert observation.poses.keys() == {"robot_1", "robot_2"}
    assert "load" in tracker.update(frame, DUPLICATE_TIMEOUT_S / 2).losses
    assert_poses_close(tracker.update(frame, DUPLICATE_TIMEOUT_S).poses, get_poses(0))


def test_wrong_height_fails_size_check(tracker_setup, renderer, get_poses):
    wrong_setup = dataclasses.replace(tracker_setup, bodies=[Body("robot_2", 586, 0.08, 0.0)])
    observation = BodyTracker(wrong_setup).update(renderer.render(get_poses(0)), 0.0)
    assert "measures 96 mm, not 80 mm" in observation.losses["robot_2"].message


@pytest.mark.parametrize(
    ("transform", "time", "message"),
    [
        (np.fliplr, 2.0, "mirrored"),
        (np.flipud, 2.0, "mirrored"),
        (lambda frame: frame[:400], 2.0, "640 x 400, but the calibration is for 640 x 480"),
        (np.copy, 0.5, "timestamp decreased"),
        (np.copy, 1.0, "same timestamp"),
    ],
)
def test_tracking_continues_after_invalid_frame(
    tracker_setup, renderer, get_poses, transform, time, message
):
    tracker, frame = BodyTracker(tracker_setup), renderer.render(get_poses(0))
    tracker.update(frame, 1.0)
    with pytest.raises(InputError, match=message):
        tracker.update(transform(frame), time)
    assert_poses_close(tracker.update(frame, time + 0.03).poses, get_poses(0))
