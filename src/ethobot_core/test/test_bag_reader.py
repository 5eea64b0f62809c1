"""Reading of intact and corrupt third-party bags, compared with rosbags and mcap."""

import io
import math
import shutil
import sqlite3
import struct

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from ethobot_core.bags import Bag, BagWriter, get_standard_typestore, is_bag, read_signals
from ethobot_core.bags.batch import batch_messages
from ethobot_core.bags.cdr_columns import read_columns
from ethobot_core.bags.message_definitions import Topic
from ethobot_core.bags.reader import parse_remaps
from ethobot_core.errors import InputError
from ethobot_core.graph import Channel
from ethobot_core.messages import POSE, TWIST, MessageCodec

TYPESTORE = get_standard_typestore()
POSE_TYPE = "geometry_msgs/msg/PoseStamped"
JOINT_STATE_TYPE = "sensor_msgs/msg/JointState"
CHANNELS = {"/load/pose": Channel("/load/pose", POSE)}
START_TIME_NS = 1_700_000_000 * 10**9
POSE_COUNT = 40


def make_message(store, name, *fields):
    return store.types[name.replace("/", "/msg/")](*fields)


def make_header(time_ns, frame="map", store=TYPESTORE):
    stamp = make_message(store, "builtin_interfaces/Time", *divmod(time_ns, 10**9))
    ros1_sequence = [] if store is TYPESTORE else [0]
    return make_message(store, "std_msgs/Header", *ros1_sequence, stamp, frame)


def make_pose(index, time_ns, frame="map", store=TYPESTORE):
    orientation = make_message(
        store, "geometry_msgs/Quaternion", 0, 0, math.sin(0.01 * index), math.cos(0.01 * index)
    )
    pose = make_message(
        store,
        "geometry_msgs/Pose",
        make_message(store, "geometry_msgs/Point", index, -index, 0),
        orientation,
    )
    return make_message(
        store, "geometry_msgs/PoseStamped", make_header(time_ns, frame, store), pose
    )


def serialize_cdr(message, **options):
    return bytes(TYPESTORE.serialize_cdr(message, message.__msgtype__, **options))


def generate_poses(store=TYPESTORE):
    """Yield (log time, pose), with frame IDs of varying length to vary the field offsets."""
    for index in range(POSE_COUNT):
        time_ns = START_TIME_NS + index * 50_000_000
        yield time_ns + 3_000_000, make_pose(index, time_ns, "m" * (index % 11), store)


def write_rosbag2(path, storage="MCAP", mode="NONE", topic="/load/pose"):
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection(topic, POSE_TYPE, typestore=TYPESTORE)
        for time_ns, message in generate_poses():
            writer.write(connection, time_ns, serialize_cdr(message))
    return path


def assert_expected_poses(bag):
    time, values = read_signals(bag, CHANNELS)["/load/pose"]
    index = np.arange(POSE_COUNT)
    np.testing.assert_allclose(time, index / 20, atol=1e-12)
    np.testing.assert_allclose(values, np.c_[index, -index, 0 * index, 0.02 * index], atol=1e-12)


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize("mode", ["NONE", "FILE", "MESSAGE"])
def test_rosbag2_reads_with_or_without_metadata_and_as_a_single_file(tmp_path, storage, mode):
    if storage == "MCAP":
        directory = write_rosbag2(tmp_path / "odd name?#", storage, mode)
    else:
        directory = write_rosbag2(tmp_path / "bag", storage, mode).rename(tmp_path / "a?b#c")
    assert_expected_poses(directory)
    (directory / "metadata.yaml").unlink()
    assert_expected_poses(directory)
    assert_expected_poses(next(directory.iterdir()))


@pytest.mark.parametrize("compression", [None, "BZ2", "LZ4"])
def test_ros1_bag_is_read(tmp_path, compression):
    noetic = get_typestore(Stores.ROS1_NOETIC)
    writer = rosbag1.Writer(tmp_path / "old.bag")
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    with writer:
        connection = writer.add_connection("load/pose", POSE_TYPE, typestore=noetic)
        for time_ns, message in generate_poses(noetic):
            writer.write(connection, time_ns, noetic.serialize_ros1(message, POSE_TYPE))
    assert_expected_poses(tmp_path / "old.bag")
    assert [m.pose.position.x for *_, m in Bag(writer.path).messages(["/load/pose"])][-1] == 39


