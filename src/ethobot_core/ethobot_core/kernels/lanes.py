"""SIMD across trials: one kernel runs on a record of floats, or on `LANE_COUNT` records at once.

`make_lanes` allocates records in which each float is a vector with one lane per trial. A kernel
that receives them compiles to vector instructions, if it uses only arithmetic, `abs`, `min`, `max`,
`math.sqrt`, comparisons, `select_value` and `is_any_lane`. These operations round
alike in scalar and vector form, so a trial's result does not depend on its lane or its batch.

LLVM's loop vectoriser cannot do this, because it cannot prove that records do not overlap.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.datamodel import models
from numba.core.imputils import impl_ret_borrowed

Data = TypeVar("Data")

LANE_COUNT = 8
"""Two AVX2 vectors, so that the CPU overlaps the latency of one with the other."""

_WORD_SIZE = 8
_VECTOR_SIZE = LANE_COUNT * _WORD_SIZE
_VECTOR = ir.VectorType(ir.DoubleType(), LANE_COUNT)


class _FloatLanes(types.Type):  # type: ignore[misc]
    bitwidth = 8 * _VECTOR_SIZE

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return context.can_convert(other, types.float64)


class _BoolLanes(types.Type):  # type: ignore[misc]
    pass


class _LaneRecord(types.Record):  # type: ignore[misc]
    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype((np.void, self.size))


_FLOATS, _BOOLS = _FloatLanes(f"float64x{LANE_COUNT}"), _BoolLanes(f"boolx{LANE_COUNT}")


def _widen_type(scalar: Any) -> Any:
    """Return the type in which each 8-byte word of `scalar` is a vector."""
    if isinstance(scalar, types.NestedArray):
        return types.NestedArray(_FLOATS, scalar.shape)
    if not isinstance(scalar, types.Record):
        return _FLOATS
    fields = [
        (name, {"type": _widen_type(field.type), "offset": field.offset * LANE_COUNT})
        for name, field in scalar.fields.items()
        if getattr(field.type, "dtype", field.type) not in types.integer_domain
    ]
    return _LaneRecord(fields, scalar.size * LANE_COUNT, aligned=True)


@extending.register_jitable  # type: ignore[untyped-decorator]
def make_lanes(records: Sequence[Data]) -> Sequence[Data]:
    """Allocate one zeroed vector record for each of `records`. Integer fields are not readable."""
    array: Any = records
    words = np.zeros((array.nbytes // _WORD_SIZE + 1) * LANE_COUNT)
    padding = -np.int64(words.ctypes.data) % _VECTOR_SIZE // _WORD_SIZE
    lanes: Sequence[Data] = _view_as_lanes(words[padding:], records, len(records))
    return lanes


@extending.intrinsic  # type: ignore[untyped-decorator]
def _view_as_lanes(_: Any, words: Any, records: Any, count: Any) -> Any:
    result = types.Array(_widen_type(records.dtype), 1, "C")

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(words)(context, builder, arguments[0])
        view = context.make_array(result)(context, builder)
        size = context.get_constant(types.intp, result.dtype.size)
        data = builder.bitcast(source.data, view.data.type)
        shape, owner = [arguments[2]], source.meminfo
        context.populate_array(
            view, data=data, shape=shape, strides=[size], itemsize=size, meminfo=owner
        )
        return impl_ret_borrowed(context, builder, result, view._getvalue())

    return result(words, records, types.intp), generate_code


def _make_lane_copier(*, is_to_lane: bool) -> Any:
    def copy_lane(_: Any, lanes: Any, lane: Any, record: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            word_pointer = ir.IntType(64).as_pointer()
            wide = builder.gep(builder.bitcast(arguments[0], word_pointer), [arguments[1]])
            narrow = builder.bitcast(arguments[2], word_pointer)
            for word in range(record.size // _WORD_SIZE):
                in_record = cgutils.gep(builder, narrow, word)
                in_lane = cgutils.gep(builder, wide, word * LANE_COUNT)
                source, target = (in_record, in_lane) if is_to_lane else (in_lane, in_record)
                builder.store(builder.load(source), target)

        return types.none(lanes, types.intp, record), generate_code

    return extending.intrinsic(copy_lane)


copy_to_lane: Callable[[Any, int, Any], None] = _make_lane_copier(is_to_lane=True)
"""`copy_to_lane(lanes, lane, record)` overwrites one lane of a vector record, in a kernel."""
copy_from_lane: Callable[[Any, int, Any], None] = _make_lane_copier(is_to_lane=False)
"""`copy_from_lane(lanes, lane, record)` overwrites `record` with one lane, in a kernel."""


def select_value(condition: bool, if_true: float, if_false: float) -> float:
    """Choose a value in each lane."""
    return if_true if condition else if_false


def is_any_lane(condition: bool) -> bool:
    """Return whether `condition` holds in at least one lane."""
    return condition


def get_lane(vector: Data, lane: int) -> Data:
    """Return one lane of a vector of floats or conditions, in a kernel."""
    raise NotImplementedError("only for compiled code")


def _register_function(
    function: Any, result: Any, parameters: Sequence[Any], generate_code: Callable[..., Any]
) -> None:
    """Implement `function` for these `parameters`, by `generate_code(builder, *arguments)`.

    Built-in functions keep their own implementation unless an argument is a vector.
    """
    is_builtin = function.__module__ != __name__

    def make_typer(context: Any) -> Any:
        def infer_signature(*arguments: Any) -> Any:
            if is_builtin and _FLOATS not in arguments:
                return None
            is_valid = all(map(context.can_convert, arguments, parameters))
            return result(*parameters) if is_valid else None

        typers = (
            lambda a: infer_signature(a),
            lambda a, b: infer_signature(a, b),
            lambda a, b, c: infer_signature(a, b, c),
        )
        return typers[len(parameters) - 1]

    extending.type_callable(function)(make_typer)
    extending.lower_builtin(function, *parameters)(
        lambda context, builder, signature, arguments: generate_code(builder, *arguments)
    )


def _call_intrinsic(name: str) -> Callable[..., Any]:
    def generate_code(builder: Any, vector: Any) -> Any:
        signature, symbol = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.{name}.v{LANE_COUNT}f64"
        function = cgutils.get_or_insert_function(builder.module, signature, symbol)
        return builder.call(function, [vector])

    return generate_code


def _make_comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(symbol, left, right)


def _choose_extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, b, a), b, a)


def _test_any_lane(builder: Any, mask: Any) -> Any:
    return cgutils.is_true(builder, builder.bitcast(mask, ir.IntType(LANE_COUNT)))


def _broadcast_number(context: Any, builder: Any, source: Any, target: Any, number: Any) -> Any:
    value, vector = context.cast(builder, number, source, types.float64), _VECTOR(ir.Undefined)
    for lane in range(LANE_COUNT):
        vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
    return vector


def _register_types() -> None:
    for lane_type, element in ((_FloatLanes, ir.DoubleType()), (_BoolLanes, ir.IntType(1))):
        vector = ir.VectorType(element, LANE_COUNT)
        extending.register_model(lane_type)(
            lambda manager, numba_type, v=vector: models.PrimitiveModel(manager, numba_type, v)
        )
    extending.register_model(_LaneRecord)(models.RecordModel)
    extending.lower_cast(types.Number, _FloatLanes)(_broadcast_number)
    one, two, builder = [_FLOATS], [_FLOATS, _FLOATS], ir.IRBuilder
    arithmetic = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}
    for name, instruction in arithmetic.items():
        for function in (getattr(operator, name), getattr(operator, f"i{name}")):
            _register_function(function, _FLOATS, two, getattr(builder, instruction))
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
        _register_function(getattr(operator, name), _BOOLS, two, _make_comparison(symbol))
    _register_function(operator.neg, _FLOATS, one, builder.fneg)
    _register_function(abs, _FLOATS, one, _call_intrinsic("fabs"))
    _register_function(math.sqrt, _FLOATS, one, _call_intrinsic("sqrt"))
    _register_function(min, _FLOATS, two, _choose_extreme("<"))
    _register_function(max, _FLOATS, two, _choose_extreme(">"))
    boolean, number = types.boolean, types.float64
    _register_function(select_value, number, [boolean, number, number], builder.select)
    _register_function(select_value, _FLOATS, [_BOOLS, *two], builder.select)
    _register_function(is_any_lane, boolean, [boolean], lambda builder, condition: condition)
    _register_function(is_any_lane, boolean, [_BOOLS], _test_any_lane)
    _register_function(get_lane, boolean, [_BOOLS, types.intp], builder.extract_element)
    _register_function(get_lane, number, [_FLOATS, types.intp], builder.extract_element)


_register_types()
