"""Output of `BagWriter` after a close, a crash and a full disk, checked with rosbags and mcap."""

import errno
import os
import shutil
import struct
import time
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

from ethobot_core.bags import (
    Bag,
    BagWriter,
    check_disk_space,
    get_standard_typestore,
    image_compression,
    writer,
)
from ethobot_core.errors import InputError, RunError
from ethobot_core.ros.domain import isolate_domain

INT64_TYPE = "std_msgs/msg/Int64"
TYPESTORE = get_standard_typestore()


def serialize_int64(value):
    return b"\0\1\0\0" + struct.pack("<q", value)


@pytest.fixture
def bag(tmp_path):
    bag = BagWriter(tmp_path / "bag")
    bag.add_topic("/count", INT64_TYPE)
    bag.add_topic("/silent", "geometry_msgs/msg/PoseStamped")
    return bag


def write_values(bag, values):
    for value in values:
        bag.write("/count", value * 1000, serialize_int64(value))
    bag.flush()


def read_with_all_readers(directory):
    """Return the values on /count, asserting that rosbags, mcap and `Bag` agree."""
    with AnyReader([directory]) as reader:
        values = [
            reader.deserialize(data, connection.msgtype).data
            for connection, _, data in reader.messages()
        ]
    with (directory / "bag_0.mcap").open("rb") as file:
        messages = make_reader(file, validate_crcs=True).iter_messages()
        assert [message.data for *_, message in messages] == list(map(serialize_int64, values))
    assert [message.data for *_, message in Bag(directory).messages(["/count"])] == values
    return values


def test_closed_bag_follows_rosbag2_metadata_and_ros2_profile(bag, tmp_path):
    write_values(bag, range(5, 50))
    bag.close()
    assert read_with_all_readers(tmp_path / "bag") == list(range(5, 50))
    text = (tmp_path / "bag/metadata.yaml").read_text()
    metadata = yaml.safe_load(text)["rosbag2_bagfile_information"]
    # The fields that rosbag2_storage/yaml.hpp decodes for version 8.
    extent = {
        "duration": {"nanoseconds": 44_000},
        "starting_time": {"nanoseconds_since_epoch": 5000},
        "message_count": 45,
    }
    assert metadata | {"topics_with_message_count": None} == {
        "version": 8,
        "storage_identifier": "mcap",
        **extent,
        "topics_with_message_count": None,
        "compression_format": "",
        "compression_mode": "",
        "relative_file_paths": ["bag_0.mcap"],
        "files": [{"path": "bag_0.mcap", **extent}],
        "custom_data": {"ethobot_format": "1"},
        "ros_distro": "jazzy",
    }
    assert metadata["topics_with_message_count"][0] == {
        "topic_metadata": {
            "name": "/count",
            "type": INT64_TYPE,
            "serialization_format": "cdr",
            "offered_qos_profiles": "",
            "type_description_hash": TYPESTORE.hash_rihs01(INT64_TYPE),
        },
        "message_count": 45,
    }
    with (tmp_path / "bag/bag_0.mcap").open("rb") as file:
        reader = make_reader(file)
        summary = reader.get_summary()
        assert reader.get_header().profile == "ros2"
        assert (
            yaml.safe_load(next(reader.iter_metadata()).metadata["serialized_metadata"]) == metadata
        )
    assert {schema.encoding for schema in summary.schemas.values()} == {"ros2msg"}
    assert b"MSG: geometry_msgs/Quaternion" in summary.schemas[2].data
    assert all("offered_qos_profiles" in channel.metadata for channel in summary.channels.values())
    assert all(chunk.message_index_offsets for chunk in summary.chunk_indexes)


def test_unclosed_bag_is_readable_and_reported_as_truncated(bag, tmp_path):
    write_values(bag, range(10))
    write_values(bag, range(10, 20))
    snapshot = shutil.copytree(tmp_path / "bag", tmp_path / "left")
    bag.close()
    assert read_with_all_readers(snapshot) == list(range(20))
    unclosed_bag = Bag(snapshot)
    assert unclosed_bag.topics and "truncated" in unclosed_bag.warnings[0]


def test_write_error_stops_recording_and_leaves_a_valid_bag(bag, tmp_path, monkeypatch):
    write_values(bag, range(10))
    size_limit, real_pwrite = (tmp_path / "bag/bag_0.mcap").stat().st_size + 100, os.pwrite

    def pwrite(descriptor, data, offset):
        if offset >= size_limit:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_pwrite(descriptor, data[: size_limit - offset], offset)

    monkeypatch.setattr(os, "pwrite", pwrite)
    write_values(bag, range(10, 1000))
    with pytest.raises(RunError, match="No space left on device"):
        bag.raise_if_failed()
    bag.close()
    assert read_with_all_readers(tmp_path / "bag") == list(range(10))


