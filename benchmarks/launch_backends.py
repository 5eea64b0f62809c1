"""Run a short trial of each experiment through `ros2 launch`, and report whether it completed.

Usage: python benchmarks/launch_backends.py [BACKEND [EXPERIMENT...]]. `hardware` is the emulated
example rig, which needs an idle machine.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ethobot.hardware.emulated_rig import EmulatedRig
from ethobot.registry import list_experiments, load_experiment
from ethobot_core.ros.domain import isolate_domain
from ethobot_drivers.rig.config import read_rig

RIGS_DIRECTORY = Path(__file__).parents[1] / "examples/rigs"
RESULT_FILES = ("bag/metadata.yaml", "config.yaml", "report.html", "summary.json", "trials.csv")


@contextlib.contextmanager
def emulate_rig(name, directory):
    """Yield the path of an emulated rig's file, on a private domain with a private latch."""
    with isolate_domain(None):
        environment = dict(os.environ)
    os.environ.update(environment, XDG_STATE_HOME=str(directory), ETHOBOT_RUN_GROUP=directory.name)
    experiment = load_experiment(name)
    template = read_rig(RIGS_DIRECTORY / f"{name}.yaml")
    with EmulatedRig(experiment, experiment.config({}), template, directory / "rig") as rig:
        yield rig.rig_path


def launch_trial(name, backend, directory):
    """Return `completed`, or else the supervisor's warnings and errors."""
    command = ["ros2", "launch", "ethobot", f"{name}.launch.py", f"backend:={backend}"]
    command += ["duration:=3", "namespace:=lab", f"out:={directory / 'out'}"]
    messages = []
    with contextlib.ExitStack() as stack:
        if backend == "hardware":
            command.append(f"rig:={stack.enter_context(emulate_rig(name, directory))}")
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        launch = stack.enter_context(subprocess.Popen(command, **options))
        for line in launch.stdout:
            messages += line.partition("ethobot: ")[2].splitlines()
            if "Ready." in line:
                start = [sys.executable, "-m", "ethobot", "start", "--namespace=lab"]
                subprocess.run(start, capture_output=True, check=False)
    has_result = all((directory / "out" / file).is_file() for file in RESULT_FILES)
    return "completed" if has_result and not launch.returncode else f"failed: {messages}"


if __name__ == "__main__":
    if not shutil.which("ros2"):
        print("skipped: `ros2` is not on PATH")
        sys.exit()
    backend = sys.argv[1] if sys.argv[1:] else "fast"
    for name in sys.argv[2:] or list_experiments():
        with tempfile.TemporaryDirectory() as directory:
            print(
                f"{name} on {backend}: {launch_trial(name, backend, Path(directory))}", flush=True
            )
