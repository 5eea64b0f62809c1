"""A trained model and its `model.json`. The dataclass field names are the file's keys."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ethobot_core.errors import InputError
from ethobot_core.io.files import cached_until_changed
from ethobot_core.io.model_file import read_model
from ethobot_core.io.serialization import to_json_data
from ethobot_core.types import Floats
from rat_td.analysis.evaluation_summary import EvaluationSummary
from rat_td.analysis.reference_data import Reference
from rat_td.config import RatsConfig
from rat_td.controllers.imitation import ImitationModel
from rat_td.controllers.paper import ValueTables
from rat_td.rig import compute_arena_size

MODELS_DIRECTORY = Path(__file__).with_name("models")
_ORIGIN_KEYS = ("fitted", "held_out", "channels", "channels_without_data")


@dataclass(frozen=True)
class Model:
    """Fitted parameters and summary statistics. It contains no recorded motion."""

    controller: str
    centre_range: Floats
    """Range of the animals' centres along x and y, in body lengths."""
    reference: Reference
    imitation: ImitationModel = field(default_factory=ImitationModel)
    values: ValueTables = field(default_factory=ValueTables)
    noise_values: ValueTables = field(default_factory=ValueTables)
    origin: dict[str, list[str]] = field(default_factory=dict)
    """Names of the training and held-out recordings, and of the channels with and without data."""
    evidence: dict[str, EvaluationSummary] = field(default_factory=dict)
    """Evaluation on the held-out animals, by the name of a policy or a control condition."""

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `model.json`, without its header."""
        keys = ("origin", "centre_range", *_get_section_types(self.controller), "evidence")
        return {key: to_json_data(getattr(self, key), digits=6) for key in keys}


def get_shipped_model(config: RatsConfig) -> Path:
    """Return the default model file, which is `imitation`'s for an untrained controller."""
    return MODELS_DIRECTORY / ("paper.json" if config.controller == "paper" else "imitation.json")


def get_model(config: RatsConfig) -> Model:
    """Return the model that a trial runs and is scored with."""
    return load_model(config.model or get_shipped_model(config))


def get_arena_size(config: RatsConfig) -> tuple[float, float]:
    """Return the length and width inside the walls, in m."""
    return config.arena or compute_arena_size(get_model(config).centre_range)


@cached_until_changed
def load_model(path: Path) -> Model:
    """Read a `model.json`. Raise `InputError` if a section is missing or malformed."""
    content = read_model(path, "rats")
    key = "centre_range"
    try:
        sections: dict[str, Any] = {key: _parse_array(content[key], (2,))}
        for key, section_type in _get_section_types(content["controller"]).items():
            sections[key] = _parse_section(section_type, content[key])
        key = "origin"
        sections[key] = {name: [str(item) for item in content[key][name]] for name in _ORIGIN_KEYS}
        key = "evidence"
        sections[key] = {
            name: _parse_section(EvaluationSummary, summary, allow_nan=True)
            for name, summary in dict(content[key]).items()
        }
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(f"{path}: the model is damaged: it has no valid `{key}`") from None
    return Model(content["controller"], **sections)


def _get_section_types(controller: str) -> dict[str, type]:
    if controller == "paper":
        return {"values": ValueTables, "noise_values": ValueTables, "reference": Reference}
    return {"imitation": ImitationModel, "reference": Reference}


def _parse_section(section_type: type, content: Any, *, allow_nan: bool = False) -> Any:
    """Parse a dataclass of arrays, each of which must have the shape of its default."""
    defaults = vars(section_type())
    arrays = {key: _parse_array(content[key], defaults[key].shape, allow_nan) for key in defaults}
    return section_type(**arrays)


def _parse_array(content: Any, shape: tuple[int, ...], allow_nan: bool = False) -> Floats:
    values = np.array(content, dtype=np.float64)
    if values.shape != shape or not (allow_nan or np.isfinite(values).all()):
        raise ValueError
    return values
