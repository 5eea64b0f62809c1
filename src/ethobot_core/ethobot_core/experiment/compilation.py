"""Deciding whether a user's controller can run in an experiment's compiled loop."""

import dataclasses
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ethobot_core.config import AnyConfig
from ethobot_core.experiment.trial import Trial
from ethobot_core.graph import Graph
from ethobot_core.graph.simulation import run_ticks
from ethobot_core.kernels.fingerprint import compute_fingerprint
from ethobot_core.user_controller import UserFunction, load_user_function
from ethobot_core.watchdog import USER_CALLS

_PROBE_DURATION_S = 1.0
_PROBE_TOLERANCE = 1e-9
_TERMINAL_COLOUR = re.compile(r"\x1b\[\d*m")
_STAGE_HEADER = re.compile(r"Failed in nopython mode pipeline.*|raised a specific error:")
_LOCATION = re.compile(r'File "(?:.*/)?(.*)", line (\d+)')
_OBSTACLES: dict[Any, str] = {}


def find_compile_obstacle(
    config: AnyConfig,
    build_graph: Callable[[AnyConfig], Graph],
    run_compiled_trial: Callable[[AnyConfig], Trial[AnyConfig]],
) -> str:
    """Return why a `FILE.py:NAME` controller must be interpreted, or "" if it compiles.

    The first call for a function runs a short trial in both ways, and compares them.
    """
    loaded = load_user_function(config.controller, config.params, {})
    key = run_compiled_trial, _identify_code(loaded)
    if key not in _OBSTACLES:
        if _identify_code(load_user_function(config.controller, config.params, {})) != key[1]:
            return "its global values differ each time that the file is loaded"
        short = dataclasses.replace(config, duration=min(config.duration, _PROBE_DURATION_S))
        _OBSTACLES[key] = _compare_trials(build_graph(short), lambda: run_compiled_trial(short))
    return _OBSTACLES[key]


def _identify_code(loaded: UserFunction) -> str:
    """Hash what determines the machine code: the function, its state and its parameters' types."""
    types = {
        name: (type(value), np.size(np.array(value, object)))
        for name, value in loaded.params.items()
    }
    return compute_fingerprint(loaded.function, list(loaded.state.items()), types)


def _compare_trials(graph: Graph, run_compiled: Callable[[], Trial[Any]]) -> str:
    interpreted, _ = run_ticks(graph, graph.last_tick)
    try:
        with warnings.catch_warnings(action="ignore"):
            compiled = run_compiled().signals
    except Exception as error:  # Numba reports unsupported code with many exception types.
        USER_CALLS.end_call()
        return _describe_error(error)
    return _find_difference(compiled, interpreted)


def _find_difference(compiled: Mapping[str, Any], interpreted: Mapping[str, Any]) -> str:
    for topic, signal in compiled.items():
        expected = interpreted[topic].values[:-1]
        actual = signal.values[: len(expected)]
        if actual.shape != expected.shape or not np.allclose(
            actual, expected, 0, _PROBE_TOLERANCE, True
        ):
            return f"compiled, it gives other values on {topic} than in Python"
    return ""


def _describe_error(error: Exception) -> str:
    """Reduce Numba's nested error text to its innermost cause and that cause's location."""
    text = _TERMINAL_COLOUR.sub("", str(error))
    location = _LOCATION.search(text)
    innermost = _STAGE_HEADER.split(text[: location.start()] if location else text)[-1]
    cause = innermost.strip().partition("\n")[0] or type(error).__name__
    return f"{location[1]}, line {location[2]}: {cause}" if location else cause
