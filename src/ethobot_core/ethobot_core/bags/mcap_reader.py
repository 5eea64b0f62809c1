"""A sequential MCAP reader that needs neither the summary section nor the footer."""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import lz4.frame
import numpy as np
import zstandard

from ethobot_core.bags.batch import BATCH_BYTES, Batch, Bytes, Integers, gather_bytes
from ethobot_core.bags.message_definitions import ROS1, Topic

MAGIC = b"\x89MCAP0\r\n"
LIBRARY = "ethobot"
MAX_RECORD_BYTES = 1_000_000_000

_HEADER, _FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _MESSAGE_INDEX = range(1, 8)
_RECORD_PREFIX = struct.Struct("<BQ")
_CHUNK_SIZE_AND_CRC = struct.Struct("<16xQI")
_INDEX_ENTRIES_OFFSET = 6
_INDEX_ENTRY = np.dtype([("log_time", "<i8"), ("offset", "<i8")])
_MESSAGE_HEADER = np.dtype(
    [
        ("opcode", "u1"),
        ("length", "<i8"),
        ("channel", "<u2"),
        ("sequence", "<u4"),
        ("log_time", "<i8"),
        ("publish_time", "<i8"),
    ]
)
_MIN_MESSAGE_LENGTH = _MESSAGE_HEADER.itemsize - _RECORD_PREFIX.size
_PARSE_ERRORS = (ValueError, RuntimeError, OverflowError, struct.error, zstandard.ZstdError)


class McapReader:
    """Iterates over an MCAP stream in batches, and appends any data loss to `errors`."""

    def __init__(self, stream: BinaryIO, errors: list[str]) -> None:
        if stream.read(len(MAGIC)) != MAGIC:
            raise ValueError("not an MCAP file, or truncated before its first message")
        self._stream = stream
        self._errors = errors
        self._schemas: dict[int, tuple[str, str]] = {}
        self._topics: dict[int, Topic] = {}
        self._zstd = zstandard.ZstdDecompressor()
        self._pending_records: list[bytes] = []
        self._pending_offsets: list[Integers] = []
        self._pending_bytes = self._chunk_count = self._corrupt_count = 0

    def __iter__(self) -> Iterator[Batch]:
        chunk, index = None, []
        is_from_ethobot = has_footer = has_summary = False
        for opcode, body in self._read_records():
            if opcode == _MESSAGE_INDEX and _has_index_length(body):
                index.append(body[_INDEX_ENTRIES_OFFSET:])
                continue
            if chunk is not None:
                self._add_chunk(chunk, b"".join(index))
            elif index:  # An index always follows a chunk, so that chunk's opcode is corrupt.
                self._corrupt_count += 1
            chunk, index = (body if opcode == _CHUNK else None), []
            if opcode == _HEADER:
                is_from_ethobot = LIBRARY.encode() in body
            elif opcode == _FOOTER:
                has_footer = self._stream.read(len(MAGIC)) == MAGIC
                has_summary = any(body[:8])
                break
            elif opcode == _MESSAGE and len(body) >= _MIN_MESSAGE_LENGTH:
                record = _RECORD_PREFIX.pack(opcode, len(body)) + body
                self._add_records(record, np.zeros(1, np.int64))
            elif opcode in (_SCHEMA, _CHANNEL):
                try:
                    self._register_declaration(opcode, body)
                except _PARSE_ERRORS:
                    self._corrupt_count += 1
            if self._pending_bytes > BATCH_BYTES:
                yield self._pop_batch()
        if chunk is not None:
            self._add_chunk(chunk, b"")
        yield self._pop_batch()
        if count := self._corrupt_count:
            self._errors.append(f"skipped {count} corrupt {'chunks' if count > 1 else 'chunk'}")
        # `BagWriter` writes a footer at every flush, but the summary only when it is closed.
        if not has_footer or (is_from_ethobot and not has_summary):
            self._errors.append(
                "the recording is truncated; it was read up to its last complete chunk "
                f"({self._chunk_count} chunks)"
            )

    def _read_records(self) -> Iterator[tuple[int, bytes]]:
        read = self._stream.read
        while len(prefix := read(_RECORD_PREFIX.size)) == _RECORD_PREFIX.size:
            opcode, length = _RECORD_PREFIX.unpack(prefix)
            if opcode == 0 or length > MAX_RECORD_BYTES or len(body := read(length)) < length:
                return
            yield opcode, body

    def _add_chunk(self, chunk: bytes, index: bytes) -> None:
        try:
            records = self._decompress_chunk(chunk)
            offsets = _parse_index(records, index)
            self._add_records(records, self._scan_records(records) if offsets is None else offsets)
            self._chunk_count += 1
        except _PARSE_ERRORS:
            self._corrupt_count += 1

    def _decompress_chunk(self, chunk: bytes) -> bytes:
        size, checksum = _CHUNK_SIZE_AND_CRC.unpack_from(chunk)
        compression, end = _read_string(chunk, _CHUNK_SIZE_AND_CRC.size)
        (compressed_size,) = struct.unpack_from("<Q", chunk, end)
        compressed = memoryview(chunk)[end + 8 : end + 8 + compressed_size]
        if size > MAX_RECORD_BYTES:
            raise ValueError
        if compression == "zstd":
            records = self._zstd.stream_reader(compressed, read_across_frames=True).read(size)
        elif compression == "lz4":
            records = lz4.frame.LZ4FrameDecompressor().decompress(compressed, size)
        else:
            records = bytes(compressed)
        if len(records) != size or checksum not in (0, zlib.crc32(records)):
            raise ValueError
        return records

    def _scan_records(self, records: bytes) -> Integers:
        """Return the offsets of the messages in a chunk, and register its schemas and channels."""
        offsets, offset, size = [], 0, len(records)
        while offset < size:
            opcode, length = _RECORD_PREFIX.unpack_from(records, offset)
            end = offset + _RECORD_PREFIX.size + length
            if opcode == _MESSAGE and length >= _MIN_MESSAGE_LENGTH:
                offsets.append(offset)
            elif opcode in (_SCHEMA, _CHANNEL):
                self._register_declaration(opcode, records[end - length : end])
            offset = end
        if offset != size:
            raise ValueError
        return np.array(offsets, np.int64)

    def _register_declaration(self, opcode: int, body: bytes) -> None:
        if opcode == _SCHEMA:
            name, end = _read_string(body, 2)
            _, end = _read_string(body, end)
            self._schemas[int.from_bytes(body[:2], "little")] = name, _read_string(body, end)[0]
            return
        channel_id, schema_id = struct.unpack_from("<HH", body)
        name, end = _read_string(body, 4)
        encoding, _ = _read_string(body, end)
        ros_type, definition = self._schemas.get(schema_id, ("", ""))
        if encoding == ROS1:
            ros_type = ros_type.replace("/", "/msg/")
        self._topics[channel_id] = Topic(name, ros_type, encoding, definition)

    def _add_records(self, records: bytes, message_offsets: Integers) -> None:
        self._pending_records.append(records)
        self._pending_offsets.append(message_offsets + self._pending_bytes)
        self._pending_bytes += len(records)

    def _pop_batch(self) -> Batch:
        buffer = np.frombuffer(b"".join(self._pending_records), np.uint8)
        offsets = np.concatenate([np.empty(0, np.int64), *self._pending_offsets])
        self._pending_records, self._pending_offsets, self._pending_bytes = [], [], 0
        headers, data_offsets = _read_headers(buffer, offsets), offsets + _MESSAGE_HEADER.itemsize
        ids, sizes = headers["channel"].astype(np.int64), headers["length"] - _MIN_MESSAGE_LENGTH
        return Batch(self._topics, buffer, ids, headers["log_time"], data_offsets, sizes)


