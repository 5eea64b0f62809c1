"""Rejecting code that Numba would accept, but would run differently from Python."""

import operator
from collections.abc import Iterator
from typing import Any

from numba import types
from numba.core import errors, ir

_UNSEEDED_MODULES = ("random", "numpy.random")


def check_semantics(state: Any) -> None:
    """Raise `UnsupportedError` for such code, given the compiler's state after type inference."""
    for value_type in state.typemap.values():
        if isinstance(value_type, types.Module) and value_type.pymod.__name__ in _UNSEEDED_MODULES:
            raise errors.UnsupportedError("it uses a global random generator, not `state.rng`")
    for block in state.func_ir.blocks.values():
        for statement in block.body:
            if problem := _find_problem(state, statement):
                raise errors.UnsupportedError(problem, statement.loc)


def is_attribute_read(definition: Any, name: str) -> bool:
    """Return whether a definition in Numba's IR reads the attribute `name`."""
    return getattr(definition, "op", "") == "getattr" and definition.attr == name


def _find_problem(state: Any, statement: Any) -> str:
    if isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Expr):
        return _find_expression_problem(state, statement.value, statement.target)
    if not isinstance(statement, ir.SetAttr | ir.SetItem | ir.StaticSetItem):
        return ""
    target_type, value_type = (state.typemap[v.name] for v in (statement.target, statement.value))
    if isinstance(statement, ir.SetAttr) and isinstance(target_type, types.Record):
        return _find_field_problem(state, statement, target_type.typeof(statement.attr))
    if isinstance(target_type, types.Array | types.List):
        item_type = getattr(value_type, "dtype", value_type)
        if _is_narrowing(item_type, target_type.dtype):
            return f"it stores {item_type} in a sequence of {target_type.dtype}; declare 0.0"
    return ""


def _find_expression_problem(state: Any, expression: Any, target: Any) -> str:
    # Numba reads an unassigned variable as zero.
    if expression.op == "phi" and any(v is ir.UNDEFINED for v in expression.incoming_values):
        return f"`{target.unversioned_name}` is not assigned in every branch before it is used"
    # Numba truncates a negative power of an integer to zero.
    is_power = expression.op.endswith("binop") and expression.fn in (operator.pow, operator.ipow)
    if is_power and isinstance(state.typemap[target.name], types.Integer):
        exponents = _iter_definitions(state, expression.rhs)
        if not all(isinstance(item, ir.Const) and item.value >= 0 for item in exponents):
            return "the exponent of an integer may be negative; use a float base, such as 2.0"
    return ""


def _find_field_problem(state: Any, assignment: Any, field_type: Any) -> str:
    name, value_type = assignment.attr, types.unliteral(state.typemap[assignment.value.name])
    definitions = list(_iter_definitions(state, assignment.value))
    if isinstance(field_type, types.Array):
        if not all(_is_update_of_field(state, item, name) for item in definitions):
            return f"it replaces the array `{name}`; assign to `{name}[:]` instead"
    elif isinstance(field_type, types.UnicodeCharSeq):
        limit = field_type.count
        is_field = isinstance(value_type, types.UnicodeCharSeq) and value_type.count <= limit
        if not is_field and not all(_is_short_text(item, limit) for item in definitions):
            return f"`{name}` is assigned text that may exceed {limit} characters"
    elif _is_narrowing(value_type, field_type):
        return f"`{name}` is declared as {field_type} but is assigned {value_type}; declare 0.0"
    return ""


def _is_update_of_field(state: Any, definition: Any, name: str) -> bool:
    return getattr(definition, "op", "") == "inplace_binop" and all(
        is_attribute_read(item, name) for item in _iter_definitions(state, definition.lhs)
    )


def _is_short_text(definition: Any, max_length: int) -> bool:
    value = definition.value if isinstance(definition, ir.Const | ir.Global) else None
    return isinstance(value, str) and len(value) <= max_length


def _is_narrowing(source: Any, target: Any) -> bool:
    if isinstance(target, types.Boolean):
        return not isinstance(source, types.Boolean)
    return isinstance(target, types.Integer) and isinstance(source, types.Float)


def _iter_definitions(state: Any, variable: Any) -> Iterator[Any]:
    """Yield each expression that `variable` can hold, through copies and branches."""
    pending, visited = [variable], set()
    while pending:
        item = pending.pop()
        if isinstance(item, ir.Var):
            if item.name not in visited:
                visited.add(item.name)
                pending += state.func_ir._definitions[item.name]
        elif getattr(item, "op", "") == "phi":
            pending += item.incoming_values
        else:
            yield item