def test_recording_stops_at_the_disk_space_reserve(bag, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10_000_000))
    with pytest.raises(RunError, match="needs about 1100 MB, and the disk has 10 MB"):
        check_disk_space(tmp_path / "new/run", 1e9)
    write_values(bag, range(10))
    assert "the disk is full" in bag.failure
    bag.close()
    values = read_with_all_readers(tmp_path / "bag")
    assert values == list(range(len(values)))


def test_open_bag_and_its_directory_are_synced_to_disk(tmp_path, monkeypatch):
    synced_sizes, fsync = {}, os.fsync

    def record_fsync(descriptor):
        status = os.fstat(descriptor)
        fsync(descriptor)
        synced_sizes[status.st_ino] = status.st_size

    monkeypatch.setattr(os, "fsync", record_fsync)
    bag = BagWriter(tmp_path / "bag")
    bag.add_topic("/count", INT64_TYPE)
    write_values(bag, range(3))
    file, deadline = (tmp_path / "bag/bag_0.mcap").stat(), time.monotonic() + 10
    while synced_sizes.get(file.st_ino) != file.st_size or len(synced_sizes) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert (tmp_path / "bag").stat().st_ino in synced_sizes
    bag.close()


def test_queue_overflow_is_counted(bag, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MAX_QUEUED_BYTES", 100)
    with bag._flush_lock:
        for value in range(30):
            bag.write("/count", value, serialize_int64(value))
    bag.close()
    assert read_with_all_readers(tmp_path / "bag") == list(range(9))
    assert "dropped messages: 21 on /count" in Bag(tmp_path / "bag").warnings[0]


def test_newer_bag_format_is_rejected(bag, tmp_path):
    bag.custom_data["ethobot_format"] = "2"
    bag.close()
    with pytest.raises(InputError, match="format 2 is unknown"):
        Bag(tmp_path / "bag")


def test_recorder_compresses_images_and_counts_dropped_messages(tmp_path):
    rclpy = pytest.importorskip("rclpy")
    from sensor_msgs.msg import Image
    from std_msgs.msg import Int64

    from ethobot_core.ros.bag_recorder import BagRecorder
    from ethobot_core.ros.namespaced_node import NamespacedNode

    red = np.zeros((48, 70, 3), np.uint8)
    red[:, :64, 0] = np.linspace(100, 250, 64)
    frame = Image(height=48, width=64, step=210, encoding="rgb8", data=red.tobytes())
    frame.header.stamp.sec = 7
    depth = Image(height=2, width=2, step=4, encoding="16UC1", data=bytes(range(8)))
    with isolate_domain(None):
        context = rclpy.Context()
        rclpy.init(context=context, signal_handler_options=rclpy.SignalHandlerOptions.NO)
        node = NamespacedNode("/recorder", context)
        executor = rclpy.executors.SingleThreadedExecutor(context=context)
        executor.add_node(node)
        message_types = {
            "/camera": Image,
            "/depth": Image,
            "/count": Int64,
            "/tracker/annotated": Image,
        }
        publishers = {
            topic: node.create_publisher(message_type, topic, 10)
            for topic, message_type in message_types.items()
        }
        recorder, received = BagRecorder(node, tmp_path / "bag"), []
        recorder.open()

        def spin_until(is_done):
            deadline = time.monotonic() + 60
            while not is_done() and time.monotonic() < deadline:
                recorder.subscribe_new_topics(make_callback)
                executor.spin_once(0.01)

        def make_callback(topic, _):
            return lambda data, _: (recorder.write(topic, 1, data), received.append((topic, data)))

        spin_until(
            lambda: all(
                publisher.get_subscription_count() for publisher in list(publishers.values())[:3]
            )
        )
        for topic, message in (("/camera", frame), ("/depth", depth), ("/count", Int64(data=0))):
            publishers[topic].publish(message)
            spin_until(lambda topic=topic: topic in dict(received))
        for value in range(1, 1000):
            publishers["/count"].publish(Int64(data=value))
        spin_until(lambda: received[-1] == ("/count", serialize_int64(999)))
        recorder.close()
        executor.shutdown()
        node.destroy_node()
        context.shutdown()
    bag = Bag(tmp_path / "bag")
    assert bag.topics["/camera/compressed"] == image_compression.COMPRESSED_IMAGE_TYPE
    assert not {"/camera", "/tracker/annotated"} & set(bag.topics)
    ((*_, compressed),) = bag.messages(["/camera/compressed"])
    pixels = cv2.imdecode(compressed.data, cv2.IMREAD_COLOR)[..., ::-1]
    assert compressed.header.stamp.sec == 7 and np.abs(pixels - red[:, :64].astype(int)).mean() < 2
    assert [message.data.tolist() for *_, message in bag.messages(["/depth"])] == [list(range(8))]
    assert 0 < recorder.dropped["/count"] == 1000 - len(list(bag.messages(["/count"])))