@pytest.mark.parametrize(
    "options",
    [{"compression": CompressionType.LZ4}, {"use_chunking": False}, {"enable_crcs": False}],
)
def test_mcap_variants_and_big_endian_messages_are_read(tmp_path, options):
    writer = McapWriter(str(tmp_path / "x.MCAP"), chunk_size=500, **options)
    writer.start("ros2")
    schema = writer.register_schema(POSE_TYPE, "ros2msg", b"")
    channel = writer.register_channel("/load/pose", "cdr", schema)
    for index, (time_ns, message) in reversed(list(enumerate(generate_poses()))):
        writer.add_message(
            channel, time_ns, serialize_cdr(message, little_endian=index % 2 == 0), time_ns
        )
    writer.finish()
    assert_expected_poses(tmp_path / "x.MCAP")


def test_sqlite_write_ahead_log_is_read_without_modifying_the_bag(tmp_path):
    live = write_rosbag2(tmp_path / "live", "SQLITE3") / "live.db3"
    database = sqlite3.connect(live, isolation_level=None)
    rows = database.execute("SELECT * FROM messages WHERE id > 10").fetchall()
    database.execute("DELETE FROM messages WHERE id > 10")
    database.execute("PRAGMA journal_mode=WAL")
    database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
    snapshot = shutil.copytree(live.parent, tmp_path / "killed")
    database.close()
    before = {file: file.read_bytes() for file in snapshot.iterdir()}
    assert_expected_poses(snapshot)
    assert before == {file: file.read_bytes() for file in snapshot.iterdir()}


@pytest.mark.parametrize(
    ("name", "count"),
    [("talker_mcap", 20), ("talker_sqlite3", 20), ("split_mcap", 6074), ("no_metadata_mcap", 3177)],
)
def test_ros2_recorder_bags_are_read_completely(data, name, count):
    bag = Bag(data / "bags" / name)
    actual = [
        batch.get_message_bytes(row)
        for batch in bag.read_batches()
        for row in range(len(batch.topic_ids))
    ]
    assert len(actual) == count and is_bag(bag.path) and not bag.warnings
    if "mcap" in name:
        readers = (make_reader(io.BytesIO(f.read_bytes())) for f in bag.path.glob("*.mcap"))
        assert sorted(actual) == sorted(
            m.data for reader in readers for *_, m in reader.iter_messages()
        )


def test_missing_file_of_split_bag_is_reported(data, tmp_path):
    directory = shutil.copytree(data / "bags/split_mcap", tmp_path / "split")
    directory.chmod(0o755)
    (directory / "wbag_2.mcap").unlink()
    bag = Bag(directory)
    assert len(bag.topics) == 8
    assert "wbag_2.mcap of this split bag is missing" in bag.warnings[0]


def test_split_bag_is_read_after_a_corrupt_first_file(tmp_path):
    write_rosbag2(tmp_path / "bag")
    next((tmp_path / "bag").glob("*.mcap")).rename(tmp_path / "bag/bag_1.mcap")
    (tmp_path / "bag/bag_0.mcap").write_bytes(bytes(100))
    bag = Bag(tmp_path / "bag")
    assert len(read_signals(bag, CHANNELS)["/load/pose"].time) == POSE_COUNT
    assert "bag_0.mcap" in bag.warnings[0]


def test_missing_pose_error_lists_topics_and_remap_resolves_it(tmp_path):
    directory = write_rosbag2(tmp_path / "lab", topic="/vicon/bar")
    with pytest.raises(InputError, match=r"(?s)/load/pose.*/vicon/bar \(PoseStamped\).*--remap"):
        read_signals(directory, CHANNELS)
    assert_expected_poses(Bag(directory, parse_remaps(["vicon/bar:=/load/pose"])))


