"""Arrays without reference counting, for the inner loops of kernels."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import extending, types

Data = TypeVar("Data")


def _clear_owners(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    if isinstance(numba_type, types.Array):
        array = context.make_array(numba_type)(context, builder, value)
        array.meminfo = array.meminfo.type(None)
        return array._getvalue()
    for index, item_type in enumerate(
        numba_type if isinstance(numba_type, types.BaseTuple) else ()
    ):
        item = _clear_owners(context, builder, item_type, builder.extract_value(value, index))
        value = builder.insert_value(value, item, index)
    return value


def _implement_borrow(_: Any, value: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _clear_owners(context, builder, value, arguments[0])

    return value(value), generate_code


borrow_arrays: Callable[[Data], Data] = extending.intrinsic(_implement_borrow)
"""Return views that own nothing, of an array or of nested tuples of arrays and numbers.

Numba otherwise updates an atomic counter whenever an array is sliced or passed on. Use this only on
a kernel's arguments, which its caller keeps alive, and do not return the views.
"""
