from hypothesis import given
from hypothesis import strategies as st

from sim2real.rigs.car.deploy.protocol import Parser, Telemetry, crc8, drive_frame
from support.ptys import telemetry

EXAMPLE = b"{T07EA600280FA3521F40C32CC}"
GYRO_EXAMPLE = b"{G07EA600A0FAD487D30E70876}"
FIELDS = st.tuples(*(st.integers(0, 16**digits - 1) for digits in (2, 4, 3, 3, 3, 3, 3, 1)))
JUNK = st.binary(max_size=80) | st.sampled_from(
    [b"{", b"}", b"{Heartbeat}", EXAMPLE[:-4], b"{X00}"]
)


def test_the_documented_examples():
    assert crc8(b"123456789") == 0xF4
    assert drive_frame(7, 60, -45) == b"{D071003CFFD35AAE}"
    assert Parser().feed(EXAMPLE) == [Telemetry(7, 60000, 40, 250, 850, 500, 195, 2)]


def test_the_documented_examples_with_the_gyro():
    assert drive_frame(7, 60, -45, ask_for_gyro=True) == b"{A071003CFFD35AD6}"
    assert Parser().feed(GYRO_EXAMPLE) == [Telemetry(7, 60000, 40, 250, 850, 500, 195, 2, 1800)]


def test_two_frames_cut_at_every_offset_both_decode():
    stream = EXAMPLE + b"{T0junk" + EXAMPLE
    for cut in range(len(stream)):
        parser = Parser()
        assert len(parser.feed(stream[:cut]) + parser.feed(stream[cut:])) == 2


@given(st.lists(st.tuples(JUNK, FIELDS), max_size=6), st.integers(1, 60))
def test_frames_decode_whatever_lies_between_and_however_they_are_cut(parts, size):
    stream = b"".join(junk + telemetry(*f[:2], f[2:5], *f[5:]) for junk, f in parts)
    parser = Parser()
    decoded = [f for at in range(0, len(stream), size) for f in parser.feed(stream[at : at + size])]
    assert decoded == [Telemetry(*fields) for _, fields in parts]


@given(st.sampled_from([EXAMPLE, GYRO_EXAMPLE]), st.integers(0, 26), st.integers(1, 255))
def test_a_changed_byte_is_never_accepted(frame, index, change):
    damaged = bytearray(frame)
    damaged[index] ^= change
    assert Parser().feed(bytes(damaged)) == []
