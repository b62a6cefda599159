"""The channel of one slot, from whatever is known of its symbols so far.

    x[n] = Σ over senders of g[n] · (h ∗ s)[n] + w[n]

The gain g moves, with the carrier frequency offset (CFO), phase noise and fading. The taps h, of unit energy,
hold the echoes and any timing error, and stay as they are for the slot.

Each symbol has a mean and a variance: a pilot is certain, a data symbol unknown at first, and then as sure as
the decoder is. With the means in place of the symbols, what the model leaves unexplained has the power

    noise + interference[n] + Σ over senders of |g[n]|² · (|h|² ∗ variance)[n]

so one least-squares fit, weighted by the inverse of that, serves every round of decoding.
"""

from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np
from scipy import fft

from relaychart.dsp.peaks import tone_offset
from relaychart.dsp.phasors import tone
from relaychart.link.phy.slot import Slot
from relaychart.relay.constellation import Constellation
from relaychart.relay.gaussian import MIN_NOISE_SHARE, energy

ECHO_SPAN = 8  # symbols on each side of the strongest path
_ONE_TAP = np.ones(1, np.complex64)
_MAX_CFO_ERROR = 0.003  # cycles a symbol: ten standard deviations of a preamble's estimate at 0 dB
_SPANS = 2.0 ** np.arange(-1, 6)  # blocks, of the windows over which a gain may be averaged
_PRESENT = 16.0  # times the noise in one bin of the periodogram, which noise alone reaches once in 1e7
_TAP_SIGNIFICANCE = 4.0  # times its variance: a tap that isn't there gets through once in 55, and is small
_NEGLIGIBLE_ECHOES = 0.02  # of the noise: they cost under 0.1 dB, and aren't worth an equaliser
_INTERFERENCE_SIGMAS = 5.0
_NOISE_PASSES = 3  # Each has sharper weights than the last, and leaves out more of the blocks that were hit.
_MOST_ABSORBED = 0.5  # of the noise by the gains: the correction grows without bound towards 1


@dataclass
class Signal:
    """What is known of one sender: its symbols and its channel."""

    mean: np.ndarray  # complex64 [n]
    variance: np.ndarray  # float32 [n]
    cfo: float  # cycles a symbol
    gain: np.ndarray  # complex64 [n]
    taps: np.ndarray  # complex64, centred: one of them, or 2 ECHO_SPAN + 1
    freedom: float = 0.0  # degrees of it that the gain has

    @property
    def power(self) -> float:
        return float(energy(self.gain).mean()) + 1e-30

    @property
    def has_echoes(self) -> bool:
        return len(self.taps) > 1

    def expected(self) -> np.ndarray:
        return self.gain * _filtered(self.mean, self.taps)

    def uncertainty(self) -> np.ndarray:
        return energy(self.gain) * _filtered(self.variance, energy(self.taps))


