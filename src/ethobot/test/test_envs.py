"""The learning environments, against their libraries' own tests and against simulated trials."""

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from ethobot import InputError, RunError
from ethobot.envs import make_parallel_env, make_vector_env
from ethobot.registry import load_experiment
from ethobot_core.graph.simulation import run_ticks

EXPERIMENTS = ["towing", "cable", "maze", "rats"]
VECTOR_CASES = {
    "towing": ("towing", {"duration": 3}, {"max_speeds": (0.03, 0.3), "plant.friction": (0, 0.2)}),
    "towing_goal": ("towing", {"duration": 4, "max_speeds": [0.2, 0.2], "distance": 0.05}, {}),
    "towing_substeps": ("towing", {"duration": 2}, {"plant.rope_stiffness": (500, 20_000)}),
    "cable": ("cable", {"duration": 1, "topology": "asymmetric", "circle.radius": 0.05}, {}),
    "cable_tension": ("cable", {"duration": 1}, {"limits.tension": (5, 12), "plant.mass": (1, 2)}),
    "maze": ("maze", {"duration": 3}, {"maze.arm_width": (0.1, 0.12)}),
}


def draw_actions(space, rng):
    """Exceed the limits, and mostly drive forward, so that the guard has to intervene."""
    return rng.uniform(0.4 * space.low, 1.2 * space.high)


def step_with_constant_action(env, action):
    return env.step(dict.fromkeys(env.agents, action))


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_parallel_env_passes_pettingzoo_tests(name):
    parallel_api_test(make_parallel_env(name, {"duration": 1}), num_cycles=30)
    parallel_seed_test(lambda: make_parallel_env(name, {"duration": 1}), num_cycles=30)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_requests_of_builtin_controller_give_same_trial(name):
    experiment = load_experiment(name)
    graph = experiment.graph(experiment.config({"duration": 3, "seed": 7}))
    expected, _ = run_ticks(graph, graph.last_tick)
    env = make_parallel_env(name, {"duration": 3})
    env.reset(seed=7)
    for tick in range(graph.last_tick):
        actions = {agent: [] for agent in env.agents}
        for command in graph.commands:
            topic = command.request.topic
            actions[topic.split("/")[1]].extend(expected[topic].values[tick])
        _, _, terminated, truncated, _ = env.step(actions)
    assert not env.agents and all(truncated.values()) and not any(terminated.values())
    for topic, signal in env.get_trial().signals.items():
        np.testing.assert_array_equal(signal.values, expected[topic].values, topic)


@pytest.mark.parametrize(("name", "keys", "randomize"), VECTOR_CASES.values(), ids=VECTOR_CASES)
def test_vector_env_equals_parallel_env_across_resets(name, keys, randomize):
    count, rng = 11, np.random.default_rng(0)
    envs = make_vector_env(name, keys, count, randomize=randomize)
    singles = {index: make_parallel_env(name, keys, randomize=randomize) for index in (0, 4, 10)}
    observations, _ = envs.reset(seed=5)
    for index, env in singles.items():
        np.testing.assert_array_equal(list(env.reset(5 + index)[0].values()), observations[index])
    for _ in range(90):
        actions = draw_actions(envs.action_space, rng)
        observations, rewards, terminated, truncated, infos = envs.step(actions)
        assert observations in envs.observation_space
        for index, env in singles.items():
            if not env.agents:
                expected, _ = env.reset(env.config.seed + count)
                assert not (rewards[index].any() or terminated[index] or truncated[index])
            else:
                expected, *results = env.step(dict(zip(env.agents, actions[index], strict=True)))
                reward, *ends, info = (result[envs.agents[0]] for result in results)
                assert rewards[index, 0] == pytest.approx(reward, abs=1e-12)
                assert [terminated[index], truncated[index]] == ends
                assert infos.get("error", [None] * count)[index] == info.get("error")
            np.testing.assert_allclose(list(expected.values()), observations[index], atol=1e-7)
            assert envs.get_config(index) == env.config
    assert all(env.config.seed >= 5 + count for env in singles.values())


def test_vector_env_does_not_depend_on_threads_or_batch_size():
    actions = np.random.default_rng(1).uniform(-0.05, 0.15, (30, 300, 4, 2))
    results = []
    for count, thread_count in ((300, 2), (300, 1), (2, 1)):
        envs = make_vector_env("towing", {}, count, thread_count=thread_count)
        envs.reset(seed=0)
        results.append([envs.step(action[:count])[0] for action in actions][-1])
        envs.close()
    np.testing.assert_array_equal(results[0], results[1])
    np.testing.assert_array_equal(results[0][:2], results[2])


