"""`ethobot export` on bags of any message type."""

import json

import numpy as np
import pytest
from mcap.writer import Writer as McapWriter
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from ethobot.cli.main import main

WHISKER = "lab_msgs/msg/Whisker"
DEFINITION = """
string label
bool touching
float32[2] fixed
geometry_msgs/Point[] contacts
int16[] scan
uint8[] blob
std_msgs/Empty nothing
uint64 last
"""


@pytest.fixture
def export(tmp_path):
    def run_export(path, *options):
        assert main(["export", str(path), *options, "--out", str(tmp_path / "csv")]) == 0
        return tmp_path / "csv"

    return run_export


@pytest.fixture
def custom_bag(tmp_path):
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(get_types_from_msg(DEFINITION, WHISKER))
    types = store.types
    point, empty = types["geometry_msgs/msg/Point"], types["std_msgs/msg/Empty"]()
    jpeg = np.frombuffer(b"\xff\xd8\xff" + bytes(500), np.uint8)
    rows = [
        ("=SUM(A1)", True, [], [], []),
        ('two\nlines, "é"', False, [point(0.1, 2, 3), point(4, 5, 6)], range(300), jpeg),
        ("", True, [point(7, 8, 9)], [-1], [200]),
    ]
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](1, 2), "")
    joints = types["sensor_msgs/msg/JointState"]
    with Writer(tmp_path / "lab", version=8, storage_plugin=StoragePlugin.SQLITE3) as writer:

        def write_topic(topic, messages):
            connection = writer.add_connection(topic, messages[0].__msgtype__, typestore=store)
            for index, message in enumerate(messages):
                data = store.serialize_cdr(message, message.__msgtype__)
                writer.write(connection, 1_700_000_000_000_000_001 + index, data)

        whiskers = [
            types[WHISKER](
                label, touching, np.float32([0.5, np.nan]), contacts,
                np.array(scan, np.int16), np.array(blob, np.uint8), empty, 2**64 - 1,
            )
            for label, touching, contacts, scan, blob in rows
        ]  # fmt: skip
        write_topic("/rat/whisker", whiskers)
        write_topic("/../../rat/whisker", whiskers[:1])
        names = (["hip", "knee"], ["knee", "hip"])
        no_values = np.empty(0)
        write_topic(
            "/joints",
            [joints(header, order, np.array([1.0, 2]), no_values, no_values) for order in names],
        )
    return tmp_path / "lab"


def test_custom_message_type_exports_one_row_per_message(export, custom_bag, read_rows):
    output_directory = export(custom_bag)
    assert {path.name for path in output_directory.glob("*.csv")} == {
        "rat.whisker.csv",
        "rat.whisker_2.csv",
        "joints.csv",
    }
    first, second, third = rows = read_rows(output_directory / "rat.whisker.csv")
    assert [row["log_time_ns"] for row in rows] == [f"170000000000000000{n}" for n in (1, 2, 3)]
    assert [row["label"] for row in rows] == ["'=SUM(A1)", 'two\nlines, "é"', ""]
    assert [row["touching"] for row in rows] == ["true", "false", "true"]
    assert [row["contacts.0.x"] for row in rows] == ["", "0.1", "7.0"]
    assert (first["fixed.0"], first["fixed.1"], first["last"]) == ("0.5", "NaN", str(2**64 - 1))
    assert (second["contacts.1.z"], third["scan.0"], third["blob.0"]) == ("6.0", "-1", "200")
    assert json.loads(second["scan"]) == list(range(300))
    assert (
        second["blob"].endswith(".jpg")
        and (output_directory / second["blob"]).stat().st_size == 503
    )


def test_joint_columns_are_matched_by_name(export, custom_bag, read_rows):
    output_directory = export(custom_bag, "--topic", "joints")
    assert [path.name for path in output_directory.iterdir()] == ["joints.csv"]
    assert [row["position.hip"] for row in read_rows(output_directory / "joints.csv")] == [
        "1.0",
        "2.0",
    ]


@pytest.mark.parametrize("name", ["talker_mcap", "talker_sqlite3"])
def test_rosout_export_matches_rosbags(export, data, name, read_rows):
    with AnyReader([data / "bags/talker_mcap/talker.mcap"]) as reader:
        log = [entry for entry in reader.messages() if entry[0].topic == "/rosout"]
        expected = [(time, reader.deserialize(raw, source.msgtype)) for source, time, raw in log]
    output_directory = export(data / "bags" / name)
    actual = [
        (row["log_time_ns"], row["msg"], row["line"])
        for row in read_rows(output_directory / "rosout.csv")
    ]
    assert actual == [(str(time), message.msg, str(message.line)) for time, message in expected]
    assert read_rows(output_directory / "parameter_events.csv") == []


def test_type_without_definition_exports_as_hex(export, tmp_path, read_rows, capsys):
    writer = McapWriter(str(tmp_path / "old.mcap"))
    writer.start("ros2")
    channel = writer.register_channel("/own", "cdr", writer.register_schema(WHISKER, "", b""))
    writer.add_message(channel, 5, b"\0\1\0\0\x2a", 5)
    writer.finish()
    rows = read_rows(export(tmp_path / "old.mcap") / "own.csv")
    assert rows == [{"log_time_ns": "5", "serialized_hex": "000100002a"}]
    assert f"no definition of {WHISKER}" in capsys.readouterr().err


def test_topic_with_two_publishers_keeps_message_order(export, tmp_path, read_rows):
    writer = McapWriter(str(tmp_path / "two.mcap"))
    writer.start("ros2")
    schema = writer.register_schema("std_msgs/msg/UInt8", "ros2msg", b"uint8 data")
    channels = [writer.register_channel(name, "cdr", schema) for name in ("/count", "count")]
    for index in range(5):
        writer.add_message(channels[index % 2], index, b"\0\1\0\0" + bytes([index]), index)
    writer.finish()
    rows = read_rows(export(tmp_path / "two.mcap") / "count.csv")
    assert [row["data"] for row in rows] == list("01234")


def test_invalid_path_or_topic_is_rejected(refused, custom_bag, tmp_path):
    assert "no such file" in refused("export", tmp_path / "missing")
    assert "not a bag" in refused("export", custom_bag / "metadata.yaml")
    assert "/joints (JointState)" in refused("export", custom_bag, "--topic", "/joint")
