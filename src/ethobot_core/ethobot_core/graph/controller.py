"""Selecting a robot's controller: a built-in law, a user's function or an external node.

A built-in controller is a `ControlLaw`, its config keys and one entry in `Config.CONTROLLERS`.
Nodes and compiled loops both load it from here.
"""

import dataclasses
import functools
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ethobot_core.config import EXTERNAL, Config
from ethobot_core.config.base import get_controller_file, is_policy_file
from ethobot_core.errors import InputError
from ethobot_core.graph.agent import Agent
from ethobot_core.graph.policy import PolicyNode
from ethobot_core.graph.spec import Channel, Controller, NodeSpec
from ethobot_core.graph.user_law import UserInterface, load_user_law
from ethobot_core.kernels.reference import KernelReference
from ethobot_core.kernels.structured_arrays import as_record, as_records
from ethobot_core.types import Floats
from ethobot_core.user_controller import UserController, load_user_function, read_default_params


@dataclass(frozen=True)
class ControllerSettings:
    """Everything that one robot's controller may know. It holds nothing about other robots."""

    controller: str
    law: str
    """`MODULE:NAME` of the `ControlLaw`; empty unless the controller is built in."""
    seed: int
    robot: int
    """The robot's number, from 1."""
    facts: dict[str, Any]
    """Constants of this robot, such as `max_speed`. A user's function finds them in `params`."""
    keys: dict[str, Any]
    """The values of the config keys that the law and the node read."""
    params: dict[str, Any]
    """The config's `params`, for a user's function."""


@dataclass(frozen=True)
class ControlLaw:
    """A built-in controller."""

    step: Callable[..., Any]
    """The kernel `step(params, state, observation, dt)`, which returns the action."""
    make_state: Callable[[Any, ControllerSettings], Any]
    """Returns one robot's initial state, as a dataclass, from the params and its settings."""
    keys: tuple[str, ...]
    """The top-level config keys that the law reads."""
    make_params: Callable[..., Any] = lambda section: section
    """Returns the constants that a team shares, from the values of `keys` in their order."""
    gains: tuple[str, ...] = ()
    """The sections of `keys`, or single dotted keys, that may change during a trial."""

    @functools.cached_property
    def reference(self) -> KernelReference:
        """`step` as an argument for a compiled loop."""
        return KernelReference(self.step)


class CompiledTeam(NamedTuple):
    """A team's built-in controllers as kernel arguments."""

    law: KernelReference
    params: Any
    states: Sequence[Any]


class BuiltinController:
    """One robot's built-in law, with the interface of `UserController`."""

    def __init__(self, settings: ControllerSettings) -> None:
        self.settings, self.gain_keys = settings, _import_law(settings.law).gains
        self._law, self.params, (self.state,) = load_team([settings])

    def set_key(self, section: str, name: str, value: float) -> None:
        """Recompute the law's constants with a new value of a config key, and keep its state."""
        keys = self.settings.keys
        keys = keys | {section: dataclasses.replace(keys[section], **{name: value})}
        self.settings = dataclasses.replace(self.settings, keys=keys)
        self.params = load_team([self.settings]).params

    def step(self, observation: Any, dt: float, sizes: tuple[int, ...]) -> Floats:
        """Return the action for one control period of `dt` seconds."""
        action = self._law.call(self.params, self.state, observation, dt)
        return np.array(action, np.float64, ndmin=1)


def make_controller_settings(
    config: Config, robot: int, facts: Mapping[str, Any], node_keys: Sequence[str] = ()
) -> ControllerSettings:
    """Select the part of a config that one robot's controller may know.

    Args:
        config: The trial's config. Its `CONTROLLERS` maps names to `MODULE:NAME` of a law.
        robot: The robot's number, from 1.
        facts: Constants of this robot, in SI units.
        node_keys: Config keys that the node itself reads, besides those of the law.

    Returns:
        The settings of the robot's controller node.
    """
    laws, controller = config.CONTROLLERS, config.get_robot_controller(robot)
    law = laws.get(controller, "") if isinstance(laws, Mapping) else ""
    names = (*node_keys, *(_import_law(law).keys if law else ()))
    keys = {name: getattr(config, name) for name in names}
    params = _select_params(config, controller)
    return ControllerSettings(controller, law, config.seed, robot, dict(facts), keys, params)


