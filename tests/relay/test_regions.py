import numpy as np
import pytest

from relaychart.relay.model import Channel, make_pilots
from relaychart.relay.regions import error_probability, gap_db, genie_error_rate, known_channel_rule
from relaychart.relay.tally import Tally
from support.relay import simulate


@pytest.mark.parametrize(
    ("gain", "snr_db", "rate"),
    [(1, 0, 0.126), (1, 8, 3.45e-4), (1, 12, 1.65e-8), (0.8, 4, 4.3e-2), (0.5, 12, 2.4e-3)],
)
def test_the_genie_matches_independent_figures(gain, snr_db, rate):
    assert genie_error_rate(snr_db, gain) == pytest.approx(rate, rel=0.025)


@pytest.mark.parametrize(
    ("modulation", "snr_db", "of"), [("bpsk", 3, "xor"), ("qpsk", 10, "xor"), ("16qam", 20, "rotated")]
)
def test_integration_agrees_with_counting(modulation, snr_db, of):
    burst = simulate(
        2,
        400_000 if modulation != "16qam" else 60_000,
        snr_db,
        0.7,
        20,
        pilots=make_pilots(32, modulation),
        modulation=modulation,
    )[1]
    rule = known_channel_rule(Channel(1.02, burst.channel.gain_b, 0.1), burst.constellation, of, max_log=True)
    counted = np.mean((rule(burst.symbols[32:]) > 0) != burst.bits(of))
    for symmetric in (False, True):
        integrated = error_probability(rule, burst.channel, burst.constellation, of, symmetric)
        assert integrated == pytest.approx(counted, rel=0.05 if modulation == "16qam" else 0.02)


def test_the_gap_inverts_the_genie():
    assert gap_db(genie_error_rate(4.5), 6) == pytest.approx(1.5, abs=0.01)
    assert np.isnan(gap_db(0, 6))


def test_the_interval_widens_when_errors_cluster():
    even, clustered, bits = Tally(), Tally(), np.zeros(1000, np.uint8)
    for burst in range(10):
        even.add(np.where(np.arange(1000) < 10, 1.0, -1.0), bits)
        clustered.add(np.where(np.arange(1000) < (100 if burst == 0 else 0), 1.0, -1.0), bits)
    assert even.interval() == pytest.approx((0.00814, 0.01215), abs=1e-5)
    assert clustered.interval()[1] > 0.04
