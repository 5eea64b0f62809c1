"""The entry points through which packages register their experiments."""

from importlib import metadata
from typing import Any

from ethobot_core.errors import InputError

ENTRY_POINT_GROUP = "ethobot.experiments"


def load_experiment_entry_point(name: str) -> Any:
    """Import the object that is registered as `name`, in any case, or raise `InputError`."""
    entry_points = metadata.entry_points(group=ENTRY_POINT_GROUP)
    if name.casefold() not in entry_points.names:
        choices = ", ".join(sorted(entry_points.names))
        raise InputError(f"unknown experiment `{name}`; expected one of {choices}")
    return entry_points[name.casefold()].load()
