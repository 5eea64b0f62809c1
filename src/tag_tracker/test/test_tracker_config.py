import pytest

from ethobot_core.errors import InputError
from tag_tracker.config import read_config


def test_setup_round_trip(tracker_setup, config_path):
    assert read_config(config_path).load_setup() == tracker_setup


def test_assignment_overrides_one_key_of_one_body(tracker_setup, config_path):
    bodies = read_config(config_path, ["bodies.robot_1.height=0.2"]).load_setup().bodies
    assert (bodies[1].height, bodies[1].offset) == (0.2, tracker_setup.bodies[1].offset)
    assert bodies[0] == tracker_setup.bodies[0]


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("bodies.robot_1.id=40", "load and robot_1 have the same tag 40"),
        ("bodies.robot_1.id=587", "0 to 586"),
        ("bodies.robot_1.size=60", "robot_1.size: `60` is not valid"),
        ("bodies.robot_1.height=3", "not below the camera"),
        ("bodies.robot_1.hieght=1", "Did you mean `height`"),
        ("bodies.robot_3={id: 3, size: 0.1}", "robot_3.height` must be given"),
        ("bodies.my robot={id: 3, size: 0.1, height: 0}", "not a valid ROS name"),
        ("bodies=[1, 2]", "expected indented lines"),
        ("camera=null", "requires the `camera`"),
    ],
)
def test_invalid_config_is_rejected(assignment, message, config_path):
    with pytest.raises(InputError, match=message):
        read_config(config_path, [assignment]).load_setup()
