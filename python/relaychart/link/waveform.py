"""Root-raised-cosine pulses at two samples a symbol, with any fractional delay.

Both filters work on a whole burst in the frequency domain, where a delay is exact and costs one product.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from relaychart.dsp.phasors import phasor

SPS = 2  # samples a symbol
ROLL_OFF = 0.35
TAIL = 8  # symbols kept on each side of a burst for the pulse to die away


@lru_cache(maxsize=32)
def _pulse(symbols: int) -> tuple[np.ndarray, np.ndarray]:
    """The pulse's spectrum over `symbols * SPS` FFT bins, and the bins in radians a sample."""
    cycles = fft.fftfreq(symbols * SPS)
    into_roll_off = np.clip((np.abs(cycles) * SPS - (1 - ROLL_OFF) / 2) / ROLL_OFF, 0, 1)
    return np.cos(np.pi / 2 * into_roll_off).astype(np.float32), (2 * np.pi * cycles).astype(np.float32)


def _delayed_pulse(symbols: int, delay: float) -> np.ndarray:
    response, radians = _pulse(symbols)
    return response * phasor(radians * np.float32(-delay)) if delay else response


def shape(symbols: np.ndarray, delay: float = 0.0) -> np.ndarray:
    """Symbols [n] to complex64 samples [(n + 2 TAIL) SPS] of the same power.

    Symbol k peaks at sample (TAIL + k) SPS + delay.
    """
    length = len(symbols) + 2 * TAIL
    size = fft.next_fast_len(length)
    padded = np.zeros(size, np.complex64)
    padded[TAIL : TAIL + len(symbols)] = symbols
    spectrum = np.tile(fft.fft(padded) * SPS, SPS) * _delayed_pulse(size, delay)
    return fft.ifft(spectrum, overwrite_x=True)[: length * SPS]


def matched_filter(samples: np.ndarray, first: float, count: int) -> np.ndarray:
    """`count` symbols, of which the first peaks at sample `first`; the inverse of `shape`.

    `samples` must reach TAIL symbols beyond both ends. White noise loses a factor SPS of its power.
    """
    whole = round(first)
    length = count + 2 * TAIL
    size = fft.next_fast_len(length)
    spectrum = fft.fft(samples[whole - TAIL * SPS :][: length * SPS], size * SPS)
    spectrum *= _delayed_pulse(size, whole - first)
    # Aliasing the spectrum onto itself is the decimation to one sample a symbol.
    folded = spectrum.reshape(SPS, size).sum(axis=0)
    return fft.ifft(folded, overwrite_x=True)[TAIL : TAIL + count] * np.float32(1 / SPS)
