"""An emulated example rig and a scripted operator, shared by the hardware benchmarks."""

import contextlib
import dataclasses
import gc
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from ethobot.hardware.emulated_rig import EmulatedRig
from ethobot.registry import load_experiment
from ethobot_core.config import read_overrides
from ethobot_core.ros.domain import isolate_domain
from ethobot_drivers.rig.config import read_rig

RIG_DIRECTORY = Path(__file__).resolve().parents[1] / "examples" / "rigs"
ETHOBOT = [sys.executable, "-P", "-m", "ethobot"]
COMMAND_TIMEOUT_S, EXIT_TIMEOUT_S = 280, 15


class Lab:
    """Runs the real commands on loopback, against an emulated rig."""

    def __init__(self, rig, experiment_name, assignments, environment):
        self.rig, self.output_directory = rig, rig.rig_path.with_name("out")
        self._arguments = [experiment_name, "--backend=hardware", f"--rig={rig.rig_path}"]
        # The sensor model belongs to the emulator, and a run on hardware refuses its keys.
        self._arguments += [f"--set={a}" for a in assignments if not a.startswith("sensor.")]
        self.environment = environment | {"PYTHONUNBUFFERED": "1"}
        self.rejected_start_count = 0

    @contextlib.contextmanager
    def start_command(self, subcommand, *options, prefix=()):
        with subprocess.Popen(
            [*prefix, *ETHOBOT, subcommand, *self._arguments, *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
            env=self.environment,
            process_group=0,
        ) as process:
            timer = threading.Timer(COMMAND_TIMEOUT_S, _stop_process, [process])
            timer.start()
            try:
                yield process
            finally:
                timer.cancel()
                _stop_process(process)

    def request_start(self):
        """Run `ethobot start`, and count a rejection. The run then prints `Ready` again."""
        result = subprocess.run(
            [*ETHOBOT, "start"], env=self.environment, stdout=subprocess.DEVNULL, timeout=60
        )
        self.rejected_start_count += result.returncode != 0

    def run_trial(self):
        """Run one trial, and return the `run` entry of its summary."""
        with self.start_command("run", f"--out={self.output_directory}") as process:
            for line in process.stdout:
                if line.startswith("Ready"):
                    self.request_start()
            process.wait()
        if not (self.output_directory / "report.html").exists():
            sys.exit("the run wrote no report")
        return json.loads((self.output_directory / "summary.json").read_text())["run"]


def _stop_process(process):
    process.send_signal(signal.SIGINT)
    try:
        process.wait(EXIT_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        process.kill()


@contextlib.contextmanager
def open_emulated_lab(experiment_name, assignments=(), **rig_changes):
    with isolate_domain(None):
        environment = dict(os.environ)
    experiment = load_experiment(experiment_name)
    config = experiment.make_config(read_overrides(experiment.config_type, None, assignments))
    template = read_rig(RIG_DIRECTORY / f"{experiment_name}.yaml")
    template = dataclasses.replace(template, **rig_changes)
    with (
        tempfile.TemporaryDirectory() as directory,
        EmulatedRig(experiment, config, template, Path(directory)) as rig,
    ):
        # A full garbage collection would stall the emulated devices, unlike real ones.
        gc.freeze()
        yield Lab(rig, experiment_name, assignments, environment | {"XDG_STATE_HOME": directory})
