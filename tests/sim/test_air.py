from dataclasses import replace

import numpy as np
import pytest
from scipy.special import j0

from relaychart.dsp.bursts import padded
from relaychart.dsp.radio_time import from_device_time, to_device_time
from relaychart.errors import UserError
from relaychart.sim.air import RADIOS, Air, Conditions
from relaychart.sim.air_fading import Fading
from relaychart.sim.air_path import carrier, resample
from relaychart.sim.air_radio import PACKET
from relaychart.sim.oscillator import Oscillator

RATE = 500e3
IDEAL = {"carrier_ppm": 0, "clock_ppm": 0, "power_on": 0, "first_sample": 0, "grid": 0, "rx_gain_db": 0}
IDEAL |= {"tx_latency": 0, "rx_latency": 0, "lo_leakage": 0, "dc_offset": 0}
BURST = np.full(10_000, 0.5, np.complex64)


def air_with(a=None, relay=None, **conditions):
    flaws = dict.fromkeys(RADIOS, IDEAL) | {"a": IDEAL | (a or {}), "relay": IDEAL | (relay or {})}
    quiet = Conditions(snr_db=100, imbalance_db=0, echo_db=-200, linewidth=0, flaws=flaws)
    return Air(replace(quiet, **conditions), RATE, 1e9, 0.5, 2, np.random.default_rng(0))


def heard(air, name="relay", steps=12):
    return np.concatenate([air.advance()[name].samples for _ in range(steps)])


def from_a(air, time=(0, 0.05), burst=BURST):
    assert air.transmit("a", time, burst) == ["burst_ack"]
    return heard(air)


@pytest.mark.parametrize("stretch", [0, 5e-6, -2e-4])
def test_resampling_agrees_with_the_continuous_signal(stretch):
    def signal(time):
        return np.exp(-(((time - 9000) / 3000) ** 2) + 2j * time)

    first, samples = resample(signal(np.arange(18_000)).astype(np.complex64), 100.3, stretch, 0, 0)
    assert np.abs(samples - signal((first + np.arange(len(samples)) - 100.3) / (1 + stretch))).max() < 2e-3


def test_phase_noise_has_its_linewidth():
    wave = carrier(400_000, 0.01, 1e-5, np.random.default_rng(0)) * np.exp(
        -0.02j * np.pi * np.arange(400_000)
    )
    assert np.var(np.angle(wave[160:] * wave[:-160].conj())) == pytest.approx(2 * np.pi * 1e-5 * 160, rel=0.1)


def test_levels_noise_and_carrier_offset_are_as_asked():
    samples = from_a(air_with({"carrier_ppm": 2}, snr_db=10, imbalance_db=7))
    burst = samples[25_100:34_900]
    assert np.argmax(np.abs(np.fft.fft(burst, 50_000))) * 10 == 2000
    noise = np.var(samples[:20_000])
    assert 10 * np.log10((np.mean(np.abs(burst) ** 2) - noise) / (noise / 2)) == pytest.approx(17, abs=0.2)


def test_a_radio_rounds_times_to_its_grid_and_hides_its_latency():
    def onset(samples):
        return np.argmax(np.abs(samples) > 0.025)

    plain = from_a(air_with())
    assert np.array_equal(from_a(air_with(), (0, 0.05 + 0.4 / RATE)), plain)
    assert onset(from_a(air_with(), (0, 0.05 + 0.6 / RATE))) == onset(plain) + 1
    assert onset(from_a(air_with({"tx_latency": 30}, {"rx_latency": 12}))) == onset(plain) + 42
    assert onset(from_a(air_with(relay={"clock_ppm": 80}))) == onset(plain) + 2


def radiating(air):
    """The first and the last sample heard, less the path's delay."""
    delay, _ = air._paths["a", "relay"]
    return (np.flatnonzero(np.abs(heard(air)) > 0.025)[[0, -1]] - round(delay * RATE)).tolist()


def test_the_head_and_the_tail_of_a_burst_are_cut_and_padding_saves_them():
    bare, safe = air_with(), air_with()
    bare.transmit("a", (0, 0.05), BURST)
    safe.transmit("a", *padded(BURST, 25_000, RATE))
    assert (radiating(bare), radiating(safe)) == ([25_015, 34_980], [25_000, 34_999])


def test_a_late_burst_loses_only_its_late_packets():
    air = air_with()
    assert air.transmit("a", (0, 0.029), BURST) == ["time_error"] * 2 + ["burst_ack"]
    assert air.transmit("a", (0, 0.02), BURST) == ["time_error"] * 28  # It waits behind the first.
    assert radiating(air) == [14_500 + 2 * PACKET + 15, 24_480]


