"""A rosbag2 writer whose output stays readable if the process is killed or the power fails."""

import contextlib
import os
import shutil
import struct
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, cast

import yaml
from mcap.writer import Writer

from ethobot_core import __version__
from ethobot_core.bags.discovery import METADATA_FILE, METADATA_ROOT
from ethobot_core.bags.mcap_reader import LIBRARY, MAGIC
from ethobot_core.bags.message_definitions import CDR, get_definition_and_hash
from ethobot_core.bags.reader import DROPPED_KEY, FORMAT, FORMAT_KEY
from ethobot_core.errors import RunError
from ethobot_core.io.files import write_text_atomically

FLUSH_PERIOD_S = 0.4
"""Bounds the data that are lost if the process is killed."""
SYNC_PERIOD_S = 0.5
"""Together with `FLUSH_PERIOD_S`, bounds the data that a power cut loses to under a second."""
MAX_QUEUED_BYTES = 256_000_000
RESERVE_BYTES = 50_000_000
"""Recording stops at this much free space, which remains for the index and the report."""

_METADATA_PERIOD_S = 5.0
_METADATA_VERSION = 8
_LATCHED_NAMES = ("tf_static", "robot_description")
"""By convention these are published once, so `ros2 bag play` must keep them for late nodes."""
_LATCHED_QOS = """\
- history: 1
  depth: 100
  reliability: 1
  durability: 1
  deadline: {sec: 0, nsec: 0}
  lifespan: {sec: 0, nsec: 0}
  liveliness: 1
  liveliness_lease_duration: {sec: 0, nsec: 0}
  avoid_ros_namespace_conventions: false"""
"""Keep last, reliable and transient local, as rmw's enumerators. A duration of 0 is the default."""
_NEW_DIRECTORY_DEPTH = 3
"""The bag's directory, the output directory and its parent gain an entry with each bag."""
_DATA_END, _FOOTER = 0x0F, 0x02
_TRAILER = struct.pack("<BQI", _DATA_END, 4, 0) + struct.pack("<BQ20x", _FOOTER, 20) + MAGIC


class BagWriter:
    """Writes a rosbag2 directory with MCAP storage and embedded message definitions.

    `write` only enqueues. A thread compresses and writes, so a slow disk does not block a node.
    """

    def __init__(self, directory: Path) -> None:
        self.failure = ""
        """The error that stopped the recording, if any."""
        self.dropped: Counter[str] = Counter()
        """The count of dropped messages by topic, to which the recorder adds its own."""
        self.custom_data: dict[str, str] = {FORMAT_KEY: str(FORMAT)}
        self._directory = directory
        self._queue: deque[tuple[str, int, bytes]] = deque()
        self._queued_bytes = self._written_bytes = 0
        self._ros_types: dict[str, str] = {}
        self._schema_ids: dict[str, int] = {}
        self._channel_ids: dict[str, int] = {}
        self._message_counts: Counter[str] = Counter()
        self._time_range_ns: tuple[int, int] | None = None
        self._metadata_topic_count, self._metadata_deadline = 0, 0.0
        self._flush_lock = threading.Lock()
        self._stop_event = threading.Event()
        directory.mkdir(parents=True)
        self._file = _CrashSafeFile(directory / f"{directory.name}_0.mcap")
        self._mcap = Writer(cast(IO[bytes], self._file))
        self._mcap.start("ros2", f"{LIBRARY} {__version__}")
        self.flush()
        # A slow sync must not delay the flushes, so each has its own thread.
        loops = self._flush_periodically, self._sync_periodically
        self._threads = [threading.Thread(target=loop, daemon=True) for loop in loops]
        for thread in self._threads:
            thread.start()

    def add_topic(self, topic: str, ros_type: str) -> None:
        """Declare a topic with a standard message type."""
        self._ros_types[str(topic)] = ros_type  # YAML cannot represent a subclass of str.

    def write(self, topic: str, time_ns: int, data: bytes) -> None:
        """Enqueue a serialized message. Concurrent calls are not supported."""
        if self._queued_bytes - self._written_bytes > MAX_QUEUED_BYTES:
            self.dropped[topic] += 1
        elif not self.failure:
            self._queued_bytes += len(data)
            self._queue.append((topic, max(time_ns, 0), data))

    def raise_if_failed(self) -> None:
        """Raise `RunError` if the recording has stopped, for example on a full disk."""
        if self.failure:
            raise RunError(self.failure)

    def flush(self) -> None:
        """Write the queued messages to the file."""
        with self._flush_lock, self._capture_failure():
            if self.failure:
                return
            self._write_queued_messages()
            self._mcap.flush()  # type: ignore[no-untyped-call]
            self._file.commit(_TRAILER)
            has_new_topics = self._metadata_topic_count != len(self._channel_ids)
            if has_new_topics or time.monotonic() > self._metadata_deadline:
                self._write_metadata()
            if (free := shutil.disk_usage(self._directory).free) < RESERVE_BYTES:
                self._set_failure(f"the disk is full ({free / 1e6:.0f} MB left)")

    def close(self) -> None:
        """Flush, then write the index and `metadata.yaml`. An error is stored in `failure`."""
        self._stop_event.set()
        for thread in self._threads:
            thread.join()
        self.flush()
        with self._capture_failure():
            if not self._file.has_failed:
                text = _dump_yaml(self._make_metadata())
                self._mcap.add_metadata("rosbag2", {"serialized_metadata": text})
                self._mcap.finish()  # type: ignore[no-untyped-call]
                self._file.commit(b"")
                self._write_metadata()
        with self._capture_failure():
            self._file.close()

    def _flush_periodically(self) -> None:
        while not self._stop_event.wait(FLUSH_PERIOD_S):
            self.flush()

    def _sync_periodically(self) -> None:
        while not self._stop_event.wait(SYNC_PERIOD_S):
            with self._capture_failure():
                self._file.sync()

    def _write_queued_messages(self) -> None:
        messages = [self._queue.popleft() for _ in range(len(self._queue))]
        for topic, ros_type in list(self._ros_types.items())[len(self._channel_ids) :]:
            self._register_channel(topic, ros_type)
        for topic, time_ns, data in messages:
            self._mcap.add_message(self._channel_ids[topic], time_ns, data, time_ns)
        if messages:
            topics, times, payloads = zip(*messages, strict=True)
            self._message_counts.update(topics)
            self._written_bytes += sum(map(len, payloads))
            times += self._time_range_ns or ()
            self._time_range_ns = min(times), max(times)

    def _register_channel(self, topic: str, ros_type: str) -> None:
        definition, type_hash = get_definition_and_hash(ros_type)
        if ros_type not in self._schema_ids:
            self._schema_ids[ros_type] = self._mcap.register_schema(ros_type, "ros2msg", definition)
        metadata = {"offered_qos_profiles": _get_offered_qos(topic), "topic_type_hash": type_hash}
        schema_id = self._schema_ids[ros_type]
        self._channel_ids[topic] = self._mcap.register_channel(topic, CDR, schema_id, metadata)

    def _make_metadata(self) -> dict[str, Any]:
        start_ns, end_ns = self._time_range_ns or (0, 0)

        def make_extent() -> dict[str, Any]:  # Shared dicts would be dumped as YAML aliases.
            return {
                "duration": {"nanoseconds": end_ns - start_ns},
                "starting_time": {"nanoseconds_since_epoch": start_ns},
                "message_count": self._message_counts.total(),
            }

        topics = [
            {
                "topic_metadata": {
                    "name": topic,
                    "type": self._ros_types[topic],
                    "serialization_format": CDR,
                    "offered_qos_profiles": _get_offered_qos(topic),
                    "type_description_hash": get_definition_and_hash(self._ros_types[topic])[1],
                },
                "message_count": self._message_counts[topic],
            }
            for topic in self._channel_ids
        ]
        dropped = {DROPPED_KEY: format_drop_counts(self.dropped)} if self.dropped else {}
        return {
            "version": _METADATA_VERSION,
            "storage_identifier": "mcap",
            **make_extent(),
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._file.path.name],
            "files": [{"path": self._file.path.name, **make_extent()}],
            "custom_data": self.custom_data | dropped,
            "ros_distro": "jazzy",
        }

    def _write_metadata(self) -> None:
        text = _dump_yaml({METADATA_ROOT: self._make_metadata()})
        write_text_atomically(self._directory / METADATA_FILE, text)
        self._metadata_topic_count = len(self._channel_ids)
        if self._time_range_ns:
            self._metadata_deadline = time.monotonic() + _METADATA_PERIOD_S

    @contextlib.contextmanager
    def _capture_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Any error on the writer thread must also end the trial.
            self._set_failure(getattr(error, "strerror", None) or repr(error))

    def _set_failure(self, cause: str) -> None:
        if not self.failure:
            self.failure = f"cannot write {self._directory}: {cause}; earlier messages are kept"


