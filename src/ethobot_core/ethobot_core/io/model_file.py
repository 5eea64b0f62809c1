"""`model.json`: trained parameters with a header of format version, experiment and controller."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ethobot_core.errors import InputError
from ethobot_core.io.files import read_text, write_text_atomically

MODEL_FORMAT = 1
MODEL_FILE = "model.json"

_MAX_BYTES = 50_000_000
_HEADER_TYPES = {"format": int, "experiment": str, "controller": str}


def write_model(path: Path, experiment: str, controller: str, content: Mapping[str, Any]) -> None:
    """Write the header and `content`, which must be JSON-serializable and finite."""
    model = {"format": MODEL_FORMAT, "experiment": experiment, "controller": controller, **content}
    write_text_atomically(path, json.dumps(model, indent=1, allow_nan=False) + "\n")


def read_model(path: Path, experiment: str | None = None) -> dict[str, Any]:
    """Read a model and validate its header. The caller validates the other keys.

    Raises:
        InputError: The file is corrupt, has an unknown format, or is not for `experiment`.
    """
    try:
        model = json.loads(read_text(path, _MAX_BYTES))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: the model is damaged: invalid JSON: {error}") from None
    for key, value_type in _HEADER_TYPES.items():
        if not isinstance(model, dict) or not isinstance(model.get(key), value_type):
            raise InputError(f"{path}: not a model from `ethobot train`; it has no valid `{key}`")
    if not 1 <= model["format"] <= MODEL_FORMAT:
        raise InputError(
            f"{path}: model format {model['format']} is unknown; this ethobot reads {MODEL_FORMAT}"
        )
    if experiment not in (None, model["experiment"]):
        raise InputError(f"{path}: a model for `{model['experiment']}`, not for `{experiment}`")
    return dict(model)
