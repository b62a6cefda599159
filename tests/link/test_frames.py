import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaychart.link import frames
from relaychart.link.coding import Code, coded_bits
from relaychart.link.frames import BEACON_BYTES, BODY_BYTES, FRAME_BYTES, Beacon
from support.link import random_bytes

bodies = st.binary(max_size=BODY_BYTES).map(lambda body: body.ljust(BODY_BYTES, b"\0"))
cycles = st.integers(0, 2**40)


@given(bodies, bodies, cycles)
def test_the_check_holds_under_xor_and_each_end_gets_the_others_body(body_a, body_b, cycle):
    frame_a, frame_b = frames.seal("a", cycle, body_a), frames.seal("b", cycle, body_b)
    both = frames.xor(frame_a, frame_b)
    assert frames.unseal("b", cycle, frames.xor(both, frame_a)) == body_b
    assert frames.unseal("a", cycle, frames.xor(both, frame_b)) == body_a
    for sources, frame in (("a", frame_a), ("b", frame_b), ("ab", both)):
        assert [frames.is_sum_of(each, cycle, frame) for each in ("a", "b", "ab")] == [
            each == sources for each in ("a", "b", "ab")
        ]
    assert frames.unseal("a", cycle + 1, frame_a) is None
    assert not frames.is_sum_of("ab", cycle, frames.xor(frame_a, frames.seal("b", cycle + 1, body_b)))


@pytest.mark.parametrize("fill", [b"\x00", b"\xff"])
def test_silence_is_no_frame_and_no_beacon(fill):
    assert not any(frames.is_sum_of(sources, 0, fill * FRAME_BYTES) for sources in ("a", "b", "ab"))
    assert Beacon.unpack(fill * BEACON_BYTES) is None


def test_taking_the_wrong_own_frame_away_is_noticed():
    own, older = (frames.seal("a", cycle, random_bytes(BODY_BYTES, cycle)) for cycle in (8, 7))
    both = frames.xor(own, frames.seal("b", 8, bytes(BODY_BYTES)))
    assert frames.unseal("b", 8, frames.xor(both, older)) is None


@given(st.integers(0, 8 * FRAME_BYTES - 1))
def test_any_wrong_bit_fails(bit):
    frame = bytearray(frames.xor(*(frames.seal(source, 3, bytes(BODY_BYTES)) for source in "ab")))
    frame[bit // 8] ^= 1 << bit % 8
    assert not frames.is_sum_of("ab", 3, bytes(frame))


def test_the_bytes_on_the_air_do_not_change():
    beacon = Beacon(7, 1000, 2, True, True, {"b": -0.25}, {"b": 9}, -3.5)
    assert Beacon.unpack(beacon.pack()) == beacon
    assert beacon.pack().hex() == "cf69ef58ef9ec99c971af7b326f7b23d73a2209daf04e741"
    assert frames.seal("a", 1000, bytes(BODY_BYTES))[-8:].hex() == "a71f04b0ca8dcdaa"


def test_the_xor_of_two_noisy_codewords_decodes_to_the_xor():
    code, first, second = Code(FRAME_BYTES), random_bytes(FRAME_BYTES, 1), random_bytes(FRAME_BYTES, 2)
    bits = code.encode(first) ^ code.encode(second)
    llr = 4 * (2.0 * bits - 1) + np.random.default_rng(0).normal(0, 8**0.5 * 0.7, len(bits))
    assert np.count_nonzero((llr > 0) != bits) > 100
    assert code.decode(llr) == frames.xor(first, second)
    assert code.decode(1e9 * (2.0 * bits - 1)) == frames.xor(first, second)


def test_wrong_lengths_never_reach_gr_fec():
    with pytest.raises(ValueError, match="takes 4 bytes"):
        Code(4).encode(b"abc")
    with pytest.raises(ValueError, match="LLRs"):
        Code(4).decode(np.zeros(coded_bits(4) - 1))
