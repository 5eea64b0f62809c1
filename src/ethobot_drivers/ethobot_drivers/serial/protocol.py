"""The serial protocol between a board and its driver.

A frame is a little-endian payload followed by its big-endian CRC-16/CCITT-FALSE, escaped and
delimited by END bytes as in SLIP (RFC 1055). The first payload byte holds the protocol version in
its high nibble and the message type in its low nibble.
"""

import binascii
import struct
from typing import Generic, NamedTuple, Self, TypeVar

BAUD_RATE = 500_000
ANALOG_INPUT_COUNT, MOTOR_COUNT, SERVO_COUNT = 8, 2, 8
ADC_MAX = 1023
MAX_DUTY = 255
MIN_PULSE_US, MAX_PULSE_US = 500, 2400
FIRMWARE_TIMEOUT_S = 0.25

_END, _ESCAPE = b"\xc0", b"\xdb"
_ESCAPED_END, _ESCAPED_ESCAPE = b"\xdb\xdc", b"\xdb\xdd"
_MAX_FRAME_BYTES, _CRC_BYTES = 128, 2
_SAMPLE_STRUCT = struct.Struct(f"<BBI?BH{ANALOG_INPUT_COUNT}H{MOTOR_COUNT}i")
_COMMAND_STRUCT = struct.Struct(f"<BH{MOTOR_COUNT}h{SERVO_COUNT}H")
_SAMPLE_TYPE, _COMMAND_TYPE = 0x11, 0x12


class Sample(NamedTuple):
    """The board's periodic message. All counters wrap around."""

    sequence: int
    time_us: int
    is_timed_out: bool
    """Whether the firmware has stopped the motors because no command arrived."""
    servo_count: int
    bad_frame_count: int
    analog: tuple[int, ...]
    encoders: tuple[int, ...]

    def to_bytes(self) -> bytes:
        *scalars, analog, encoders = self
        return _SAMPLE_STRUCT.pack(_SAMPLE_TYPE, *scalars, *analog, *encoders)

    @classmethod
    def from_bytes(cls, payload: bytes) -> Self | None:
        """Parse `payload`. Return None if it is not a valid sample."""
        if len(payload) != _SAMPLE_STRUCT.size or payload[0] != _SAMPLE_TYPE:
            return None
        fields = _SAMPLE_STRUCT.unpack(payload)
        _, sequence, time_us, is_timed_out, servo_count, bad_frame_count, *counts = fields
        analog, encoders = tuple(counts[:ANALOG_INPUT_COUNT]), tuple(counts[ANALOG_INPUT_COUNT:])
        if max(analog) > ADC_MAX:
            return None
        return cls(sequence, time_us, is_timed_out, servo_count, bad_frame_count, analog, encoders)


class BoardCommand(NamedTuple):
    """The driver's message to the board. The defaults stop the motors."""

    period_us: int = 20_000
    duties: tuple[int, ...] = (0,) * MOTOR_COUNT
    pulses_us: tuple[int, ...] = (0,) * SERVO_COUNT
    """0 keeps a servo's previous pulse width."""

    def to_bytes(self) -> bytes:
        return _COMMAND_STRUCT.pack(_COMMAND_TYPE, self.period_us, *self.duties, *self.pulses_us)

    @classmethod
    def from_bytes(cls, payload: bytes) -> Self | None:
        """Parse `payload`. Return None if it is not a valid command."""
        if len(payload) != _COMMAND_STRUCT.size or payload[0] != _COMMAND_TYPE:
            return None
        _, period_us, *values = _COMMAND_STRUCT.unpack(payload)
        return cls(period_us, tuple(values[:MOTOR_COUNT]), tuple(values[MOTOR_COUNT:]))


MessageT = TypeVar("MessageT", Sample, BoardCommand)


def encode_frame(message: Sample | BoardCommand) -> bytes:
    """Encode `message` as a frame. The leading END separates it from preceding line noise."""
    payload = message.to_bytes()
    return _END + _escape_bytes(payload + _compute_crc(payload).to_bytes(_CRC_BYTES, "big")) + _END


class FrameDecoder(Generic[MessageT]):
    """Extracts messages of one type from a byte stream that may be fragmented or corrupted."""

    def __init__(self, message_type: type[MessageT]) -> None:
        self.bad_frame_count = 0
        self._message_type: type[MessageT] = message_type
        self._partial_frame = b""

    def decode_bytes(self, data: bytes) -> list[MessageT]:
        """Return the valid messages that `data` completes, and count the invalid frames."""
        *frames, partial_frame = (self._partial_frame + data).split(_END)
        self._partial_frame = partial_frame[:_MAX_FRAME_BYTES]
        messages = []
        for frame in filter(None, frames):
            unescaped = frame.replace(_ESCAPED_END, _END).replace(_ESCAPED_ESCAPE, _ESCAPE)
            is_valid = _compute_crc(unescaped) == 0 and _escape_bytes(unescaped) == frame
            if is_valid and (message := self._message_type.from_bytes(unescaped[:-_CRC_BYTES])):
                messages.append(message)
            else:
                self.bad_frame_count += 1
        return messages


def _escape_bytes(data: bytes) -> bytes:
    return data.replace(_ESCAPE, _ESCAPED_ESCAPE).replace(_END, _ESCAPED_END)


def _compute_crc(data: bytes) -> int:
    return binascii.crc_hqx(data, 0xFFFF)
