"""Loading and calling a user's controller function, given as `FILE.py:NAME`."""

import contextlib
import copy
import functools
import importlib.util
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ethobot_core.errors import InputError, RunError
from ethobot_core.io.files import check_file
from ethobot_core.types import Floats
from ethobot_core.watchdog import USER_CALLS

_MODULE_NAME = "ethobot_user_controller"
_IMPORT_LOCK = threading.RLock()


class UserFunction(NamedTuple):
    """A controller function from a private copy of its module."""

    path: Path
    name: str
    function: Callable[..., Any]
    params: dict[str, Any]
    """The file's `PARAMS`, with the config's values applied."""
    state: dict[str, Any]
    """The file's `STATE`, in which lists of numbers have become float arrays."""


class UserController:
    """Calls `NAME(params, state, observation, dt)` for one robot.

    Each instance executes its own copy of the file, so robots and trials share no globals.

    Args:
        reference: The function, as `FILE.py:NAME`.
        params: Values that override the file's `PARAMS`.
        facts: Constants of the robot, which are added to the function's `params`.
        seed: The trial's seed. With `robot`, it seeds `state.rng`.
        robot: The robot's number, from 1.

    Raises:
        InputError: The file fails to load or lacks `NAME`, or `params` has an unknown key.
    """

    def __init__(
        self,
        reference: str,
        params: Mapping[str, Any],
        facts: Mapping[str, Any],
        seed: int,
        robot: int,
    ) -> None:
        loaded = load_user_function(reference, params, facts)
        self._path, self._name, self._function = loaded.path, loaded.name, loaded.function
        self._params = SimpleNamespace(**{**loaded.params, **facts})
        self._state = SimpleNamespace(**{**loaded.state, "rng": make_generator(seed, robot)})
        self._param_names = tuple(loaded.params)

    def get_params(self) -> dict[str, Any]:
        """Return the current value of each key of the file's `PARAMS`."""
        return {name: getattr(self._params, name) for name in self._param_names}

    def set_param(self, name: str, value: Any) -> None:
        """Change `params.NAME` for the following steps."""
        setattr(self._params, name, value)

    def step(self, observation: Any, dt: float, sizes: tuple[int, ...]) -> Floats:
        """Call the function for one control period.

        Args:
            observation: The robot's sensor values, in SI units.
            dt: The control period in s.
            sizes: The valid lengths of an action.

        Returns:
            The action, as a flat array.

        Raises:
            RunError: The function raised an exception, or its result is not a valid action.
        """
        try:
            with USER_CALLS:
                result = self._function(self._params, self._state, observation, dt)
        except (Exception, SystemExit) as error:
            raise RunError(_format_error(self._path, error)) from error
        action = _flatten_numbers(result)
        if len(action) not in sizes:
            expected = "a number" if sizes == (1,) else f"{' or '.join(map(str, sizes))} numbers"
            raise RunError(f"{self._path}: `{self._name}` returned {result!r}; expected {expected}")
        return action


def load_user_function(
    reference: str, params: Mapping[str, Any], facts: Mapping[str, Any]
) -> UserFunction:
    """Execute the file of `FILE.py:NAME`. The arguments are those of `UserController`."""
    file, _, name = reference.rpartition(":")
    module = _load_module(path := Path(file))
    if not callable(function := getattr(module, name, None)):
        values = vars(module).items()
        defined = [key for key, value in values if getattr(value, "__module__", "") == _MODULE_NAME]
        raise InputError(f"{file}: no function `{name}`; it defines {', '.join(defined) or 'none'}")
    defaults, state = getattr(module, "PARAMS", {}), getattr(module, "STATE", None)
    _check_params(path, defaults, params, facts)
    fields = state.items() if isinstance(state, dict) else ()
    initial_state = {key: _to_initial_value(value) for key, value in fields if isinstance(key, str)}
    # Without the copy, every robot and trial would share a list in the config.
    return UserFunction(path, name, function, {**defaults, **copy.deepcopy(params)}, initial_state)


def make_generator(seed: int, robot: int) -> np.random.Generator:
    """Create `state.rng` for one robot."""
    return np.random.default_rng([seed, robot])


def _to_initial_value(value: Any) -> Any:
    is_list = isinstance(value, list) and len(_flatten_numbers(value)) == len(value) > 0
    # Compiled code has a separate array for each entry, so Python must not share one.
    value = value.copy() if isinstance(value, np.ndarray) else value
    return np.array(value, np.float64) if is_list else value


def read_default_params(path: Path) -> dict[str, Any]:
    """Return the `PARAMS` of a controller file. Raise `InputError` if the file is not valid."""
    defaults = getattr(_load_module(path), "PARAMS", {})
    _check_params(path, defaults, {}, {})
    return dict(defaults)


def _check_params(
    path: Path, defaults: Any, params: Mapping[str, Any], facts: Mapping[str, Any]
) -> None:
    if not isinstance(defaults, Mapping) or not all(isinstance(name, str) for name in defaults):
        raise InputError(f'{path}: PARAMS must be a dict with string keys, such as {{"gain": 0.5}}')
    if reserved := [name for name in defaults if name in facts]:
        raise InputError(
            f"{path}: PARAMS cannot set `{reserved[0]}`, because ethobot sets "
            f"`params.{reserved[0]}` for each robot; use another name"
        )
    if unknown := [name for name in params if name not in defaults]:
        raise InputError(
            f"unknown key `params.{unknown[0]}`; "
            f"PARAMS in {path} has {', '.join(defaults) or 'no keys'}"
        )


def _flatten_numbers(result: Any) -> Floats:
    """Flatten a scalar, an array or a sequence of those. Any other value gives an empty array."""
    items = result if isinstance(result, tuple | list) else [result]
    try:
        values = np.concatenate(items, axis=None)
    except (TypeError, ValueError):
        return np.empty(0)
    return values.astype(np.float64) if values.dtype.kind in "fiu" else np.empty(0)


def _load_module(path: Path) -> ModuleType:
    check_file(path)
    module = ModuleType(_MODULE_NAME)
    module.__file__ = str(path)
    with _isolate_imports(path.parent), USER_CALLS:
        # The dataclass decorator looks a class's module up in sys.modules.
        sys.modules[_MODULE_NAME] = module
        try:
            exec(_compile_source(path, path.read_bytes()), vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(_format_error(path, error)) from error
        finally:
            del sys.modules[_MODULE_NAME]
    return module


@contextlib.contextmanager
def _isolate_imports(directory: Path) -> Iterator[None]:
    """Import from `directory` first, and drop its modules from `sys.modules` on exit."""
    with _IMPORT_LOCK:
        already_imported = set(sys.modules)
        if str(directory) not in sys.path:
            sys.path.append(str(directory))  # For imports inside functions.
        sys.path.insert(0, str(directory))
        try:
            yield
        finally:
            sys.path.remove(str(directory))
            for name in set(sys.modules) - already_imported:
                stem = directory.joinpath(*name.split("."))
                file = getattr(sys.modules[name], "__file__", None)
                if file in (f"{stem}.py", str(stem / "__init__.py")):
                    del sys.modules[name]


@functools.lru_cache(maxsize=16)
def _compile_source(path: Path, source: bytes) -> CodeType:
    return compile(importlib.util.decode_source(source), str(path), "exec")


def _format_error(path: Path, error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    location = f", line {lines[-1]}" if lines else ""
    return f"{path}{location}: {type(error).__name__}: {error}"
