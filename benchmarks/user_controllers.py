"""Compare a user's compiled controller with a built-in one, and time `ethobot tune`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ethobot.registry import load_experiment

# The built-in controller, the number of trials, and the body of a comparable user's function.
CASES = {
    "towing": ("balance", 200, "return 0.04 + 0.005 * (0.7 - observation.force)"),
    "cable": ("pd", 100, "return 0.6 + 60 * observation.distance_error"),
    "maze": ("markov", 200, "return 6 if observation.walls[0] else state.rng.integers(0, 7)"),
    "rats": ("imitation", 10, "return 0.1, state.rng.normal(0, 1)"),
}
TUNED_RANGES = ("steering=0:3", "yielding=0:0.5", "dither=0:0.1", "most_steering=0:0.3")


def measure_trials(experiment, controller, trial_count):
    """Return the CPU time of the first trial and the mean of the others, scoring included."""
    times = []
    for seed in range(trial_count + 1):
        config = experiment.config({"controller": controller, "seed": seed})
        start = time.process_time()
        experiment.score(experiment.simulate(config))
        times.append(time.process_time() - start)
    return times[0], sum(times[1:]) / trial_count


with tempfile.TemporaryDirectory() as directory:
    for name, (builtin, trial_count, body) in CASES.items():
        path = Path(directory, f"{name}.py")
        # The unused constant is new in each run, so that the cache is cold.
        header = f"def step(params, state, observation, dt):\n    _ = {time.time_ns()}\n"
        path.write_text(f"{header}    {body}\n")
        experiment = load_experiment(name)
        _, builtin_s = measure_trials(experiment, builtin, trial_count)
        compile_s, user_s = measure_trials(experiment, f"{path}:step", trial_count)
        print(
            f"{name}: {1000 * user_s:.1f} ms per trial, {user_s / builtin_s:.2f} times {builtin}; "
            f"first trial {compile_s:.1f} s"
        )
    command = [sys.executable, "-P", "-m", "ethobot", "tune", "towing", "--set=controller=balance"]
    command += [f"--param=balance.{text}" for text in TUNED_RANGES]
    command += ["--minimize=rotation_rms_rad", "--require=speed_m_s>=0.038"]
    start = time.perf_counter()
    subprocess.run(
        [*command, "--trials=50", "--generations=50", f"--out={directory}/out"], check=True
    )
    print(f"tune, 20,000 trials: {time.perf_counter() - start:.0f} s")
