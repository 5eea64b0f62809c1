"""Terminal output of the `ethobot` logger."""

import contextlib
import logging
import sys
from collections.abc import Iterator


class _TerminalHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            print(record.getMessage(), flush=True)
        else:
            print(f"ethobot: {record.getMessage()}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def log_to_terminal() -> Iterator[None]:
    """Print status messages to standard output and warnings to standard error."""
    logger, handler = logging.getLogger("ethobot"), _TerminalHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
