"""The correction of a camera driver's early stamps."""

from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("rclpy")

from ethobot_core.ros.camera_stamps import StampCorrector

FRAME_COUNT = 60


def measure_errors_s(offset_s, latencies_s, node_name="camera1", service="/other"):
    """Return each corrected stamp minus its frame's capture time."""
    node = SimpleNamespace(
        get_publishers_info_by_topic=lambda _: [SimpleNamespace(node_name=node_name)],
        get_service_names_and_types=lambda: [(service, [])],
    )
    corrector, errors_s = StampCorrector(), []
    for index, latency_s in enumerate(np.broadcast_to(latencies_s, FRAME_COUNT)):
        capture_time = 1000 + index / 30
        send_time_ns = round((capture_time + latency_s) * 1e9)
        info = {"source_timestamp": send_time_ns, "publication_sequence_number": index + 1}
        stamp_ns = corrector.correct_stamp(round((capture_time - offset_s) * 1e9), info)
        corrector.identify_driver(node, "/image_raw")
        errors_s.append(stamp_ns / 1e9 - capture_time)
    return np.array(errors_s)


@pytest.mark.parametrize("identity", [{"node_name": "usb_cam"}, {"service": "/set_capture"}])
def test_every_usb_cam_offset_is_removed(identity):
    rng = np.random.default_rng(0)
    for offset_s in np.linspace(0, 0.999, 100):
        errors_s = measure_errors_s(offset_s, rng.uniform(0.03, 0.045, FRAME_COUNT), **identity)
        assert np.abs(errors_s[1:]).max() < 0.025


@pytest.mark.parametrize("latency_s", [0.01, 0.1, 0.5, 1.0, 30.0])
def test_latency_of_other_driver_is_preserved(latency_s):
    assert measure_errors_s(0, latency_s) == pytest.approx(0, abs=1e-6)


def test_later_delay_remains_visible():
    errors_s = measure_errors_s(0.4, np.repeat([0.03, 0.5], FRAME_COUNT // 2), "usb_cam")
    assert errors_s[1:] == pytest.approx(0, abs=1e-6)
