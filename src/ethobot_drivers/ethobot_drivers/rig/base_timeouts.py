"""The measured command timeouts of third-party bases, stored beside the rig file."""

from dataclasses import dataclass
from pathlib import Path

from ethobot_core.config import read_section
from ethobot_core.config.yaml_loader import write_yaml
from ethobot_core.errors import InputError
from ethobot_core.settings import REQUIRED, setting
from ethobot_drivers.rig.config import Base

TIMEOUTS_FILE = "base_timeouts.yaml"
ODOMETRY_LAG_S = 0.25
"""The allowance, beyond a base's `timeout`, for braking and for the filtering of its odometry."""


@dataclass(frozen=True, kw_only=True)
class _Measurement:
    command: str = setting(REQUIRED, "the base's command topic")
    stamped: bool = setting(REQUIRED, "whether the commands were TwistStamped")
    stop_time: float = setting(REQUIRED, "from the last command to half speed", "s", 0, 60)


@dataclass(frozen=True, kw_only=True)
class _Measurements:
    bases: dict[str, _Measurement] = setting({}, "measurements by robot name")


def store_stop_time(rig_path: Path, robot: str, base: Base, stop_time_s: float | None) -> None:
    """Store the time in s that a base took to stop by itself. None removes the stored time."""
    bases = _read_measurements(rig_path)
    bases.pop(robot, None)
    if stop_time_s is not None:
        bases[robot] = _Measurement(
            command=base.command, stamped=base.stamped, stop_time=round(stop_time_s, 3)
        )
    write_yaml(_Measurements(bases=bases), rig_path.with_name(TIMEOUTS_FILE))


def require_stop_time(rig_path: Path, robot: str, base: Base) -> float:
    """Return the measured time in s that a base takes to stop when its commands cease.

    Raises:
        InputError: It was not measured with this command topic, or exceeds `base.timeout`.
    """
    measured = _read_measurements(rig_path).get(robot)
    remedy = "run base_node on the base and set `watchdog: true`"
    if not measured or (measured.command, measured.stamped) != (base.command, base.stamped):
        raise InputError(
            f"bases.{robot}: no command timeout has been measured, so it could drive on after a "
            f"lost link; run `ethobot doctor --rig {rig_path} --measure-timeouts`, or {remedy}"
        )
    if measured.stop_time > base.timeout + ODOMETRY_LAG_S:
        raise InputError(
            f"bases.{robot}: it stopped {measured.stop_time:.2f} s after its last command, but "
            f"`timeout` is {base.timeout:g} s; shorten it in the base's driver, or {remedy}"
        )
    return measured.stop_time


def _read_measurements(rig_path: Path) -> dict[str, _Measurement]:
    path = rig_path.with_name(TIMEOUTS_FILE)
    return read_section(_Measurements, path).bases if path.exists() else {}