def _has_index_length(body: bytes) -> bool:
    declared_length = int.from_bytes(body[2:_INDEX_ENTRIES_OFFSET], "little")
    return declared_length == len(body) - _INDEX_ENTRIES_OFFSET


def _parse_index(records: bytes, index: bytes) -> Integers | None:
    """Return the message offsets in `index`, or None unless those messages tile `records`."""
    if not index or len(index) % _INDEX_ENTRY.itemsize:
        return None
    offsets = np.sort(np.frombuffer(index, _INDEX_ENTRY)["offset"])
    lengths = np.diff(offsets, append=len(records)) - _RECORD_PREFIX.size
    if offsets[0] != 0 or lengths.min() < _MIN_MESSAGE_LENGTH:
        return None
    headers = _read_headers(np.frombuffer(records, np.uint8), offsets)
    is_consistent = (headers["opcode"] == _MESSAGE) & (headers["length"] == lengths)
    return offsets if is_consistent.all() else None


def _read_headers(buffer: Bytes, offsets: Integers) -> np.ndarray:
    return gather_bytes(buffer, offsets, _MESSAGE_HEADER.itemsize).view(_MESSAGE_HEADER)[:, 0]


def _read_string(body: bytes, offset: int) -> tuple[str, int]:
    """Return the length-prefixed string at `offset`, and the offset after it."""
    end = offset + 4 + struct.unpack_from("<I", body, offset)[0]
    return body[offset + 4 : end].decode(errors="replace"), end
