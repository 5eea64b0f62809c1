"""Compiling undecorated user functions, such that they behave as they do in Python."""

import functools
import math
import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numba
from numba.core import compiler, compiler_machinery, typed_passes, untyped_passes

from ethobot_core.kernels.generator import add_default_low_bounds
from ethobot_core.kernels.semantics import check_semantics

_CHECKED_MATH_NAMES = ("sqrt", "log", "log2", "log10", "log1p", "exp", "acos", "asin", "acosh")

# Numba files a function whose module is not importable under this name, and then imports that
# name when it loads a cached caller.
sys.modules.setdefault("<dynamic>", ModuleType("<dynamic>"))


def compile_user_function(function: Callable[..., Any], directory: Path) -> Any:
    """Compile a copy of `function` lazily, with every function from `directory` that it reaches."""
    converted = {id(vars(math)[name]): _add_domain_check(name) for name in _CHECKED_MATH_NAMES}
    modules: dict[int, ModuleType] = {}

    def convert_value(value: Any) -> Any:
        if isinstance(value, ModuleType) and (value is math or is_user_code(vars(value))):
            return copy_module(vars(value))
        if isinstance(value, FunctionType) and is_user_code(value.__globals__):
            namespace = vars(copy_module(value.__globals__))
            if id(value) not in converted:
                arguments = value.__name__, value.__defaults__, value.__closure__
                copy = FunctionType(value.__code__, namespace, *arguments)
                copy.__kwdefaults__ = value.__kwdefaults__
                options = {"boundscheck": True, "pipeline_class": _CheckedCompiler}
                converted[id(value)] = numba.njit(nogil=True, **options)(copy)
        return converted.get(id(value), value)

    def is_user_code(namespace: dict[str, Any]) -> bool:
        # A virtual environment below `directory` does not count: its names do not match its paths.
        stem = directory.joinpath(*namespace.get("__name__", "").split("."))
        file = namespace.get("__file__")
        return namespace is entry_namespace or file in (f"{stem}.py", str(stem / "__init__.py"))

    def copy_module(namespace: dict[str, Any]) -> ModuleType:
        # The caller's program may have imported the module too, so it must not change.
        if id(namespace) not in modules:
            module = modules[id(namespace)] = ModuleType(namespace["__name__"])
            vars(module).update({name: convert_value(value) for name, value in namespace.items()})
        return modules[id(namespace)]

    entry_namespace = getattr(function, "__globals__", None)
    return convert_value(function)


@functools.cache
def _add_domain_check(name: str) -> Any:
    """Raise as Python does. Numba returns NaN or infinity, which a clamp would then hide."""
    function: Callable[[float], float] = getattr(math, name)

    def call_checked(x: float) -> float:
        result = function(x)
        if math.isfinite(result) or not math.isfinite(x):
            return result
        raise ValueError("math domain error")

    return numba.njit(nogil=True)(call_checked)


def _register_pass(function: Callable[[Any], None]) -> type:
    class FunctionPass(compiler_machinery.FunctionPass):  # type: ignore[misc]
        _name = f"ethobot_{function.__name__}"

        def __init__(self) -> None:
            super().__init__()

        def run_pass(self, state: Any) -> bool:
            function(state)
            return False

    compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)(FunctionPass)
    return FunctionPass


_BOUNDS_PASS, _SEMANTICS_PASS = map(_register_pass, (add_default_low_bounds, check_semantics))


class _CheckedCompiler(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_BOUNDS_PASS, untyped_passes.IRProcessing)
        pipeline.add_pass_after(_SEMANTICS_PASS, typed_passes.NopythonTypeInference)
        pipeline.finalize()
        return [pipeline]
