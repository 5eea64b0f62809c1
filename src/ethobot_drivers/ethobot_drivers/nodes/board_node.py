"""The driver node of one Arduino board."""

import math
import threading
import time
from collections.abc import Sequence

from rclpy.context import Context

from ethobot_drivers.differential_drive import DifferentialDrive
from ethobot_drivers.nodes.driver_node import RECONNECT_PERIOD_S, Health, MotorDriverNode
from ethobot_drivers.rig.bindings import BoardBinding
from ethobot_drivers.serial.port import BOOT_TIMEOUT_S, BoardPort, BoardPortError
from ethobot_drivers.serial.protocol import MAX_DUTY, SERVO_COUNT, BoardCommand, Sample
from ethobot_drivers.servo_ramp import ServoRamp

_READ_TIMEOUT_S = 1.0
"""The port is reopened after this long without a sample. The guard stops the robots earlier."""


class BoardNode(MotorDriverNode):
    """Publishes each sample and forwards each command on arrival."""

    def __init__(self, binding: BoardBinding, context: Context) -> None:
        handlers = {binding.motor_command: self._set_motors} if binding.motor_command else {}
        if binding.servo_command:
            handlers[binding.servo_command] = self._set_servos
        super().__init__(f"/{binding.robot}/driver", binding.board, context, handlers)
        self._binding = binding
        wheels = binding.board.wheels
        self._drive = DifferentialDrive(wheels, binding.samples_per_step) if wheels else None
        self._servo_ramps = [ServoRamp() for _ in binding.servos]
        self._command = self._stop_command = BoardCommand(round(1e6 / binding.sample_rate_hz))
        self._publish = {
            channel: self.create_channel_publisher(channel) for channel in binding.outputs
        }
        self._port: BoardPort | None = None
        self._port_fault = f"waiting for {binding.board.port}"
        self._last_sample: Sample | None = None
        self.counters = dict.fromkeys(("lost_samples", "bad_samples", "bad_commands"), 0)
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._run_connection_loop, daemon=True)
        self._thread.start()

    def stop_motors(self) -> None:
        if self._drive:
            self._drive.reset()
        for ramp in self._servo_ramps:
            ramp.restart()
        self._command = self._stop_command
        self._send_command()

    def get_health(self) -> Health:
        sample = self._last_sample
        sensor_faults = [
            f"{sensor.name} is {fault}"
            for sensors in self._binding.sensor_channels.values()
            for sensor in sensors
            if sample and (fault := sensor.lookup_table.get_fault(sample.analog[sensor.pin]))
        ]
        return Health(self._port_fault or self.watchdog.fault, ", ".join(sensor_faults))

    def close(self) -> None:
        super().close()
        self._stop_event.set()
        self._thread.join(_READ_TIMEOUT_S)

    def _set_motors(self, values: Sequence[float]) -> None:
        if winch := self._binding.board.winch:
            fraction = min(max(winch.sign * values[0] / winch.supply, -1), 1)
            self._command = self._command._replace(duties=(round(MAX_DUTY * fraction), 0))
        elif self._drive:
            self._drive.set_target(*values)
        self._send_command()

    def _set_servos(self, values: Sequence[float]) -> None:
        pulses_us, now = [0] * SERVO_COUNT, time.monotonic()
        joints = zip(
            self._binding.servos, self._servo_ramps, self._read_joints(), values, strict=True
        )
        for servo, ramp, measured_angle, target in joints:
            angle = ramp.compute_angle(target, measured_angle, now)
            pulses_us[servo.output] = min(max(round(servo.compute_pulse_us(angle)), 1), 0xFFFF)
        self._command = self._command._replace(pulses_us=tuple(pulses_us))
        self._send_command()

    def _read_joints(self) -> list[float]:
        """Return the measured angle of each servo's joint in rad, or NaN if it is unknown."""
        sample = self._last_sample
        return [
            sensor.lookup_table.values[sample.analog[sensor.pin]] if sample and sensor else math.nan
            for sensor in self._binding.servo_feedback
        ]

    def _send_command(self) -> None:
        if self._drive:
            self._command = self._command._replace(duties=self._drive.duties)
        if self._port:
            self._port.write_command(self._command)

    def _run_connection_loop(self) -> None:
        while not self._stop_event.is_set():
            try:
                with BoardPort(self._binding.board.port) as port:
                    try:
                        self._read_samples(port)
                    finally:
                        with self.lock:
                            self.stop_motors()
                            self._port = self._last_sample = None
            except BoardPortError as error:
                self._port_fault = str(error)
                self.disable_motors(self._port_fault)
                self._stop_event.wait(RECONNECT_PERIOD_S)

    def _read_samples(self, port: BoardPort) -> None:
        # Send nothing before the first sample: incoming bytes keep the boot loader active.
        servo_count = port.read_samples(BOOT_TIMEOUT_S)[-1].servo_count
        if any(servo.output >= servo_count for servo in self._binding.servos):
            raise BoardPortError(f"the board has only {servo_count} servo outputs; use a Mega 2560")
        port.decoder.bad_frame_count = 0
        self._port, self._port_fault = port, ""
        while not self._stop_event.is_set():
            samples = port.read_samples(_READ_TIMEOUT_S)
            self._update_counters(samples, port)
            # If the thread was delayed, all queued samples but the last are stale.
            self._update_motors(samples[-1])
            self._publish_sample(samples[-1])

    def _update_counters(self, samples: Sequence[Sample], port: BoardPort) -> None:
        self.counters["bad_samples"] += port.decoder.bad_frame_count
        port.decoder.bad_frame_count = 0
        for sample in samples:
            if (previous := self._last_sample) and sample.time_us > previous.time_us:
                self.counters["lost_samples"] += (sample.sequence - previous.sequence - 1) % 2**8
                rejected_count = (sample.bad_frame_count - previous.bad_frame_count) % 2**16
                self.counters["bad_commands"] += rejected_count
            self._last_sample = sample

    def _update_motors(self, sample: Sample) -> None:
        with self.lock:
            if sample.is_timed_out:
                self.disable_motors("firmware stopped the motors after a reset or command timeout")
            if self._drive:
                self._drive.process_sample(sample)
                if side := self._drive.stalled_side:
                    self.disable_motors(f"{side} wheel stalled, or its encoder is dead or reversed")
            self.stop_if_disabled()
            self._send_command()

    def _publish_sample(self, sample: Sample) -> None:
        for channel, sensors in self._binding.sensor_channels.items():
            values = [sensor.lookup_table.values[sample.analog[sensor.pin]] for sensor in sensors]
            self._publish[channel](values)
        if self._binding.odometry and self._drive:
            self._publish[self._binding.odometry](self._drive.twist)
        self._publish[self._binding.raw_channel]((*sample.analog, *sample.encoders))
