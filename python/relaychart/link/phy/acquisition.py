"""Finding a preamble, and measuring its delay, carrier frequency offset (CFO) and level."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from relaychart.dsp.peaks import peak_between, tone_offset
from relaychart.dsp.phasors import phasor
from relaychart.link.phy.mode import Layout
from relaychart.link.phy.slot import PREAMBLE, preamble
from relaychart.link.phy.waveform import SPS, TAIL, matched_filter, shape

# Cycles a symbol. Half a preamble's frequency resolution, so that the worst CFO loses under 1 dB.
CFO_STEP = 0.5 / PREAMBLE
# The share of the received energy that the preamble must explain. A real one at -5 dB SNR does. Noise
# does so at one delay and CFO in 2e8, and BPSK data at one delay in 4e4; checks further on catch those.
THRESHOLD = 0.14
MARGIN = (TAIL + 1) * SPS  # samples needed beyond a burst's first and last symbol
_FINE_DELAYS = np.linspace(-1, 1, 17)  # samples


@dataclass(frozen=True)
class Arrival:
    """One node's burst as a receiver measured it."""

    position: float  # of the preamble's first symbol, in samples
    cfo: float  # cycles a symbol
    power: float  # of a symbol, where full scale is 1
    noise: float  # complex power after the matched filter

    @property
    def level_db(self) -> float:
        return float(10 * np.log10(self.power))

    @property
    def snr_db(self) -> float:
        return float(10 * np.log10(self.power / self.noise))


@lru_cache(maxsize=256)
def _template(node: str, layout: Layout, step: int, size: int) -> np.ndarray:
    """The conjugate spectrum [size] of the unit-energy preamble, at a CFO of so many steps."""
    pulses = shape(preamble(node, layout))[TAIL * SPS : -TAIL * SPS]
    turned = pulses * phasor(2 * np.pi / SPS * step * CFO_STEP * np.arange(len(pulses)))
    return fft.fft(turned / np.linalg.norm(pulses), size).conj().astype(np.complex64)


@lru_cache(maxsize=8)
def _delay_correlators(node: str, layout: Layout) -> np.ndarray:
    return np.array([shape(preamble(node, layout), delay).real for delay in _FINE_DELAYS], np.complex64)


def find(
    node: str, layout: Layout, samples: np.ndarray, earliest: int, latest: int, cfos: tuple[float, float]
) -> Arrival | None:
    """The best match to `node`'s preamble that starts from sample `earliest` to `latest`, if good enough.

    `cfos` are the lowest and highest to try. `samples` must hold MARGIN more around any such preamble.
    """
    length, starts = PREAMBLE * SPS, latest - earliest + 1
    span = samples[earliest : latest + length]
    size = fft.next_fast_len(len(span))
    spectrum, steps = fft.fft(span, size), range(round(cfos[0] / CFO_STEP), round(cfos[1] / CFO_STEP) + 1)
    products = np.array([spectrum * _template(node, layout, step, size) for step in steps])
    correlation = np.abs(fft.ifft(products, overwrite_x=True)[:, :starts])
    running = np.concatenate([[0], np.cumsum(np.abs(span) ** 2, dtype=np.float64)])
    # The floor keeps the FFT's rounding from looking like a match where all is silent.
    energy = running[length:] - running[:-length] + 1e-9 * running[-1] + 1e-30
    share = correlation.max(axis=0) ** 2 / energy
    start = int(np.argmax(share))
    if share[start] < THRESHOLD:
        return None
    start = _steadiest_peak(share, start)
    cfo = CFO_STEP * steps[np.argmax(correlation[:, start])]
    return _measure(node, layout, samples, earliest + start, cfo)


def _steadiest_peak(share: np.ndarray, highest: int) -> int:
    """Echoes give several peaks of about one height, and timing must not hop between them.

    The one that it follows lies within a symbol of the middle, and is kept until another is 3 dB higher.
    """
    middle = len(share) // 2
    first = max(middle - SPS, 0)
    followed = first + int(np.argmax(share[first : middle + SPS + 1]))
    is_another_peak = abs(followed - highest) > SPS
    return followed if is_another_peak and share[followed] > share[highest] / 2 else highest


def _measure(node: str, layout: Layout, samples: np.ndarray, start: int, cfo: float) -> Arrival:
    """Refine a match that is good to a sample and to one step of the CFO."""
    near = samples[start - MARGIN : start + PREAMBLE * SPS + MARGIN]
    near = near * phasor(-2 * np.pi * cfo / SPS * np.arange(len(near)))
    # As a matrix product, this would wake a second BLAS thread.
    match = np.abs((_delay_correlators(node, layout) * near[SPS:-SPS]).sum(axis=1))
    delay = float(np.interp(peak_between(match), np.arange(len(match)), _FINE_DELAYS))
    tone = matched_filter(near, MARGIN + delay, PREAMBLE) * preamble(node, layout)
    residual = tone_offset(tone, 1 / PREAMBLE)
    tone *= phasor(-2 * np.pi * residual * np.arange(PREAMBLE))
    power = float(abs(tone.mean())) ** 2 + 1e-30
    return Arrival(start + delay, cfo + residual, power, float(tone.var()) + 1e-9 * power)
