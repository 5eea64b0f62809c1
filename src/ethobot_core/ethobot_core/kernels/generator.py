"""NumPy generators in records, so that compiled code draws the same numbers as Python."""

import ctypes
import functools
from typing import Any

import numpy as np
from numba import extending, from_dtype, types
from numba.core import cgutils, errors, ir
from numba.core.typing import templates
from numpy.typing import NDArray

from ethobot_core.kernels.semantics import is_attribute_read

GENERATOR_FIELD = "_generator"
_GENERATOR_TYPE = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
_MEMBERS = ("state", "fnptr_next_uint64", "fnptr_next_uint32", "fnptr_next_double")


def get_generator_pointers(generator: np.random.Generator) -> NDArray[np.uintp]:
    """Return the value for `GENERATOR_FIELD`. The caller must keep `generator` alive."""
    interface = generator.bit_generator.ctypes
    pointers = interface.state, interface.next_uint64, interface.next_uint32, interface.next_double
    return np.array([ctypes.cast(item, ctypes.c_void_p).value for item in pointers], np.uintp)


@functools.cache
def register_generator_attribute(dtype: np.dtype[Any]) -> None:
    """In compiled code, give records of this dtype the attribute `rng`."""

    class StateAttributes(templates.AttributeTemplate):  # type: ignore[misc]
        key = from_dtype(dtype)

        def generic_resolve(self, record: Any, name: str) -> Any:
            if name != "rng" and name not in record.fields:
                problem = f"`{name}` is not declared in STATE as a number, text or array"
                raise errors.TypingError(problem)
            return _GENERATOR_TYPE if name == "rng" else record.typeof(name)

    extending.infer_getattr(StateAttributes)
    extending.lower_getattr(StateAttributes.key, "rng")(_lower_generator)


def add_default_low_bounds(state: Any) -> None:
    """Rewrite `integers(high)`, which Numba lacks, as `integers(0, high)` in a function's IR."""
    for block in state.func_ir.blocks.values():
        for assignment in list(block.find_insts(ir.Assign)):
            call = assignment.value
            if getattr(call, "op", "") != "call" or len(call.args) != 1 or "high" in dict(call.kws):
                continue
            callees = state.func_ir._definitions[call.func.name]
            if len(callees) == 1 and is_attribute_read(callees[0], "integers"):
                low, zero = block.scope.redefine("$low", call.loc), ir.Const(0, call.loc)
                block.body.insert(block.body.index(assignment), ir.Assign(zero, low, call.loc))
                state.func_ir._definitions[low.name] = [zero]
                call.args = [low, *call.args]


def _implement_choice(generator: Any, items: Any) -> Any:
    if isinstance(items, types.Integer):
        return lambda generator, items: generator.integers(0, items)
    if isinstance(items, types.UniTuple | types.List) or getattr(items, "ndim", 0) == 1:
        return lambda generator, items: items[generator.integers(0, len(items))]
    return None


extending.overload_method(types.NumPyRandomGeneratorType, "choice", strict=False)(_implement_choice)


def _lower_generator(context: Any, builder: Any, record_type: Any, record: Any) -> Any:
    generator = cgutils.create_struct_proxy(_GENERATOR_TYPE)(context, builder)
    bits_type = types.NumPyRandomBitGeneratorType("bit_generator")
    bits = cgutils.create_struct_proxy(bits_type)(context, builder)
    for index, name in enumerate(_MEMBERS):
        offset = record_type.offset(GENERATOR_FIELD) + index * np.dtype(np.uintp).itemsize
        field = cgutils.get_record_member(builder, record, offset, cgutils.intp_t)
        setattr(bits, name, builder.load(field))
    generator.bit_generator = bits._getvalue()
    return generator._getvalue()
