"""Count false stops of the pose rules in simulated trials, and time their response to faults.

Usage: python benchmarks/guard_pose_rules.py [SEED_COUNT [FIRST_SEED]]
"""

import sys

import numpy as np

from ethobot.hardware.simulated_camera import SimulatedCamera, find_pose_stop
from ethobot.registry import load_experiment
from ethobot_core.errors import RunError
from ethobot_core.graph.simulation import simulate_graph

TRIALS = [
    ("towing", {}),
    ("towing", {"controller": "balance"}),
    ("towing", {"controller": "stepping"}),
    ("towing", {"controller": "stepping", "load_mass": 8}),
    ("towing", {"controller": "stepping", "load_mass": 20}),
    ("towing", {"controller": "balance", "max_speeds": [0.1], "load_mass": 5}),
    ("cable", {"sensor.noise": 0.0005, "sensor.rate": 30, "sensor.delay": 1}),
    ("cable", {"controller": "pd", "topology": "asymmetric"}),
    ("cable", {"circle.radius": 0.1}),
    ("cable", {"failure.robot": 2, "failure.kind": "cut"}),
    ("maze", {"duration": 120}),
    ("rats", {}),
    ("rats", {"controller": "random"}),
]
CAMERAS = {
    "webcam": SimulatedCamera(),
    "poor webcam": SimulatedCamera(15, 0.002, 0.02, 0.1, 0.06, 0.2, 0.001),
    "motion capture": SimulatedCamera(120, 0.00005, 0.001, 0.01, 0.005, 0.02),
    "exact": SimulatedCamera(30, 0, 0, 0.01, 0, 0),
}
FAULT_TIMES_S = {"towing": [10, 20, 30], "cable": [0.2, 0.4], "maze": [5, 10, 20], "rats": [5, 20]}


def simulate_trial(name, overrides, seed):
    experiment = load_experiment(name)
    config = experiment.add_shipped_model(experiment.config(overrides | {"seed": seed}))
    graph = experiment.graph(config)
    return graph, simulate_graph(graph)


def count_false_stops(seeds):
    total_s = stop_count = 0
    for name, overrides in TRIALS:
        for seed in seeds:
            try:
                graph, signals = simulate_trial(name, overrides, seed)
            except RunError as error:
                print(f"skipped {name} {overrides}, seed {seed}: {error}")
                continue
            total_s += signals[graph.bodies[0].topic][0][-1]
            for label, camera in CAMERAS.items():
                if stop := find_pose_stop(graph, signals, camera, seed):
                    stop_count += 1
                    print(f"{name} {overrides}, seed {seed}, {label}: {stop}")
    print(
        f"{stop_count} false stops in {total_s / 3600:.2f} h, seen by {len(CAMERAS)} cameras each"
    )


def measure_frozen_travel(graph, signals, fault_time_s, noise_m):
    """Return the time in s, and the fastest body's travel in m, from a freeze to the stop."""

    def freeze_poses(times, poses):
        frozen = poses[times > fault_time_s]
        noise = np.random.default_rng(0).normal(0, noise_m, frozen.shape)
        poses[times > fault_time_s] = poses[times <= fault_time_s][-1] + noise

    stop = find_pose_stop(graph, signals, CAMERAS["webcam"], inject_fault=freeze_poses)
    end_s, travels = stop.time_s if stop else np.inf, []
    for body in graph.bodies:
        times, poses = signals[body.topic]
        samples = np.linspace(fault_time_s, min(end_s, times[-1]), 50)
        x, y = (np.interp(samples, times, column) for column in poses.T[:2])
        travels.append(np.hypot(x - x[0], y - y[0]).max())
    return end_s - fault_time_s, max(travels)


def measure_frozen_cameras(seeds):
    for name, fault_times_s in FAULT_TIMES_S.items():
        overrides = {"duration": 10 if name == "cable" else 40}
        trials = [simulate_trial(name, overrides, seed) for seed in seeds]
        for label, noise_m in (("repeated", 0), ("with new noise", 0.0003)):
            results = [
                measure_frozen_travel(*trial, time_s, noise_m)
                for trial in trials
                for time_s in fault_times_s
            ]
            times_s, travels_m = np.transpose(results)
            print(
                f"{name}, frozen pose {label}: stop after a median of {np.median(times_s):.2f} s "
                f"(longest {times_s.max():.2f}) and {np.median(travels_m) * 100:.1f} cm "
                f"(longest {travels_m.max() * 100:.1f})"
            )


if __name__ == "__main__":
    seed_count, first_seed = [*map(int, sys.argv[1:]), *(20, 1000)[len(sys.argv) - 1 :]]
    measure_frozen_cameras(range(first_seed, first_seed + seed_count))
    count_false_stops(range(first_seed, first_seed + seed_count))
