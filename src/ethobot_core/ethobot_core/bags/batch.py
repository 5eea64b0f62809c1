"""Batches of serialized messages, the common output of all storage readers."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ethobot_core.bags.message_definitions import Topic

BATCH_BYTES = 8_000_000
"""Large enough to amortize NumPy's per-call overhead, and small enough to bound memory."""
_MESSAGE_OVERHEAD_BYTES = 64

Integers: TypeAlias = NDArray[np.int64]
Bytes: TypeAlias = NDArray[np.uint8]


@dataclass(frozen=True)
class Batch:
    """Serialized messages in one buffer, in write order. The other arrays have a row for each."""

    topics: Mapping[int, Topic]
    """All topics that the file has declared so far, by ID."""
    buffer: Bytes
    topic_ids: Integers
    log_times: Integers
    offsets: Integers
    sizes: Integers

    def group_by_topic(self) -> Iterator[tuple[Topic, Integers]]:
        """Yield each topic that has messages in this batch, with their row indices."""
        # ROS 1 assigns a separate ID to each publisher of a topic.
        rows_by_topic: dict[Topic, list[Integers]] = {}
        for topic_id, rows in group_rows(self.topic_ids):
            if topic_id in self.topics:
                rows_by_topic.setdefault(self.topics[topic_id], []).append(rows)
        for topic, groups in rows_by_topic.items():
            yield topic, np.sort(np.concatenate(groups)) if len(groups) > 1 else groups[0]

    def get_message_bytes(self, row: int) -> bytes:
        """Return the serialized message at index `row`."""
        return self.buffer[self.offsets[row] : self.offsets[row] + self.sizes[row]].tobytes()


def group_rows(keys: Integers) -> Iterator[tuple[int, Integers]]:
    """Yield each distinct key with its ascending indices in `keys`."""
    order = np.argsort(keys, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        if len(rows):
            yield int(keys[rows[0]]), rows


def gather_bytes(buffer: Bytes, offsets: Integers, size: int) -> Bytes:
    """Return a matrix whose rows are the `size` bytes of `buffer` at each of `offsets`."""
    if not len(offsets) or not size:
        return np.empty((len(offsets), size), np.uint8)
    windows = np.ndarray(len(buffer) - size + 1, f"V{size}", buffer, strides=(1,))
    return windows[offsets].view(np.uint8).reshape(-1, size)


def batch_messages(
    topics: Mapping[int, Topic], messages: Iterable[tuple[int, int, bytes]]
) -> Iterator[Batch]:
    """Collect (topic ID, log time in ns, data) tuples into batches. The last may be empty."""
    pending: list[tuple[int, int, bytes]] = []
    pending_bytes = 0
    for topic_id, log_time, data in messages:
        pending.append((topic_id, log_time, data))
        pending_bytes += len(data) + _MESSAGE_OVERHEAD_BYTES
        if pending_bytes > BATCH_BYTES:
            yield _make_batch(topics, pending)
            pending, pending_bytes = [], 0
    yield _make_batch(topics, pending)


def _make_batch(topics: Mapping[int, Topic], messages: list[tuple[int, int, bytes]]) -> Batch:
    topic_ids, log_times, data = zip(*messages, strict=True) if messages else ((), (), ())
    buffer = np.frombuffer(b"".join(data), np.uint8)
    sizes = np.fromiter(map(len, data), np.int64, len(data))
    ids_and_times = np.array([topic_ids, log_times], np.int64)
    return Batch(topics, buffer, ids_and_times[0], ids_and_times[1], sizes.cumsum() - sizes, sizes)
