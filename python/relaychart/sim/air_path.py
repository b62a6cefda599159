"""What happens to one burst between two radios: delay, echo, clock error, carrier offset, phase noise."""

import math

import numpy as np
from scipy import fft

from relaychart.dsp.phasors import phasor
from relaychart.dsp.resampling import radians_of_bins, stretched

_PAD = 32  # samples on each side for the interpolation's tails
_PHASE_STEP = 16  # samples between draws of the phase noise


def resample(
    samples: np.ndarray, start: float, stretch: float, echo: complex, echo_delay: float
) -> tuple[int, np.ndarray]:
    """Move a burst onto a receiver's sample grid, with one echo, keeping its power.

    Input sample n falls at `start + n (1 + stretch)` on that grid, and the echo `echo_delay` samples
    later. Returns the grid index of the first output sample, and the samples.
    """
    drift = stretch * len(samples)
    first = math.floor(start) - _PAD
    length = len(samples) + 2 * _PAD + math.ceil(echo_delay + abs(drift))
    size = fft.next_fast_len(length)
    radians = radians_of_bins(size)
    # The middle of the burst gets its exact delay, and the rest is stretched about it.
    middle = start + drift / 2 - first
    spectrum = fft.fft(samples, size) * phasor(radians * np.float32(-middle))
    if echo:
        response = 1 + np.complex64(echo) * phasor(radians * np.float32(-echo_delay))
        in_band = np.abs(spectrum) ** 2
        spectrum *= response * np.float32(math.sqrt(in_band.sum() / (in_band @ np.abs(response) ** 2)))
    return first, stretched(spectrum, length, stretch)


def carrier(length: int, offset: float, linewidth: float, rng: np.random.Generator) -> np.ndarray:
    """A carrier of random phase, with `offset` and a Lorentzian `linewidth`, both in cycles a sample."""
    steps = -(-length // _PHASE_STEP)
    walk = rng.normal(0, math.sqrt(2 * np.pi * linewidth * _PHASE_STEP), steps).cumsum()
    turn = 2 * np.pi * offset
    coarse = (rng.uniform(0, 2 * np.pi) + walk + turn * _PHASE_STEP * np.arange(steps)) % (2 * np.pi)
    return np.outer(phasor(coarse), phasor(turn * np.arange(_PHASE_STEP))).ravel()[:length]
