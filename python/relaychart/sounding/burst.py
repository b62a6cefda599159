"""The OFDM sounding's waveform.

    | preamble: 8 periods of 64 | prefix: 128 | 4 OFDM symbols | suffix: 64 | trailer: 3 periods of 64 |

The preamble finds the burst and its carrier offset. From the prefix to the suffix runs one unbroken sum of
subcarriers, so those two absorb echoes that come later or earlier than the strongest path. The trailer names
the sender: it is the preamble's period, shifted cyclically by the identity, and silence for identity 0.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from relaychart.dsp.phasors import tone
from relaychart.errors import UserError

PERIOD, PERIODS = 64, 8
PREAMBLE = PERIOD * PERIODS
PREAMBLE_BINS = np.r_[-25:0, 1:26]  # none at the carrier, where a receiver has its DC offset
PREFIX, SYMBOLS, SUFFIX = 128, 4, 64
OVERSAMPLING = 1.25  # leaves the edges of the band to the radios' filters
PEAK = 0.7
MAX_SUBCARRIERS = 1024
TRAILER = 3 * PERIOD
# Identities: the walkers' from 0, then the array's beacon, and a walker's probe of its own radio.
WALKERS, BEACON, PROBE, IDENTITIES = 8, 8, 9, 10
IDENTITY_SHIFT = PERIOD // IDENTITIES  # samples


def chirp(bins: np.ndarray) -> np.ndarray:
    """Newman's phases, exp(j pi k^2 / K), which give a sum of K tones a nearly constant envelope."""
    return np.exp(1j * np.pi * bins**2 / (np.ptp(bins) + 1))


@dataclass(frozen=True)
class Sounding:
    """The burst that measures `subcarriers` subcarriers. Frequencies are in cycles a sample."""

    subcarriers: int
    identity: int = 0

    def __post_init__(self) -> None:
        if not 4 <= self.subcarriers <= MAX_SUBCARRIERS:
            raise UserError(f"a sounding has 4 to {MAX_SUBCARRIERS} subcarriers, not {self.subcarriers}")

    def __len__(self) -> int:
        return PREAMBLE + PREFIX + SYMBOLS * self.fft_size + SUFFIX + TRAILER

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
        period = _synthesise(PREAMBLE_BINS, chirp(PREAMBLE_BINS), PERIOD)
        trailer = np.resize(np.roll(period, IDENTITY_SHIFT * self.identity), TRAILER) * bool(self.identity)
        n = np.arange(-PREFIX, SYMBOLS * self.fft_size + SUFFIX)
        # It sweeps the other way, so that neither part can be taken for the other.
        symbol = _synthesise(self._bins, chirp(self._bins).conj(), self.fft_size)
        symbols = symbol[n % self.fft_size] * np.exp(1j * np.pi * n / self.fft_size)
        burst = np.r_[np.tile(period, PERIODS), symbols, trailer]
        return (burst * (PEAK / np.abs(burst).max())).astype(np.complex64)

    def delayed(self, csi: np.ndarray, samples: float) -> np.ndarray:
        """`csi` [antennas, subcarriers] of the same channel, `samples` longer."""
        return csi * np.exp(-2j * np.pi * samples * self.frequencies).astype(np.complex64)

    @property
    def half_step(self) -> float:
        return 0.5 / self.fft_size

    @cached_property
    def sent(self) -> np.ndarray:
        """[subcarriers] of each symbol."""
        return self.spectra(self.burst[None], 0.0)[0, 0]

    def spectra(self, received: np.ndarray, offset: float) -> np.ndarray:
        """[antennas, symbols, subcarriers] of a burst `received` [antennas, n] with a carrier `offset`."""
        length = SYMBOLS * self.fft_size
        symbols = received[:, PREAMBLE + PREFIX :][:, :length] * tone(-offset - self.half_step, length)
        return fft.fft(symbols.reshape(len(received), SYMBOLS, self.fft_size))[:, :, self._bins]

    @property
    def _bins(self) -> np.ndarray:
        return np.arange(self.subcarriers) - self.subcarriers // 2


def _synthesise(bins: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """One period of unit power."""
    spectrum = np.zeros(size, complex)
    spectrum[bins] = values
    return fft.ifft(spectrum, norm="forward") / math.sqrt(len(bins))
