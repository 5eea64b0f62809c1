"""A user's controller function as a control law for the compiled loops."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import extending, types

from ethobot_core.kernels.fingerprint import compute_fingerprint
from ethobot_core.kernels.generator import (
    GENERATOR_FIELD,
    add_default_low_bounds,
    get_generator_pointers,
    register_generator_attribute,
)
from ethobot_core.kernels.jit import inline_kernel
from ethobot_core.kernels.reference import KernelReference
from ethobot_core.kernels.semantics import check_semantics
from ethobot_core.kernels.user_code import compile_user_function
from ethobot_core.types import Floats
from ethobot_core.user_controller import UserFunction, make_generator
from ethobot_core.watchdog import USER_CALLS

_MIN_TEXT_CAPACITY = 32
_LAWS: dict[str, KernelReference] = {}


@inline_kernel
def _pass_observation(observation: Any) -> Any:
    return observation


class UserInterface(NamedTuple):
    """How an experiment's compiled loop takes the action of a user's function."""

    sizes: tuple[int, ...]
    """The valid lengths of an action."""
    convert: Callable[..., Any]
    """The kernel `convert(action, state)`, which returns what a built-in law would. The action is
    finite, and padded with zeros. `state` has the robot's `facts`, and the fields below."""
    state: Mapping[str, Any] = {}
    """Further fields of each robot's state, for `convert` or for the loop."""
    copy_observation: Callable[..., Any] = _pass_observation
    """The kernel that copies an observation's arrays, because the function may write to them."""


class _Records(np.recarray):
    """Records that own the generators to which they point."""

    generators: list[np.random.Generator]


def load_user_law(
    loaded: UserFunction,
    robots: Sequence[tuple[int, Mapping[str, Any]]],
    seed: int,
    interface: UserInterface,
) -> tuple[KernelReference, Any, Any]:
    """Return the law, its shared argument and the states of `robots`, given as (number, facts)."""
    generators = [make_generator(seed, number) for number, _ in robots]
    rows = []
    for (_, facts), generator in zip(robots, generators, strict=True):
        memory = _make_record({**loaded.state, GENERATOR_FIELD: get_generator_pointers(generator)})
        fields = {
            "params": _make_record({**loaded.params, **facts}),
            "facts": _make_record(facts),
            "memory": memory,
            "values": np.zeros(max(interface.sizes)),
        }
        rows.append(_make_record({**fields, **interface.state}))
    register_generator_attribute(memory.dtype)
    states = np.array(rows, rows[0].dtype).view(_Records)
    states.generators = generators
    return _get_law(loaded, interface), np.asarray(USER_CALLS.count), states


def _get_law(loaded: UserFunction, interface: UserInterface) -> KernelReference:
    key = compute_fingerprint(loaded.function, interface._replace(state={}), _hash_own_code())
    if key not in _LAWS:
        user_kernel = compile_user_function(loaded.function, loaded.path.parent)
        _LAWS[key] = KernelReference(_make_step(user_kernel, interface), key)
    return _LAWS[key]


@functools.cache
def _hash_own_code() -> str:
    passes = add_default_low_bounds, check_semantics
    return compute_fingerprint(compile_user_function, passes, _make_step, _implement_store_numbers)


def _make_record(fields: Mapping[str, Any]) -> Any:
    """Pack numbers, text, arrays and records. Code that uses any other field does not compile."""
    arrays = {"_padding": np.asarray(0.0)}  # A record cannot be empty.
    for name, value in fields.items():
        try:
            array = np.asarray(value)
        except ValueError:
            continue
        if isinstance(value, str):
            array = array.astype(f"U{max(len(value), _MIN_TEXT_CAPACITY)}")
        if array.dtype.kind in "bifuUV" and array.size:
            arrays[name] = array
    formats = [(name, array.dtype, array.shape) for name, array in arrays.items()]
    return np.array([tuple(arrays.values())], np.dtype(formats, align=True))[0]


def _make_step(user_kernel: Any, interface: UserInterface) -> Any:
    sizes, convert, _, copy_observation = interface

    def step(call_count: Any, state: Any, observation: Any, dt: float) -> Any:
        action = state.values
        call_count[0] |= 1  # As `CallCounter` does, so that the watchdog detects an endless loop.
        result = user_kernel(state.params, state.memory, copy_observation(observation), dt)
        call_count[0] += 1
        size = _store_numbers(result, action, 0)
        if size not in sizes:
            raise ValueError("invalid action")
        for index in range(size, len(action)):
            action[index] = 0.0
        return convert(action, state)

    return numba.njit(nogil=True, forceinline=True)(step)


def _store_numbers(result: Any, action: Floats, start: int) -> int:
    """Flatten a function's result into `action` from `start`, and return the end index."""
    raise NotImplementedError("only for compiled code")


def _implement_store_numbers(result: Any, action: Any, start: Any) -> Any:
    def store_number(result: Any, action: Floats, start: int) -> int:
        if start >= len(action) or not math.isfinite(result):
            raise ValueError("invalid action")
        action[start] = result
        return start + 1

    def store_sequence(result: Sequence[Any], action: Floats, start: int) -> int:
        for item in result:
            start = _store_numbers(item, action, start)
        return start

    def store_mixed_tuple(result: Sequence[Any], action: Floats, start: int) -> int:
        return _store_numbers(result[1:], action, _store_numbers(result[0], action, start))

    if isinstance(result, types.Integer | types.Float):
        return store_number
    if isinstance(result, types.UniTuple | types.Array | types.List):
        return store_sequence
    return store_mixed_tuple if isinstance(result, types.Tuple) else None


extending.overload(_store_numbers, strict=False)(_implement_store_numbers)
