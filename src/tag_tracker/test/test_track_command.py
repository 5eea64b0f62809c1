import dataclasses
import errno
import itertools
import signal
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from ethobot.cli.main import main
from ethobot_core.bags import BagWriter, get_standard_typestore
from ethobot_core.bags.image_compression import COMPRESSED_IMAGE_TYPE
from ethobot_core.errors import InputError
from ethobot_drivers.emulation.webcam import EmulatedWebcam
from tag_tracker.calibration.camera_model import CameraPose
from tag_tracker.decimation import StreamDecimator
from tag_tracker.detection.family import get_tag_image
from tag_tracker.io.frame_sources import open_source
from tag_tracker.io.image_conversion import decode_image_message
from tag_tracker.pipeline import track_bag

WRITE_REPORT = "ethobot_core.report.html.write_report"


@pytest.fixture
def run_track(tmp_path, read_rows, monkeypatch):
    """A function that runs `ethobot track` and returns the rows of detections.csv."""

    def run(*arguments, status=0, with_report=False):
        if not with_report:  # Figures are slow.
            monkeypatch.setattr(WRITE_REPORT, lambda directory, *_: directory)
        assert main(["track", *map(str, arguments), "--out", str(tmp_path / "out")]) == status
        return read_rows(tmp_path / "out" / "detections.csv")

    return run


