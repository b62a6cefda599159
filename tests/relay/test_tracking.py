import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relaychart.relay import MODULATIONS
from relaychart.relay.constellation import Constellation
from relaychart.relay.model import Channel, make_pilots
from relaychart.relay.receiver import Receiver
from relaychart.relay.simulation import superpose
from support.relay import PILOTS, errors, simulate

gains = st.complex_numbers(min_magnitude=0.1, max_magnitude=3)
cfos = st.floats(-0.01, 0.01)


def sent_through(channel, payload=None, seed=0):
    """One burst's symbols and true XOR bits."""
    rng = np.random.default_rng(seed)
    payload = rng.integers(0, 2, (2, 2048), np.uint8) if payload is None else payload
    return superpose(*np.c_[PILOTS, payload], channel, rng), payload[0] ^ payload[1]


@given(gains, gains, st.integers(16, 64), st.sampled_from(MODULATIONS))
def test_least_squares_is_exact_without_noise(gain_a, gain_b, count, modulation):
    pilots, rng = make_pilots(count, modulation), np.random.default_rng(0)
    receiver = Receiver(*pilots, 1, "ls", modulation=modulation)
    receiver.demap(superpose(*pilots, Channel(gain_a, gain_b, 0), rng, Constellation.named(modulation)))
    np.testing.assert_allclose(receiver.last_burst.channel[:2], (gain_a, gain_b), atol=1e-5)
    assert receiver.last_burst.channel.noise > 0


@given(cfos, cfos, st.floats(0, 360), st.sampled_from([4, 10]))
@settings(max_examples=60)
def test_any_two_cfos_are_found_in_the_first_burst(cfo_a, cfo_b, phase, snr_db):
    burst = simulate(2, snr_db=snr_db, drift=phase, cfo=(cfo_a, cfo_b))[1]
    llr, report = Receiver(*PILOTS, 2048, "em").demap(burst.symbols)
    assert not report["damaged"]
    assert sorted([report["cfo_a"], report["cfo_b"]]) == pytest.approx(sorted([cfo_a, cfo_b]), abs=1e-4)
    assert np.sum((llr > 0) != burst.bits()) <= 1.3 * errors(Receiver(*PILOTS, 2048, "genie"), [burst]) + 3


@pytest.mark.parametrize(("modulation", "snr_db"), [("bpsk", 4), ("qpsk", 10), ("16qam", 22)])
def test_cfos_that_change_with_every_burst_cost_next_to_nothing(modulation, snr_db):
    pilots, rng = make_pilots(64, modulation), np.random.default_rng(0)
    bursts = [
        simulate(
            1, 1000, snr_db, seed=seed, pilots=pilots, modulation=modulation, cfo=rng.uniform(-0.01, 0.01, 2)
        )[0]
        for seed in range(12)
    ]
    own, genie = (
        errors(Receiver(*pilots, 1000, name, modulation=modulation), bursts) for name in ("em", "genie")
    )
    assert own.sum() < 1.05 * genie.sum()


def test_phase_noise_is_followed():
    for seed in range(10):
        wander = np.exp(1j * np.random.default_rng(seed).normal(0, 0.012, (2, 2080)).cumsum(axis=1))
        symbols, bits = sent_through(Channel(*wander.astype(np.complex64), 0.1), seed=seed)
        llr, report = Receiver(*PILOTS, 2048, "em").demap(symbols)
        assert not report["damaged"] and np.sum((llr > 0) != bits) < 3


LOSSES = {  # B's gain through a burst
    "a quarter turn": lambda n: np.where(n < 1000, 1, 1j),
    "a chirp": lambda n: np.exp(1j * 1e-5 * n**2),
    "a hop in frequency": lambda n: np.exp(0.05j * np.maximum(n - 1000, 0)),
    "a CFO out of range": lambda n: np.exp(2j * np.pi * 0.3 * n),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_burst_that_cannot_be_followed_is_damaged_and_says_little_that_is_wrong(loss):
    receiver, n = Receiver(*PILOTS, 2048), np.arange(2080)
    for seed in range(6):
        receiver.demap(sent_through(Channel(1, 0.6 + 0.7j, 0.1), seed=seed)[0])
        symbols, bits = sent_through(Channel(np.ones(2080), (0.6 + 0.7j) * LOSSES[loss](n), 0.1), seed=seed)
        llr, report = receiver.demap(symbols)
        wrong = np.sum(llr * (1 - 2.0 * bits) > 0)
        assert (report["damaged"] and "loss" not in report and wrong < 200) or wrong < 20


@pytest.mark.parametrize("method", ["ls", "p3"])
def test_a_method_for_constant_channels_reports_a_cfo_as_damage(method):
    receiver = Receiver(*PILOTS, 2048, method)
    assert all(receiver.demap(burst.symbols)[1]["damaged"] for burst in simulate(10, cfo=(0, 100 / 250e3)))


def test_a_hop_of_the_receivers_own_oscillator_is_damage_too():
    for seed, burst in enumerate(simulate(10, snr_db=10, drift=17)):
        burst.symbols[1000:] *= np.exp(0.05j * np.arange(1080))
        assert Receiver(*PILOTS, 2048, "em").demap(burst.symbols)[1]["damaged"], seed


@pytest.mark.parametrize("method", ["em", "ls"])
@pytest.mark.parametrize("distortion", ["compression", "clipping"])
def test_heavy_distortion_at_0_db_costs_no_burst_its_llrs(method, distortion):
    receiver = Receiver(*PILOTS, 2048, method)
    assert all(receiver.demap(burst.symbols)[0].any() for burst in simulate(40, snr_db=0, **{distortion: 1}))


def test_clipping_of_collinear_sources_is_not_taken_for_a_cfo():
    receiver = Receiver(*PILOTS, 2048, "em")
    reports = [receiver.demap(burst.symbols)[1] for burst in simulate(20, snr_db=4, drift=180, clipping=1)]
    assert max(abs(report[name]) for report in reports for name in ("cfo_a", "cfo_b")) < 2e-4


def test_points_that_turn_through_a_clipper_are_followed():
    receiver = Receiver(*PILOTS, 2048, "em")
    assert errors(receiver, simulate(30, cfo=(0.003, -0.001), clipping=1)).max() < 100
    assert receiver.damaged_bursts == 0


def test_a_pulse_of_interference_costs_only_its_own_symbols():
    for burst in simulate(10, cfo=(0.002, 0.001)):
        burst.symbols[500:600] += np.random.default_rng(0).normal(0, 2, 200).view(complex)
        llr, _ = Receiver(*PILOTS, 2048, "em").demap(burst.symbols)
        assert np.sum((llr > 0)[600:] != burst.bits()[600:]) < 10


def test_em_is_not_misled_by_a_constant_payload():
    for seed in range(10):
        symbols, _ = sent_through(Channel.of_paper(0.8j, 4), np.zeros((2, 4000), np.uint8), seed)
        assert np.mean(Receiver(*PILOTS, 4000, "em").demap(symbols)[0] > 0) < 0.12
