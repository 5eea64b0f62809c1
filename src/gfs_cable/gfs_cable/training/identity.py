"""Describes a cable training for its checkpoint's fingerprint. The text is a stored format."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from ethobot_core.evolution.checkpoint import Identity
from gfs_cable import config as cable_config
from gfs_cable.training.objectives import ScenarioGroup

# Each section's tag, and the keys that are always included. Any other key is included only if it
# differs from its default, so adding a config key does not invalidate stored checkpoints.
_SECTION_FORMATS = {
    cable_config.PlantSettings: (
        "PlantSettings",
        "mass stiffness rest_length pretension spool_radius inertia friction resistance inductance "
        "torque_constant back_emf step",
    ),
    cable_config.LimitSettings: ("Limits", "length speed torque voltage tension"),
    cable_config.SensorSettings: ("SensorSettings", "noise rate delay"),
    cable_config.TrainingSettings: (
        "TrainingSettings",
        "preset population generations scenarios defuzzifier",
    ),
}


def format_identity(config: cable_config.CableConfig, groups: Sequence[ScenarioGroup]) -> str:
    """Return a text that changes with every setting and scenario that affects the costs."""
    rig = config.plant, config.limits, config.sensor, config.radius, config.surge
    group_identities = tuple(map(_encode_group, groups))
    return repr((tuple(map(_encode_value, rig)), _encode_value(config.training), group_identities))


def _encode_group(group: ScenarioGroup) -> Identity:
    count, weight, overrides, jump_time = group
    changes = {key: _encode_value(value) for key, value in overrides.items()}
    return Identity("Lesson", scenarios=count, weight=weight, changes=changes, detour=jump_time)


def _encode_value(value: Any) -> object:
    if type(value) not in _SECTION_FORMATS:
        return value
    tag, keys = _SECTION_FORMATS[type(value)]
    fields = dataclasses.fields(value)
    changed_keys = [field.name for field in fields if getattr(value, field.name) != field.default]
    return Identity(tag, **{key: getattr(value, key) for key in keys.split() + changed_keys})
