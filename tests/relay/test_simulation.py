import numpy as np
import pytest

from relaychart.errors import UserError
from relaychart.relay.simulation import Conditions
from relaychart.sim.distortion import impair
from relaychart.sim.impairments import Impairments
from support.relay import simulate


def test_a_burst_follows_the_model():
    burst = simulate(3, 50_000, snr_db=20, gain=0.5, drift=30)[2]
    assert burst.channel.gain_b == pytest.approx(0.5 * np.exp(1j * np.pi / 3))
    point, payload = 1 + burst.channel.gain_b * (1 - 2.0 * burst.bits()), burst.symbols[32:]
    assert np.mean(np.minimum(abs(payload - point), abs(payload + point)) ** 2) == pytest.approx(
        0.01, rel=0.02
    )


@pytest.mark.parametrize(
    ("impairment", "expected"),
    [
        ({"compression": 1}, (3 + 4j) / 626**0.25),
        ({"clipping": 3.5}, 3 + 3.5j),
        ({"dc_offset": 1j}, 3 + 5j),
        ({"iq_gain_db": 20}, 3 + 40j),
        ({"iq_phase_deg": 90}, 3 + 3j),
    ],
)
def test_each_distortion(impairment, expected):
    assert impair(np.complex64([3 + 4j]), Impairments(**impairment), None) == pytest.approx([expected])


def test_added_signals_leave_the_bits_and_noise_alone():
    clean, tone, hit = (
        simulate(2, 20_000, **kind)[1].symbols for kind in ({}, {"interferer": 0.4}, {"impulses": 0.1})
    )
    np.testing.assert_allclose(abs(tone - clean), 0.4, atol=1e-5)
    assert np.mean(hit != clean) == pytest.approx(0.1, rel=0.1)


@pytest.mark.parametrize("make", [lambda: Impairments(impulses=2), lambda: Conditions(snr_db=np.nan)])
def test_nonsense_is_refused(make):
    with pytest.raises(UserError):
        make()
