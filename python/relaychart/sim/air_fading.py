"""Multipath between two radios: a tapped delay line, each of whose taps fades by Clarke's model.

    y[n] = Σ over taps k of √p[k] · g[k](t) · x[n - k]

The powers p fall by a factor q a sample, which gives an rms delay spread of √q / (1 - q) samples. Each g is a
sum of waves from random directions, whose Doppler shifts are the maximum times the direction's cosine. With a
Rician K factor, a steady wave K times as strong as all the rest joins the first tap.
"""

import math

import numpy as np

from relaychart.dsp.phasors import from_turns, wrapped

_WAVES = 32  # a tap
_LAST_TAP = 1e-3  # of the first one's power
_KNOTS_A_DOPPLER_CYCLE = 64  # Straight lines between them are right to -60 dB.


class Fading:
    """One pair of radios, the same in both directions. The seed fixes its course, whatever is sent."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def apply(
        self,
        samples: np.ndarray,
        time: float,
        sample_rate: float,
        doppler: float,
        spread: float,
        k_factor: float,
    ) -> np.ndarray:
        """A burst that leaves at `time`. `doppler` is in Hz, and the rms delay `spread` in seconds.

        The mean power stays as it is. With no Doppler there is one channel for good, which is scaled to that.
        """
        powers = _delay_profile(spread * sample_rate) / (1 + k_factor)
        knots = np.linspace(
            0, len(samples), 2 + int(_KNOTS_A_DOPPLER_CYCLE * doppler * len(samples) / sample_rate)
        )
        doppler_cycles = doppler * (time + knots / sample_rate)
        out, places = np.zeros(len(samples) + len(powers) - 1, np.complex64), np.arange(len(samples))
        for delay, power in enumerate(powers):
            gain = math.sqrt(power) * self._gain(delay, doppler_cycles)
            gain += math.sqrt(k_factor / (1 + k_factor)) * (delay == 0)
            at_samples = np.interp(places, knots, gain) if doppler else gain[0]
            out[delay:][: len(samples)] += samples * np.asarray(at_samples, np.complex64)
        return out if doppler else out * np.float32(np.linalg.norm(samples) / (np.linalg.norm(out) + 1e-30))

    def _gain(self, tap: int, doppler_cycles: np.ndarray) -> np.ndarray:
        # One direction in each of equal sectors, so that even a few waves have Clarke's spectrum.
        within_sector, phases = np.random.default_rng([self._seed, tap]).random((2, _WAVES, 1))
        shifts = np.cos(2 * np.pi * (np.arange(_WAVES)[:, None] + within_sector) / _WAVES)
        return from_turns(wrapped(phases + shifts * doppler_cycles)).sum(axis=0) / math.sqrt(_WAVES)


def _delay_profile(spread: float) -> np.ndarray:
    """Tap powers that sum to 1, for an rms `spread` in samples."""
    fall = (2 * spread / (1 + math.sqrt(1 + 4 * spread**2))) ** 2
    powers = fall ** np.arange(1 + math.ceil(math.log(_LAST_TAP, fall)) if fall else 1)
    return powers / powers.sum()
