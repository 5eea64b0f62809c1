"""The compiled firmware, run in simavr and connected to the driver through a pseudo-terminal."""

import contextlib
import math
import os
import random
import shutil
import subprocess
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from pytest import approx

from ethobot_core.graph import Channel, Command, Graph, NodeSpec
from ethobot_core.messages import FORCE, ODOMETRY, TWIST, JointStateCodec
from ethobot_core.ros.channel_node import HEARTBEAT, ChannelNode
from ethobot_core.ros.domain import isolate_domain
from ethobot_core.ros.executor import BackgroundExecutor
from ethobot_drivers.calibration.curves import Calibration, SensorCalibration, fit_force_curve
from ethobot_drivers.nodes.board_node import BoardNode
from ethobot_drivers.rig.bindings import bind_rig
from ethobot_drivers.rig.config import AnalogInput, Board, Rig, Servo, Wheels
from ethobot_drivers.serial.port import FIRMWARE_DIRECTORY, BoardPort
from ethobot_drivers.serial.protocol import BoardCommand, encode_frame

MCU_BY_BOARD = {"nano": "atmega328p", "mega": "atmega2560"}
TIMEOUT_S = 20
TENSION = Channel("/robot/force", FORCE)
ANGLE = Channel("/robot/angle", JointStateCodec(("rope",)))
ODOM = Channel("/robot/odom", ODOMETRY)
CMD_VEL = Channel("/robot/cmd_vel", TWIST)
NECK = Channel("/robot/neck", JointStateCodec(("neck",)))


@pytest.fixture(scope="module")
def build_directory(tmp_path_factory):
    if not shutil.which("avr-g++") or not Path("/usr/include/simavr").is_dir():
        message = "needs gcc-avr, avr-libc, arduino-core-avr, libsimavr-dev and libelf-dev"
        pytest.fail(message) if os.environ.get("CI") else pytest.skip(message)
    directory = tmp_path_factory.mktemp("firmware")
    for board in MCU_BY_BOARD:
        make = ["make", "-sC", FIRMWARE_DIRECTORY, f"BOARD={board}", f"BUILD={directory / board}"]
        subprocess.run(make, check=True)
    source = Path(__file__).with_name("simulated_board.c")
    subprocess.run(["gcc", "-O2", source, "-lsimavr", "-lelf", "-o", directory / "sim"], check=True)
    return directory


class SimulatedBoard:
    """A client of `simulated_board.c`. `events` holds the latest value by (event, index)."""

    def __init__(self, process):
        self._process, self.events = process, {}
        self.port = Path(
            next(line for line in process.stdout if line.startswith("port")).split()[1]
        )
        threading.Thread(target=self._read_events, daemon=True).start()

    def _read_events(self):
        for line in self._process.stdout:
            if line.startswith(("duty ", "stop_delay ", "pulse ")):
                event, index, value = line.split()
                self.events[event, int(index)] = float(value)

    def send_command(self, *words):
        print(*words, file=self._process.stdin, flush=True)

    def get_duties(self):
        return [self.events.get(("duty", motor), 0) for motor in (0, 1)]

    def get_pulses_us(self, servo_count):
        return [self.events.get(("pulse", servo), 0) for servo in range(servo_count)]


