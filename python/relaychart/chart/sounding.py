"""The OFDM sounding: its waveform, and the least-squares channel estimate from one received burst.

    | preamble: 8 periods of 64 | prefix: 128 | 4 OFDM symbols | suffix: 64 |

The preamble finds the burst and its carrier offset. The rest is one unbroken sum of subcarriers, so the
prefix and suffix absorb echoes that come later or earlier than the strongest path.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy import fft

from relaychart.errors import UserError

PERIOD, PERIODS = 64, 8
PREAMBLE = PERIOD * PERIODS
PREAMBLE_BINS = np.r_[-25:0, 1:26]  # none at the carrier, where a receiver has its DC offset
PREFIX, SYMBOLS, SUFFIX = 128, 4, 64
OVERSAMPLING = 1.25  # leaves the edges of the band to the radios' filters
PEAK = 0.7
MAX_SUBCARRIERS = 1024
_CLEAN_SNR = 100.0  # above it, phase noise and distortion decide, and not the noise


def chirp(bins: np.ndarray) -> np.ndarray:
    """Newman's phases, exp(j pi k^2 / K), which give a sum of K tones a nearly constant envelope."""
    return np.exp(1j * np.pi * bins**2 / (np.ptp(bins) + 1))


def tone(cycles_a_sample: float, samples: int) -> np.ndarray:
    return np.exp(2j * np.pi * cycles_a_sample * np.arange(samples)).astype(np.complex64)


@dataclass(frozen=True)
class Sounding:
    """The burst that measures `subcarriers` subcarriers. Frequencies are in cycles a sample."""

    subcarriers: int

    def __post_init__(self) -> None:
        if not 4 <= self.subcarriers <= MAX_SUBCARRIERS:
            raise UserError(f"a sounding has 4 to {MAX_SUBCARRIERS} subcarriers, not {self.subcarriers}")

    def __len__(self) -> int:
        return PREAMBLE + PREFIX + SYMBOLS * self.fft_size + SUFFIX

    @property
    def fft_size(self) -> int:
        return math.ceil(OVERSAMPLING * self.subcarriers)

    @property
    def band_share(self) -> float:
        """The measured bandwidth over the sample rate."""
        return self.subcarriers / self.fft_size

    @property
    def frequencies(self) -> np.ndarray:
        """Ascending. The grid is shifted by half a step, so that carrier leakage falls on no subcarrier."""
        return (self._bins + 0.5) / self.fft_size

    @cached_property
    def burst(self) -> np.ndarray:
        """What is sent: complex64, with a peak of 0.7."""
        preamble = np.tile(_synthesise(PREAMBLE_BINS, chirp(PREAMBLE_BINS), PERIOD), PERIODS)
        n = np.arange(-PREFIX, SYMBOLS * self.fft_size + SUFFIX)
        # It sweeps the other way, so that neither part can be taken for the other.
        symbol = _synthesise(self._bins, chirp(self._bins).conj(), self.fft_size)
        burst = np.r_[preamble, symbol[n % self.fft_size] * np.exp(1j * np.pi * n / self.fft_size)]
        return (burst * (PEAK / np.abs(burst).max())).astype(np.complex64)

    def estimate(self, received: np.ndarray, offset: float) -> tuple[np.ndarray, float, float]:
        """From a burst `received` [antennas, len(self)] with a rough carrier `offset`.

        Returns the CSI [antennas, subcarriers], the refined offset, and the CSI's SNR as a ratio, or 0 if
        it is spoilt. With Y_m the spectrum of symbol m and X what was sent, H = mean_m(Y_m) / X.
        """
        # The preamble has nothing at the carrier, and the window keeps its other tones out of the mean.
        window = np.hanning(PREAMBLE).astype(np.float32)
        received = received - received[:, :PREAMBLE] @ (window / window.sum())[:, None]
        preamble = received[:, PERIOD + PERIOD // 2 :]  # clear of the echoes of its edges
        offset = refined_offset(preamble, 3 * PERIOD, offset)
        if self.fft_size > 2 * PERIOD:  # long symbols need a finer estimate, and give one
            symbols = received[:, PREAMBLE + PREFIX :]
            offset = refined_offset(symbols, self.fft_size, offset + self._half_step) - self._half_step
            offset = refined_offset(symbols, 2 * self.fft_size, offset)
        estimates = self._spectra(received, offset) / self._sent
        csi = estimates.mean(axis=1)
        noise = float(estimates.var(axis=1, ddof=1, dtype=np.complex128).real.mean()) / SYMBOLS
        power = float(np.mean(np.abs(csi.astype(np.complex128)) ** 2))
        snr = power / max(noise, 1e-15 * power, 1e-300) - 1
        # Averaging should put the symbols 7 dB above the preamble. Where they are below it, they were
        # hit by another signal, or sent with another number of subcarriers.
        return csi, offset, snr if snr >= min(_repetition_snr(preamble, 3 * PERIOD), _CLEAN_SNR) else 0.0

    def delayed(self, csi: np.ndarray, samples: float) -> np.ndarray:
        """`csi` [antennas, subcarriers] of the same channel, `samples` longer."""
        return csi * np.exp(-2j * np.pi * samples * self.frequencies).astype(np.complex64)

    @property
    def _bins(self) -> np.ndarray:
        return np.arange(self.subcarriers) - self.subcarriers // 2

    @property
    def _half_step(self) -> float:
        return 0.5 / self.fft_size

    @cached_property
    def _sent(self) -> np.ndarray:
        return self._spectra(self.burst[None], 0.0)[0, 0]

    def _spectra(self, received: np.ndarray, offset: float) -> np.ndarray:
        """[antennas, symbols, subcarriers]."""
        length = SYMBOLS * self.fft_size
        symbols = received[:, PREAMBLE + PREFIX :][:, :length] * tone(-offset - self._half_step, length)
        return fft.fft(symbols.reshape(len(received), SYMBOLS, self.fft_size))[:, :, self._bins]


class Schedule:
    """Sounding n leaves at the sample nearest to n / `rate` seconds, on a clock that both ends can share."""

    def __init__(self, sample_rate: float, rate: float) -> None:
        self._spacing = Fraction(sample_rate) / Fraction(rate)  # exact, even on a clock that counts from 1970

    def start(self, number: int) -> int:
        return round(number * self._spacing)

    def nearest(self, sample: int) -> int:
        """The number of the sounding that leaves nearest to `sample`."""
        return round(sample / self._spacing)


def refined_offset(samples: np.ndarray, period: int, offset: float) -> float:
    """Moose's estimate from the first two periods of `samples` [antennas, n]: the alias nearest `offset`."""
    turn = complex(np.vdot(samples[:, :period], samples[:, period : 2 * period]))
    return offset + float(np.angle(turn * np.exp(-2j * np.pi * offset * period))) / (2 * np.pi * period)


def _repetition_snr(samples: np.ndarray, period: int) -> float:
    """A sample's SNR, from how alike the first two periods of `samples` [antennas, n] are."""
    first, second = samples[:, :period], samples[:, period : 2 * period]
    common = np.abs(np.vdot(first, second))
    return float(common / np.abs(np.linalg.norm(first) * np.linalg.norm(second) - common))


def _synthesise(bins: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """One period of unit power."""
    spectrum = np.zeros(size, complex)
    spectrum[bins] = values
    return fft.ifft(spectrum, norm="forward") / math.sqrt(len(bins))