@pytest.fixture(scope="module")
def video(renderer, get_poses, tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "run.mp4"
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", 20, {"preset": "ultrafast", "crf": "18"})
        stream.codec_context.width, stream.codec_context.height = 640, 480
        for index in range(20):
            frame = av.VideoFrame.from_ndarray(renderer.render(get_poses(index / 20)), "gray")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.fixture
def install_webcam(renderer, get_poses, monkeypatch, tmp_path):
    """A function that installs a webcam which calls `on_fifth_frame`, and returns its device."""
    frame = renderer.render(get_poses(0))

    def install_camera(on_fifth_frame):
        read_counter = itertools.count()

        def render_frame():
            if next(read_counter) == 5:  # Opening the camera reads one frame.
                on_fifth_frame(webcam)
            return frame

        webcam = EmulatedWebcam(tmp_path / "video0", render_frame)
        webcam.connect()
        webcam.controls.clear()
        monkeypatch.setattr(cv2, "VideoCapture", webcam.open)
        return webcam.device

    return install_camera


def write_jpeg_bag(directory, stamps_s, jpegs):
    store, topic = get_standard_typestore(), "/camera/image_raw/compressed"
    writer = BagWriter(directory)
    writer.add_topic(topic, COMPRESSED_IMAGE_TYPE)
    for index, (stamp_s, jpeg) in enumerate(zip(stamps_s, jpegs, strict=True)):
        stamp = store.types["builtin_interfaces/msg/Time"](stamp_s, 0)
        header = store.types["std_msgs/msg/Header"](stamp, "camera")
        message = store.types[COMPRESSED_IMAGE_TYPE](header, "jpeg", jpeg)
        writer.write(topic, index + 1, bytes(store.serialize_cdr(message, COMPRESSED_IMAGE_TYPE)))
    writer.close()


def test_video_produces_poses_report_and_annotated_video(
    run_track, video, config_path, get_poses, tmp_path
):
    rows = run_track(video, "--config", config_path, "--video", with_report=True)
    assert ",".join(rows[0]) == "frame,source,time_s,id,u_px,v_px,x_m,y_m,yaw_rad,body"
    assert len(rows) == 60
    for row in rows:
        assert float(row["time_s"]) == pytest.approx(int(row["frame"]) / 20)
        x, y, yaw = get_poses(float(row["time_s"]))[row["body"]]
        assert [float(row["x_m"]), float(row["y_m"])] == pytest.approx([x, y], abs=0.001)
        assert np.exp(1j * float(row["yaw_rad"])) == pytest.approx(np.exp(1j * yaw), abs=0.01)
    output = tmp_path / "out"
    assert "60 detections of 3 tag ids in 20 frames" in (output / "report.html").read_text()
    times = [frame.time for frame in open_source(str(output / "annotated.mp4")).frames]
    assert times == pytest.approx(np.arange(20) / 20, abs=0.002)
    output.rename(tmp_path / "first")
    assert run_track(video, "--config", tmp_path / "first" / "config.yaml") == rows


def test_avi_with_b_frames_keeps_every_frame_on_time(run_track, cases, read_rows, tmp_path):
    rows = run_track(cases / "b_frames.avi")
    assert [float(row["time_s"]) for row in rows] == pytest.approx(np.arange(60) / 30, abs=1e-6)
    assert (np.diff([float(row["u_px"]) for row in rows]) > 0).all()
    assert int(read_rows(tmp_path / "out" / "trials.csv")[0]["times_reordered"]) > 0


def test_stream_without_timestamps_needs_fps(run_track, refused, cases):
    assert "--set fps=" in refused("track", cases / "raw.mjpeg")
    rows = run_track(cases / "raw.mjpeg", "--set", "fps=30")
    assert [float(row["time_s"]) for row in rows] == pytest.approx(np.arange(60) / 30, abs=1e-6)


def test_truncated_video_is_tracked_with_warning(run_track, video, tmp_path, capsys):
    (tmp_path / "half.mp4").write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    assert 9 <= len(run_track(tmp_path / "half.mp4")) < 60
    assert "truncated after" in capsys.readouterr().err


def test_directory_with_mixed_sizes_and_invalid_files(
    run_track, read_rows, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "=1+1").mkdir()
    tag = np.kron(get_tag_image(5), np.ones((6, 6), np.uint8))
    cv2.imwrite("=1+1/shot2.png", np.hstack([tag, tag]))
    cv2.imwrite("=1+1/shot10.PNG", np.pad(tag, 101, "edge"))
    cv2.imwrite("=1+1/shot11.png", np.zeros((3, 3), np.uint8))
    (tmp_path / "=1+1" / "shot3.jpg").write_text("not an image")
    (tmp_path / "=1+1" / "notes.txt").write_text("not an image")
    assert [list(row.values()) for row in run_track("=1+1", "--video")] == [
        ["0", "./=1+1/shot2.png", "", "5", "29.500", "29.500"],
        ["0", "./=1+1/shot2.png", "", "5", "89.500", "29.500"],
        ["2", "./=1+1/shot10.PNG", "", "5", "130.500", "130.500"],
    ]
    file_rows = read_rows(tmp_path / "out" / "trials.csv")
    counts = [(row["frames_measured"], row["detections"]) for row in file_rows]
    assert counts == [("1", "2"), ("0", "0"), ("1", "1"), ("1", "0")]
    assert "shot3.jpg, frame 1: unreadable frame" in capsys.readouterr().err


@pytest.mark.parametrize("bit_depth", [10, 12, 16])
def test_16_bit_image_is_scaled_by_its_significant_bits(run_track, tmp_path, bit_depth):
    tag = np.kron(get_tag_image(5) > 0, np.ones((6, 6), np.uint16)) * 2 ** (bit_depth - 1) + 20
    cv2.imwrite(str(tmp_path / "mono16.png"), tag)
    assert [row["id"] for row in run_track(tmp_path / "mono16.png")] == ["5"]
    message = SimpleNamespace(encoding="mono16", height=60, width=60, step=120, is_bigendian=1)
    message.data = tag.astype(">u2").tobytes()
    assert np.ptp(decode_image_message(message)) == 128


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_tiff_pages_except_thumbnails_are_frames(run_track, tmp_path, dtype):
    pages = [np.kron(get_tag_image(tag_id), np.ones((6, 6), dtype)) for tag_id in (5, 6, 7)]
    cv2.imwritemulti(str(tmp_path / "stack.tif"), [*pages, pages[0][::2, ::2]])
    rows = run_track(tmp_path / "stack.tif", "--set", "fps=0.5")
    assert [(float(row["time_s"]), row["id"]) for row in rows] == [(0, "5"), (2, "6"), (4, "7")]


def test_real_photographs_match_ground_truth_ids(run_track, data):
    directory = data / "tags" / "mapping"
    lines = [line.split() for line in (directory / "groundtruth.txt").read_text().splitlines()]
    expected = {(str(directory / line[0]), tag_id) for line in lines for tag_id in line[1:]}
    detected = {(row["source"], row["id"]) for row in run_track(directory)}
    assert detected <= expected
    assert len(detected) >= 0.95 * len(expected)


def test_track_bag_applies_new_calibration(tracker_setup, renderer, get_poses, tmp_path):
    jpeg = cv2.imencode(".jpg", renderer.render(get_poses(0)))[1].ravel()
    write_jpeg_bag(tmp_path / "bag", [5, 6, 7, 3, 4, 5], [jpeg, jpeg[:9], *[jpeg] * 4])
    pose = tracker_setup.pose
    shifted_pose = CameraPose(tuple(pose.origin + np.array([1, 0, 0])), pose.orientation)
    shifted_setup = dataclasses.replace(tracker_setup, pose=shifted_pose)
    signals, warnings = track_bag(tmp_path / "bag", shifted_setup)
    assert signals["/load/pose"].time.tolist() == [4, 5, 7]
    assert signals["/load/pose"].values[0] == pytest.approx([0.6, 0.2, 0, 0], abs=0.005)
    assert "unreadable" in warnings[0]
    assert "timestamp decreased" in warnings[1]


def test_repeated_frame_error_is_reported_once(tracker_setup, renderer, get_poses, tmp_path):
    jpeg = cv2.imencode(".jpg", renderer.render(get_poses(0)))[1].ravel()
    write_jpeg_bag(tmp_path / "bag", [9, 8, 7, 6], [jpeg] * 4)
    _, (warning,) = track_bag(tmp_path / "bag", tracker_setup)
    assert warning.endswith("from 9.000 to 8.000 s (repeated in 2 more frames)")


def test_unplugged_camera_fails_and_keeps_detections(run_track, install_webcam, capsys):
    device = install_webcam(on_fifth_frame=EmulatedWebcam.disconnect)
    assert len(run_track(device, status=1)) == 15
    assert f"after 5 frames: {device} was unplugged" in capsys.readouterr().err


def test_live_detections_are_kept_after_sighup_and_full_disk(
    run_track, install_webcam, monkeypatch
):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    device = install_webcam(on_fifth_frame=lambda _: signal.raise_signal(signal.SIGHUP))
    monkeypatch.setattr(WRITE_REPORT, raise_disk_full)
    previous_handler = signal.signal(
        signal.SIGHUP, lambda *_: pytest.fail("SIGHUP was not handled")
    )
    try:
        assert len(run_track(device, status=1, with_report=True)) == 15
    finally:
        signal.signal(signal.SIGHUP, previous_handler)


def test_invalid_source_is_rejected(refused, renderer, get_poses, config_path, tmp_path):
    frame = renderer.render(get_poses(0))
    cv2.imwrite(str(tmp_path / "flipped.png"), frame[:, ::-1])
    cv2.imwrite(str(tmp_path / "small.png"), frame[::2, ::2])
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "empty").mkdir()
    cv2.imwrite(str(tmp_path / "wide.png"), np.zeros((20, 40_000), np.uint8))
    assert "over the limit" in refused("track", tmp_path / "wide.png")
    assert "mirrored" in refused("track", tmp_path / "flipped.png")
    assert "320 x 240" in refused("track", tmp_path / "small.png", "--config", config_path)
    assert "not a video" in refused("track", tmp_path / "text.mp4")
    assert "no images" in refused("track", tmp_path / "empty")
    assert "no such file" in refused("track", tmp_path / "absent")


