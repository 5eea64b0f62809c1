"""A setup of three bodies under a tilted camera with barrel distortion."""

from pathlib import Path

import pytest
from scipy.spatial.transform import Rotation

from tag_tracker.calibration.camera_model import Camera, CameraPose
from tag_tracker.config import Body, TrackerSetup, write_setup
from tag_tracker.emulation.renderer import Renderer


@pytest.fixture(scope="session")
def cases():
    """The directory of synthetic videos, boards and calibration files."""
    return Path(__file__).with_name("cases")


@pytest.fixture(scope="session")
def tracker_setup():
    orientation = Rotation.from_euler("xyz", [186, 5, 3], degrees=True)
    return TrackerSetup(
        Camera(640, 480, 600, 602, 322, 236, (-0.25, 0.08, 0.001, -0.0005, 0.0)),
        CameraPose((0.1, -0.15, 1.5), tuple(orientation.as_quat())),
        (
            Body("load", 40, 0.1, 0.0),
            Body("robot_1", 1, 0.08, 0.1, (0.03, -0.02, 0.5)),
            Body("robot_2", 586, 0.08, 0.25),
        ),
    )


@pytest.fixture(scope="session")
def config_path(tracker_setup, tmp_path_factory):
    return write_setup(tracker_setup, tmp_path_factory.mktemp("setup"))


@pytest.fixture(scope="session")
def renderer(tracker_setup):
    return Renderer(tracker_setup)


@pytest.fixture(scope="session")
def get_poses():
    """A function from time (s) to the true (x, y, yaw) of each body."""
    return lambda time: {
        "load": (-0.4 + 0.1 * time, 0.2, 0.3 * time),
        "robot_1": (0.3, -0.25 + 0.2 * time, 3.0 + time),
        "robot_2": (-0.1 - 0.1 * time, -0.25, -1.0 - 2 * time),
    }
