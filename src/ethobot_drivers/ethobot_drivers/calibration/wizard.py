"""Interactive calibration of force sensors and potentiometers."""

import shutil
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from ethobot_core.config.yaml_loader import write_yaml
from ethobot_core.errors import InputError
from ethobot_drivers.calibration.curves import (
    RAIL_MARGIN_COUNTS,
    Calibration,
    SensorCalibration,
    compute_leave_one_out_error,
    fit_force_curve,
    read_calibration,
)
from ethobot_drivers.rig.config import AnalogInput, Board
from ethobot_drivers.serial.port import BOOT_TIMEOUT_S, BoardPort
from ethobot_drivers.serial.protocol import ADC_MAX, BoardCommand

_NEWTONS_PER_GRAM = 0.00980665
_SAMPLES_PER_READING = 25
_MAX_IQR_COUNTS = 15
"""A larger interquartile range indicates a swinging weight or a loose wire."""


def calibrate_boards(boards: Mapping[str, Board], masses_g: Sequence[float], path: Path) -> None:
    """Calibrate each force and angle sensor, and save the result to `path` after each.

    Entries of other sensors are preserved. An existing file is backed up as `STEM_previous`.
    """
    calibrations = dict(read_calibration(path).sensors)
    path.parent.mkdir(parents=True, exist_ok=True)
    needs_backup = path.exists()
    for robot, board in boards.items():
        sensors = {
            f"{robot}/{key}": sensor
            for key, sensor in board.inputs.items()
            if sensor.kind in ("force", "angle")
        }
        if not sensors:
            print(f"{robot} has no force sensor or potentiometer.")
            continue
        with BoardPort(board.port) as port:
            port.read_samples(BOOT_TIMEOUT_S)
            for name, sensor in sensors.items():
                if sensor.kind == "force":
                    calibrations[name] = _calibrate_force(port, name, sensor, masses_g)
                else:
                    calibrations[name] = _calibrate_angle(port, name, sensor)
                if needs_backup:
                    shutil.copyfile(path, path.with_stem(f"{path.stem}_previous"))
                    needs_backup = False
                write_yaml(Calibration(sensors=calibrations), path)
                print(f"Saved {name} in {path}")


def _calibrate_force(
    port: BoardPort, name: str, sensor: AnalogInput, masses_g: Sequence[float]
) -> SensorCalibration:
    # Loading and then unloading centres the curve in the hysteresis loop.
    loads_g = [0, *masses_g, *reversed(masses_g[:-1])]
    prompts = [f"hang {load:g} g" if load else "remove all weights" for load in loads_g]
    counts = [_measure_counts(port, sensor, f"{name}: {prompt}") for prompt in prompts]
    forces = [load * _NEWTONS_PER_GRAM for load in loads_g]
    try:
        calibration = SensorCalibration(curve=fit_force_curve(counts, forces))
        error_n = compute_leave_one_out_error(counts, forces)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    print(
        f"{name}: 0 to {max(forces):.3g} N; leave-one-out error at most {error_n:.2g} N "
        f"({error_n / max(forces):.1%} of the range)"
    )
    return calibration


def _calibrate_angle(port: BoardPort, name: str, sensor: AnalogInput) -> SensorCalibration:
    prompt = f"{name}: hold it at 0 rad (rope perpendicular to the load, or joint straight)"
    counts = _measure_counts(port, sensor, prompt)
    if not RAIL_MARGIN_COUNTS < counts < ADC_MAX - RAIL_MARGIN_COUNTS:
        raise InputError(f"{name} reads {counts:g} counts; it is disconnected or at an end stop")
    return SensorCalibration(zero=counts)


def _measure_counts(port: BoardPort, sensor: AnalogInput, prompt: str) -> float:
    """Prompt the user until the reading is stable, and return its median in ADC counts."""
    while True:
        input(f"{prompt}, and press Enter ")
        port.discard_input()
        counts: list[int] = []
        while len(counts) < _SAMPLES_PER_READING:
            samples = port.read_samples(BOOT_TIMEOUT_S)
            counts += [sample.analog[sensor.pin_index] for sample in samples]
            port.write_command(BoardCommand(period_us=10_000))
        low, median, high = statistics.quantiles(counts)
        if high - low <= _MAX_IQR_COUNTS:
            return median
        print(f"The reading is unstable ({low:g} to {high:g} counts). Wait until it settles.")