def test_error_for_bag_without_images_lists_topics(refused, tmp_path):
    writer = BagWriter(tmp_path / "bag")
    writer.add_topic("/load/pose", "geometry_msgs/msg/PoseStamped")
    writer.close()
    assert "its topics are /load/pose" in refused("track", tmp_path / "bag")


@pytest.mark.parametrize(
    ("encoding", "pixel", "expected_grey"),
    [
        ("mono8", [90], 90),
        ("mono16", [1, 90], 90),
        ("rgb8", [255, 0, 0], 76),
        ("bgra8", [255, 0, 0, 255], 29),
        ("yuv422", [128, 90], 90),
        ("yuv422_yuy2", [90, 128], 90),
        ("bayer_rggb8", [90], 90),
    ],
)
def test_raw_image_with_row_padding_is_decoded(encoding, pixel, expected_grey):
    row = bytes(pixel * 6 + [0] * 4)
    message = SimpleNamespace(
        encoding=encoding, height=4, width=6, step=len(row), is_bigendian=0, data=row * 4
    )
    assert decode_image_message(message).tolist() == [[expected_grey] * 6] * 4
    message.data = row * 3
    with pytest.raises(InputError, match="unreadable"):
        decode_image_message(message)


def test_decimated_stream_is_bounded_and_evenly_spaced():
    decimator = StreamDecimator(10)
    for item in range(1000):
        decimator.add_item(item)
    assert decimator.items == list(range(0, 1000, 128))
