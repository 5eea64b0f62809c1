"""Detection of a camera that has moved since its calibration."""

import dataclasses

import pytest
from scipy.spatial.transform import Rotation

from tag_tracker.body_tracker import BodyTracker, LossCause
from tag_tracker.emulation.renderer import Renderer

REFERENCES = ((10, -0.5, -0.4), (11, 0.6, -0.45), (12, 0.6, 0.35), (13, -0.1, 0.4))


def replace_pose(setup, **changes):
    return dataclasses.replace(setup, pose=dataclasses.replace(setup.pose, **changes))


@pytest.mark.parametrize(
    ("translation_m", "rotation_deg", "has_moved"),
    [
        ((0.002, 0, 0), (0, 0, 0), False),
        ((0.012, 0, 0), (0, 0, 0), True),
        ((0, 0, 0.04), (0, 0, 0), True),
        ((0, 0, 0), (0.5, 0, 0), True),
        ((0, 0, 0), (0, 0, 1.5), True),
    ],
)
def test_moved_camera_gives_no_poses_until_it_returns(
    tracker_setup, get_poses, translation_m, rotation_deg, has_moved
):
    setup = replace_pose(tracker_setup, references=REFERENCES)
    renderer, tracker, pose = Renderer(setup), BodyTracker(setup), setup.pose
    rotation = Rotation.from_quat(pose.orientation) * Rotation.from_rotvec(
        rotation_deg, degrees=True
    )
    position, orientation = tuple(pose.origin + translation_m), tuple(rotation.as_quat())
    renderer.move_camera(dataclasses.replace(pose, position=position, orientation=orientation))
    observation = tracker.update(renderer.render(get_poses(0)), 0.0)
    assert ("calibrate arena" in observation.camera_fault) == has_moved
    assert len(observation.poses) == (0 if has_moved else 3)
    assert {loss.cause for loss in observation.losses.values()} <= {LossCause.CAMERA_MOVED}
    without_references = Renderer(tracker_setup).render(get_poses(0))
    assert bool(tracker.update(without_references, 1.0).camera_fault) == has_moved
    renderer.move_camera(pose)
    assert len(tracker.update(renderer.render(get_poses(0)), 2.0).poses) == 3


@pytest.mark.parametrize("visible_count", [1, 2, 4])
def test_one_displaced_reference_tag_is_not_a_moved_camera(tracker_setup, get_poses, visible_count):
    displaced = ((10, -0.45, -0.35), *REFERENCES[1:visible_count])
    frame = Renderer(replace_pose(tracker_setup, references=displaced)).render(get_poses(0))
    tracker = BodyTracker(replace_pose(tracker_setup, references=REFERENCES))
    assert len(tracker.update(frame, 0.0).poses) == 3
