import ctypes

import numpy as np
import pytest
from gnuradio import fec
from hypothesis import given, settings
from hypothesis import strategies as st

from relaychart import _kernel
from relaychart.dsp.phasors import tone
from relaychart.errors import UserError
from relaychart.link.mac.frames import xor
from relaychart.link.mac.thresholds import THRESHOLDS_DB
from relaychart.link.phy.acquisition import find
from relaychart.link.phy.coding import PUNCTURING, Code, coded_bits
from relaychart.link.phy.estimation import SlotChannel, soft_symbols
from relaychart.link.phy.mode import CONSTELLATIONS, MODES, Layout, Mode
from relaychart.link.phy.receiver import receive
from relaychart.link.phy.slot import Slot, preamble
from relaychart.link.phy.waveform import AMPLITUDE, SPS, TAIL, matched_filter, shape, shifted
from relaychart.relay.demappers.classical import Gaussian
from relaychart.relay.runner import Runner
from relaychart.sim.distortion import complex_noise
from support.link import random_bytes

LAYOUT, CFOS = Layout(), (-1 / 16, 1 / 16)


def received(slot, snr_db, channel=lambda sender, symbols: symbols, seed=0):
    """What the receiver makes of one random frame from each sender, and whether it got them all."""
    rng = np.random.default_rng(seed)
    sent = {sender: rng.bytes(slot.size) for sender in slot.senders}
    x = complex_noise(slot.length, 10 ** (-snr_db / 10), rng)
    for sender, frame in sent.items():
        x += channel(sender, slot.symbols(sender, frame)) * np.complex64(np.exp(7j * rng.random()))

    def check(senders, frame):
        return frame == (sent[senders[0]] if len(senders) == 1 else xor(*sent.values()))

    reception = receive(x, slot, dict.fromkeys(sent, 0.0), check, Runner(Gaussian()))
    return reception, sum(map(len, reception.frames)) == len(sent)


def test_the_rate_half_code_is_gr_fecs():
    new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(
        ("PyCapsule_New", ctypes.pythonapi)
    )
    frame = random_bytes(40)
    bits, theirs = np.unpackbits(np.frombuffer(frame, np.uint8)), np.zeros(coded_bits(40, "1/2"), np.uint8)
    encoder = fec.cc_encoder_make(len(bits), 7, 2, [109, 79], 0, fec.CC_TERMINATED, False)
    encoder.generic_work(*(new_capsule(each.ctypes.data, None, None) for each in (bits, theirs)))
    assert np.array_equal(Code(40, "1/2", len(theirs), "").encode(frame), theirs)


