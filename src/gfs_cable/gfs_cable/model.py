"""Loads a rule base from `model.json` or a `.fis` file, and serializes it for `model.json`."""

from pathlib import Path
from typing import Any

from ethobot_core.errors import InputError
from ethobot_core.io.files import cached_until_changed
from ethobot_core.io.model_file import read_model
from gfs_cable.config import CableConfig
from gfs_cable.fuzzy.fis import read_fis
from gfs_cable.fuzzy.rule_base import FuzzySet, RuleBase, Variable

SHIPPED_MODEL = Path(__file__).with_name("models") / "fuzzy.json"


def get_shipped_model(config: CableConfig) -> Path | None:
    """Return the default model of the config's controller, or None if it uses no model."""
    return SHIPPED_MODEL if "fuzzy" in config.controllers_by_key.values() else None


def load_rule_base(path: Path | str | None = None) -> RuleBase:
    """Load a fuzzy rule base.

    Args:
        path: A `model.json` or `.fis` file. None loads the shipped model.

    Returns:
        The rule base, which is cached until the file changes.

    Raises:
        InputError: The file cannot be read or is not a valid cable model.
    """
    return _read_rule_base(Path(path or SHIPPED_MODEL))


def serialize_rule_base(rule_base: RuleBase) -> dict[str, Any]:
    """Return the entries of `model.json` that store `rule_base`."""
    *inputs, output = (
        {
            "name": variable.name,
            "range": [variable.low, variable.high],
            "sets": {name: list(corners) for name, corners in variable.sets},
            # Rules refer to sets by index, and JSON tools may sort an object's keys.
            "order": [name for name, _ in variable.sets],
        }
        for variable in rule_base.variables
    )
    return {
        "defuzzifier": rule_base.defuzzifier,
        "inputs": inputs,
        "output": output,
        "consequents": list(rule_base.consequents),
    }


@cached_until_changed
def _read_rule_base(path: Path) -> RuleBase:
    if path.suffix.lower() == ".fis":
        return read_fis(path)
    model = read_model(path, "cable")
    try:
        *inputs, output = map(_parse_variable, [*model["inputs"], model["output"]])
        consequents = tuple(model["consequents"])
        if any(type(consequent) is not int for consequent in consequents):
            raise ValueError("consequents must be integers")
        return RuleBase(tuple(inputs), output, consequents, model["defuzzifier"])
    except KeyError as error:
        raise InputError(f"{path}: the model is damaged: missing key {error}") from None
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(f"{path}: the model is damaged: {error}") from None


def _parse_variable(content: dict[str, Any]) -> Variable:
    low, high = map(float, content["range"])
    sets = (FuzzySet(name, tuple(map(float, content["sets"][name]))) for name in content["order"])
    return Variable(str(content["name"]), low, high, tuple(sets))