def test_towing_agent_observes_only_own_sensors_and_maximum_speed():
    env = make_parallel_env("towing", {"max_speeds": [0.04, 0.08]})
    observations, _ = env.reset()
    assert env.possible_agents == ["robot_1", "robot_2"]
    sources = [name.partition(":")[0] for name in env.observation_names["robot_2"]]
    assert sources == ["rope_force", "rope_angle", "odom", "odom", "max_speed"]
    assert observations["robot_2"][-1] == pytest.approx(0.08)


def test_guard_clamps_actions_and_keeps_robot_on_maze():
    env = make_parallel_env("maze", {"duration": 15})
    env.reset()
    while env.agents:
        _, _, terminated, _, _ = step_with_constant_action(env, [9.0, 0.0])
    speeds = env.get_trial().signals[f"/{env.possible_agents[0]}/cmd_vel"].values[:, 0]
    assert not any(terminated.values())
    assert speeds.max() <= env.config.motion.max_speed and speeds[-2] < 0.01 < speeds[0]


def test_action_that_is_not_finite_fails_only_its_episode():
    env, envs = make_parallel_env("towing"), make_vector_env("towing", {}, 5)
    env.reset()
    envs.reset()
    actions = np.zeros((5, 4, 2))
    actions[0, 1, 0] = np.nan
    observations, rewards, terminated, _, infos = envs.step(actions)
    _, reward, is_terminated, _, info = env.step(dict(zip(env.agents, actions[0], strict=True)))
    assert terminated.tolist() == [True, False, False, False, False] and is_terminated["robot_1"]
    assert "/robot_2/cmd_vel_request was not finite" in infos["error"][0]
    assert infos["error"][0] == info["robot_1"]["error"]
    assert rewards[0, 0] == reward["robot_1"] < -30 and np.isfinite(observations).all()
    with pytest.raises(RunError, match="reset"):
        env.step({})


def test_cable_return_is_negative_cost():
    env, total = make_parallel_env("cable", {"duration": 2}), 0.0
    env.reset()
    while env.agents:
        total += step_with_constant_action(env, [1.0])[1]["robot_1"]
    assert total == pytest.approx(-env.score_episode()["cost"])


def test_custom_reward_may_differ_between_robots():
    def compute_speed_reward(transition):
        return transition.actions[:, :, 0]

    envs = make_vector_env("towing", {}, 3, reward=compute_speed_reward)
    envs.reset()
    actions = envs.action_space.sample()
    np.testing.assert_array_equal(envs.step(actions)[1], actions[:, :, 0])
    env = make_parallel_env("towing", reward=lambda transition: np.zeros(9))
    env.reset()
    with pytest.raises(InputError, match=r"reward.*\(9,\)"):
        step_with_constant_action(env, [0, 0])


def test_each_episode_draws_plant_from_its_seed():
    env = make_parallel_env("towing", randomize={"plant.friction": (0.05, 0.1)})
    frictions = [env.reset(seed) and env.config.plant.friction for seed in (3, None, None, 3)]
    assert len(set(frictions)) == 3 and frictions[0] == frictions[-1]
    assert all(0.05 <= friction <= 0.1 for friction in frictions)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"keys": {"backend": "hardware"}}, "backend"),
        ({"keys": {"controller": "balance"}}, "controller"),
        ({"experiment": "rats", "keys": {"partner": "live"}}, "/rat_2/pose"),
        ({"num_envs": 0}, "num_envs"),
        ({"experiment": "rats"}, "make_parallel_env"),
        ({"randomize": {"plant.friction": (0.2, 0.1)}}, "plant.friction.* is empty"),
        ({"randomize": {"plant.friction": (0.1, 5)}}, "plant.friction: `5`"),
        ({"randomize": {"plant.friction": 0.1}}, r"expected \(low, high\)"),
        ({"randomize": {"plant.fiction": (0, 1)}}, "plant.friction"),
        ({"randomize": {"seed": (0, 9)}}, "real numbers"),
        ({"randomize": {"max_speeds": ([0.1], [0.2])}}, "same length"),
    ],
)
def test_invalid_argument_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        make_vector_env(**{"experiment": "towing", **arguments})


def test_action_of_wrong_shape_is_named():
    env, envs = make_parallel_env("towing"), make_vector_env("towing", {}, 3)
    env.reset()
    envs.reset()
    with pytest.raises(InputError, match=r"robot_1 has shape \(3,\); expected \(2,\)"):
        step_with_constant_action(env, [0, 0, 0])
    with pytest.raises(InputError, match=r"has shape \(3, 4\); expected \(3, 4, 2\)"):
        envs.step(np.zeros((3, 4)))