def test_transform_adapts_to_pose_and_unstamped_twist_uses_log_time(tmp_path):
    writer = BagWriter(tmp_path / "bag")
    writer.add_topic("/load/pose", "geometry_msgs/msg/TransformStamped")
    writer.add_topic("/cmd_vel", "geometry_msgs/msg/Twist")
    for time_ns, message in generate_poses():
        vector = make_message(
            TYPESTORE, "geometry_msgs/Vector3", message.pose.position.x, message.pose.position.y, 0
        )
        transform = make_message(
            TYPESTORE, "geometry_msgs/Transform", vector, message.pose.orientation
        )
        stamped = make_message(
            TYPESTORE, "geometry_msgs/TransformStamped", message.header, "load", transform
        )
        writer.write("/load/pose", time_ns, serialize_cdr(stamped))
        writer.write(
            "/cmd_vel",
            time_ns,
            serialize_cdr(make_message(TYPESTORE, "geometry_msgs/Twist", vector, vector)),
        )
    writer.close()
    assert_expected_poses(tmp_path / "bag")
    twist = read_signals(tmp_path / "bag", {"/cmd_vel": Channel("/cmd_vel", TWIST)})["/cmd_vel"]
    np.testing.assert_allclose(twist.time * 20, twist.values[:, 0], atol=1e-9)


def test_scalar_only_codec_is_supported(tmp_path):
    class RangeCodec(MessageCodec):
        ros_type, names, encode = POSE_TYPE, ("range",), None

        def decode(self, message):
            return [math.hypot(message.pose.position.x, message.pose.position.y)]

    channels = {"/load/pose": Channel("/load/pose", RangeCodec())}
    values = read_signals(write_rosbag2(tmp_path / "bag"), channels)["/load/pose"].values
    np.testing.assert_allclose(values[:, 0], np.arange(POSE_COUNT) * math.sqrt(2))


@pytest.fixture(scope="module")
def chunked_bag(tmp_path_factory):
    """The bytes of a bag with 60 chunks of 5 poses, and each chunk's end offset from mcap."""
    directory = tmp_path_factory.mktemp("chunked") / "bag"
    writer = BagWriter(directory)
    writer._stop_event.set()  # Disable periodic flushing.
    writer.add_topic("/load/pose", POSE_TYPE)
    for index in range(300):
        writer.write("/load/pose", index * 10**7, serialize_cdr(make_pose(index, index * 10**7)))
        if index % 5 == 4:
            writer.flush()
    writer.close()
    content = (directory / "bag_0.mcap").read_bytes()
    chunks = make_reader(io.BytesIO(content)).get_summary().chunk_indexes
    assert len(chunks) == 60
    return content, np.array([chunk.chunk_start_offset + chunk.chunk_length for chunk in chunks])


def test_truncated_bag_is_read_up_to_last_complete_chunk(chunked_bag, tmp_path):
    content, chunk_ends = chunked_bag
    sizes = np.random.default_rng(9).integers(len(content), size=100)
    for size in (
        *sizes,
        0,
        5,
        chunk_ends[0] - 1,
        chunk_ends[7],
        chunk_ends[7] - 1,
        len(content) - 1,
    ):
        (tmp_path / "partial.mcap").write_bytes(content[:size])
        bag, chunk_count = Bag(tmp_path / "partial.mcap"), int(np.sum(chunk_ends <= size))
        if not chunk_count:
            with pytest.raises(InputError, match=r"partial\.mcap.*truncated"):
                read_signals(bag, CHANNELS)
            continue
        x = read_signals(bag, CHANNELS)["/load/pose"].values[:, 0]
        assert x.tolist() == list(range(5 * chunk_count))
        assert f"last complete chunk ({chunk_count} chunks)" in bag.warnings[0]


def test_truncated_zstd_file_yields_complete_chunks(chunked_bag, tmp_path):
    content, chunk_ends = chunked_bag
    compressor = zstandard.ZstdCompressor().compressobj()
    compressed = compressor.compress(content[: chunk_ends[9] + 30]) + compressor.flush(
        zstandard.COMPRESSOBJ_FLUSH_BLOCK
    )
    (tmp_path / "partial.mcap.zstd").write_bytes(compressed)
    assert len(read_signals(tmp_path / "partial.mcap.zstd", CHANNELS)["/load/pose"].time) == 50


def test_corrupt_chunk_is_skipped_with_a_warning(chunked_bag, tmp_path):
    content = bytearray(chunked_bag[0])
    content[chunked_bag[1][20] - 9] ^= 1
    (tmp_path / "bad.mcap").write_bytes(content)
    bag = Bag(tmp_path / "bad.mcap")
    x = read_signals(bag, CHANNELS)["/load/pose"].values[:, 0]
    assert x.tolist() == [*range(100), *range(105, 300)]
    assert "1 corrupt chunk" in bag.warnings[0]


