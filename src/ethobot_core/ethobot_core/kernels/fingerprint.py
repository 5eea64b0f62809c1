"""A hash of everything that Numba compiles into a kernel: its code, callees and constants."""

import enum
import hashlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = {"llvmlite", "numba", "numpy", "scipy"}
_STDLIB_DIRECTORY = sysconfig.get_path("stdlib")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def compute_fingerprint(*values: Any) -> str:
    """Hash functions and constants, following each function's references in any package."""
    tokens = _iter_tokens((np.__version__, *values), (), set())
    return hashlib.sha256("\0".join(tokens).encode(errors="replace")).hexdigest()[:16]


def _iter_tokens(value: Any, names: Sequence[str], visited: set[Any]) -> Iterator[str]:
    """Yield text that identifies `value`. `names` are the identifiers in the referring code."""
    children: Sequence[Any] = ()
    if isinstance(value, ModuleType):
        yield value.__name__
        if not _is_library(value.__name__, vars(value)) and (value, names) not in visited:
            visited.add((value, names))
            children = [vars(value)[name] for name in names if name in vars(value)]
    elif callable(value) and isinstance(function := inspect.unwrap(value), FunctionType):
        yield f"{function.__module__}.{function.__qualname__}{getattr(value, 'targetoptions', '')}"
        if not _is_library(function.__module__, function.__globals__) and function not in visited:
            visited.add(function)
            names = _get_identifiers(function.__code__)
            children = [function.__code__, function.__defaults__]
            children += [cell.cell_contents for cell in function.__closure__ or ()]
            children += [function.__globals__.get(name) for name in names]
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()}{value.co_names}{value.co_varnames}"
        children = value.co_consts
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, tuple | list):
        yield f"{len(value)}{getattr(value, '_fields', '')}"
        children = value
    elif isinstance(value, enum.EnumType):
        yield repr(value.__members__)
    elif isinstance(value, set | frozenset):
        yield from sorted(map(repr, value))
    else:
        yield _ADDRESS.sub("", repr(value))
        if isinstance(value, type) and issubclass(value, tuple):
            children = [getattr(value, "_fields", ()), getattr(value, "_field_defaults", {})]
    for child in children:
        yield from _iter_tokens(child, names, visited)


def _is_library(module_name: str | None, namespace: Mapping[str, Any]) -> bool:
    package = str(module_name).partition(".")[0]
    if package in sys.stdlib_module_names:  # A user's module, such as turtle.py, can shadow one.
        return (namespace.get("__file__") or _STDLIB_DIRECTORY).startswith(_STDLIB_DIRECTORY)
    return package in _LIBRARIES


def _get_identifiers(code: CodeType) -> tuple[str, ...]:
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return code.co_names + tuple(name for inner in nested for name in _get_identifiers(inner))
