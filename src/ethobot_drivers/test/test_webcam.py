"""Video capture from an emulated webcam."""

import cv2
import numpy as np
import pytest

from ethobot_core.io.video_capture import CameraControls, CameraError, VideoCapture
from ethobot_drivers.emulation.webcam import EmulatedWebcam

IMAGE = np.full((48, 64), 120, np.uint8)


@pytest.fixture
def webcam(tmp_path, monkeypatch):
    webcam = EmulatedWebcam(tmp_path / "video0", lambda: IMAGE)
    webcam.connect()
    monkeypatch.setattr(cv2, "VideoCapture", webcam.open)
    return webcam


def test_settled_focus_and_exposure_are_held_and_restored_after_replug(webcam):
    controls = CameraControls()
    with VideoCapture(webcam.device, controls=controls) as capture:
        assert capture.read_frame().pixels.mean() == pytest.approx(120, rel=0.03)
    assert (controls.focus, controls.exposure_s) == (40, pytest.approx(0.01, rel=0.03))
    held_values = dict(webcam.controls)
    webcam.disconnect()
    webcam.connect()
    webcam.auto_focus, webcam.auto_exposure = 90, 300
    with VideoCapture(webcam.device, controls=controls) as capture:
        capture.read_frame()
    assert webcam.controls == held_values


def test_exposure_in_dim_light_is_limited_to_frame_period(webcam):
    webcam.auto_exposure, controls = 1000, CameraControls()
    VideoCapture(webcam.device, fps=30, controls=controls)
    assert controls.exposure_s == pytest.approx(1 / 30, abs=1e-4)


def test_configured_focus_is_applied_or_refused(webcam):
    VideoCapture(webcam.device, controls=CameraControls(focus=15)).read_frame()
    assert webcam.controls[cv2.CAP_PROP_FOCUS] == 15
    webcam.controls.clear()
    VideoCapture(webcam.device).read_frame()
    with pytest.raises(CameraError, match="rejects the manual focus value 15"):
        VideoCapture(webcam.device, controls=CameraControls(focus=15))


def test_undecodable_frames_are_skipped_and_counted_unless_they_persist(webcam):
    with VideoCapture(webcam.device) as capture:
        webcam.decode_faults.extend([True, False])
        capture.read_frame()
        assert capture.undecodable_count == 2
        webcam.decode_faults.extend([False] * 100)
        with pytest.raises(CameraError, match="no decodable frames"):
            capture.read_frame()
