"""Passing a kernel to another kernel without losing the cache.

Numba types a function argument by object identity, which differs in every process. A
`KernelReference` is typed by its fingerprint instead, and the call is resolved at compile time.
"""

from collections.abc import Callable
from typing import Any

from numba import extending, types

from ethobot_core.kernels.fingerprint import compute_fingerprint

_KERNELS_BY_TYPE: dict[Any, Callable[..., Any]] = {}


class _ReferenceType(types.Opaque):  # type: ignore[misc]
    pass


class KernelReference:
    """A kernel as an argument. Call it as `reference.call(...)`, in a kernel or in Python."""

    def __init__(self, target: Callable[..., Any], fingerprint: str = "") -> None:
        self.call = target
        self._numba_type_ = _ReferenceType(f"kernel_{fingerprint or compute_fingerprint(target)}")
        _KERNELS_BY_TYPE[self._numba_type_] = target


def _unbox_reference(numba_type: Any, reference: Any, unboxing: Any) -> Any:
    return extending.NativeValue(unboxing.context.get_dummy_value())


def _implement_call(reference: Any, *arguments: Any) -> Any:
    target = _KERNELS_BY_TYPE[reference]

    def call_target(reference: Any, *arguments: Any) -> Any:
        return target(*arguments)

    return call_target


extending.register_model(_ReferenceType)(extending.models.OpaqueModel)
extending.unbox(_ReferenceType)(_unbox_reference)
extending.overload_method(_ReferenceType, "call", strict=False, jit_options={"forceinline": True})(
    _implement_call
)
