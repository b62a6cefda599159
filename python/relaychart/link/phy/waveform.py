"""Root-raised-cosine pulses at two samples a symbol, with any fractional delay and sample-clock error.

Both filters work on a whole burst in the frequency domain, where a delay is exact and costs one product.
A `rate` is the number of this radio's samples in one of the other radio's.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from relaychart.dsp.phasors import phasor, tone
from relaychart.dsp.resampling import radians_of_bins, stretched

SPS = 2  # samples a symbol
ROLL_OFF = 0.35
TAIL = 8  # symbols kept on each side of a burst for the pulse to die away
AMPLITUDE = 0.44  # rms at full power, which keeps I and Q under full scale in every mode


@lru_cache(maxsize=64)
def _pulse(symbols: int) -> np.ndarray:
    """The pulse's spectrum over `symbols * SPS` FFT bins."""
    cycles = fft.fftfreq(symbols * SPS)
    into_roll_off = np.clip((np.abs(cycles) * SPS - (1 - ROLL_OFF) / 2) / ROLL_OFF, 0, 1)
    return np.cos(np.pi / 2 * into_roll_off).astype(np.float32)


def _delayed_pulse(symbols: int, delay: float) -> np.ndarray:
    response = _pulse(symbols)
    return response * phasor(radians_of_bins(len(response)) * np.float32(-delay)) if delay else response


def shape(symbols: np.ndarray, delay: float = 0.0, rate: float = 1.0) -> np.ndarray:
    """Symbols [n] to complex64 samples [(n + 2 TAIL) SPS] of the same power.

    Symbol k peaks at sample (TAIL + k) SPS + delay. With a `rate`, that holds in the burst's middle.
    """
    length = len(symbols) + 2 * TAIL
    size = fft.next_fast_len(length)
    padded = np.zeros(size, np.complex64)
    padded[TAIL : TAIL + len(symbols)] = symbols
    spectrum = np.tile(fft.fft(padded) * SPS, SPS) * _delayed_pulse(size, delay)
    return stretched(spectrum, length * SPS, rate - 1)


def shifted(samples: np.ndarray, cfo: float) -> np.ndarray:
    """Moved up in frequency by `cfo` cycles a symbol."""
    return samples * tone(cfo / SPS, len(samples)) if cfo else samples


def matched_filter(samples: np.ndarray, first: float, count: int, rate: float = 1.0) -> np.ndarray:
    """`count` symbols, of which the first peaks at sample `first`; the inverse of `shape`.

    `samples` must reach TAIL symbols beyond both ends. White noise loses a factor SPS of its power.
    """
    whole = round(first)
    length = count + 2 * TAIL
    size = fft.next_fast_len(length)
    spectrum = fft.fft(samples[whole - TAIL * SPS :][: length * SPS], size * SPS)
    spectrum *= _delayed_pulse(size, whole - first)
    return stretched(spectrum, length * SPS, 1 - rate)[TAIL * SPS :: SPS][:count].copy()
