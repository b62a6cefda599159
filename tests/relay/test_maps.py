import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from relaychart.errors import UserError
from relaychart.relay import MODULATIONS, gaussian, maps
from relaychart.relay.constellation import BPSK, QPSK, Constellation
from relaychart.relay.model import Channel, make_pilots
from relaychart.relay.receiver import Receiver
from relaychart.relay.regions import gap_db
from relaychart.sim.distortion import complex_noise
from support.relay import errors, simulate

gains = st.complex_numbers(min_magnitude=0.1, max_magnitude=3)
constellations = st.sampled_from(MODULATIONS).map(Constellation.named)


@given(constellations)
def test_a_constellation_has_unit_power_and_gray_labels(constellation):
    points, numbers = constellation.points, np.arange(constellation.size)
    apart = np.abs(points - points[:, None])
    neighbours = np.argwhere(np.isclose(apart, apart[0, 1:].min()))
    assert np.mean(np.abs(points) ** 2) == pytest.approx(1)
    assert {bin(a ^ b).count("1") for a, b in neighbours} == {1}
    assert ((points.real < 0) == constellation.bits_of(numbers)[:: constellation.bits]).all()
    assert (constellation.numbers_of(constellation.bits_of(numbers)) == numbers).all()


@given(constellations, gains, gains, st.floats(0.01, 3))
def test_the_gaussian_likelihood_follows_its_definition(constellation, gain_a, gain_b, noise):
    x, channel = complex_noise(50, 4, np.random.default_rng(0)), Channel(gain_a, gain_b, noise)
    sent = [gain_a * a + gain_b * b for a in constellation.points for b in constellation.points]
    expected = -(np.abs(x - np.array(sent)[:, None]) ** 2) / noise
    found = gaussian.log_likelihoods(x, channel.gains, noise, constellation)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=2e-3)


@given(constellations, st.sampled_from(["xor", "a", "b"]), st.booleans(), st.integers(0, 99))
def test_llrs_follow_their_definition(constellation, of, max_log, seed):
    rng, bits, size = np.random.default_rng(seed), constellation.bits, constellation.size
    likelihoods, priors = (
        rng.normal(0, 50, (size**2, 3)),
        dict(zip("ab", rng.normal(0, 3, (2, 3, bits)), strict=True)),
    )
    a, b = np.divmod(np.arange(size**2), size)
    bit = {
        name: each[:, None] >> np.arange(bits)[::-1] & 1
        for name, each in (("a", a), ("b", b), ("xor", a ^ b))
    }
    joint, add_up = (
        likelihoods + bit["a"] @ priors["a"].T + bit["b"] @ priors["b"].T,
        np.max if max_log else logsumexp,
    )
    expected = np.transpose([add_up(joint[each == 1], 0) - add_up(joint[each == 0], 0) for each in bit[of].T])
    found = maps.llrs(likelihoods, constellation, of, priors["a"].ravel(), priors["b"].ravel(), max_log)
    np.testing.assert_allclose(found, (expected - priors.get(of, 0)).ravel(), atol=1e-3)


def test_a_decoder_that_is_sure_of_b_frees_a():
    (burst,) = simulate(1, snr_db=15)  # The sources cancel half of the time.
    likelihoods = gaussian.log_likelihoods(burst.symbols[32:], burst.channel.gains, burst.channel.noise, BPSK)
    sure = np.where(burst.bits("b"), np.inf, -np.inf)
    alone, helped = (maps.llrs(likelihoods, BPSK, "a", prior_b=prior) > 0 for prior in (None, sure))
    assert np.mean(alone != burst.bits("a")) > 0.2
    assert (helped == burst.bits("a")).all()


@pytest.mark.parametrize("modulation", ["qpsk", "16qam"])
def test_either_node_can_undo_the_rotated_map(modulation):
    constellation = Constellation.named(modulation)
    table = maps.mapped(constellation, "rotated").reshape(constellation.size, -1)
    assert all(len(set(line)) == constellation.size for line in [*table, *table.T])
    with pytest.raises(UserError, match="xor, a, b"):
        maps.mapped(BPSK, "rotated")


@pytest.mark.parametrize(("modulation", "snr_db"), [("qpsk", 16), ("16qam", 28)])
def test_the_adaptive_map_saves_the_quarter_turn(modulation, snr_db):
    pilots = make_pilots(64, modulation)
    bursts = simulate(2, 500, snr_db, drift=90, pilots=pilots, modulation=modulation)
    plain, adaptive = (
        Receiver(*pilots, 500, modulation=modulation, network_map=name) for name in ("xor", "adaptive")
    )
    assert [adaptive.demap(burst.symbols)[1]["network_map"] for burst in bursts] == ["xor", "rotated"]
    assert errors(plain, bursts)[1] > 100
    assert np.diff(errors(adaptive, bursts)) < 60


@pytest.mark.parametrize("snr_db", [6, 14])
def test_qpsk_is_within_0_2_db_of_its_genie(snr_db):
    pilots, options = make_pilots(64, "qpsk"), {"modulation": "qpsk", "network_map": "adaptive"}
    bursts = simulate(40, snr_db=snr_db, pilots=pilots, modulation="qpsk")
    rate = errors(Receiver(*pilots, 2048, **options), bursts).mean() / (2048 * QPSK.bits)
    assert abs(gap_db(rate, snr_db, 1, 4.5 * np.arange(40), **options)) < 0.2
