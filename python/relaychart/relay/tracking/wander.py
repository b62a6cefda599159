"""Gains that wander about their carriers, as under phase noise or fading.

    x[n] = Σ g[n] c[n] s[n] + w[n],  with c the source's carrier, and g nearly constant within a window

EM again: the M step is least squares for g in a window around each block of symbols.
"""

import numpy as np
from scipy.ndimage import convolve1d

from relaychart.dsp.phasors import turns_of
from relaychart.relay import gaussian
from relaychart.relay.gaussian import MIN_NOISE_SHARE, Expected, energy
from relaychart.relay.tracking.samples import Samples

BLOCK = 32  # Symbols that share one estimate.
# In blocks. It averages nearly 400 symbols, so the noise of two gains costs 0.02 dB.
WINDOW = np.hanning(19)[1:-1].astype(np.float32)
SHORT_WINDOW = np.ones(2, np.float32)
_JUMP_LAG = (len(SHORT_WINDOW) + 1) * BLOCK  # One block lies between two stretches, for the jump itself.
# Of the constellation's symmetry. A jump of a half looks the same either way, and so can one of a quarter in
# both of two equal sources, which then swap places.
SAFE_JUMP = 1 / 6
TESTED = 4 * BLOCK  # Symbols in each stretch that `wanders` compares.
SIGNIFICANCE = 6.0  # Standard deviations.


def followed(
    samples: Samples, carriers: np.ndarray, gains: np.ndarray, noise: float, steps: int
) -> tuple[np.ndarray, float]:
    """Gains [sources, n] with their `carriers` [sources, n] included, and the noise, after EM from these."""
    for _ in range(steps):
        expected = _expectation(samples, gains, noise)
        gains = _local_gains(samples.x, carriers, expected, WINDOW) * carriers
        noise = _residual_power(samples.x, gains, expected).mean(dtype=float)
    return gains, float(noise)


def _windowed_least_squares(
    matched: np.ndarray, own: np.ndarray, shared: np.ndarray, window: np.ndarray
) -> np.ndarray:
    """Gains [sources, blocks], from each block's sums over u = c s of u* x, of |u|², and of uA* uB."""
    matched, own, shared = (convolve1d(sums, window, mode="constant") for sums in (matched, own, shared))
    determinant = own[0] * own[1] * (1 + MIN_NOISE_SHARE) - energy(shared)
    return (own[::-1] * matched - np.array([shared, shared.conj()]) * matched[::-1]) / determinant


def wanders(x: np.ndarray, gains: np.ndarray, expected: Expected) -> bool:
    """A score test of two sources' `gains`: whether stretches of the burst each ask for another gain.

    A symbol's pull on a gain g is E[(g s)* (x - Σ g s)]. If g is right, the pulls are independent with mean
    zero, so |Σ pull|² / Σ |pull|² has a mean and a variance of about 1, whatever the noise is like.
    """
    overlap = gains[0].conj() * gains[1] * expected.product
    pulls = (gains * expected.symbols).conj() * x - energy(gains) * expected.energies
    pulls -= np.array([overlap, overlap.conj()])
    pulls /= energy(x).mean()
    scores = energy(_sums(pulls, TESTED)) / (_sums(energy(pulls), TESTED) + TESTED * MIN_NOISE_SHARE)
    return bool(scores.sum() > scores.size + SIGNIFICANCE * np.sqrt(scores.size))


def jump_at(samples: Samples, gains: np.ndarray, carriers: np.ndarray, noise: float) -> int | None:
    """The first symbol at which a phase jumps, and `gains` that were `followed` may have slipped.

    The window hides a jump, so this compares short stretches on either side of each block. A clipper also
    pulls a turning point to and fro, so the jump must last, and show in the window at half its size.
    """
    safe = SAFE_JUMP / samples.constellation.symmetry
    jump, chance = _short_changes(samples, gains, carriers, noise)
    middle = np.arange(jump.shape[1]) + _JUMP_LAG // 2
    wander, reach = gains * carriers.conj(), len(WINDOW) * BLOCK // 2
    before = wander.take(middle - reach, axis=1, mode="clip")
    after = wander.take(middle + reach, axis=1, mode="clip")
    lasts = np.abs(turns_of(after * before.conj())) > safe / 2
    jumps = (lasts & (jump > np.maximum(safe, SIGNIFICANCE * chance))).any(axis=0)
    return int(jumps.argmax()) if jumps.any() else None


def _short_changes(
    samples: Samples, gains: np.ndarray, carriers: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """[sources, n - lag] the turns between short stretches `_JUMP_LAG` apart, and their standard error."""
    expected, lag = _expectation(samples, gains, noise), _JUMP_LAG
    local = _local_gains(samples.x, carriers, expected, SHORT_WINDOW)
    change = np.abs(turns_of(local[:, lag:] * local[:, :-lag].conj()))
    # A stretch's phase has a variance of N / (2 |g|² symbols), with its own N, which a pulse raises.
    symbols, missed = SHORT_WINDOW.sum() * BLOCK, _residual_power(samples.x, local * carriers, expected)
    noises = convolve1d(_sums(missed, BLOCK), SHORT_WINDOW).repeat(BLOCK)[: len(missed)] / symbols
    variance = noises / (2 * energy(gains).mean(axis=1, keepdims=True) * symbols)
    return change, np.sqrt(variance[:, lag:] + variance[:, :-lag]) / (2 * np.pi)


def _expectation(samples: Samples, gains: np.ndarray, noise: float) -> Expected:
    joint = gaussian.log_likelihoods(samples.x, gains, noise, samples.constellation)
    return gaussian.expectation(joint, samples.pilots, samples.constellation)


def _local_gains(x: np.ndarray, carriers: np.ndarray, expected: Expected, window: np.ndarray) -> np.ndarray:
    """[sources, n] less their `carriers`."""
    terms = (
        (carriers * expected.symbols).conj() * x,
        expected.energies,
        carriers[0].conj() * carriers[-1] * expected.product,
    )
    matched, own, shared = (_sums(each, BLOCK) for each in terms)
    return _windowed_least_squares(matched, own, shared, window).repeat(BLOCK, axis=1)[:, : len(x)]


def _residual_power(x: np.ndarray, gains: np.ndarray, expected: Expected) -> np.ndarray:
    """[n] the expected |x - Σ g s|²."""
    power = energy(x) - 2 * (x.conj() * (gains * expected.symbols).sum(axis=0)).real
    power += (energy(gains) * expected.energies).sum(axis=0)
    power += 2 * (gains[0].conj() * gains[-1] * expected.product).real
    return np.maximum(power, MIN_NOISE_SHARE * energy(x).mean() + 1e-30)


def _sums(values: np.ndarray, size: int) -> np.ndarray:
    return np.add.reduceat(values, np.arange(0, values.shape[-1], size), axis=-1)
