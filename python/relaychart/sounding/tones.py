"""Steady tones under a sounding, such as spurs, a receiver's DC and another radio's LO leakage.

    x[antenna, n] = sounding[antenna, n] + Σ_k a[antenna, k] exp(2πj f_k n) + noise

The quiet before a burst shows whether there is a tone, and roughly where. Taking it out of the whole burst
needs a far finer frequency. The channel is unknown, but the sounding repeats within each of its parts. Let R
keep the quiet, and take each part's mean period away: R x then holds no sounding. For a tone e of frequency
f, the likelihood ratio is |eᴴ R x|² / eᴴ R e over the noise's power, and least squares give the amplitudes of
the tones E as a = (Eᴴ R E)⁻¹ Eᴴ R x.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft, special

from relaychart.dsp.peaks import peak_between
from relaychart.dsp.phasors import tone

MOST_TONES = 4
_SEARCHED_ANTENNAS = 8
_OVERSAMPLING = 4  # of each search for a frequency, over the one before
_FALSE_TONES = 1e-6  # at one frequency, and so about one in a thousand bursts
_SHORTEST_QUIET = 32  # samples, for a power that can be trusted
_FLOOR = 1e-6  # of the received power: what float32 and phase noise leave where there is no noise
_LOUDER = 2.0  # than the noise in the parts; the powers of 32 samples of noise differ by less


class Part(NamedTuple):
    """A stretch in which the sounding repeats, apart from a carrier of `frequency` cycles a sample."""

    start: int
    period: int
    periods: int
    frequency: float

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.period * self.periods)

    def unrepeated(self, samples: np.ndarray) -> np.ndarray:
        """This part of `samples` [rows, n], less its mean period."""
        turn = np.exp(
            2j * np.pi * self.frequency * self.period * np.arange(self.periods)[:, None], dtype=complex
        )
        turn, periods = (
            turn.astype(np.complex64),
            samples[:, self.span].reshape(-1, self.periods, self.period),
        )
        mean = (periods * (turn.conj() / self.periods)).sum(axis=1, keepdims=True)
        return (periods - mean * turn).reshape(len(samples), -1)

    def passed(self, frequencies: np.ndarray) -> np.ndarray:
        """The energy that `unrepeated` leaves of a unit tone at each frequency."""
        turns = (frequencies - self.frequency) * self.period
        turns -= np.rint(turns)
        return self.period * self.periods * (1 - (np.sinc(self.periods * turns) / np.sinc(turns)) ** 2)


class _Residual(NamedTuple):
    """The projection R."""

    quiet: int
    parts: list[Part]

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        residual = np.zeros_like(samples)
        residual[:, : self.quiet] = samples[:, : self.quiet]
        for part in self.parts:
            residual[:, part.span] = part.unrepeated(samples)
        return residual

    @property
    def rank(self) -> int:
        return self.quiet + sum(part.period * (part.periods - 1) for part in self.parts)

    def passed(self, frequencies: np.ndarray) -> np.ndarray:
        """eᴴ R e."""
        return self.quiet + np.sum([part.passed(frequencies) for part in self.parts], axis=0)


def without_tones(received: np.ndarray, quiet: int, parts: list[Part]) -> tuple[np.ndarray, int]:
    """`received` [antennas, n], whose first `quiet` samples should hold no sounding, less its DC and tones.

    Also gives the number of those tones. The strongest is found first.
    """
    residual = _Residual(quiet * (quiet >= _SHORTEST_QUIET), parts)
    searched = received[:: -(-len(received) // _SEARCHED_ANTENNAS)]
    searched = searched / np.float32(np.sqrt(_power(searched)))
    tones = np.ones((1, received.shape[1]), np.complex64)
    while True:
        amplitudes = _amplitudes(tones, residual)
        if not residual.quiet:
            break
        left = residual(_less(searched, tones, amplitudes))
        rough = _heard_in_the_quiet(left[:, :quiet]) if len(tones) <= MOST_TONES else None
        if rough is not None and (frequency := _refined(left, rough, residual)) is not None:
            tones = np.vstack([tones, tone(frequency, received.shape[1])])
            continue
        noise = _power(left[:, quiet:]) * (left.shape[1] - quiet) / (residual.rank - quiet)
        if _power(left[:, :quiet]) > _LOUDER * noise + _FLOOR:  # It held the end of another burst.
            return without_tones(received, 0, parts)
        break
    return _less(received, tones, amplitudes), len(tones) - 1


def _amplitudes(tones: np.ndarray, residual: _Residual) -> np.ndarray:
    """[tones, n]: each row's product with an antenna's samples is that tone's amplitude there."""
    projected = residual(tones).conj()
    gram = np.einsum("kn,ln->kl", projected, tones, dtype=np.complex128)
    # The loading keeps tones that can't be told apart, or that R hides, from growing without bound.
    inverse = np.linalg.inv(gram + _FLOOR * residual.rank * np.eye(len(gram)))
    return np.einsum("kl,ln->kn", inverse.astype(np.complex64), projected)


def _less(samples: np.ndarray, tones: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
    for wave, amplitude in zip(tones, np.einsum("an,kn->ka", samples, amplitudes), strict=True):
        samples = samples - amplitude[:, None] * wave
    return samples


def _heard_in_the_quiet(quiet: np.ndarray) -> float | None:
    """The frequency of the periodogram's peak, unless noise would explain it."""
    spectrum = (np.abs(fft.fft(quiet, _OVERSAMPLING * quiet.shape[1])) ** 2).sum(axis=0)
    is_tone = spectrum.max() > _threshold(len(quiet)) * quiet.shape[1] * (_power(quiet) + _FLOOR)
    return float(np.argmax(spectrum) / len(spectrum)) if is_tone else None


def _refined(left: np.ndarray, rough: float, residual: _Residual) -> float | None:
    """The likeliest frequency within the quiet's resolution of `rough`, if R x, `left`, bears a tone out."""
    length, quiet = left.shape[1], residual.quiet
    size = fft.next_fast_len(_OVERSAMPLING * length)
    bins = round(rough * size) + np.arange(-size // (2 * quiet), size // (2 * quiet) + 1)
    ratio = (np.abs(fft.fft(left, size)[:, bins % size]) ** 2).sum(axis=0) / residual.passed(bins / size)
    if not ratio.max() > _threshold(len(left)) * (_power(left) * length / residual.rank + _FLOOR):
        return None
    best, step = bins[np.argmax(ratio)] / size, 1 / size
    for _ in range(2):  # A parabola fits the better, the closer its points.
        near = best + step * np.arange(-1, 2)
        probes = np.array([tone(-frequency, length) for frequency in near])
        ratio = (np.abs(np.einsum("an,fn->af", left, probes)) ** 2).sum(axis=0) / residual.passed(near)
        best, step = near[0] + step * peak_between(ratio), step / _OVERSAMPLING
    return float(best)


@cache
def _threshold(antennas: int) -> float:
    """For a power summed over the antennas, in units of the noise's."""
    return float(special.gammainccinv(antennas, _FALSE_TONES))


def _power(samples: np.ndarray) -> float:
    parts = np.ascontiguousarray(samples).view(np.float32)
    return float(np.einsum("an,an->", parts, parts)) / samples.size
