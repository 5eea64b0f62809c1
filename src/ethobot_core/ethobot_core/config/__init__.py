"""The base config, and the loader and writer of all configuration files."""

from ethobot_core.config.base import EXTERNAL, MAX_TRIALS, AnyConfig, Config
from ethobot_core.config.loader import (
    UnknownKeyError,
    apply_overrides,
    get_declared_keys,
    parse_overrides,
    parse_section,
    read_overrides,
    read_section,
)
from ethobot_core.config.writer import flatten_config, to_yaml
from ethobot_core.io.serialization import to_builtins

__all__ = [
    "EXTERNAL",
    "MAX_TRIALS",
    "AnyConfig",
    "Config",
    "UnknownKeyError",
    "apply_overrides",
    "flatten_config",
    "get_declared_keys",
    "parse_overrides",
    "parse_section",
    "read_overrides",
    "read_section",
    "to_builtins",
    "to_yaml",
]
