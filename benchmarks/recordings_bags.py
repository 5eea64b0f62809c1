"""Time to analyse and export a one-hour bag, compared with rosbags, and memory for a 2 GB bag.

The bags are half a minute of a real four-robot towing run, repeated along the track. They are
written in chunks of 0.4 s, as the recorder writes them in real time.
"""

import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from ethobot_core.bags import Bag, BagWriter, get_standard_typestore, read_signals
from ethobot_core.bags.image_compression import COMPRESSED_IMAGE_TYPE

RUN_DURATION_S = 30
FLUSH_PERIOD_NS = 400_000_000
POSE_X_OFFSET = 20
"""The byte offset of x in a serialized pose with the frame ID `map`."""
ROSBAGS_SCRIPT = """
import sys, pathlib, rosbags.highlevel
with rosbags.highlevel.AnyReader([pathlib.Path(sys.argv[1])]) as reader:
    for connection, _, data in reader.messages():
        reader.deserialize(data, connection.msgtype)
"""


def measure_process(*arguments):
    """Return the wall time (s), CPU time (s) and peak memory (MB) of a Python process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def make_camera_frame():
    """Return a 720p JPEG about as large as that of a noisy camera."""
    pixels = np.random.default_rng(0).normal(128, 2.5, (720, 1280)).astype(np.uint8)
    types = get_standard_typestore().types
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), "camera")
    jpeg = np.ravel(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1])
    return types[COMPRESSED_IMAGE_TYPE](header, "jpeg", jpeg)


def write_repeated_bag(source, directory, duration_s, frame=None):
    """Repeat the bag `source` for `duration_s`, and return the message count."""
    messages = [
        (batch.topics[topic_id].name, int(batch.log_times[row]), batch.get_message_bytes(row))
        for batch in Bag(source).read_batches()
        for row, topic_id in enumerate(batch.topic_ids.tolist())
        if batch.log_times[row] < RUN_DURATION_S * 10**9
    ]
    distance = np.ptp(read_signals(source, {})["/load/pose"].values[:, 0])
    writer, last_flush_ns = BagWriter(directory), 0
    for topic, ros_type in Bag(source).topics.items():
        writer.add_topic(topic, ros_type)
    writer.add_topic("/camera/image_raw/compressed", COMPRESSED_IMAGE_TYPE)
    for repetition in range(duration_s // RUN_DURATION_S):
        for topic, time_ns, data in messages:
            time_ns, data = time_ns + repetition * RUN_DURATION_S * 10**9, bytearray(data)
            struct.pack_into("<i", data, 4, time_ns // 10**9)
            if topic.endswith("/pose"):
                (x,) = struct.unpack_from("<d", data, POSE_X_OFFSET)
                struct.pack_into("<d", data, POSE_X_OFFSET, x + repetition * distance)
            writer.write(topic, time_ns, data)
            if frame and topic == "/load/pose":
                frame.data = (
                    np.random.default_rng(time_ns).permutation(256).astype("u1")[frame.data]
                )
                data = get_standard_typestore().serialize_cdr(frame, COMPRESSED_IMAGE_TYPE)
                writer.write("/camera/image_raw/compressed", time_ns, data)
            if time_ns >= last_flush_ns + FLUSH_PERIOD_NS:
                writer.flush()
                last_flush_ns = time_ns
    writer.close()
    assert not writer.failure and not writer.dropped
    return len(messages) * (duration_s // RUN_DURATION_S)


def get_size_mb(directory):
    return sum(file.stat().st_size for file in directory.iterdir()) / 1e6


def main(workspace):
    ethobot = "-m", "ethobot"
    measure_process(
        *ethobot, "run", "towing", "--set", f"duration={RUN_DURATION_S}", "--out", workspace / "run"
    )
    count = write_repeated_bag(workspace / "run", workspace / "hour", 3600)
    print(f"One hour: {count} messages, {get_size_mb(workspace / 'hour'):.0f} MB")
    baseline = measure_process("-c", ROSBAGS_SCRIPT, workspace / "hour")
    timings = {
        "rosbags, deserialising only": baseline,
        "analyze, with report": measure_process(
            *ethobot, "analyze", "towing", workspace / "hour", "--out", workspace / "a"
        ),
        "export, every topic": measure_process(
            *ethobot, "export", workspace / "hour", "--out", workspace / "e"
        ),
    }
    for name, (wall, cpu, peak) in timings.items():
        print(f"  {name:28} {wall:5.1f} s, {cpu:5.1f} CPU-s, {peak:4.0f} MB; ", end="")
        print(f"{cpu / baseline[1]:.2f} of rosbags' CPU time")
    frame = make_camera_frame()
    duration_s = RUN_DURATION_S * (1 + int(2.1e9 / (20 * len(frame.data) * RUN_DURATION_S)))
    write_repeated_bag(workspace / "run", workspace / "images", duration_s, frame)
    wall, cpu, peak = measure_process(
        *ethobot, "analyze", "towing", workspace / "images", "--out", workspace / "b"
    )
    print(f"{duration_s} s with images, {get_size_mb(workspace / 'images'):.0f} MB")
    print(f"  {'analyze, with report':28} {wall:5.1f} s, {cpu:5.1f} CPU-s, {peak:4.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
