"""The PettingZoo environment of any experiment, which steps the experiment's graph."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from ethobot.envs.task import Ranges, Task, parse_action
from ethobot_core.errors import InputError, RunError
from ethobot_core.experiment.learning import Reward, Transition
from ethobot_core.experiment.trial import Trial, make_trial_from_signals
from ethobot_core.graph.simulation import GraphSimulation
from ethobot_core.types import Floats, Row

Observations = dict[str, NDArray[np.float32]]
Infos = dict[str, dict[str, Any]]


def make_parallel_env(
    experiment: str,
    keys: Mapping[str, Any] | None = None,
    *,
    reward: Reward | None = None,
    randomize: Ranges | None = None,
) -> "GraphEnv":
    """Create a PettingZoo `ParallelEnv` with one agent per robot.

    Args:
        experiment: The experiment's name, such as `towing`.
        keys: Config values by nested or dotted key.
        reward: A function of a `Transition` that replaces the experiment's default reward.
        randomize: The (low, high) from which each episode draws a key uniformly, by dotted key.

    Returns:
        The environment, which needs a `reset`.

    Raises:
        InputError: The experiment, a key, a value or a range is not valid.
    """
    return GraphEnv(Task(experiment, keys, reward, randomize))


class GraphEnv(ParallelEnv):  # type: ignore[misc]
    """Each agent replaces one robot's controller node. A step is one tick of the graph.

    Attributes:
        config: The config of the current episode.
        observation_names: By agent, the name of each element of its observation.
        action_names: By agent, the name of each element of its action.
        policy_metadata: ONNX metadata that marks a policy as trained on this observation.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "ethobot", "render_modes": []}
    render_mode = None

    def __init__(self, task: Task) -> None:
        self._task, self._next_seed = task, task.config.seed
        self.config, self.policy_metadata = task.config, task.policy_metadata
        self.possible_agents = [agent.name for agent in task.agents]
        self.agents: list[str] = []
        self.observation_names = {agent.name: agent.observation_names for agent in task.agents}
        self.action_names = {agent.name: agent.action_names for agent in task.agents}
        spaces = dict(zip(self.possible_agents, task.make_spaces(), strict=True))
        self.observation_spaces = {name: pair[0] for name, pair in spaces.items()}
        self.action_spaces = {name: pair[1] for name, pair in spaces.items()}

    def observation_space(self, agent: str) -> Box:
        """Return the space of the agent's sensor values and facts, in SI units."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box:
        """Return the guard's limits on the agent's requests, in SI units."""
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        """Start the trial that has this `seed`, or else the next seed."""
        self.config = self._task.make_config(self._next_seed if seed is None else seed)
        self._next_seed = self.config.seed + 1
        self._graph, self._agents = self._task.build_graph(self.config)
        self._simulation = GraphSimulation(self._graph, self._graph.last_tick)
        self._simulation.observe()
        self.agents = list(self.possible_agents)
        return self._make_observations(), {name: {} for name in self.agents}

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Pass the actions through the guard and simulate one tick. All agents end together.

        Raises:
            InputError: An action is missing, or has the wrong shape.
            RunError: No episode is in progress.
        """
        vectors = self._parse_actions(actions)
        simulation, graph, names = self._simulation, self._graph, self.agents
        before = self._get_signals()
        simulation.act(
            {
                request.topic: values
                for agent, vector in zip(self._agents, vectors, strict=True)
                for request, values in zip(agent.requests, agent.split_action(vector), strict=True)
            }
        )
        if not simulation.is_over:
            simulation.observe()
        if simulation.is_last_tick and not simulation.is_over:
            simulation.act({})
        fault = simulation.fault
        is_terminated = fault is not None or simulation.is_plant_finished
        remaining_s = is_terminated * (graph.last_tick - simulation.tick) / graph.rate_hz
        padded = np.zeros((1, len(vectors), max(map(len, vectors))))
        for row, vector in zip(padded[0], vectors, strict=True):
            row[: len(vector)] = vector
        outcome = 1 / graph.rate_hz, np.array([remaining_s]), np.array([fault is not None])
        transition = Transition(before, self._get_signals(), padded, *outcome)
        rewards = self._task.compute_rewards(transition)[0].tolist()
        self.agents = [] if simulation.is_over else names
        return (
            self._make_observations(),
            dict(zip(names, rewards, strict=True)),
            dict.fromkeys(names, is_terminated),
            dict.fromkeys(names, simulation.is_over and not is_terminated),
            {name: {"error": fault.reason} if fault else {} for name in names},
        )

    def get_trial(self) -> Trial[Any]:
        """Return the tracks and the signals of the current episode."""
        return make_trial_from_signals(self.config, self._simulation.get_signals())

    def score_episode(self) -> Row:
        """Return the current episode's scores, as in `trials.csv`."""
        return self._task.experiment.score(self.get_trial())

    def _parse_actions(self, actions: Mapping[str, Any]) -> list[Floats]:
        if not self.agents:
            raise RunError("no episode is in progress; call reset() before step()")
        if not isinstance(actions, Mapping) or set(actions) != set(self.agents):
            found = list(actions) if isinstance(actions, Mapping) else type(actions).__name__
            raise InputError(f"actions: expected a dict with the keys {self.agents}, got {found}")
        return [
            parse_action(f"the action of {name}", actions[name], (len(self.action_names[name]),))
            for name in self.agents
        ]

    def _make_observations(self) -> Observations:
        get_inputs = self._simulation.get_values
        return {a.name: a.make_observation(get_inputs(a.inputs)) for a in self._agents}

    def _get_signals(self) -> dict[str, Floats]:
        channels = self._graph.simulated_channels
        rows = zip(channels, self._simulation.get_values(channels), strict=True)
        return {channel.topic: values[None] for channel, values in rows}
