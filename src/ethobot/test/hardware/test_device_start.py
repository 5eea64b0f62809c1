"""Trials that start on devices with a quirk: early stamps, a slow boot, bent joints, load cells."""

import dataclasses
import signal
import threading
import time

import numpy as np
import pytest

from ethobot.hardware.emulated_rig import EmulatedRig
from ethobot.hardware.rig_validation import validate_rig
from ethobot.registry import load_experiment
from ethobot_core.bags import Bag
from ethobot_core.config.yaml_loader import write_yaml
from ethobot_core.messages import get_stamp_ns
from ethobot_core.ros.executor import BackgroundExecutor
from ethobot_drivers.emulation.usb_cam_node import EmulatedUsbCamNode
from ethobot_drivers.rig.config import read_rig


def test_trial_with_early_usb_cam_stamps_records_poses_on_time(
    emulate_rig, open_terminal, tmp_path
):
    with emulate_rig(tmp_path, {"duration": 2}) as (rig, _):
        settings = read_rig(rig.rig_path)
        camera = dataclasses.replace(settings.camera, device=None)
        write_yaml(dataclasses.replace(settings, camera=camera), rig.rig_path)
        with BackgroundExecutor(
            lambda context: [EmulatedUsbCamNode(rig.camera, camera, 0.8, context)]
        ):
            for attempt in range(4):  # Under CPU load, the guard may stop the robot.
                rig.reset(0)
                output = tmp_path / f"out_{attempt}"
                with open_terminal("run", *rig.arguments, f"--out={output}") as run:
                    while run.expect("Ready.", "Report:") == "Ready.":
                        run.send_line()
                    if (status := run.process.wait(60)) == 0:
                        break
    assert status == 0, run.output
    samples = [
        (get_stamp_ns(message) / 1e9, message.pose.position.x)
        for _, _, message in Bag(output / "bag").messages(["/robot_1/pose"])
    ]
    times, positions = np.transpose(samples)
    images = Bag(output / "bag").messages(["/camera/image_raw/compressed"])
    image_times = np.array([get_stamp_ns(message) / 1e9 for _, _, message in images])
    assert image_times[-1] == pytest.approx(times[-1], abs=0.2)
    assert times[-1] == pytest.approx(2, abs=0.2)
    assert 0 < times[np.argmax(positions > positions[0] + 0.003)] < 0.5


def test_servos_of_rebooted_board_start_slowly_from_feedback(open_session, wait_until, tmp_path):
    with open_session(tmp_path, {"duration": 5}, "rats") as session:
        rig, bent_angle = session.rig, 0.6
        board, servo = rig.boards["rat_1"], read_rig(rig.rig_path).boards["rat_1"].servos["j1"]
        rig.forced_counts["rat_1/joint_states.j1"] = round(512 + 1023 * bent_angle / 4.712)
        wait_until(lambda: "/rat_1/driver" in session.operator.diagnostics)
        with rig.lock:
            board.boot_time_s = 1.2
            board.disconnect()
            board.connect()

        def record_pulses():
            threading.Thread(target=session.start_and_wait_for_motion).start()
            wait_until(lambda: board.pulses_us[0] or session.trial_ended.is_set())
            first_pulse_us, start_time = board.pulses_us[0], time.monotonic()
            session.trial_ended.wait(0.4)
            change_us, duration_s = (
                board.pulses_us[0] - first_pulse_us,
                time.monotonic() - start_time,
            )
            if not session.trial_ended.is_set():
                signal.raise_signal(signal.SIGINT)
            return first_pulse_us, change_us / servo.gain / duration_s

        for _ in range(4):
            _, (first_pulse_us, speed) = session.run_trial(record_pulses)
            if speed:
                break
    assert first_pulse_us == pytest.approx(
        servo.compute_pulse_us(bent_angle), abs=0.05 * servo.gain
    )
    assert -0.7 < speed < 0


def test_cable_rig_reads_load_cells_linearly(checkout, tmp_path):
    experiment = load_experiment("cable")
    config = experiment.add_shipped_model(experiment.config({}))
    template = read_rig(checkout / "examples/rigs/cable.yaml")
    rig = EmulatedRig(experiment, config, template, tmp_path, has_load_cells=True)
    binding = validate_rig(experiment, dataclasses.replace(config, rig=rig.rig_path)).bindings[0]
    ((sensor,),) = binding.sensor_channels.values()
    counts = round(1023 * (0.05 + 0.85 * 70 / 100))
    assert sensor.lookup_table.values[counts] == pytest.approx(70, rel=0.02)
