"""Finding a preamble, and measuring its delay, carrier offset and level."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from relaychart.dsp.phasors import phasor
from relaychart.link.layout import PREAMBLE, PREAMBLES
from relaychart.link.waveform import SPS, TAIL, matched_filter, shape

MAX_OFFSET = 1 / 16  # cycles a symbol
# Half a preamble's frequency resolution apart, so that the worst offset loses under 1 dB.
_OFFSETS = np.arange(-MAX_OFFSET, MAX_OFFSET + 1e-9, 0.5 / PREAMBLE)
# The share of the received energy that the preamble must explain. A real one at -5 dB SNR does. Noise
# does so at one delay and offset in 2e8, and BPSK data at one delay in 4e4; checks further on catch those.
THRESHOLD = 0.14
MARGIN = (TAIL + 1) * SPS  # samples needed beyond a burst's first and last symbol
_FINE_DELAYS = np.linspace(-1, 1, 17)  # samples


@dataclass(frozen=True)
class Arrival:
    """One node's burst as a receiver measured it."""

    position: float  # of the preamble's first symbol, in samples
    offset: float  # of the carrier, in cycles a symbol
    power: float  # of a symbol, where full scale is 1
    noise: float  # complex power after the matched filter

    @property
    def level_db(self) -> float:
        return float(10 * np.log10(self.power))

    @property
    def snr_db(self) -> float:
        return float(10 * np.log10(self.power / self.noise))


@lru_cache(maxsize=16)
def _templates(node: str, size: int) -> np.ndarray:
    """Conjugate spectra [offsets, size] of the unit-energy preamble at each carrier offset."""
    pulses = shape(PREAMBLES[node])[TAIL * SPS : -TAIL * SPS]
    turned = pulses * phasor(2 * np.pi / SPS * np.outer(_OFFSETS, np.arange(len(pulses))))
    return fft.fft(turned / np.linalg.norm(pulses), size).conj().astype(np.complex64)


@lru_cache(maxsize=4)
def _delay_correlators(node: str) -> np.ndarray:
    return np.array([shape(PREAMBLES[node], delay).real for delay in _FINE_DELAYS], np.complex64)


def peak_between(values: np.ndarray) -> float:
    """Fractional index of the largest value, from a parabola through it and its neighbours."""
    index = int(np.argmax(values[1:-1])) + 1
    before, at, after = (float(value) for value in values[index - 1 : index + 2])
    curvature = before - 2 * at + after
    return index + (float(np.clip((before - after) / (2 * curvature), -1, 1)) if curvature < 0 else 0.0)


def tone_offset(values: np.ndarray, reach: float) -> float:
    """Frequency, in cycles a value, of the strongest tone within `reach` of zero (a periodogram's peak)."""
    size = fft.next_fast_len(8 * len(values))
    bins = int(reach * size) + 1
    spectrum = fft.fft(values, size)[np.arange(-bins, bins + 1)]
    return (peak_between(np.abs(spectrum)) - bins) / size


def find(node: str, samples: np.ndarray, earliest: int, latest: int) -> Arrival | None:
    """The best match to `node`'s preamble that starts from sample `earliest` to `latest`, if good enough.

    `samples` must hold MARGIN more on both sides of any such preamble.
    """
    length = PREAMBLE * SPS
    span = samples[earliest : latest + length]
    size = fft.next_fast_len(len(span))
    starts = latest - earliest + 1
    correlation = np.abs(fft.ifft(fft.fft(span, size) * _templates(node, size), overwrite_x=True)[:, :starts])
    running = np.concatenate([[0], np.cumsum(np.abs(span) ** 2, dtype=np.float64)])
    # The floor keeps the FFT's rounding from looking like a match where all is silent.
    energy = running[length:] - running[:-length] + 1e-9 * running[-1] + 1e-30
    share = correlation.max(axis=0) ** 2 / energy
    start = int(np.argmax(share))
    if share[start] < THRESHOLD:
        return None
    return _measure(node, samples, earliest + start, float(_OFFSETS[np.argmax(correlation[:, start])]))


def _measure(node: str, samples: np.ndarray, start: int, offset: float) -> Arrival:
    """Refine a match that is good to a sample and to one step of the offsets."""
    near = samples[start - MARGIN : start + PREAMBLE * SPS + MARGIN]
    near = near * phasor(-2 * np.pi * offset / SPS * np.arange(len(near)))
    match = np.abs(_delay_correlators(node) @ near[SPS:-SPS])
    delay = float(np.interp(peak_between(match), np.arange(len(match)), _FINE_DELAYS))
    tone = matched_filter(near, MARGIN + delay, PREAMBLE) * PREAMBLES[node]
    residual = tone_offset(tone, 1 / PREAMBLE)
    tone *= phasor(-2 * np.pi * residual * np.arange(PREAMBLE))
    power = float(abs(tone.mean())) ** 2 + 1e-30
    return Arrival(start + delay, offset + residual, power, float(tone.var()) + 1e-9 * power)
