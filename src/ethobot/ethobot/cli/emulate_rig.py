"""The command line of `python -m ethobot.hardware.emulated_rig`."""

import argparse
import gc
import sys
from pathlib import Path
from typing import Any

from ethobot.cli import options
from ethobot.hardware.emulated_rig import EmulatedRig
from ethobot.registry import load_experiment
from ethobot.runtime.ros_check import require_ros
from ethobot_core.errors import EthobotError
from ethobot_core.output_directory import check_output_unused
from ethobot_drivers.rig.config import Rig, read_rig
from ethobot_drivers.transport import use_udp_transport


def main() -> int:
    """Emulate a rig until the end of stdin, and return the exit status."""
    parser = argparse.ArgumentParser(description="Emulate a rig for --backend hardware.")
    parser.add_argument("template", type=Path, metavar="RIG", help="the rig file to emulate")
    parser.add_argument("directory", type=Path, metavar="DIR", help="a new directory for devices")
    options.add_config_options(parser)
    arguments = parser.parse_args()
    try:
        check_output_unused(arguments.directory)
        rig = read_rig(arguments.template)
        experiment = load_experiment(rig.experiment)
        overrides = options.collect_overrides(experiment.config_type, arguments)
        config = experiment.make_config(overrides)
        with (
            use_udp_transport(),
            _get_emulator_class(rig)(experiment, config, rig, arguments.directory) as emulated_rig,
        ):
            gc.freeze()
            print(f"Use --backend hardware --rig {emulated_rig.rig_path}", flush=True)
            print("Enter resets the rig for the next seed, and Ctrl-D exits.", flush=True)
            for seed, _ in enumerate(sys.stdin, config.seed + 1):
                emulated_rig.reset(seed)
    except EthobotError as error:
        print(f"ethobot: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 1
    return 0


def _get_emulator_class(rig: Rig) -> Any:
    if not rig.bases:
        return EmulatedRig
    require_ros()
    from ethobot.hardware.emulated_bases import EmulatedBaseRig

    return EmulatedBaseRig
