"""ethobot's Python API and command line. Names are imported on first use, for a fast start-up."""

import importlib
import os
import sys

TYPE_CHECKING = False  # Type checkers honour this name, and `typing` is slow to import.
if TYPE_CHECKING:
    from ethobot.api import analyze_files, replay_recording, run_study, run_trial, train_model
    from ethobot.result import Result, load_result
    from ethobot_core.errors import InputError, RunError

__all__ = [
    "InputError",
    "Result",
    "RunError",
    "analyze_files",
    "load_result",
    "replay_recording",
    "run_study",
    "run_trial",
    "train_model",
]


def __getattr__(name: str) -> object:
    if name in __all__:
        for module_name in ("ethobot_core.errors", "ethobot.result", "ethobot.api"):
            if module_name not in sys.modules:
                _import_module(module_name)
            if hasattr(module := importlib.import_module(module_name), name):
                return getattr(module, name)
    raise AttributeError(f"module 'ethobot' has no attribute {name!r}")


def _import_module(name: str) -> None:
    """Import a module, and unset the environment variables that the import set, as Polars does."""
    variables = set(os.environ)
    importlib.import_module(name)
    for variable in os.environ.keys() - variables:
        del os.environ[variable]


def __dir__() -> list[str]:
    return __all__