def format_drop_counts(dropped: Mapping[str, int]) -> str:
    """Format counts by topic as `3 on /a, 1 on /b`."""
    return ", ".join(f"{count} on {topic}" for topic, count in dict(dropped).items())


def _dump_yaml(content: dict[str, Any]) -> str:
    return yaml.dump(content, Dumper=yaml.CSafeDumper, sort_keys=False)


class _CrashSafeFile:
    """A buffered file that ends in an MCAP footer after each commit, so any reader can open it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.has_failed = False
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        self._unsynced_directories = list(path.absolute().parents[:_NEW_DIRECTORY_DEPTH])
        self._pending = bytearray()
        self._committed_bytes = 0

    def write(self, data: bytes) -> None:
        self._pending += data

    def tell(self) -> int:
        return self._committed_bytes + len(self._pending)

    def flush(self) -> None:
        """Do nothing: the MCAP writer requires this method, but only `commit` writes to disk."""

    def commit(self, trailer: bytes) -> None:
        if not self._pending:
            return
        data, offset = memoryview(self._pending + trailer), 0
        try:
            while offset < len(data):
                offset += os.pwrite(self._descriptor, data[offset:], self._committed_bytes + offset)
        except OSError:
            self.has_failed = True
            os.ftruncate(self._descriptor, self._committed_bytes + len(_TRAILER))
            os.pwrite(self._descriptor, _TRAILER, self._committed_bytes)
            raise
        self._committed_bytes, self._pending = self.tell(), bytearray()

    def sync(self) -> None:
        """Force the committed data to disk, and at first also the path that leads to them."""
        os.fsync(self._descriptor)
        while self._unsynced_directories:
            # Some file systems cannot sync a directory.
            with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
                descriptor = os.open(self._unsynced_directories.pop(), os.O_RDONLY)
                stack.callback(os.close, descriptor)
                os.fsync(descriptor)

    def close(self) -> None:
        try:
            self.sync()
        finally:
            os.close(self._descriptor)


def _get_offered_qos(topic: str) -> str:
    return _LATCHED_QOS if topic.rpartition("/")[2] in _LATCHED_NAMES else ""
