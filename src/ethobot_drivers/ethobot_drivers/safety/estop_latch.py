"""The emergency stop latch, stored as a file so that it persists across processes and reboots."""

import contextlib
import os
import tempfile
from pathlib import Path

from ethobot_core.errors import RunError
from ethobot_core.ros.domain import get_environment_domain

ESTOP_LATCHED_MESSAGE = "the emergency stop is latched; release it with `ethobot stop --release`"


class EstopLatch:
    """This user's latch of a ROS domain (default: ROS_DOMAIN_ID). No trial starts while set."""

    def __init__(self, domain: int | None = None) -> None:
        state_directory = Path(os.environ.get("XDG_STATE_HOME", ""))
        # A relative path would give each working directory its own latch.
        if not state_directory.is_absolute():
            with contextlib.suppress(RuntimeError):
                state_directory = Path.home() / ".local/state"
        domain = get_environment_domain() if domain is None else domain
        self._path = Path(state_directory, "ethobot", f"stopped_domain_{domain}")
        self._is_set_in_memory = False

    @property
    def is_set(self) -> bool:
        return self._is_set_in_memory or os.access(self._path, os.F_OK)

    def check_writable(self) -> None:
        """Raise `RunError` if the latch could not be stored."""
        try:
            self._create_directory()
            tempfile.TemporaryFile(dir=self._path.parent).close()
        except OSError as error:
            raise RunError(self._format_error("stored", error)) from None

    def set(self) -> str:
        """Set the latch.

        Returns:
            "", or the reason that it was not stored. It then holds only for this object.
        """
        try:
            if not self._path.exists():
                self._create_directory()
                self._path.touch()
        except OSError as error:
            self._is_set_in_memory = True
            return self._format_error("stored", error)
        return ""

    def release(self) -> None:
        """Clear the latch, or raise `RunError` if its file cannot be removed."""
        try:
            if self._path.exists():
                self._path.unlink(missing_ok=True)
        except OSError as error:
            raise RunError(self._format_error("released", error)) from None
        self._is_set_in_memory = False

    def _create_directory(self) -> None:
        if not self._path.is_absolute():
            raise OSError(None, "this user has no home directory")
        self._path.parent.mkdir(parents=True, exist_ok=True)

    def _format_error(self, action: str, error: OSError) -> str:
        return (
            f"the emergency stop latch cannot be {action} in {self._path.parent} "
            f"({error.strerror}); make that directory writable, or set XDG_STATE_HOME"
        )
