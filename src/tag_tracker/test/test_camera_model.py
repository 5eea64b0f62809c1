import dataclasses

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from ethobot_core.errors import InputError
from tag_tracker.calibration.camera_model import Camera, read_camera, read_camera_pose, write_camera
from tag_tracker.calibration.distortion import project_points, undistort_pixel

RATIONAL = Camera(640, 480, 440, 437, 305, 243, (-0.36, 0.11, 0.001, 0.0005, 0.01, 0.02, 0.01, 0.0))
FISHEYE = Camera(640, 480, 300, 301, 320, 240, (0.05, -0.01, 0.003, -0.001), is_fisheye=True)


@given(st.floats(-0.8, 0.8), st.floats(-0.6, 0.6), st.sampled_from([RATIONAL, FISHEYE]))
def test_projection_matches_opencv_and_undistortion_inverts_it(x, y, camera):
    project = cv2.fisheye.projectPoints if camera.is_fisheye else cv2.projectPoints
    point, zeros = np.array([[x, y, 1.0]]), np.zeros(3)
    expected = project(point[None], zeros, zeros, camera.matrix, np.array(camera.distortion))[0]
    assert project_points(camera.lens, point)[0] == pytest.approx(expected.ravel(), abs=1e-6)
    assert undistort_pixel(camera.lens, *expected.ravel()) == pytest.approx((x, y), abs=1e-6)


def test_undistortion_returns_nan_where_model_has_no_inverse():
    camera = Camera(640, 480, 400, 400, 320, 240, (-0.5, 0, 0, 0, 0))
    assert np.isnan(undistort_pixel(camera.lens, 639.0, 479.0)).all()


def test_rotation_matrix_matches_scipy(tracker_setup):
    pose = tracker_setup.pose
    assert pose.rotation == pytest.approx(Rotation.from_quat(pose.orientation).as_matrix())


def test_real_calibration_files_load(data):
    directory = data / "tags" / "calibrations"
    camera = read_camera(directory / "ros_camera_info.yaml")
    assert (camera.width, camera.fx, camera.distortion[0]) == (640, 438.783367, -0.361976)
    for path in directory.glob("opencv_*"):
        storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_READ)
        camera = read_camera(path)
        assert np.array_equal(camera.matrix, storage.getNode("camera_matrix").mat())
        assert list(camera.distortion) == list(storage.getNode("distortion_coefficients").mat()[0])


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
def test_every_opencv_file_format_loads(suffix, tmp_path):
    path = tmp_path / f"camera.{suffix}"
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 640)
    storage.write("image_height", 480)
    storage.write("camera_matrix", RATIONAL.matrix)
    storage.write("distortion_coefficients", np.array(RATIONAL.distortion))
    storage.release()
    assert read_camera(path) == RATIONAL


@pytest.mark.parametrize("name", ["topic_echo.yaml", "kalibr.yaml"])
def test_echoed_and_kalibr_calibrations_load(name, cases):
    camera = read_camera(cases / name)
    assert dataclasses.replace(camera, distortion=()) == Camera(320, 240, 400, 400, 159.5, 119.5)


@pytest.mark.parametrize(
    "text",
    [
        "width: 640\nheight: 480\nK:\n- [300, 0, 320]\n- [0, 301, 240]\n- [0, 0, 1]\nD: [{d}]\n"
        "distortion_model: equidistant\n---\nwidth: 1\n---\n",
        '{{"image_size": [640, 480], "mtx": [[300, 0, 320], [0, 301, 240], [0, 0, 1]], '
        '"dist": [[{d}]], "distortion_model": "fisheye"}}',
        "# Lens: wide\n---\ncam0:\n  intrinsics: [300, 301, 320, 240]\n  resolution: [640, 480]\n"
        "  distortion_model: equidistant\n  distortion_coeffs: [{d}]\n  cam_overlaps: []\n",
    ],
)
def test_rows_and_several_documents_load(text, tmp_path):
    (tmp_path / "camera.yaml").write_text(text.format(d="0.05, -0.01, 0.003, -0.001"))
    assert read_camera(tmp_path / "camera.yaml") == FISHEYE


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pinhole", "omni", "`omni` is not supported"),
        ("radtan", "fov", "`fov` is not valid"),
        ("cam0:", "cam1: {}\ncam0:", "cameras cam1, cam0"),
    ],
)
def test_unsupported_kalibr_file_is_rejected(old, new, message, cases, tmp_path):
    (tmp_path / "camera.yaml").write_text((cases / "kalibr.yaml").read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_camera(tmp_path / "camera.yaml")


@pytest.mark.parametrize("camera", [RATIONAL, FISHEYE])
def test_calibration_file_round_trip(camera, tmp_path):
    write_camera(camera, tmp_path / "camera.yaml")
    assert read_camera(tmp_path / "camera.yaml") == camera


@pytest.mark.parametrize(
    ("matrix", "extra_line", "message"),
    [
        ("0,0,0,0,0,0,0,0,0", "", "all-zero"),
        ("900,0,960,0,900,540,0,0,1", "", "another size"),
        ("900,0,0,0,900,0,320,240,1", "", "transposed"),
        ("900,0,320,0,900,240", "", "camera_matrix:"),
        ("900,0,320,0,.nan,240,0,0,1", "", "camera_matrix:"),
        ("900,0,320,0,900,240,0,0,1", "distortion_model: omni", "plumb_bob"),
        ("900,0,320,0,900,240,0,0,1", "format: 2", "newer"),
    ],
)
def test_invalid_calibration_is_rejected(matrix, extra_line, message, tmp_path):
    path = tmp_path / "camera.yaml"
    path.write_text(f"width: 640\nheight: 480\nk: [{matrix}]\nd: [0, 0, 0, 0, 0]\n{extra_line}")
    with pytest.raises(InputError, match=message):
        read_camera(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("position: [0, 0, -1]", "above"),
        ("position: [0, 0, 2]\norientation: [0, 0, 0, 0]", "quaternion"),
        ("position: [0, 0, 2]\norientation: [0, 0, 0, 1]", "downwards"),
        ("image_width: 640", "calibrate arena"),
    ],
)
def test_invalid_camera_pose_is_rejected(text, message, tmp_path):
    (tmp_path / "arena.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_camera_pose(tmp_path / "arena.yaml")