def plain_bcjr(llr):
    branches = np.arange(128)
    coded = [[(branch & each).bit_count() % 2 for each in _kernel.POLYNOMIALS] for branch in range(128)]
    bits = np.column_stack([coded, branches % 2])
    gamma, empty = llr @ bits[:, :3].T, np.where(np.arange(64), -np.inf, 0)
    alpha, beta = [empty], [empty]
    for forward, backward in zip(gamma, gamma[::-1], strict=True):
        alpha.append((alpha[-1][branches // 2] + forward).reshape(2, 64).max(axis=0))
        beta.append((beta[-1][branches % 64] + backward).reshape(64, 2).max(axis=1))
    paths = np.array(alpha[:-1])[:, branches // 2] + gamma + np.array(beta[-2::-1])[:, branches % 64]
    posterior = [paths[:, bit == 1].max(axis=1) - paths[:, bit == 0].max(axis=1) for bit in bits.T]
    return np.transpose(posterior) - np.pad(llr, [(0, 0), (0, 1)])


@pytest.mark.parametrize("steps", [30, 247, 3001])
@pytest.mark.parametrize("portable", [False, True])
def test_the_kernel_is_the_max_log_bcjr(steps, portable):
    llr = np.rint(np.random.default_rng(steps).normal(-2, 2, (steps, 3)) * 16).astype(np.float32) / 16
    assert np.array_equal(_kernel.bcjr(llr, portable)[8:-8], plain_bcjr(llr)[8:-8])


@given(st.binary(min_size=1, max_size=300), st.sampled_from(list(PUNCTURING)), st.floats(1, 1e30))
def test_every_rate_is_linear_and_decodes_at_any_level(frame, rate, level):
    code, other = Code(len(frame), rate, coded_bits(len(frame), rate) + 5, "a"), random_bytes(len(frame))
    bits = code.encode(frame) ^ code.encode(other)
    assert code.decode(level * (2.0 * bits - 1)).frame == xor(frame, other)


def test_the_kernel_refuses_a_wrong_shape_and_ignores_what_is_no_number():
    with pytest.raises(ValueError, match="steps, 3"):
        _kernel.bcjr(np.zeros((5, 2), np.float32))
    assert np.isfinite(_kernel.bcjr(np.full((50, 3), np.nan, np.float32))).all()


@pytest.mark.parametrize("constellation", CONSTELLATIONS, ids=lambda each: each.name)
def test_soft_symbols_are_the_posteriors_mean_and_variance(constellation):
    llr = np.random.default_rng(0).normal(0, 3, (20, constellation.bits)).astype(np.float32)
    odds = np.exp(
        llr @ constellation.bits_of(np.arange(constellation.size)).reshape(constellation.size, -1).T
    )
    chances = odds / odds.sum(axis=1, keepdims=True)
    mean, variance = soft_symbols(llr.ravel(), constellation)
    assert mean == pytest.approx(chances @ constellation.points, abs=1e-5)
    assert variance + abs(mean) ** 2 == pytest.approx(chances @ abs(constellation.points) ** 2, abs=1e-5)


def test_a_mode_is_named_as_people_write_it():
    assert Mode.named("16-QAM 3/4") is Mode.named("16qam-3/4")
    with pytest.raises(UserError, match="such as qpsk-3/4, and not '8psk-1/2'"):
        Mode.named("8psk-1/2")


@given(st.floats(0, 1), st.floats(-40e-6, 40e-6), st.sampled_from(MODES))
def test_the_matched_filter_undoes_the_shaping_at_any_delay_and_clock_error(delay, error, mode):
    symbols = Slot(("a",), mode, 300).symbols("a", random_bytes(300))
    samples = shape(symbols, delay, 1 + error)
    assert np.abs(AMPLITUDE * samples).max() < 1
    found = matched_filter(np.pad(samples, 4), 4 + TAIL * SPS + delay, len(symbols), 1 + error)
    assert np.abs(found - symbols).max() < 0.03


@given(st.floats(0, 1), st.floats(*CFOS), st.floats(-4, 2), st.floats(0, 6))
def test_a_preamble_is_measured_at_any_delay_cfo_level_and_phase(delay, cfo, log_level, phase):
    samples = shifted(np.pad(shape(preamble("b", LAYOUT), delay), 300), cfo) * np.exp(1j * phase)
    samples = (
        10**log_level * (samples + complex_noise(len(samples), 0.02, np.random.default_rng(1)))
    ).astype("c8")
    arrival = find("b", LAYOUT, samples, 100, 500, CFOS)
    assert arrival.position == pytest.approx(300 + TAIL * SPS + delay, abs=0.03)
    assert arrival.cfo == pytest.approx(cfo, abs=1e-4)
    assert arrival.level_db == pytest.approx(20 * log_level, abs=0.2)
    assert arrival.snr_db == pytest.approx(20, abs=1.2)
    assert find("a", LAYOUT, samples, 100, 500, CFOS) is None


def test_noise_and_silence_are_no_preamble_and_no_sender():
    slot = Slot(("a", "b"), MODES[0], 200)
    for samples in (complex_noise(9000, 1, np.random.default_rng(2)), np.zeros(9000, np.complex64)):
        assert find("a", LAYOUT, samples, 100, 8000, CFOS) is None
        assert not SlotChannel(samples[: slot.length], slot, {"a": 0, "b": 0}).signals


def test_a_weak_preamble_is_found_beside_another_nodes_strong_data():
    data = 100 * shape(Slot(("b",), MODES[0], 300).symbols("b", random_bytes(300)))
    samples = np.concatenate([data, np.pad(shape(preamble("relay", LAYOUT)), 300)])
    samples += complex_noise(len(samples), 1, np.random.default_rng(2))
    arrival = find("relay", LAYOUT, samples, 100, len(samples) - 400, CFOS)
    assert arrival.position == pytest.approx(len(data) + 300 + TAIL * SPS, abs=0.2)


@settings(max_examples=40)
@given(st.sampled_from(list(THRESHOLDS_DB)), st.sampled_from(MODES))
def test_a_mode_works_above_its_threshold_and_fails_below(kind, mode):
    if np.isinf(THRESHOLDS_DB[kind][MODES.index(mode)]):
        kind = "alone"
    slot = Slot(("a",) if kind == "alone" else ("a", "b"), mode, int(400 * mode.bits), kind == "xor")
    threshold_db = THRESHOLDS_DB[kind][MODES.index(mode)]
    assert received(slot, threshold_db + 3)[1]
    assert not received(slot, threshold_db - (4 if kind == "alone" else 9))[1]


def test_joint_decoding_works_where_the_xor_fails():
    mode = Mode.named("qpsk-1/2")
    joint, direct = (received(Slot(("a", "b"), mode, 800, one_code), 5) for one_code in (False, True))
    assert joint[1] and joint[0].rounds > 1 and not direct[1]


def test_the_equaliser_finds_the_echoes_and_undoes_them():
    taps = np.array([0.4j, 0.7, -0.5, 0.2, 0.245], np.complex64)
    slot = Slot(("a",), Mode.named("16qam-1/2"), 1200)
    reception, whole = received(slot, 14, lambda _, symbols: np.convolve(symbols, taps)[1:-3])
    assert whole
    assert np.abs(reception.channel.signals["a"].taps[7:12]) == pytest.approx(np.abs(taps), abs=0.02)


def test_both_gains_are_followed_through_cfo_and_fades():
    slot = Slot(("a", "b"), Mode.named("qpsk-1/2"), 800)
    gains = {"a": tone(0.002, slot.length), "b": 0.7 + 0.6 * tone(1e-4, slot.length)}
    reception, whole = received(slot, 14, lambda sender, symbols: symbols * gains[sender])
    assert whole
    assert reception.channel.signals["a"].cfo == pytest.approx(0.002, abs=1e-5)
    assert np.abs(reception.channel.signals["b"].gain) == pytest.approx(np.abs(gains["b"]), abs=0.12)


def test_a_pulse_is_told_from_the_noise_and_set_aside():
    slot = Slot(("a",), Mode.named("qpsk-1/2"), 800)
    pulse = np.zeros(slot.length, np.complex64)
    pulse[3200:3392] = complex_noise(192, 30, np.random.default_rng(1))
    reception, whole = received(slot, 7, lambda _, symbols: symbols + pulse)
    assert whole
    assert np.flatnonzero(reception.channel.interference).tolist() == [50, 51, 52]
    assert reception.channel.noise == pytest.approx(10**-0.7, rel=0.1)


def test_one_of_two_senders_may_be_missing():
    slot = Slot(("a", "b"), Mode.named("qpsk-3/4"), 800)
    reception, _ = received(slot, 9, lambda sender, symbols: symbols * (sender == "b"))
    assert list(reception.channel.signals) == ["b"] and list(reception.frames) == [("b",)]