class SlotChannel:
    """Starts from the preambles and pilots of `x` [slot.length], and from a guess at each sender's CFO.

    `signals` leaves out a sender that isn't there.
    """

    def __init__(self, x: np.ndarray, slot: Slot, cfos: dict[str, float]) -> None:
        self.x, self._slot, self._block = x, slot, slot.mode.layout.block
        unknown = np.zeros(len(x), np.float32)
        unknown[slot.data] = 1
        self.signals = {
            name: Signal(slot.known(name), unknown.copy(), cfo + slot.spin(name), np.zeros_like(x), _ONE_TAP)
            for name, cfo in cfos.items()
        }
        self.residual = x
        # Until there are gains, all that arrives counts as noise.
        block_power = self._sums(energy(x)) / self._block
        self.noise = float(np.median(block_power)) + 1e-30
        self.interference = np.zeros(len(block_power), np.float32)  # for each block, beyond the noise
        self._weights = (1 / (block_power + np.float32(MIN_NOISE_SHARE * self.noise))).repeat(self._block)
        self.signals = {name: each for name, each in self.signals.items() if self._is_present(each)}
        if self.signals:
            self._fit()
        for _ in range(self._further_passes()):
            self.update()

    def believe(self, sender: str, llr: np.ndarray) -> None:
        """Take a decoder's extrinsic LLRs of the bits, which owe nothing to their own symbol's noise."""
        signal, data = self.signals[sender], self._slot.data
        signal.mean[data], signal.variance[data] = soft_symbols(llr, self._slot.mode.constellation)

    def update(self) -> None:
        """Fit each sender's channel in turn to what the others leave of x, and then the noise."""
        self._weigh()
        self._fit()

    def follow_gains(self) -> None:
        """As `update`, for beliefs that hold their own symbol's noise.

        They would take some of it for signal, so the noise and the mean powers stay as they are.
        """
        powers = [signal.power for signal in self.signals.values()]
        self._weigh()
        self._fit_signals()
        for signal, power in zip(self.signals.values(), powers, strict=True):
            signal.gain *= np.float32((power / signal.power) ** 0.5)

    def noise_at_symbols(self, floor: float) -> np.ndarray:
        """[n] `floor`, plus the interference."""
        return (self.interference + np.float32(floor)).repeat(self._block)

    def snrs(self, sender: str) -> np.ndarray:
        """The sender's SNR in each block, with all its taps' energy."""
        power = energy(self.signals[sender].gain[self._block // 2 :: self._block])
        return power / (self.noise + self.interference)

    def _further_passes(self) -> int:
        """That the first fit needs before anything is demapped."""
        # A pass leaves an eighth of the taps' error, as a preamble is eight times as long as they are.
        if any(signal.has_echoes for signal in self.signals.values()):
            return 2
        # The first fit had neither the other sender's gain nor the interference to weigh by.
        return 1 if len(self.signals) == 2 or self.interference.any() else 0

    def _fit(self) -> None:
        self._fit_signals()
        self._fit_noise()

    def _fit_signals(self) -> None:
        expected = {name: signal.expected() for name, signal in self.signals.items()}
        self.residual = self.x - sum(expected.values())
        for name, signal in self.signals.items():
            own = self.residual + expected[name]
            self._fit_gain(signal, own)
            self._fit_taps(signal, own - signal.expected())
            self.residual = own - signal.expected()

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, self._block).sum(axis=1)

    def _matched(self, signal: Signal, own: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each block the two sums whose ratio is its least-squares gain, and the carrier taken out."""
        carrier = tone(signal.cfo, len(own))
        sent = _filtered(signal.mean, signal.taps) * carrier
        return (
            self._sums(sent.conj() * own * self._weights),
            self._sums(energy(sent) * self._weights),
            carrier,
        )

    def _is_present(self, signal: Signal) -> bool:
        matched, weight, _ = self._matched(signal, self.x)
        return bool(energy(fft.fft(matched, 4 * len(matched))).max() > _PRESENT * weight.sum())

    def _fit_gain(self, signal: Signal, own: np.ndarray) -> None:
        matched, weight, carrier = self._matched(signal, own)
        turns_a_block = tone_offset(matched, _MAX_CFO_ERROR * self._block)
        left_over = tone(turns_a_block, len(matched))
        signal.cfo += turns_a_block / self._block
        by_block, signal.freedom = _smoothed(matched * left_over.conj(), weight)
        signal.gain = _interpolated(by_block * left_over, turns_a_block, self._block) * carrier

    def _fit_taps(self, signal: Signal, residual: np.ndarray) -> None:
        """The symbols are white, so the residual's correlation with them is the taps' error."""
        weighted = signal.gain.conj() * self._weights
        information = float(((weighted * signal.gain).real * energy(signal.mean)).sum()) + 1e-30
        error = np.correlate(np.pad(weighted * residual, ECHO_SPAN), signal.mean) / information
        taps = error + np.pad(signal.taps, ECHO_SPAN - len(signal.taps) // 2)
        taps *= np.maximum(1 - _TAP_SIGNIFICANCE / (information * energy(taps) + 1e-30), 0)
        echoes = energy(taps).sum() - energy(taps[ECHO_SPAN])
        if echoes * signal.power > _NEGLIGIBLE_ECHOES * self.noise:
            size = np.linalg.norm(taps)
            signal.taps, signal.gain = (taps / size).astype(np.complex64), signal.gain * np.float32(size)
        elif signal.has_echoes:
            signal.taps, signal.gain = _ONE_TAP, signal.gain * np.complex64(taps[ECHO_SPAN])

    def _uncertainty(self) -> np.ndarray:
        return reduce(np.add, (signal.uncertainty() for signal in self.signals.values()))

    def _weigh(self) -> None:
        self._weights = 1 / (self.noise_at_symbols(self.noise) + self._uncertainty())

    def _fit_noise(self) -> None:
        """The noise from the surest symbols, and as interference what a block misses by beyond all chance."""
        missed, uncertainty = energy(self.residual), self._uncertainty()
        floor = MIN_NOISE_SHARE * sum(signal.power for signal in self.signals.values())
        for _ in range(_NOISE_PASSES):
            self.noise = max(self._noise_of_sure_symbols(missed, uncertainty), floor)
            self.interference = self._interference_of_blocks(missed, uncertainty)

    def _noise_of_sure_symbols(self, missed: np.ndarray, uncertainty: np.ndarray) -> float:
        """The mean of what they miss by beyond their uncertainty, weighted by its inverse variance."""
        precision = np.square(self.noise / (self.noise_at_symbols(self.noise) + uncertainty))
        # An uncertainty is itself a guess, so it must not be larger than what is being measured.
        weights = precision * (uncertainty <= self.noise) * (self.interference == 0).repeat(self._block)
        weights = weights if weights.any() else precision
        count = float(weights.sum())
        left_in_residual = float((weights * (missed - uncertainty)).sum()) / count
        # The gains have absorbed some of the noise, and add as much to each data symbol. This correction is
        # Akaike's final prediction error.
        absorbed = min(sum(signal.freedom for signal in self.signals.values()) / count, _MOST_ABSORBED)
        found = left_in_residual * (1 + absorbed) / (1 - absorbed)
        # Chance alone can make that negative, but no estimate is surer than its standard error.
        return max(found, self.noise / count**0.5)

    def _interference_of_blocks(self, missed: np.ndarray, uncertainty: np.ndarray) -> np.ndarray:
        """A block's mean miss scatters by its expected value over √block. Far beyond that is interference."""
        expected = self._sums(uncertainty) / self._block + self.noise
        beyond = self._sums(missed) / self._block - expected
        return beyond * (beyond > _INTERFERENCE_SIGMAS * expected / self._block**0.5)


def soft_symbols(llr: np.ndarray, constellation: Constellation) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of each symbol, from independent LLRs [n * bits] of its bits.

    On each axis a Gray level is s₁ (4 - s₂ (2 - s₃)), or a shorter form of that, in the bits' signs s.
    From the innermost bracket outwards, a magnitude m becomes c - s m, and its square c² - 2 c s m + m².
    """
    axes = min(constellation.bits, 2)
    signs = np.tanh(llr.reshape(-1, constellation.bits // axes, axes).swapaxes(0, 1) * np.float32(-0.5))
    size, square = np.float32(1), np.float32(1)  # the means of the level's magnitude and of its square
    for depth, sign in enumerate(signs[:0:-1], start=1):
        centre = 2**depth
        size, square = centre - sign * size, centre**2 - 2 * centre * sign * size + square
    level, unit = signs[0] * size, np.float32(constellation.least_distance / 2)
    variance = sum((square - level * level).T) * unit**2
    return (level * unit).view(np.complex64 if axes == 2 else np.float32)[:, 0], np.maximum(variance, 0)


def _filtered(values: np.ndarray, taps: np.ndarray) -> np.ndarray:
    return values if len(taps) == 1 else np.convolve(values, taps, "same")


@lru_cache(maxsize=16)
def _window_spectra(size: int) -> np.ndarray:
    """[windows, 1, size]. Two-sided exponential windows are the best for a phase that walks at random."""
    distance = np.abs(fft.fftfreq(size, 1 / size))
    return fft.fft(np.exp(-distance / _SPANS[:, None, None])).real


def _smoothed(matched: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """Each block's gain, under the window that best predicts a block from the others (cross-validation).

    Also the degrees of freedom that this takes.
    """
    size = fft.next_fast_len(2 * len(matched))
    sums = fft.ifft(fft.fft(np.array([matched, weight], complex), size) * _window_spectra(size))
    least = 1e-9 * weight.max() + 1e-30  # above the FFT's rounding
    total, total_weight = sums[:, 0, : len(matched)], np.maximum(sums[:, 1, : len(matched)].real, least)
    predicted = (total - matched) / np.maximum(total_weight - weight, least)
    best = (weight * energy(predicted) - 2 * (predicted.conj() * matched).real).sum(axis=1).argmin()
    return total[best] / total_weight[best], float((weight / total_weight[best]).sum())


def _interpolated(by_block: np.ndarray, turns_a_block: float, block: int) -> np.ndarray:
    """complex64 [n] from the gains in the blocks' middles, which turn at a known rate."""
    turn = np.exp(2j * np.pi * turns_a_block)
    before = np.concatenate([by_block[:1], by_block[:-1] * turn])
    after = np.concatenate([by_block[1:] / turn, by_block[-1:]])
    place = (np.arange(block) + 0.5) / block - 0.5
    shares = np.array([np.maximum(-place, 0), 1 - np.abs(place), np.maximum(place, 0)]) * turn**place
    neighbours = np.array([before, by_block, after], np.complex64)
    return reduce(np.add, map(np.outer, neighbours, shares.astype(np.complex64))).ravel()
