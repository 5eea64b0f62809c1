"""The Gymnasium environment that steps many trials in compiled code."""

import functools
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ethobot.envs.task import Ranges, Task, parse_action
from ethobot_core.config import Config
from ethobot_core.errors import InputError, RunError
from ethobot_core.experiment.learning import Reward, Transition
from ethobot_core.experiment.vector_simulation import Status, VectorSimulation
from ethobot_core.study.executors import count_usable_cores
from ethobot_core.types import Floats

MAX_ENV_COUNT = 1_000_000
_MIN_ENVS_PER_THREAD = 128

Observations = NDArray[np.float32]
Flags = NDArray[np.bool_]


def make_vector_env(
    experiment: str,
    keys: Mapping[str, Any] | None = None,
    num_envs: int = 1,
    *,
    reward: Reward | None = None,
    randomize: Ranges | None = None,
    thread_count: int | None = None,
) -> "CompiledVectorEnv":
    """Create a Gymnasium `VectorEnv` whose arrays are [env, robot, value].

    Args:
        experiment: The experiment's name: `towing`, `cable` or `maze`.
        keys: Config values by nested or dotted key.
        num_envs: The number of independent trials.
        reward: A function of a `Transition` that replaces the experiment's default reward.
        randomize: The (low, high) from which each episode draws a key uniformly, by dotted key.
        thread_count: The maximum number of threads; None is one per core. No result depends on it.

    Returns:
        The environment, which needs a `reset`.

    Raises:
        InputError: An argument is not valid, or the experiment has no compiled plant.
    """
    thread_count = count_usable_cores() if thread_count is None else thread_count
    for name, count in (("num_envs", num_envs), ("thread_count", thread_count)):
        if not isinstance(count, int | np.integer) or not 1 <= count <= MAX_ENV_COUNT:
            raise InputError(f"{name} is {count!r}; expected an integer from 1 to {MAX_ENV_COUNT}")
    return CompiledVectorEnv(Task(experiment, keys, reward, randomize), int(num_envs), thread_count)


class CompiledVectorEnv(VectorEnv[Any, Any, Any]):
    """Trials of one experiment. The step after an episode's last one resets that environment.

    Attributes:
        agents: The robots' names, in the order of the second axis.
        observation_names: The name of each element of the first robot's observation.
        action_names: The name of each element of its action.
        policy_metadata: ONNX metadata that marks a policy as trained on this observation.
    """

    def __init__(self, task: Task, env_count: int, thread_count: int) -> None:
        if task.vector_plant is None:
            raise InputError(f"`{task.experiment.name}` has no VectorEnv; use make_parallel_env")
        self._task, self._plant = task, task.vector_plant
        self._simulation = VectorSimulation(
            self._plant, task.config, task.graph, task.agents, env_count
        )
        self._seeds = task.config.seed + np.arange(-env_count, 0)
        self._is_started = np.zeros(env_count, np.bool_)
        thread_count = max(min(thread_count, env_count // _MIN_ENVS_PER_THREAD), 1)
        self._bounds = np.linspace(0, env_count, thread_count + 1, dtype=np.int64).tolist()
        self._pool = ThreadPoolExecutor(thread_count) if thread_count > 1 else None
        self.num_envs, self.metadata = env_count, {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.agents, self.policy_metadata = [a.name for a in task.agents], task.policy_metadata
        self.observation_names = task.agents[0].observation_names
        self.action_names = task.agents[0].action_names
        self.single_observation_space, self.single_action_space = (
            Box(np.stack([box.low for box in boxes]), np.stack([box.high for box in boxes]))
            for boxes in zip(*task.make_spaces(), strict=True)
        )

    # For a large batch these are big, and a learner may never read them.
    @functools.cached_property
    def observation_space(self) -> Any:  # type: ignore[override]
        """The space of all observations."""
        return batch_space(self.single_observation_space, self.num_envs)

    @functools.cached_property
    def action_space(self) -> Any:  # type: ignore[override]
        """The space of all actions."""
        return batch_space(self.single_action_space, self.num_envs)

    def get_config(self, index: int) -> Config:
        """Return the config of the current episode in environment `index`."""
        return self._task.make_config(self._seeds[index])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Start environment i on the trial `seed` + i. Each later episode adds `num_envs`.

        `options["reset_mask"]` selects the environments to reset.
        """
        super().reset(seed=seed)
        mask = (options or {}).get("reset_mask", np.ones(self.num_envs))
        indices = np.flatnonzero(parse_action("reset_mask", mask, (self.num_envs,)))
        if seed is not None:
            self._seeds[indices] = seed + indices - self.num_envs
        self._start_episodes(indices)
        return self._simulation.observations.copy(), {}

    def step(self, actions: Any) -> tuple[Observations, Floats, Flags, Flags, dict[str, Any]]:
        """Pass the actions through the guard and simulate one tick of every environment.

        Returns:
            The observations, the rewards as [env, robot], whether each episode terminated or was
            truncated, and infos with the `error` of each episode that failed.

        Raises:
            InputError: `actions` has the wrong shape.
            RunError: An environment has not been reset.
        """
        simulation = self._simulation
        requests = parse_action("actions", actions, simulation.commands.shape)
        if not self._is_started.all():
            raise RunError("no episode is in progress; call reset() before step()")
        ended = np.flatnonzero(simulation.statuses)
        simulation.swap_signals()
        step_range = functools.partial(simulation.step_range, requests)
        run = self._pool.map if self._pool else map
        list(run(step_range, self._bounds, self._bounds[1:]))
        self._start_episodes(ended)
        statuses, rate_hz = simulation.statuses, self._task.graph.rate_hz
        is_terminated, has_failed = statuses >= Status.FINISHED, statuses == Status.FAILED
        remaining_s = is_terminated * simulation.remaining_tick_counts / rate_hz
        infos = self._resolve_faults(has_failed, requests)
        before, after = simulation.signals_by_topic
        rewards = self._task.compute_rewards(
            Transition(before, after, requests, 1 / rate_hz, remaining_s, has_failed)
        )
        rewards[ended] = 0.0
        is_truncated = statuses == Status.TIMED_OUT
        return simulation.observations.copy(), rewards, is_terminated, is_truncated, infos

    def close_extras(self, **_: Any) -> None:
        """Stop the threads."""
        if self._pool:
            self._pool.shutdown()

    def _start_episodes(self, indices: NDArray[np.intp]) -> None:
        for index in indices.tolist():
            self._seeds[index] += self.num_envs
            config = self.get_config(index)
            if self._task.ranges or self._plant.is_graph_seeded:
                self._simulation.set_rules(index, *self._task.build_graph(config))
            self._simulation.start_trial(index, config)
            self._is_started[index] = True

    def _resolve_faults(self, has_failed: Flags, requests: Floats) -> dict[str, Any]:
        if not has_failed.any():
            return {}
        errors = np.full(self.num_envs, None, object)
        for index in np.flatnonzero(has_failed).tolist():
            graph = self._task.graph
            if self._task.ranges or self._plant.is_graph_seeded:
                graph, _ = self._task.build_graph(self.get_config(index))
            errors[index] = self._simulation.resolve_fault(index, graph, requests[index])
        return {"error": errors, "_error": has_failed}
