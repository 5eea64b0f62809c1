"""Frame encoding, and decoding of fragmented or corrupted streams."""

import itertools
import random

from hypothesis import given
from hypothesis import strategies as st

from ethobot_drivers.serial.protocol import BoardCommand, FrameDecoder, Sample, encode_frame

SLIP_BYTES = st.sampled_from([0xC0, 0xDB, 0xDC, 0xDD])
SAMPLES = st.builds(
    Sample,
    sequence=st.integers(0, 255) | SLIP_BYTES,
    time_us=st.integers(0, 2**32 - 1) | st.just(0xDDDBDCDB),
    is_timed_out=st.booleans(),
    servo_count=st.integers(0, 8),
    bad_frame_count=st.integers(0, 2**16 - 1),
    analog=st.tuples(*[st.integers(0, 1023) | SLIP_BYTES] * 8),
    encoders=st.tuples(*[st.integers(-(2**31), 2**31 - 1)] * 2),
)


def compute_reference_crc(data):
    """Compute CRC-16/CCITT-FALSE bit by bit."""
    crc = 0xFFFF
    for bit in (byte >> shift & 1 for byte in data for shift in range(7, -1, -1)):
        crc = (crc << 1 & 0xFFFF) ^ (0x1021 if crc >> 15 ^ bit else 0)
    return crc


def test_command_frame_matches_documented_layout():
    assert compute_reference_crc(b"123456789") == 0x29B1
    payload = bytes.fromhex("12 204e 0100 ffff dc05" + "0000" * 7)
    frame = encode_frame(BoardCommand(20_000, (1, -1), (1500, *[0] * 7)))
    assert frame == b"\xc0" + payload + compute_reference_crc(payload).to_bytes(2, "big") + b"\xc0"


@given(st.lists(st.tuples(st.binary(max_size=300), SAMPLES), max_size=6), st.randoms())
def test_all_samples_are_decoded_from_noisy_fragmented_stream(noise_and_samples, rng):
    stream = b"".join(noise + encode_frame(sample) for noise, sample in noise_and_samples)
    offsets = [0, *sorted(rng.randint(0, len(stream)) for _ in range(20)), len(stream)]
    chunks = (stream[start:end] for start, end in itertools.pairwise(offsets))
    decoder = FrameDecoder(Sample)
    decoded = [sample for chunk in chunks for sample in decoder.decode_bytes(chunk)]
    assert decoded == [sample for _, sample in noise_and_samples]


@given(SAMPLES, SAMPLES)
def test_bit_error_drops_and_counts_only_its_own_frame(first, second):
    frame = encode_frame(first)
    for bit in range(8 * len(frame)):
        corrupt_frame, decoder = bytearray(frame), FrameDecoder(Sample)
        corrupt_frame[bit // 8] ^= 1 << bit % 8
        assert decoder.decode_bytes(corrupt_frame + encode_frame(second)) == [second]
        assert decoder.bad_frame_count >= 1


def test_noise_yields_no_samples_and_buffer_stays_bounded():
    decoder = FrameDecoder(Sample)
    assert decoder.decode_bytes(random.Random(0).randbytes(1_000_000)) == []
    assert decoder.decode_bytes(bytes(1_000_000)) == []
    assert len(decoder._partial_frame) <= 128


def test_echoed_command_is_not_decoded_as_sample():
    decoder = FrameDecoder(Sample)
    assert decoder.decode_bytes(encode_frame(BoardCommand())) == []
    assert decoder.bad_frame_count == 1
