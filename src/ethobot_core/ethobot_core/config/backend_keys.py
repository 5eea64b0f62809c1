"""Keys that a back end cannot honour. A stored config may have them, but a new trial may not."""

import operator
from collections.abc import Collection
from typing import Any

from ethobot_core.config.base import AnyConfig, Config
from ethobot_core.config.loader import apply_overrides
from ethobot_core.config.writer import flatten_config
from ethobot_core.errors import InputError

GAZEBO_OPTIONS = ("camera", "gui")

_COMMON_IGNORED_KEYS = {"fast": GAZEBO_OPTIONS, "hardware": ("gui",)}


def check_backend_keys(config: Config) -> None:
    """Raise `InputError` if a key that `config.backend` ignores differs from its default."""
    if defaults := _find_ignored_keys(config):
        key, default = next(iter(defaults.items()))
        raise InputError(
            f"{', '.join(defaults)}: no effect with backend={config.backend}; use another back "
            f"end, or restore the default with --set {key}={str(default).lower()}"
        )


def reset_ignored_keys(config: AnyConfig, keys: Collection[str] | None = None) -> AnyConfig:
    """Restore the default of each key that `config.backend` ignores, or of those among `keys`."""
    defaults = _find_ignored_keys(config)
    return apply_overrides(config, {k: defaults[k] for k in defaults if keys is None or k in keys})


def _find_ignored_keys(config: Config) -> dict[str, Any]:
    """Return the default of each ignored key that has another value."""
    backend, defaults = config.backend, type(config)()
    names = {*_COMMON_IGNORED_KEYS.get(backend, ()), *config.IGNORED_KEYS.get(backend, ())}
    keys = (key for key in flatten_config(defaults) if names & {key, key.partition(".")[0]})
    getters = {key: operator.attrgetter(key) for key in keys}
    return {key: get(defaults) for key, get in getters.items() if get(config) != get(defaults)}