@contextlib.contextmanager
def start_simulator(build_directory, board):
    command = [
        build_directory / "sim",
        MCU_BY_BOARD[board],
        build_directory / board / "firmware.elf",
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield SimulatedBoard(process)
        finally:
            process.kill()


def wait_until(condition, on_retry=lambda: None, timeout_s=TIMEOUT_S):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline
        on_retry()
        time.sleep(0.01)


def read_latest_sample(port):
    return port.read_samples(TIMEOUT_S)[-1]


@pytest.mark.parametrize(("board", "servo_count"), [("nano", 3), ("mega", 8)])
def test_commands_set_pins_until_timeout_stops_motors(build_directory, board, servo_count):
    with start_simulator(build_directory, board) as simulator, BoardPort(simulator.port) as port:
        assert read_latest_sample(port).servo_count == servo_count
        pulses_us = (1000, 1500, 2000, 600, 900, 1200, 1800, 2300)
        command = BoardCommand(duties=(64, -192), pulses_us=pulses_us)
        expected_pulses_us = approx(pulses_us[:servo_count], abs=25)

        def is_command_applied():
            are_duties_set = simulator.get_duties() == approx([0.25, -0.75], abs=0.02)
            return are_duties_set and simulator.get_pulses_us(servo_count) == expected_pulses_us

        wait_until(is_command_applied, on_retry=lambda: port.write_command(command))
        wait_until(lambda: simulator.get_duties() == [0, 0])
        for motor in (0, 1):
            assert 0.24 < simulator.events["stop_delay", motor] <= 0.25
        wait_until(lambda: read_latest_sample(port).is_timed_out)
        assert simulator.get_pulses_us(servo_count) == expected_pulses_us


@pytest.mark.parametrize("board", MCU_BY_BOARD)
def test_samples_contain_all_analog_inputs_and_encoders(build_directory, board):
    with start_simulator(build_directory, board) as simulator, BoardPort(simulator.port) as port:
        read_latest_sample(port)
        for pin in range(8):
            simulator.send_command("analog", pin, 500 * (pin + 1))
        simulator.send_command("encoder", 0, 200)
        simulator.send_command("encoder", 1, -120)
        wait_until(lambda: read_latest_sample(port).encoders == (200, -120), timeout_s=5)
        expected_counts = [102.3 * (pin + 1) for pin in range(8)]
        assert read_latest_sample(port).analog == approx(expected_counts, abs=1)


def test_corrupt_commands_are_counted_and_do_not_reset_timeout(build_directory):
    rng, frame = random.Random(0), encode_frame(BoardCommand(duties=(255, 255)))
    with start_simulator(build_directory, "nano") as simulator, BoardPort(simulator.port) as port:
        read_latest_sample(port)
        serial_fd = os.open(simulator.port, os.O_WRONLY | os.O_NOCTTY)
        for bit in range(8, 8 * (len(frame) - 1)):
            corrupt_frame = bytearray(frame)
            corrupt_frame[bit // 8] ^= 1 << bit % 8
            os.write(serial_fd, rng.randbytes(bit % 5) + corrupt_frame)
            time.sleep(0.002)
        wait_until(lambda: read_latest_sample(port).bad_frame_count >= 8 * (len(frame) - 2))
        assert ("duty", 0) not in simulator.events
        for byte in frame:
            os.write(serial_fd, bytes([byte]))
            time.sleep(0.002)
        wait_until(lambda: simulator.get_duties()[0] > 0.98)
        wait_until(
            lambda: simulator.get_duties()[0] == 0,
            on_retry=lambda: os.write(serial_fd, frame[:-3] + rng.randbytes(8)),
        )
        os.close(serial_fd)


def compute_fsr_millivolts(force):
    """Model an FSR of 30 kΩ at 1 N, with 220 kΩ in parallel and 10 kΩ to ground."""
    resistance_kohm = 1 / (force / 30 + 1 / 220)
    return round(5000 * 10 / (10 + resistance_kohm))


def bind_test_board(port):
    forces = [0, 0.5, 1, 2, 5]
    counts = [compute_fsr_millivolts(force) * 1023 / 5000 for force in forces]
    sensors = {
        "robot/force": SensorCalibration(curve=fit_force_curve(counts, forces)),
        "robot/angle": SensorCalibration(zero=511.5),
    }
    inputs = {
        "force": AnalogInput(kind="force", pin="A0"),
        "angle": AnalogInput(kind="angle", pin="A7"),
    }
    wheels = Wheels(radius=0.03, track=0.1, counts_per_turn=600, top_speed=0.2, motor_signs=(1, -1))
    board = Board(port=port, inputs=inputs, wheels=wheels, servos={"neck": Servo(output=1)})
    commands = Command(CMD_VEL, (-1, -1), (1, 1)), Command(NECK, (-1,), (1,), hold_on_stop=True)
    plant = NodeSpec("/plant", None, None, (CMD_VEL, NECK), (TENSION, ANGLE, ODOM))
    rig, graph = (
        Rig(experiment="test", boards={"robot": board}),
        Graph(20, 1, plant, (), commands, ()),
    )
    return bind_rig(rig, graph, Calibration(sensors=sensors))[0]


def test_driver_converts_sensors_to_si_units_and_applies_commands(build_directory):
    readings = {TENSION: math.nan, ANGLE: math.nan}
    guard = SimpleNamespace(trial_id=0, is_running=False, is_alive=True)

    def create_nodes(context):
        node = ChannelNode("/test", {}, context)
        for channel in readings:
            node.subscribe_channel(
                channel, lambda values, key=channel: readings.update({key: values[0]})
            )
        publishers = list(map(node.create_channel_publisher, (HEARTBEAT, CMD_VEL, NECK)))

        def publish_commands():
            if guard.is_alive:
                messages = [guard.trial_id, guard.is_running, 0, 0], [0.08, 0.0], [0.5]
                for publish, values in zip(publishers, messages, strict=True):
                    publish(values)

        node.create_timer(0.02, publish_commands)
        return [node, BoardNode(bind_test_board(simulator.port), context)]

    def restart_trial_if_disabled():
        # CPU load can trigger the watchdog, and only a new trial re-enables the motors.
        if not driver.watchdog.is_enabled(time.monotonic()):
            guard.is_running, guard.trial_id = False, guard.trial_id + 1
            time.sleep(0.1)
            guard.is_running = True
            time.sleep(0.1)

    def is_command_applied():
        left, right = simulator.get_duties()
        return (
            left > 0.39 and right < -0.39 and simulator.get_pulses_us(2)[1] == approx(1800, abs=25)
        )

    with (
        start_simulator(build_directory, "nano") as simulator,
        isolate_domain(None),
        BackgroundExecutor(create_nodes) as executor,
    ):
        driver = executor.nodes["/robot/driver"]
        for force, degrees in ((0, 0), (0.7, -60), (3.3, 45)):
            simulator.send_command("analog", 0, compute_fsr_millivolts(force))
            simulator.send_command("analog", 7, round(2500 + 5000 * degrees / 270))
            expected = {
                TENSION: approx(force, abs=0.02),
                ANGLE: approx(math.radians(degrees), abs=0.006),
            }
            wait_until(lambda expected=expected: readings == expected)
        for millivolts, fault in ((0, "disconnected"), (4500, "saturated")):
            simulator.send_command("analog", 0, millivolts)
            wait_until(lambda fault=fault: driver.get_health().warning == f"robot/force is {fault}")
            wait_until(lambda: math.isnan(readings[TENSION]))
        assert ("duty", 0) not in simulator.events

        wait_until(is_command_applied, on_retry=restart_trial_if_disabled)
        guard.is_alive = False
        wait_until(lambda: simulator.get_duties() == [0, 0])
        assert driver.get_health().error
        assert simulator.get_pulses_us(2)[1] == approx(1800, abs=25)