@pytest.mark.parametrize("bit", range(8))
def test_corrupt_chunk_opcode_is_reported(chunked_bag, tmp_path, bit):
    content = bytearray(chunked_bag[0])
    chunk = make_reader(io.BytesIO(content)).get_summary().chunk_indexes[20]
    content[chunk.chunk_start_offset] ^= 1 << bit
    (tmp_path / "bad.mcap").write_bytes(content)
    bag = Bag(tmp_path / "bad.mcap")
    assert len(read_signals(bag, CHANNELS)["/load/pose"].time) < 300
    assert bag.warnings


@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(1, 255)), min_size=1, max_size=4))
def test_bit_flips_cause_no_wrong_pose_or_silent_loss(chunked_bag, tmp_path, flips):
    content = bytearray(chunked_bag[0])
    for offset, bits in flips:
        content[offset % chunked_bag[1][-1]] ^= bits
    (tmp_path / "bad.mcap").write_bytes(content)
    bag = Bag(tmp_path / "bad.mcap")
    try:
        time, values = read_signals(bag, CHANNELS)["/load/pose"]
    except InputError as error:
        assert "bad.mcap" in str(error)
    else:
        np.testing.assert_allclose(values[:, 0], time * 100, atol=1e-9)
        assert len(time) == 300 or bag.warnings


FLOAT_ARRAYS = st.lists(st.floats(allow_nan=False), max_size=3).map(np.array)
NAMES = st.text("aé,", max_size=5)


@given(
    st.lists(
        st.tuples(NAMES, st.lists(NAMES, max_size=3), FLOAT_ARRAYS, FLOAT_ARRAYS, FLOAT_ARRAYS),
        min_size=1,
    )
)
def test_columns_match_messages_serialized_by_rosbags(messages):
    topic = Topic(
        "/joints",
        JOINT_STATE_TYPE,
        "cdr",
        TYPESTORE.generate_msgdef(JOINT_STATE_TYPE, ros_version=2)[0],
    )
    data = [
        serialize_cdr(
            make_message(TYPESTORE, "sensor_msgs/JointState", make_header(row, frame), *rest)
        )
        for row, (frame, *rest) in enumerate(messages)
    ]
    batch = next(batch_messages({1: topic}, ((1, 0, message) for message in data)))
    decoded_rows = []
    for rows, columns in read_columns(batch, topic, np.arange(len(data))):
        for index, row in enumerate(rows):
            frame, names, position, _, effort = messages[row]
            assert (columns.header.frame_id[index].decode(), columns.name) == (frame, names)
            assert columns.header.stamp.nanosec[index] == row
            assert columns.position[:, index].tolist() == position.tolist()
            assert columns.effort[:, index].tolist() == effort.tolist()
            decoded_rows.append(row)
    assert sorted(decoded_rows) == list(range(len(data)))


@given(st.lists(st.binary(max_size=40), min_size=1))
def test_groups_partition_invalid_messages(payloads):
    topic = Topic("/joints", JOINT_STATE_TYPE, "cdr", "")
    data = [b"\0\1\0\0" + struct.pack("<iII", 1, 2, 0) + payload for payload in payloads] + payloads
    batch = next(batch_messages({1: topic}, ((1, 0, message) for message in data)))
    groups = read_columns(batch, topic, np.arange(len(data)))
    assert sorted(row for rows, _ in groups for row in rows) == list(range(len(data)))


@pytest.mark.parametrize("name", ["x.mcap", "x.db3", "x.bag", "x.mcap.zstd", "x.db3.zstd"])
@pytest.mark.parametrize("content", [b"", b"not a bag at all" * 100])
def test_invalid_storage_file_error_names_the_file(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_signals(tmp_path / name, CHANNELS)


def test_directory_is_a_bag_only_if_files_are_numbered_from_zero(tmp_path):
    for name in ("rat_1.mcap", "rat_2.mcap"):
        (tmp_path / name).touch()
    assert not is_bag(tmp_path)
    (tmp_path / "rat_0.mcap").touch()
    assert is_bag(tmp_path)
