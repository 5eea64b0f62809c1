"""Loading and validating a maze `model.json`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ethobot_core.config import apply_overrides
from ethobot_core.errors import InputError
from ethobot_core.io.files import cached_until_changed
from ethobot_core.io.model_file import read_model
from ethobot_core.types import Floats
from rat_maze_ga.analysis.reference_data import MODELS_DIRECTORY, GroupSummary, parse_group
from rat_maze_ga.config import MazeConfig

WEIGHT_COUNTS = {"paper": 72, "stochastic": 104, "markov": 104}
"""Duplicates the controllers' `WEIGHT_COUNT`, because importing them would import Numba."""


class Model(NamedTuple):
    """A controller's weights, and the animals that they were fitted to."""

    controller: str
    weights: Floats
    animals: GroupSummary


def get_shipped_model(config: MazeConfig) -> Path | None:
    """Return the path of the model fitted to the four rats, or None if `config` uses no model."""
    if config.controller not in config.CONTROLLERS or config.evolution.genome:
        return None
    suffix = "_open" if config.controller == "paper" and not config.has_walls else ""
    return MODELS_DIRECTORY / f"{config.controller}{suffix}.json"


def load_configured_model(config: MazeConfig) -> Model | None:
    """Load `config.model` or the shipped default. Return None if `config` uses no model."""
    shipped_path = get_shipped_model(config)
    if shipped_path is None:
        return None
    model = load_model(config.model or shipped_path)
    if model.controller != config.controller:
        raise InputError(
            f"{config.model}: a model for `{model.controller}`, but controller is "
            f"`{config.controller}`"
        )
    return model


def load_weights(config: MazeConfig) -> Floats:
    """Return a built-in controller's weights, from `evolution.genome` or else from the model."""
    if model := load_configured_model(config):
        return model.weights
    return _parse_weights(config.controller, config.evolution.genome, "evolution.genome")


def replace_weights(config: MazeConfig, weights: Floats) -> MazeConfig:
    """Return a copy of `config` whose robot uses `weights` instead of a model."""
    return apply_overrides(config, {"evolution.genome": tuple(weights.tolist())})


@cached_until_changed
def load_model(path: Path) -> Model:
    """Read a model file. Invalid content raises `InputError`."""
    content = read_model(path, "maze")
    controller = content["controller"]
    if controller not in WEIGHT_COUNTS:
        raise InputError(f"{path}: controller `{controller}` is not in {', '.join(WEIGHT_COUNTS)}")
    weights = _parse_weights(controller, content.get("weights"), str(path))
    try:
        return Model(controller, weights, parse_group(content["animals"]))
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(f"{path}: the model is damaged; its `animals` cannot be read") from None


def _parse_weights(controller: str, values: object, source: str) -> Floats:
    count = WEIGHT_COUNTS[controller]
    try:
        weights = np.array(values, float).reshape(count)
    except (TypeError, ValueError, OverflowError):
        weights = np.full(count, np.nan)
    is_in_range = (weights >= -128) & (weights <= 127)
    if not is_in_range.all() or (controller == "paper" and (weights % 1).any()):
        kind = "integers" if controller == "paper" else "numbers"
        raise InputError(f"{source}: `{controller}` needs {count} weights, {kind} from -128 to 127")
    return weights
