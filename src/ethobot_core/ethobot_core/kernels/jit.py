"""Decorators that compile a function with Numba and cache the machine code on disk."""

import contextlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching

from ethobot_core.kernels.fingerprint import compute_fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function on its first call, or load it from the cache.

    Args:
        function: A function that Numba can compile in nopython mode.

    Returns:
        The compiled function. It releases the GIL, so threads run it in parallel.
    """
    return _compile_kernel(function, inline=False)


def inline_kernel(function: Function) -> Function:
    """Like `kernel`, but inlined into its callers, which avoids reference counting of arrays."""
    return _compile_kernel(function, inline=True)


def _compile_kernel(function: Function, *, inline: bool) -> Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", forceinline=inline)(function)
    dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


class _KernelCache(caching.NullCache):  # type: ignore[misc]
    """Numba's cache, in a separate directory for each fingerprint and signature.

    Numba checks only the modification time of a kernel's own file, so it would run stale code
    after a change to a callee or a constant in another file.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        return self._open_cache(signature).load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError):
            self._open_cache(signature).save_overload(signature, result)

    def _open_cache(self, signature: Any) -> Any:
        function = self._function
        fingerprint = compute_fingerprint(function, str(signature))
        user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        name = f"{function.__module__}.{function.__name__}-{fingerprint}"
        directory = user_cache / "ethobot" / "kernels" / name
        # Without a source file or a writable directory, Numba would cache elsewhere, unkeyed.
        try:
            Path(function.__code__.co_filename).stat()
            directory.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=directory).close()
        except OSError:
            return caching.NullCache()
        config: Any = numba.config
        default_directory, config.CACHE_DIR = config.CACHE_DIR, str(directory)
        try:
            return caching.FunctionCache(function)
        finally:
            config.CACHE_DIR = default_directory
