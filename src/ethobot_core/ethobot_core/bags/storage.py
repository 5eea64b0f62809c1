"""Readers of MCAP, SQLite and ROS 1 storage files."""

import contextlib
import io
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, cast

import zstandard

from ethobot_core.bags.batch import BATCH_BYTES, Batch, batch_messages
from ethobot_core.bags.discovery import get_storage_suffix
from ethobot_core.bags.mcap_reader import MAX_RECORD_BYTES, McapReader
from ethobot_core.bags.message_definitions import ROS1, Topic

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class StorageError(Exception):
    """The rest of a storage file cannot be read."""


def read_storage(path: Path, errors: list[str]) -> Iterator[Batch]:
    """Yield the batches of one file, appending recoverable data loss to `errors`."""
    readers = {".mcap": _read_mcap, ".db3": _read_sqlite, ".bag": _read_ros1}
    try:
        for batch in readers[get_storage_suffix(path)](path, errors):
            yield from _decompress_messages(batch)
    except OSError as error:
        raise StorageError(error.strerror or error) from error
    except (ValueError, sqlite3.Error, zstandard.ZstdError) as error:
        raise StorageError(f"the bag is corrupt: {error}") from error


@contextlib.contextmanager
def _open_decompressed(path: Path) -> Iterator[BinaryIO]:
    with path.open("rb") as file:
        if path.suffix.lower() != ".zstd":
            yield file
        else:
            reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            yield io.BufferedReader(cast(Any, reader), BATCH_BYTES)


def _read_mcap(path: Path, errors: list[str]) -> Iterator[Batch]:
    with _open_decompressed(path) as stream:
        yield from McapReader(stream, errors)


def _read_sqlite(path: Path, errors: list[str]) -> Iterator[Batch]:
    with contextlib.ExitStack() as stack:
        # A killed recorder's last messages are in the write-ahead log. Recovering them modifies
        # the database, so SQLite opens a copy.
        write_ahead_log = path.with_name(f"{path.name}-wal")
        options = "immutable=1"
        if path.suffix.lower() == ".zstd" or write_ahead_log.is_file():
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), "bag.db3")
            with _open_decompressed(path) as source, copy.open("wb") as target:
                shutil.copyfileobj(source, target)
            if write_ahead_log.is_file():
                shutil.copyfile(write_ahead_log, f"{copy}-wal")
            path, options = copy, "mode=rw"
        database = sqlite3.connect(f"{path.absolute().as_uri()}?{options}", uri=True)
        stack.callback(database.close)
        database.execute("PRAGMA writable_schema=ON")  # Lets SQLite open a truncated file.
        yield from batch_messages(_query_topics(database), _query_messages(database, errors))


def _query_topics(database: sqlite3.Connection) -> dict[int, Topic]:
    definitions = {}
    if database.execute("PRAGMA table_info(message_definitions)").fetchall():
        query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
        definitions = dict(database.execute(query))
    rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
    return {
        topic_id: Topic(name, ros_type, encoding, definitions.get(ros_type, ""))
        for topic_id, name, ros_type, encoding in rows
    }


def _query_messages(database: sqlite3.Connection, errors: list[str]) -> Iterator[Any]:
    try:
        yield from database.execute(
            "SELECT topic_id, timestamp, data FROM messages "
            "WHERE typeof(data) = 'blob' AND typeof(topic_id + timestamp) = 'integer' ORDER BY id"
        )
    except sqlite3.DatabaseError:
        errors.append("the recording is corrupt or truncated; it was read up to the first error")


def _read_ros1(path: Path, _errors: list[str]) -> Iterator[Batch]:
    from rosbags.rosbag1 import Reader

    try:
        with Reader(path) as reader:
            topics = {
                connection.id: Topic(
                    connection.topic, connection.msgtype, ROS1, connection.msgdef.data
                )
                for connection in reader.connections
            }
            messages = ((connection.id, time, data) for connection, time, data in reader.messages())
            yield from batch_messages(topics, messages)
    except Exception as error:  # rosbags propagates any decompressor or parser exception.
        raise ValueError(error) from error


def _decompress_messages(batch: Batch) -> Iterator[Batch]:
    """Undo `--compression-mode message`. A CDR message never starts with the zstd magic number."""
    is_ros1 = any(topic.encoding == ROS1 for topic in batch.topics.values())
    if is_ros1 or not len(batch.sizes) or not batch.get_message_bytes(0).startswith(_ZSTD_MAGIC):
        yield batch
        return
    decompress = zstandard.ZstdDecompressor().decompress
    rows = range(len(batch.sizes))
    data = (decompress(batch.get_message_bytes(row), MAX_RECORD_BYTES) for row in rows)
    messages = zip(batch.topic_ids.tolist(), batch.log_times.tolist(), data, strict=True)
    yield from batch_messages(batch.topics, messages)
