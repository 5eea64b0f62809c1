"""Standard streams that survive the loss of their reader, as in `ethobot ... | head -1`."""

import contextlib
import errno
import os
import sys
from collections.abc import Iterator
from typing import Any, TextIO, cast

_READER_LOST_ERRORS = (errno.EPIPE, errno.EIO)
"""A closed pipe and a closed terminal."""


@contextlib.contextmanager
def tolerate_closed_streams() -> Iterator[None]:
    """Discard standard output and error once nothing reads them, so that the work continues."""
    stdout, stderr = (cast(TextIO, _TolerantStream(stream)) for stream in (sys.stdout, sys.stderr))
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                stdout.flush()


class _TolerantStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._redirect_if_closed():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._redirect_if_closed():
            self._stream.flush()

    @contextlib.contextmanager
    def _redirect_if_closed(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _READER_LOST_ERRORS:
                raise
            null_descriptor = os.open(os.devnull, os.O_WRONLY)
            os.dup2(null_descriptor, self._stream.fileno())
            os.close(null_descriptor)
