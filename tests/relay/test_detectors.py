from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from relaychart.relay.detectors import distance_metric, true_metric
from relaychart.relay.estimation import expectation_maximisation, least_squares
from relaychart.relay.model import Channel, make_pilots, superpose
from relaychart.relay.regions import error_probability, gap_db, genie_error_rate
from relaychart.relay.tally import Tally
from relaychart.sim.distortion import complex_noise
from support.relay import PILOTS, simulate

gains = st.complex_numbers(min_magnitude=0.1, max_magnitude=3)


@given(gain_a=gains, gain_b=gains, noise=st.floats(0.01, 3))
def test_the_metrics_follow_their_definitions(gain_a, gain_b, noise):
    x = complex_noise(50, 4, np.random.default_rng(0))
    fit = {(a, b): -(np.abs(x - gain_a * a - gain_b * b) ** 2) / noise for a in (1, -1) for b in (1, -1)}
    unequal, equal = [fit[1, -1], fit[-1, 1]], [fit[1, 1], fit[-1, -1]]
    channel, close = Channel(gain_a, gain_b, noise), {"rtol": 1e-4, "atol": 2e-3}
    np.testing.assert_allclose(true_metric(x, channel), logsumexp(unequal, 0) - logsumexp(equal, 0), **close)
    np.testing.assert_allclose(distance_metric(x, channel), np.max(unequal, 0) - np.max(equal, 0), **close)


@pytest.mark.parametrize(
    ("gain", "snr_db", "rate"),
    [(1, 0, 0.126), (1, 8, 3.45e-4), (1, 12, 1.65e-8), (0.8, 4, 4.3e-2), (0.5, 12, 2.4e-3)],
)
def test_the_genie_matches_independent_figures(gain, snr_db, rate):
    assert genie_error_rate(snr_db, gain) == pytest.approx(rate, rel=0.025)


def test_integration_agrees_with_counting():
    (burst,) = simulate(1, 400_000, snr_db=3, gain=0.7)
    rule = partial(distance_metric, channel=Channel(1.1, 0.5 + 0.2j, 1))
    counted = np.mean((rule(burst.symbols[32:]) > 0) != burst.xor_bits)
    assert error_probability(rule, burst.channel) == pytest.approx(counted, rel=0.02)


def test_the_gap_inverts_the_genie():
    assert gap_db(genie_error_rate(4.5), 6) == pytest.approx(1.5, abs=0.01)
    assert np.isnan(gap_db(0, 6))


@given(gain_a=gains, gain_b=gains, count=st.integers(4, 64))
def test_least_squares_is_exact_without_noise(gain_a, gain_b, count):
    pilots = make_pilots(count)
    found = least_squares(superpose(*pilots, Channel(gain_a, gain_b, 0), np.random.default_rng(0)), *pilots)
    np.testing.assert_allclose(found[:2], (gain_a, gain_b), atol=1e-5)
    assert found.noise > 0


def test_em_is_not_misled_by_a_constant_payload():
    rng, channel, zeros = np.random.default_rng(0), Channel.of_paper(0.8j, 4), np.zeros(4000, np.uint8)
    for _ in range(10):
        payload = superpose(zeros, zeros, channel, rng)
        pilots = superpose(*PILOTS, channel, rng)
        found = expectation_maximisation(pilots, *PILOTS, payload, least_squares(pilots, *PILOTS))
        assert np.mean(true_metric(payload, found) > 0) < 0.12


def test_the_interval_widens_when_errors_cluster():
    even, clustered, bits = Tally(), Tally(), np.zeros(1000, np.uint8)
    for burst in range(10):
        even.add(np.where(np.arange(1000) < 10, 1.0, -1.0), bits)
        clustered.add(np.where(np.arange(1000) < (100 if burst == 0 else 0), 1.0, -1.0), bits)
    assert even.interval() == pytest.approx((0.00814, 0.01215), abs=1e-5)
    assert clustered.interval()[1] > 0.04
