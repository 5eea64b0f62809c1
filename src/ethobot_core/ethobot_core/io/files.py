"""Validation, reading, caching and atomic writing of files."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

from ethobot_core.errors import InputError

MAX_FILE_BYTES = 1_000_000_000
PARTIAL_PREFIX = ".partial_"
"""Marks a file or directory that is still being written."""

_CACHE_SIZE = 16
_Reader = TypeVar("_Reader", bound=Callable[..., Any])


def check_file(path: Path, max_bytes: int = MAX_FILE_BYTES) -> None:
    """Raise `InputError` if the file is missing, empty or larger than `max_bytes`."""
    if not path.is_file():
        raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    size = path.stat().st_size
    if size == 0:
        raise InputError(f"{path}: the file is empty")
    if size > max_bytes:
        raise InputError(f"{path}: {size / 1e6:.1f} MB is over the limit of {max_bytes / 1e6:g} MB")


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    """Read a UTF-8, UTF-16 or Windows-1252 file of at most `max_bytes`."""
    import charset_normalizer  # Slow to import, and most runs read no file.

    check_file(path, max_bytes)
    try:
        matches = charset_normalizer.from_path(
            path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
        )
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    # The library's ranking would decode a single UTF-8 `α` as two Windows-1252 characters.
    match = min(matches, key=lambda candidate: candidate.encoding == "cp1252", default=None)
    if match is None or "\0" in str(match)[:100]:
        raise InputError(f"{path}: not a text file; save it as UTF-8")
    return str(match)


@contextlib.contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` on success, so that no file is ever partial."""
    temporary_path = path.with_name(f"{PARTIAL_PREFIX}{path.name}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    except OSError as error:
        # A failed write names no file, or the temporary one.
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text_atomically(path: Path, text: str) -> None:
    """Replace `path` with `text` in UTF-8, so that a reader never sees a partial file."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", errors="replace")


def resolve_path(base_directory: Path, path: Path) -> Path:
    """Expand `~` in `path` and make it absolute, relative to `base_directory`."""
    # `Path.expanduser` raises for an unknown user.
    return (base_directory / os.path.expanduser(path)).absolute()  # noqa: PTH111


def find_existing_ancestor(path: Path) -> Path:
    """Return `path` if it exists, or else its nearest existing parent."""
    return next(ancestor for ancestor in (path, *path.absolute().parents) if ancestor.exists())


def check_path_encoding(path: Path) -> None:
    """Raise `InputError` if the file's or its directory's name cannot be used as a plot label."""
    if re.search(r"[\x00-\x1f\ud800-\udfff]", "".join(path.absolute().parts[-2:])):
        raise InputError(
            f"{path}: the file or directory name has characters that are not UTF-8 text, as after "
            "unpacking an old Windows archive; rename it"
        )


def cached_until_changed(read: _Reader) -> _Reader:
    """Cache `read(path, *hashables)` until the file changes. Callers must not mutate the result."""

    @functools.lru_cache(maxsize=_CACHE_SIZE)
    def read_version(_version: tuple[int, ...], path: Path, *arguments: Any) -> Any:
        return read(path, *arguments)

    @functools.wraps(read)
    def read_latest(path: Path, *arguments: Any) -> Any:
        check_file(path)
        status = path.stat()
        version = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
        return read_version(version, path, *arguments)

    return cast(_Reader, read_latest)
