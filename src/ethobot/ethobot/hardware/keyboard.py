"""The operator's terminal: the start prompt and keyboard input."""

import os
import select
import sys
import termios
import time

_BLOCKER_DEBOUNCE_S = 1.0
"""A blocker is printed only once it has lasted this long, to hide start-up transients."""


class StartPrompt:
    """Prints why a trial cannot start, or that it is ready, whenever that changes."""

    def __init__(self) -> None:
        self._blocker = ""
        self._change_time = 0.0
        self._printed_blocker: str | None = None

    @property
    def shows_ready(self) -> bool:
        """Whether the last line printed is the ready prompt."""
        return self._printed_blocker == ""

    def update(self, blocker: str) -> None:
        """Set the current start blocker; "" means ready."""
        if blocker != self._blocker:
            self._blocker, self._change_time = blocker, time.monotonic()
        if blocker == self._printed_blocker:
            return
        if not blocker:
            flush_keyboard_input()
            action = "Run `ethobot start`"
            if has_keyboard():
                action = "Press Enter, or run `ethobot start`,"
            print(f"Ready. {action} to start; `ethobot stop` stops the robots.", flush=True)
            self._printed_blocker = blocker
        elif time.monotonic() - self._change_time > _BLOCKER_DEBOUNCE_S:
            print(f"Waiting: {blocker}", flush=True)
            self._printed_blocker = blocker

    def show_rejection(self, reason: str) -> None:
        """Print why a start request was rejected. The next `update` prints the state again."""
        self._printed_blocker = None
        print(f"Not started: {reason}", flush=True)


def has_keyboard() -> bool:
    """Return whether stdin is a foreground terminal. A pipe or file must not start the robots."""
    try:
        # A background job that reads its terminal is stopped by SIGTTIN.
        return sys.stdin.isatty() and os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return sys.stdin.isatty()


def flush_keyboard_input() -> None:
    """Discard what was typed before a prompt, so that it is not taken as the answer."""
    if has_keyboard():
        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def was_enter_pressed() -> bool:
    """Return whether Enter was pressed since the last call, without blocking."""
    if not has_keyboard() or not select.select([sys.stdin], [], [], 0)[0]:
        return False
    return b"\n" in os.read(sys.stdin.fileno(), 1024)
