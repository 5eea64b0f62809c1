"""A counter by which another process detects a call into a user's code that does not return."""

import mmap
import os
import tempfile
import time

_COUNTER_BYTES = 8


class CallCounter:
    """A context manager around each call. Its count is odd while a call is in progress."""

    def __init__(self) -> None:
        self.count = memoryview(bytearray(_COUNTER_BYTES)).cast("Q")

    def share(self, file_descriptor: int) -> None:
        """Count in the memory of the `CallWatchdog` that owns `file_descriptor`."""
        self.count = memoryview(mmap.mmap(file_descriptor, _COUNTER_BYTES)).cast("Q")

    def __enter__(self) -> None:
        self.count[0] |= 1

    def __exit__(self, *_: object) -> None:
        self.end_call()

    def end_call(self) -> None:
        """Mark the call as over. Compiled code leaves this to its caller when it raises."""
        self.count[0] = (self.count[0] | 1) + 1


class CallWatchdog:
    """Reads a child's `CallCounter`. It works even while the child's call holds the GIL."""

    def __init__(self) -> None:
        with tempfile.TemporaryFile() as file:  # conda's Python has no `os.memfd_create`.
            file.write(bytes(_COUNTER_BYTES))
            self.file_descriptor = os.dup(file.fileno())
        self._count = b""
        self._change_time = time.monotonic()

    def measure_call_duration(self) -> float:
        """Return the time in s since the current call was first observed, or 0 if there is none."""
        count, now = os.pread(self.file_descriptor, _COUNTER_BYTES, 0), time.monotonic()
        if count != self._count:
            self._count, self._change_time = count, now
        return now - self._change_time if memoryview(count).cast("Q")[0] % 2 else 0.0

    def close(self) -> None:
        """Release the shared memory."""
        os.close(self.file_descriptor)


USER_CALLS = CallCounter()
"""Wraps every call of this process into a user's controller file."""
