"""What both kinds of environment share: each episode's config, the spaces and the reward."""

import dataclasses
import pkgutil
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from ethobot.registry import load_experiment
from ethobot.workflows.request import check_mapping, parse_keys
from ethobot_core.config import EXTERNAL, Config, apply_overrides, flatten_config
from ethobot_core.errors import InputError
from ethobot_core.experiment.learning import Learning, Reward, Transition, compute_survival_reward
from ethobot_core.graph import Graph
from ethobot_core.graph.agent import Agent, detach_agents, get_action_limits
from ethobot_core.graph.policy import make_policy_metadata
from ethobot_core.types import Floats

Ranges: TypeAlias = Mapping[str, tuple[ArrayLike, ArrayLike]]

_SEED_COUNT = 2**32
_RANDOMIZATION_STREAM = 2**16
"""Above the stream number of any robot."""
_UNSUPPORTED_KEYS = (
    *("controller", "robot_controllers", "params", "model", "study", "backend", "rig"),
    *("camera", "gui", "rviz", "real_time", "domain", "timeout"),
)


class Task:
    """An experiment, its config and a reward. `make_parallel_env` describes the arguments."""

    def __init__(
        self,
        experiment_name: str,
        keys: Mapping[str, Any] | None,
        reward: Reward | None,
        randomize: Ranges | None,
    ) -> None:
        self.experiment = load_experiment(experiment_name)
        overrides = parse_keys(self.experiment.config_type, keys)
        self._check_keys({**overrides, **check_mapping("randomize", randomize)})
        name = self.experiment.learning
        learning: Learning[Any] | None = pkgutil.resolve_name(name) if name else None
        self.vector_plant = learning.vector_plant if learning else None
        self.config: Config = self.experiment.make_config(
            overrides | ({"controller": EXTERNAL} if learning else {})
        )
        self._reward = reward or (learning.reward if learning else compute_survival_reward)
        self.ranges = {key: self._parse_range(key, ends) for key, ends in (randomize or {}).items()}
        self.graph, self.agents = self.build_graph(self.config)
        if topics := [c.topic for agent in self.agents for c in agent.inputs if c.sporadic]:
            raise InputError(f"{topics[0]} has a ROS publisher, which an environment cannot run")
        self.policy_metadata = make_policy_metadata(self.experiment.name, self.agents[0])

    def make_config(self, seed: int) -> Config:
        """Return the config of the episode with this seed, with each random key drawn."""
        seed = int(seed) % _SEED_COUNT
        if not self.ranges:
            return dataclasses.replace(self.config, seed=seed)
        rng = np.random.default_rng([seed, _RANDOMIZATION_STREAM])
        values = {key: rng.uniform(*ends) for key, ends in self.ranges.items()}
        return self._apply_values(values | {"seed": seed})

    def build_graph(self, config: Config) -> tuple[Graph, list[Agent]]:
        """Return an episode's graph, in which the agents are external nodes."""
        return detach_agents(self.experiment.graph(config))

    def make_spaces(self) -> list[tuple[Box, Box]]:
        """Return each agent's observation space, and the widest action limits of any episode."""
        ends = [{key: ends[end] for key, ends in self.ranges.items()} for end in (0, 1)]
        graphs = [self.build_graph(self._apply_values(values))[0] for values in ends]
        spaces: list[tuple[Box, Box]] = []
        for agent in self.agents:
            limits = np.array([get_action_limits(graph, agent) for graph in graphs], np.float32)
            observation_space = Box(-np.inf, np.inf, (len(agent.observation_names),), np.float32)
            spaces.append((observation_space, Box(limits[:, 0].min(0), limits[:, 1].max(0))))
        return spaces

    def compute_rewards(self, transition: Transition) -> Floats:
        """Return the rewards as [env, robot]."""
        shape = len(transition.remaining_s), len(self.agents)
        rewards = np.array(self._reward(transition), np.float64)
        if rewards.shape not in ((), shape[:1], shape):
            raise InputError(
                f"reward: it returned shape {rewards.shape}; expected {shape[:1]} or {shape}"
            )
        return rewards if rewards.ndim == 2 else np.full(shape, rewards[..., None])

    def _check_keys(self, values: Mapping[str, Any]) -> None:
        for key, value in values.items():
            is_supported = key in self.experiment.scoring_keys or (key, value) == (
                "backend",
                "fast",
            )
            if key.partition(".")[0] in _UNSUPPORTED_KEYS and not is_supported:
                raise InputError(
                    f"{key}: an environment does not take this key; it runs the built-in "
                    "simulator without ROS, and its agents are the controllers"
                )

    def _apply_values(self, values: Mapping[str, Any]) -> Config:
        plain = {key: np.asarray(value).tolist() for key, value in values.items()}
        return apply_overrides(
            self.config, {key: tuple(v) if isinstance(v, list) else v for key, v in plain.items()}
        )

    def _parse_range(self, key: str, ends: Any) -> tuple[Floats, Floats]:
        """Validate both ends as values of `key`. A number stands for each element of a list."""
        if not isinstance(ends, tuple | list | np.ndarray) or len(ends) != 2:
            raise InputError(f"randomize: `{key}` is {ends!r:.80}; expected (low, high)")
        current: Any = flatten_config(self.config).get(key)
        is_list = isinstance(current, tuple | list)
        lists = ([end] * len(current) if is_list and np.isscalar(end) else end for end in ends)
        parsed = (parse_keys(self.experiment.config_type, {key: end}) for end in lists)
        low, high = (np.array(values.get(key)) for values in parsed)
        shape = np.shape(current) if is_list else high.shape
        if low.dtype != np.float64 or low.ndim > 1 or not low.shape == high.shape == shape:
            raise InputError(
                f"randomize: `{key}` cannot be drawn from {ends!r:.80}; expected a key that takes "
                "real numbers, and bounds of the same length as its value"
            )
        if (low > high).any():
            raise InputError(f"randomize: the range of `{key}`, {ends[0]} to {ends[1]}, is empty")
        return low, high


def parse_action(name: str, action: Any, shape: tuple[int, ...]) -> Floats:
    """Copy `action` to an array of floats, or raise an `InputError` that names its shape."""
    try:
        values = np.array(action, np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} is {action!r:.80}; expected numbers of shape {shape}") from None
    if values.shape != shape:
        raise InputError(f"{name} has shape {values.shape}; expected {shape}")
    return values
