"""Serialization of a config to dotted keys and to `config.yaml`."""

from typing import Any

import yaml

from ethobot_core.io.serialization import to_builtins
from ethobot_core.settings import needs_quotes


def flatten_config(section: Any) -> dict[str, Any]:
    """Return the values of `section` as built-in types, by dotted key."""
    values: dict[str, Any] = {}
    for name, value in to_builtins(section).items():
        if isinstance(value, dict):
            values |= {f"{name}.{key}": entry for key, entry in flatten_config(value).items()}
        else:
            values[name] = value
    return values


def to_yaml(config: Any) -> str:
    """Serialize `config` as the content of `config.yaml`."""
    return yaml.dump(to_builtins(config), Dumper=_Dumper, sort_keys=False, allow_unicode=True)


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # PyYAML leaves `1e3` and `08` unquoted, which the loader would parse as numbers.
        style = '"' if needs_quotes(data) or not data.isprintable() else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=True)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(list, _Dumper.represent_list)
