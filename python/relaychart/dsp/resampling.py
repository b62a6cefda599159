"""Resampling by parts in a million or by part of a sample, as between two free-running sample clocks."""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

from relaychart.dsp.phasors import phasor

_NEGLIGIBLE_TERM = 2e-3  # of the signal's amplitude: -54 dB


@lru_cache(maxsize=64)
def radians_of_bins(size: int) -> np.ndarray:
    """The frequency of each FFT bin, in radians a sample."""
    return (2 * np.pi * fft.fftfreq(size)).astype(np.float32)


def stretched(spectrum: np.ndarray, length: int, stretch: float) -> np.ndarray:
    """The first `length` samples of the signal y with this `spectrum`, stretched about their middle m.

    out[n] = y(n + d) = y(n) + d y'(n) + d² y''(n) / 2 + ...,  where d = -stretch (n - m)
    """
    out = fft.ifft(spectrum)[:length]
    farthest, order, factor = abs(stretch) * length / 2, 1, np.ones(1, np.float32)
    while farthest**order / math.factorial(order) > _NEGLIGIBLE_TERM:
        spectrum = spectrum * (np.complex64(1j) * radians_of_bins(len(spectrum)))
        factor = factor * (np.float32(-stretch / order) * (np.arange(length, dtype=np.float32) - length / 2))
        out += factor * fft.ifft(spectrum)[:length]
        order += 1
    return out


def delayed(samples: np.ndarray, delay: float) -> np.ndarray:
    """complex64 `samples` that end in silence, `delay` samples later."""
    size = fft.next_fast_len(len(samples))
    return fft.ifft(fft.fft(samples, size) * phasor(radians_of_bins(size) * np.float32(-delay)))[
        : len(samples)
    ]