def _select_params(config: Config, controller: str) -> dict[str, Any]:
    """Return the config's `params`, without those that only another robot's file declares."""
    own_file = get_controller_file(controller)
    files = set(map(get_controller_file, config.controllers_by_key.values())) - {own_file}
    other_files = [file for file in files if file and file.suffix == ".py"]
    if is_policy_file(controller) and other_files:
        return {}
    if not (config.params and own_file and other_files):
        return config.params
    excluded = {name for file in other_files for name in read_default_params(file)}
    excluded -= read_default_params(own_file).keys()
    return {name: value for name, value in config.params.items() if name not in excluded}


def make_controller_spec(
    name: str,
    node_type: Callable[[ControllerSettings], Controller],
    settings: ControllerSettings,
    inputs: tuple[Channel, ...],
    requests: tuple[Channel, ...],
    internals: tuple[Channel, ...] = (),
) -> NodeSpec[Controller]:
    """Describe a robot's controller node.

    Args:
        name: The node's name.
        node_type: Converts inputs to an observation, and an action to outputs. It gets the
            controller between the two from `load_controller(settings)`.
        settings: The result of `make_controller_settings`.
        inputs: The channels that the robot may sense.
        requests: The command requests, which an external node must publish too.
        internals: Further outputs, which an external node does not publish.

    Returns:
        The node. `external` gives a placeholder for the user's own node, and `FILE.onnx` a node
        that maps `inputs` directly to `requests`.
    """
    facts = settings.facts
    if settings.controller == EXTERNAL:
        return NodeSpec(name, None, None, inputs, requests, facts)
    if is_policy_file(settings.controller):
        factory = functools.partial(_load_policy, Agent(name, inputs, requests, facts))
        return NodeSpec(name, factory, settings, inputs, requests, facts)
    return NodeSpec(name, node_type, settings, inputs, (*requests, *internals), facts)


def _load_policy(agent: Agent, settings: ControllerSettings) -> PolicyNode:
    if settings.params:
        raise InputError(f"params.{next(iter(settings.params))}: an ONNX policy has no parameters")
    return PolicyNode(Path(settings.controller), agent)


def load_controller(settings: ControllerSettings) -> BuiltinController | UserController:
    """Load one robot's controller in its initial state.

    Args:
        settings: The result of `make_controller_settings`.

    Returns:
        The built-in law or the user's function that `settings.controller` names.

    Raises:
        InputError: The user's file, or a parameter for it, is not valid.
    """
    if settings.law:
        return BuiltinController(settings)
    return UserController(
        settings.controller, settings.params, settings.facts, settings.seed, settings.robot
    )


def load_team(
    team: Sequence[ControllerSettings], interface: UserInterface | None = None
) -> CompiledTeam:
    """Load a team's law, with each robot in its initial state.

    Args:
        team: The settings of each robot. All have the same controller.
        interface: How the loop takes a user's function. Without one, the law must be built in.

    Returns:
        The arguments of `law.call(params, states[index], observation, dt)`.
    """
    if not team[0].law:
        if interface is None:
            raise TypeError("this experiment's loop takes only built-in controllers")
        robots = [(settings.robot, settings.facts) for settings in team]
        function = load_user_function(team[0].controller, team[0].params, team[0].facts)
        return CompiledTeam(*load_user_law(function, robots, team[0].seed, interface))
    law = _import_law(team[0].law)
    params = law.make_params(*(team[0].keys[name] for name in law.keys))
    states = as_records([law.make_state(params, settings) for settings in team])
    is_dataclass = dataclasses.is_dataclass(params)
    return CompiledTeam(law.reference, as_record(params) if is_dataclass else params, states)


_import_law: Callable[[str], ControlLaw] = functools.cache(pkgutil.resolve_name)
