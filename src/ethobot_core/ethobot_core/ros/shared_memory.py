"""Removal of the shared memory that Fast DDS leaves behind when a process is killed."""

import contextlib
import fcntl
import functools
import os
import re
import time
from pathlib import Path

_NAME_PATTERN = r"fast(?:rtps|dds)_(?:port\d+|[0-9a-f]{16})"
_MIN_AGE_S = 1.0
"""Fast DDS creates a file before it locks or maps it, so a new one may belong to a live process."""


def remove_orphaned_segments(directory: Path = Path("/dev/shm")) -> None:
    """Remove this user's Fast DDS segments and ports that no process uses.

    An owner holds a `flock` on a lock file until it exits, which is what `fastdds shm clean` tests.
    A port whose reader has exited has no lock file, and is in use only while a writer maps it.
    """
    get_mapped_names = functools.cache(_list_mapped_names)
    for path in directory.glob("fast*"):
        if not re.fullmatch(_NAME_PATTERN, path.name):
            continue
        lock_paths = [lock for end in ("_el", "_sl") if (lock := Path(f"{path}{end}")).exists()]
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            if not all(map(_is_own_old_file, (path, *lock_paths))):
                continue
            for lock_path in lock_paths:
                lock_file = stack.enter_context(lock_path.open("rb"))
                fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if lock_paths or path.name not in get_mapped_names():
                for file in (path, directory / f"sem.{path.name}_mutex", *lock_paths):
                    file.unlink(missing_ok=True)


def _is_own_old_file(path: Path) -> bool:
    status = path.stat()
    return status.st_uid == os.getuid() and time.time() - status.st_mtime > _MIN_AGE_S


def _list_mapped_names() -> set[str]:
    names: set[str] = set()
    for maps_path in Path("/proc").glob("[0-9]*/maps"):
        with contextlib.suppress(OSError):  # Another user's process, or one that has exited.
            names.update(re.findall(_NAME_PATTERN, maps_path.read_text(errors="replace")))
    return names
