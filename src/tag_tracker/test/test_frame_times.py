"""The repair of a video's timestamps."""

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ethobot_core.errors import InputError
from tag_tracker.body_tracker import FrameError
from tag_tracker.io.frame_sources import open_source
from tag_tracker.io.frame_times import FrameTimeRepairer, TimeFault

RATE_HZ = 32  # Its period is exact in binary.
TIMES = np.arange(90) / RATE_HZ
INDICES = st.integers(2, len(TIMES) - 20)


def repair_times(stamps):
    """Return the repaired times and the non-zero fault counts."""
    repairer = FrameTimeRepairer("video", RATE_HZ)
    times, indices = zip(*repairer.repair_times(zip(stamps, range(999), strict=False)), strict=True)
    assert indices == tuple(range(len(stamps)))
    return list(times), +repairer.fault_counts


def encode_video(path, codec, options, frame_count=20):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, RATE_HZ, options)
        stream.codec_context.width = stream.codec_context.height = 64
        for index in range(frame_count):
            image = np.full((64, 64), 20 + 11 * index, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "gray")))
        container.mux(stream.encode())


@given(st.lists(st.floats(0.01, 0.5), min_size=1, max_size=50))
def test_variable_frame_rate_is_unchanged(intervals):
    stamps = np.cumsum(intervals)
    assert repair_times(stamps) == (pytest.approx(stamps - stamps[0]), {})


@given(INDICES, st.permutations(range(16)))
def test_reordered_timestamps_are_sorted(start, order):
    stamps = TIMES.copy()
    stamps[start : start + 16] = stamps[start + np.array(order)]
    times, counts = repair_times(stamps)
    assert times == pytest.approx(TIMES)
    assert counts[TimeFault.REORDERED] == np.count_nonzero(stamps != TIMES)


@given(INDICES, st.floats(0.04, 1e5))
def test_backward_clock_step_is_removed(index, step_s):
    stamps = np.concatenate([TIMES[:index], TIMES[index:] - step_s])
    assert repair_times(stamps) == (pytest.approx(TIMES), {TimeFault.STEPPED: 1})


@given(INDICES, st.integers(1, 15), st.sampled_from([TimeFault.ABSENT, TimeFault.REPEATED]))
def test_absent_and_repeated_timestamps_are_replaced(index, count, fault):
    stamps = TIMES.tolist()
    stamps[index : index + count] = [
        None if fault is TimeFault.ABSENT else stamps[index - 1]
    ] * count
    assert repair_times(stamps) == (pytest.approx(TIMES), {fault: count})


@given(INDICES, st.sampled_from([-1000, 3, 1000]))
def test_single_outlier_is_replaced(index, error_s):
    stamps = TIMES.copy()
    stamps[index] += error_s
    assert repair_times(stamps) == (pytest.approx(TIMES), {TimeFault.STEPPED: 1})


def test_pause_is_kept_and_counted():
    stamps = np.concatenate([TIMES[:40], TIMES[40:] + 3])
    assert repair_times(stamps) == (pytest.approx(stamps), {TimeFault.GAP: 1})


@given(st.lists(st.none() | st.floats(-5, 5), min_size=1, max_size=30))
def test_times_always_increase(stamps):
    assert (np.diff(repair_times(stamps)[0]) > 0).all()


def test_long_run_of_undecodable_frames_is_not_refused():
    frames = [(0.0, "image"), *[(None, FrameError("corrupt"))] * 60, (2.0, "image")]
    times = [time for time, _ in FrameTimeRepairer("video", RATE_HZ).repair_times(frames)]
    assert times == [0, *[None] * 60, 2]


def test_constant_timestamps_are_refused():
    with pytest.raises(InputError, match="constant from frame 1; give the frame rate"):
        repair_times([0.0] * 60)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("video.avi", "libx264"),
        ("video.avi", "mpeg4"),
        ("video.mkv", "libx264"),
        ("video.ts", "libx264"),
        ("video.h264", "libx264"),
    ],
)
def test_b_frames_are_on_time_in_every_container(name, codec, tmp_path):
    encode_video(tmp_path / name, codec, {"bf": "3", "qmin": "2", "qmax": "4"})
    frames = list(open_source(str(tmp_path / name)).frames)
    assert [frame.time for frame in frames] == pytest.approx(TIMES[:20], abs=0.001)
    assert (np.diff([frame.pixels.mean() for frame in frames]) > 0).all()


def test_concatenated_recordings_continue_in_time(tmp_path):
    encode_video(tmp_path / "part.ts", "libx264", {})
    (tmp_path / "joined.ts").write_bytes(2 * (tmp_path / "part.ts").read_bytes())
    source = open_source(str(tmp_path / "joined.ts"))
    assert [frame.time for frame in source.frames] == pytest.approx(TIMES[:40], abs=0.001)
    assert +source.time_faults == {TimeFault.STEPPED: 1}
