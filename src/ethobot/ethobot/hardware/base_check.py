"""The check of `ethobot doctor` that a third-party base stops after a lost link."""

import signal
from pathlib import Path

from ethobot.hardware.keyboard import flush_keyboard_input, has_keyboard
from ethobot.runtime.ros_check import require_ros
from ethobot.runtime.signal_handlers import collect_signals
from ethobot_core.errors import InputError, RunError
from ethobot_core.ros.domain import reserve_hardware_domain
from ethobot_drivers.rig.base_timeouts import require_stop_time, store_stop_time
from ethobot_drivers.rig.bindings import BaseBinding
from ethobot_drivers.safety.estop_latch import ESTOP_LATCHED_MESSAGE, EstopLatch
from ethobot_drivers.transport import use_udp_transport


def check_base(rig_path: Path, binding: BaseBinding, should_measure: bool) -> str:
    """Check that a base has a watchdog or a measured timeout.

    Args:
        rig_path: The rig file, beside which measurements are stored.
        binding: The base.
        should_measure: Whether the operator has asked to move the base and measure its timeout.
            Otherwise, an operator at a terminal is asked if there is no valid measurement.

    Returns:
        A description of what stops the base.

    Raises:
        InputError: The base has neither.
        RunError: The measurement failed.
    """
    robot, base = binding.robot, binding.base
    if binding.is_monitor:
        return "needs no timeout of its own while base_node runs on its computer"
    if not should_measure:
        try:
            require_stop_time(rig_path, robot, base)
        except InputError:
            should_measure = has_keyboard() and _request_permission(robot)
    if should_measure:
        _measure_base(rig_path, binding)
    return f"stops by itself {require_stop_time(rig_path, robot, base):.2f} s after a lost link"


def _request_permission(robot: str) -> bool:
    flush_keyboard_input()
    try:
        answer = input(
            f"{robot} will turn on the spot, to measure its timeout. Type yes to start: "
        )
    except EOFError:
        return False
    return answer.strip().casefold() == "yes"


def _measure_base(rig_path: Path, binding: BaseBinding) -> None:
    require_ros()
    if (latch := EstopLatch()).is_set:
        raise RunError(ESTOP_LATCHED_MESSAGE)
    robot, base = binding.robot, binding.base
    with reserve_hardware_domain(), use_udp_transport(), collect_signals(signal.SIGTSTP) as signals:
        from ethobot_drivers.calibration.base_timeout import measure_stop_time

        try:
            # A failed measurement must not leave an earlier result in force.
            store_stop_time(rig_path, robot, base, None)
        except OSError as error:
            raise RunError(
                f"{rig_path.parent}: cannot store the result: {error.strerror}"
            ) from None
        try:
            stop_time_s = measure_stop_time(robot, base, lambda: bool(signals) or latch.is_set)
        finally:
            if signals:
                raise KeyboardInterrupt
        store_stop_time(rig_path, robot, base, stop_time_s)
