"""Checks that a recording will fit on the disk."""

import shutil
from pathlib import Path

from ethobot_core.bags.writer import RESERVE_BYTES
from ethobot_core.errors import RunError
from ethobot_core.graph import Graph
from ethobot_core.io.files import find_existing_ancestor

_BYTES_PER_MESSAGE = 40
_BYTES_PER_VALUE = 8
_BYTES_PER_TRANSFORM = 50
_CAMERA_BYTES_PER_SECOND = 3_000_000
"""720p JPEG at 30 Hz."""


def check_recording_space(directory: Path, graph: Graph, *, camera: bool = False) -> None:
    """Raise `RunError` if the bag of one trial of `graph` would not fit in `directory`."""
    value_count = sum(len(channel.codec.names) for channel in graph.channels.values())
    tick_bytes = _BYTES_PER_MESSAGE * len(graph.channels) + _BYTES_PER_VALUE * value_count
    tick_bytes += _BYTES_PER_TRANSFORM * (2 * len(graph.bodies) + len(graph.frames))
    bytes_per_second = tick_bytes * graph.rate_hz + (_CAMERA_BYTES_PER_SECOND if camera else 0)
    check_disk_space(directory, bytes_per_second * graph.duration)


def check_disk_space(directory: Path, expected_bytes: float) -> None:
    """Raise `RunError` unless `directory` has space for `expected_bytes` and a reserve."""
    free = shutil.disk_usage(find_existing_ancestor(directory)).free
    if free < (required := expected_bytes + 2 * RESERVE_BYTES):
        raise RunError(
            f"{directory}: the recording needs about {required / 1e6:.0f} MB, and the disk has "
            f"{free / 1e6:.0f} MB free; free up space, reduce `duration` or choose another --out"
        )
