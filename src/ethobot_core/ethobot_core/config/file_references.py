"""Config values that refer to files: paths, models and controller files."""

import functools
from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

from ethobot_core.config.base import Config, get_controller_file, is_policy_file
from ethobot_core.config.loader import get_declared_keys


def get_file_settings(config: Config) -> dict[str, Path | str]:
    """Return the values of `config` that refer to a file, by dotted key."""
    config_type: type = type(config)
    values = {key: attrgetter(key)(config) for key in _get_path_keys(config_type)}
    values |= {
        key: name for key, name in config.controllers_by_key.items() if get_controller_file(name)
    }
    return {key: value for key, value in values.items() if value is not None}


def get_referenced_file(value: Any) -> Path | None:
    """Return `value` if it is a path, the file of a controller, or None."""
    if isinstance(value, str):
        return get_controller_file(value)
    return value if isinstance(value, Path) else None


def replace_referenced_file(value: Path | str, file: Path) -> Path | str:
    """Return a path or a controller like `value` that refers to `file`."""
    if isinstance(value, Path):
        return file
    return str(file) if is_policy_file(value) else f"{file}:{value.rpartition(':')[2]}"


def merge_overrides(stored: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Merge `overrides` into `stored`, dropping the keys of a replaced controller or model."""
    stale_keys = set()
    if overrides.get("model") is not None and "controller" not in overrides:
        stale_keys.add("controller")
    if "controller" in overrides and overrides["controller"] != stored.get("controller"):
        stale_keys.add("model")
    retained = {key: value for key, value in stored.items() if key not in stale_keys}
    stored_functions = _get_user_functions(stored)
    if stored_functions and not stored_functions & _get_user_functions({**retained, **overrides}):
        retained = {key: value for key, value in retained.items() if key.split(".")[0] != "params"}
    return retained | dict(overrides)


def _get_user_functions(values: Mapping[str, Any]) -> set[str]:
    """Return the `FILE.py:NAME` controllers among `values`, without their directories."""
    return {
        Path(value).name
        for key, value in values.items()
        if key.split(".")[0] in ("controller", "robot_controllers") and get_referenced_file(value)
    }


@functools.cache
def _get_path_keys(config_type: type) -> list[str]:
    keys = get_declared_keys(config_type)
    return [name for name, key in keys.items() if key.annotation in (Path, Path | None)]
