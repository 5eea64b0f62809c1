"""The parameters of a controller that can change during a trial. Does not depend on ROS.

A gain is a numeric or Boolean config key: one in a law's `gains`, or `params.NAME` of a user's
function. A node's logic supports gains if its attribute `controller` is what `load_controller`
returned.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from ethobot_core.config import flatten_config, get_declared_keys
from ethobot_core.config.loader import DeclaredKey
from ethobot_core.graph.controller import BuiltinController, ControllerSettings
from ethobot_core.graph.spec import Controller, Graph, NodeSpec
from ethobot_core.settings import FieldConstraints
from ethobot_core.user_controller import UserController

_USER_CONSTRAINTS = FieldConstraints("A value of the controller file's PARAMS")


class Gain(NamedTuple):
    """A gain's value, and the declaration that gives its type and bounds."""

    value: float
    declaration: DeclaredKey


class ControllerGains:
    """The gains of one instance of a node's logic, by config key."""

    def __init__(self, logic: Controller) -> None:
        self.logic = logic
        self._controller = controller = getattr(logic, "controller", None)
        self.initial: dict[str, Gain] = {}
        if isinstance(controller, BuiltinController):
            self.initial = _list_law_gains(controller)
        elif isinstance(controller, UserController):
            self.initial = _list_user_gains(controller)

    def parse_value(self, key: str, value: Any) -> float:
        """Convert `value` to the type of gain `key`, or raise `InputError` with its bounds."""
        initial_value, (annotation, constraints) = self.initial[key]
        if annotation is bool and value in (0, 1):
            return bool(value)
        number: float = constraints.parse_value(key, annotation, value)
        # A user's whole number may be a count or an index, which a float would break.
        is_count = constraints is _USER_CONSTRAINTS and isinstance(initial_value, int)
        return int(number) if is_count and number == int(number) else number

    def set_values(self, values: Mapping[str, float]) -> None:
        """Use `values` from the next step on. The controller's state is kept."""
        for key, value in values.items():
            section, _, name = key.partition(".")
            if isinstance(self._controller, BuiltinController):
                self._controller.set_key(section, name, self.parse_value(key, value))
            elif isinstance(self._controller, UserController):
                self._controller.set_param(name, self.parse_value(key, value))


def get_gains_topic(node_name: str) -> str:
    """Return the topic on which a controller node reports each change of its gains."""
    return f"{node_name}/gains"


def list_gains_topics(graph: Graph) -> list[str]:
    """Return the gains topic of each node that runs a built-in law or a user's function."""
    specs = (spec for spec in graph.controllers if isinstance(spec.settings, ControllerSettings))
    return [get_gains_topic(spec.name) for spec in specs]


def get_fixed_parameters(spec: NodeSpec[Controller], gains: ControllerGains) -> dict[str, Any]:
    """Return the node's parameters that are not gains, named as config keys and facts are."""
    settings = spec.settings
    if isinstance(settings, ControllerSettings):
        identity = {key: getattr(settings, key) for key in ("controller", "seed", "robot")}
        settings = {**identity, **settings.facts, **settings.keys, "params": settings.params}
    return {
        key: value for key, value in flatten_config(settings).items() if key not in gains.initial
    }


def _list_law_gains(controller: BuiltinController) -> dict[str, Gain]:
    gains = {}
    for section, values in controller.settings.keys.items():
        keys = get_declared_keys(type(values)) if dataclasses.is_dataclass(values) else {}
        for name, declaration in keys.items():
            is_listed = not {section, f"{section}.{name}"}.isdisjoint(controller.gain_keys)
            if is_listed and declaration.annotation in (bool, int, float):
                gains[f"{section}.{name}"] = Gain(getattr(values, name), declaration)
    return gains


def _list_user_gains(controller: UserController) -> dict[str, Gain]:
    return {
        f"params.{name}": Gain(
            value, DeclaredKey(bool if isinstance(value, bool) else float, _USER_CONSTRAINTS)
        )
        for name, value in controller.get_params().items()
        if isinstance(value, int | float)
    }
