"""Drive each wheeled experiment at full speed toward edges and other bodies, behind the guard.

Usage: guard_barrier.py [TRIAL_COUNT]. Even seeds steer at a body where there is one, and odd seeds
at random points. The target changes every few seconds.
"""

import dataclasses
import itertools
import math
import sys

import numpy as np

from ethobot.registry import load_experiment
from ethobot_core.errors import RunError
from ethobot_core.graph import NodeSpec
from ethobot_core.graph.scene import Rectangle
from ethobot_core.graph.simulation import simulate_graph
from ethobot_core.messages import YAW, Z

DURATIONS_S = {"towing": 30, "maze": 15, "rats": 6}
TOWING_ARENA = (Rectangle(-0.3, 1.5, -0.9, 0.9),)


class HostileController:
    """Requests the maximum speed of every robot, forward or in reverse."""

    def __init__(self, settings):
        self.graph, self.seed = settings
        self.rng = np.random.default_rng(self.seed)
        self.drives = {body.drive: index for index, body in enumerate(self.graph.bodies)}
        self.plans = {}

    def step(self, time, poses):
        return [self.compute_request(command, time, poses) for command in self.graph.commands]

    def compute_request(self, command, time, poses):
        index = self.drives.get(command.channel.topic)
        if index is None:
            return np.zeros(len(command.low))
        if time >= self.plans.get(index, [0])[0]:
            other = (index + self.rng.integers(1, max(len(poses), 2))) % len(poses)
            point = self.rng.uniform(-2, 2, 2) * self.rng.choice([1, 0.05], 2)
            direction = self.rng.choice([1, 1, -1])
            self.plans[index] = time + self.rng.uniform(0.3, 8), other, point, direction
        _, other, point, direction = self.plans[index]
        target = poses[other][:2] if other != index and self.seed % 2 == 0 else point
        dx, dy = direction * (target - poses[index][:2])
        error = math.remainder(math.atan2(dy, dx) - poses[index][YAW], math.tau)
        return direction * command.high[0], 10 * error


def run_trial(experiment, seed):
    """Return whether a body left the arena or fell, and the least distance between robots."""
    config = experiment.config({"seed": seed, "duration": DURATIONS_S[experiment.name]})
    graph = experiment.graph(config)
    poses = tuple(graph.channels[body.topic] for body in graph.bodies)
    requests = tuple(command.request for command in graph.commands)
    node = NodeSpec("/hostile", HostileController, (graph, seed), poses, requests)
    changes = {"controllers": (node,), "limits": (), "arena": graph.arena or TOWING_ARENA}
    try:
        signals = simulate_graph(dataclasses.replace(graph, **changes))
    except RunError:
        return True, math.inf
    tracks = [signals[body.topic].values for body in graph.bodies if body.drive]
    distances = [np.hypot(*(a - b)[:, :2].T).min() for a, b in itertools.combinations(tracks, 2)]
    return any(track[:, Z].min() < -0.1 for track in tracks), min(distances, default=math.inf)


trial_count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
for name in DURATIONS_S:
    results = np.array([run_trial(load_experiment(name), seed) for seed in range(trial_count)])
    print(
        f"{name}: a body left the arena or fell in {results[:, 0].sum():.0f} of {trial_count} "
        f"trials; least distance between robots' centres {results[:, 1].min():.3f} m"
    )