def test_converters_clip_and_a_sending_radio_is_deaf():
    assert np.abs(from_a(air_with(level_db=20)).view(np.float32)).max() == 1
    air = air_with()
    air.transmit("relay", (0, 0.05), BURST * 0.1)
    assert np.array_equal(from_a(air)[25_015:34_981], BURST[15:-19] * 0.1)


def test_an_overflow_loses_samples_and_gives_the_time_again():
    air = air_with(relay={"first_sample": 10**6, "grid": 0.25})
    first, second = air.advance()["relay"], air.advance()["relay"]
    air.radios["relay"].overflow(1234)
    third = air.advance()["relay"]
    assert (from_device_time(first.time, RATE), second.time) == ((10**6, pytest.approx(0.25)), None)
    assert (from_device_time(third.time, RATE)[0], len(third.samples)) == (10**6 + 11_234, 5000 - 1234)


def test_times_stay_exact_on_a_clock_that_counts_from_1970():
    assert from_device_time(to_device_time(9 * 10**14 + 1, RATE, 0.3), RATE) == (
        9 * 10**14 + 1,
        pytest.approx(0.3),
    )


@pytest.mark.parametrize("wrong", [{"loss": 10}, {"snr_db": float("nan")}, {"ppm": -1}])
def test_impossible_conditions_are_refused(wrong):
    with pytest.raises(UserError, match=f"{next(iter(wrong))} must be from"):
        Conditions(**wrong)


@pytest.mark.parametrize("k_factor", [0, 4])
def test_fading_has_unit_power_and_clarkes_correlation(k_factor):
    gains = Fading(1).apply(np.ones(200_000, np.complex64), 0, 1e4, 50, 0, k_factor)
    scattered = gains - np.sqrt(k_factor / (1 + k_factor))
    assert np.mean(abs(gains) ** 2) == pytest.approx(1, abs=0.05)
    for lag in (30, 77, 120):
        correlation = np.vdot(scattered[lag:], scattered[:-lag]) / np.vdot(scattered, scattered)
        assert correlation == pytest.approx(j0(2 * np.pi * 50 * lag / 1e4), abs=0.1)


def test_echoes_have_the_delay_spread_asked_for():
    impulse = np.ones(1, np.complex64)
    powers = np.mean(
        [abs(Fading(seed).apply(impulse, 0, RATE, 1, 4e-6, 0)) ** 2 for seed in range(300)], axis=0
    )
    assert np.sqrt(np.cov(np.arange(len(powers)), aweights=powers, ddof=0)) / RATE == pytest.approx(
        4e-6, rel=0.07
    )


def test_a_users_channel_acts_on_its_path_and_is_checked():
    def weak_to_the_relay(sender, receiver, samples, time):
        assert (sender, time) == ("a", pytest.approx(0.05 + 30e-6))
        return samples * (0.1 if receiver == "relay" else 1)

    assert from_a(air_with(channel=weak_to_the_relay)) == pytest.approx(0.1 * from_a(air_with()), abs=1e-5)
    with pytest.raises(UserError, match="from a to b must return a row of finite samples"):
        from_a(air_with(channel=lambda *_: None))


def test_interference_and_distortion_are_relative_to_the_signal():
    rms = 10 ** (Conditions.level_db / 20)
    assert abs(heard(air_with(tone=0.5))) == pytest.approx(0.5 * rms, rel=0.01)
    pulses = heard(air_with(pulses=2, pulse_length=1e-3))
    assert np.mean(abs(pulses) > 1e-4) == pytest.approx(0.1, abs=0.002)
    assert np.mean(abs(pulses) ** 2) == pytest.approx(0.1 * 2 * (2 * rms) ** 2, rel=0.05)
    assert abs(heard(air_with(tone=3, clipping=1)).real).max() == pytest.approx(rms)
    assert heard(air_with(tone=1, iq_gain_db=6)).imag.max() == pytest.approx(2 * rms, rel=0.01)
    assert abs(from_a(air_with(compression=1))[30_000]) == pytest.approx(rms / 2**0.25, rel=0.01)


def test_an_oscillator_wanders_as_asked_and_its_reading_can_be_undone():
    oscillator = Oscillator(2.5, 0.01, np.random.default_rng(0))
    rates = np.diff([oscillator.reading(second) for second in range(1000)]) - 1
    assert rates[0] == pytest.approx(2.5e-6, abs=3e-8)
    assert np.sqrt(np.mean(np.diff(rates) ** 2) / 2) == pytest.approx(1e-8 / 3**0.5, rel=0.1)  # Allan's
    assert oscillator.true_time(oscillator.reading(777.7)) == pytest.approx(777.7, abs=1e-12)
