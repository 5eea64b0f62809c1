"""Compare the towing VectorEnv with VMAS `transport`: 4 agents, in CPU time on one thread.

Needs `pip install torch vmas`. ethobot's time includes resets, by running whole episodes.
"""

import argparse
import itertools
import time
import tracemalloc

import numpy as np
import torch
import vmas

from ethobot.envs import make_vector_env

ROBOT_COUNT = 4


def measure_rate(step, agent_count, step_count):
    """Return millions of agent-steps per CPU-second."""
    start = time.process_time()
    for _ in range(step_count):
        step()
    return agent_count * step_count / (time.process_time() - start) / 1e6


def measure_vmas(env_count):
    env = vmas.make_env("transport", num_envs=env_count, n_agents=ROBOT_COUNT, seed=0)
    actions = itertools.cycle([[env.get_random_action(a) for a in env.agents] for _ in range(16)])
    env.step(next(actions))
    step_count = int(np.clip(500_000 // env_count, 10, 200))
    return measure_rate(lambda: env.step(next(actions)), ROBOT_COUNT * env_count, step_count)


def measure_ethobot(name, env_count, *, is_random, step_count=2001):
    """Random actions fill the action space. Steady ones are 0.04 m/s, or V, for every robot."""
    envs = make_vector_env(name, {}, env_count, thread_count=1)
    envs.action_space.seed(0)
    samples = [envs.action_space.sample() for _ in range(97)]
    if not is_random:
        samples = [np.zeros_like(samples[0])]
        samples[0][..., 0] = 0.04
    actions = itertools.cycle(samples)
    envs.reset(seed=0)
    envs.step(next(actions))
    return measure_rate(lambda: envs.step(next(actions)), env_count * len(envs.agents), step_count)


def measure_memory(env_count=1000):
    """Return the peak kB per towing environment, with the results of a step."""
    tracemalloc.start()
    envs = make_vector_env("towing", {}, env_count, thread_count=1)
    envs.reset()
    envs.step(np.zeros((env_count, ROBOT_COUNT, 2)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / env_count / 1000


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--quick", action="store_true", help="only 256 environments, and 30,000 of VMAS"
)
is_quick = parser.parse_args().quick
torch.set_num_threads(1)
theirs = {n: measure_vmas(n) for n in ((256, 30_000) if is_quick else (256, 8192, 30_000, 100_000))}
print("VMAS, million agent-steps/s:", {n: round(rate, 2) for n, rate in theirs.items()})
for label, is_random in (("random", True), ("steady", False)):
    counts = (256,) if is_quick else (256, 1024, 4096)
    ours = {n: measure_ethobot("towing", n, is_random=is_random) for n in counts}
    print(f"towing, {label} actions:", {n: round(rate, 2) for n, rate in ours.items()})
    best_ratio = max(ours.values()) / max(theirs.values())
    print(f"  {best_ratio:.2f} times VMAS at the best sizes, {ours[256] / theirs[256]:.1f} at 256")
print(f"towing: {measure_memory():.2f} kB per environment")
for name in ("cable", "maze"):
    print(f"{name}, steady actions: {measure_ethobot(name, 256, is_random=False):.2f}")
