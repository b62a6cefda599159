import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaychart.dsp.phasors import tone
from relaychart.sim.walk import frequency_response, load_walk
from relaychart.sim.walk_air import MARGIN, WalkAir
from relaychart.sounding import Sounding
from relaychart.sounding.burst import IDENTITIES
from relaychart.sounding.receiver import SoundingReceiver
from support.csi_files import random_csi

WALK, RATE = load_walk()[::600], 10e6


def heard(subcarriers=64, snr_db=40, offset_hz=3e3, step=0, antennas=4, identity=0):
    air = WalkAir(WALK, 1, antennas, RATE, snr_db, offset_hz, np.random.default_rng(step))
    return air.propagate(Sounding(subcarriers, identity).burst, step)


def receive(samples, subcarriers=64):
    receiver = SoundingReceiver(len(samples), subcarriers)
    return receiver.push(samples) + receiver.flush(), receiver.rejected


def mismatch(found, step, offset_hz=3e3):
    """The share of the estimate's power that the true channel doesn't explain."""
    sounding = Sounding(found.csi.shape[1])
    csi = sounding.delayed(found.csi, found.start - MARGIN)
    frequencies = sounding.frequencies * RATE + offset_hz  # where the transmitter put them
    (true,) = frequency_response(WALK[step : step + 1], 1, len(csi), frequencies)
    return 1 - (abs(np.vdot(true, csi)) / np.linalg.norm(true) / np.linalg.norm(csi)) ** 2


@pytest.mark.parametrize("subcarriers", [4, 16, 51, 64, 1024])
@pytest.mark.parametrize("offset_hz", [0, 40e3, -210e3])
def test_channel_time_and_offset_are_recovered(subcarriers, offset_hz):
    for step in range(4):
        (found,), _ = receive(heard(subcarriers, 40, offset_hz, step), subcarriers)
        strongest = WALK.delay[step, np.abs(WALK.gain[step]).argmax()]
        assert mismatch(found, step, offset_hz) < 1e-3
        assert found.start == pytest.approx(MARGIN + strongest * RATE, abs=1.5)
        assert found.offset * RATE == pytest.approx(offset_hz, abs=100)


def test_at_zero_db_all_are_found_with_the_gain_of_averaging():
    found = [receive(heard(snr_db=0, step=step))[0][0] for step in range(10)]
    assert np.mean([10 * np.log10(each.snr) for each in found]) == pytest.approx(7, abs=0.3)
    assert np.median([mismatch(each, step) for step, each in enumerate(found)]) < 0.22  # ideally 1/6


@given(cuts=st.lists(st.integers(0, 5000), max_size=8), lead=st.integers(0, 448))
def test_any_chunking_gives_the_same(cuts, lead):
    samples = np.hstack([np.zeros((4, lead), np.complex64), *(heard(step=step) for step in range(3))])
    receiver = SoundingReceiver(4, 64)
    found = [each for chunk in np.split(samples, sorted(cuts), axis=1) for each in receiver.push(chunk)]
    found += receiver.flush()
    whole, _ = receive(samples)
    assert [each.start for each in found] == [each.start for each in whole] and len(whole) == 3
    np.testing.assert_allclose([each.csi for each in found], [each.csi for each in whole], atol=1e-5)


@pytest.mark.parametrize("scale", [1e-6, 1, 3e4])
def test_back_to_back_bursts_at_any_level(scale):
    burst = Sounding(64).burst
    found, _ = receive(np.tile(burst, (1, 9)) * np.float32(scale))
    assert [each.start for each in found] == list(range(0, 9 * len(burst), len(burst)))


@pytest.mark.parametrize("part", [slice(None, 1100), slice(400, None)])
def test_a_burst_that_is_cut_is_counted_and_gives_no_csi(part):
    assert receive(heard()[:, part]) == ([], 1)


@pytest.mark.parametrize("sent", [16, 32, 52, 128, 256])
def test_another_number_of_subcarriers_gives_no_csi(sent):
    bursts = [heard(sent, 10 + 3 * step, step=step) for step in range(10)]
    found, rejected = receive(np.pad(np.hstack(bursts), [(0, 0), (0, 2000)]))
    assert not found and rejected


def test_noise_tones_and_nan_give_nothing_and_do_no_lasting_harm():
    noise = random_csi((4, 100_000))
    junk = np.hstack([noise, noise[[0, 0, 0, 0]], 0.01 * noise + tone(0.125, 100_000), noise * np.nan])
    (found,), _ = receive(np.hstack([junk, 0 * noise, heard()]))
    assert mismatch(found._replace(start=found.start - 500_000), 0) < 1e-3


@given(
    # On the second kind, it repeats with the preamble and with the symbols, as a sounding does.
    cycles=st.floats(-0.5, 0.5) | st.integers(-6, 5).map(lambda k: (4 * k + 2) / 64 + 3e3 / RATE),
    identity=st.integers(0, IDENTITIES - 1),
    step=st.integers(0, 9),
    antennas=st.sampled_from([1, 4]),
)
def test_a_tone_6_db_down_costs_neither_the_csi_nor_the_sender(cycles, identity, step, antennas):
    samples = heard(snr_db=20, step=step, antennas=antennas, identity=identity)
    (found,), _ = receive(samples + 0.05 * tone(cycles, samples.shape[1]))
    assert found.identity == identity and mismatch(found, step) < 0.01  # With the tone left in, 0.2.


@pytest.mark.parametrize("subcarriers", [4, 64])
def test_senders_are_told_apart_back_to_back_and_at_zero_db(subcarriers):
    bursts = [Sounding(subcarriers, identity).burst for identity in range(IDENTITIES)]
    found, _ = receive(np.hstack(bursts)[None], subcarriers)
    assert [each.identity for each in found] == list(range(IDENTITIES))
    np.testing.assert_allclose([each.csi for each in found], 1, atol=1e-3)
    found = [
        receive(heard(subcarriers, 0, step=each, identity=each), subcarriers)[0] for each in range(IDENTITIES)
    ]
    assert [each.identity for (each,) in found] == list(range(IDENTITIES))
