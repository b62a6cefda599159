"""Two sources with a steady gain and CFO each, fitted to a whole burst by expectation-maximisation (EM).

    x[n] = Σ g exp(2πj f n) s[n] + w[n],  summed over the sources

The E step gives each symbol's posterior under the present fit, so that the payload acts as further pilots.
The M step is least squares for a gain α + β n on each source's carrier, and Im(β / α) / 2π corrects its f.
"""

from typing import NamedTuple

import numpy as np

from relaychart.relay import gaussian
from relaychart.relay.gaussian import MIN_NOISE_SHARE, Expected, energy
from relaychart.relay.model import Channel, carriers
from relaychart.relay.tracking.samples import Samples

MAX_STEPS = 20
# Two CFOs that aren't there gain this many nats once in 1,000 bursts. For any less, the gains stay constant.
CFO_EVIDENCE = 7.0
# EM stops with fewer nats than this still to come. Each fitted number is uncertain by half a nat, but
# a slow drift of a weak source hides behind the quick first steps, so this is a tenth of that.
TOLERANCE = 0.05
# A payload that isn't whitened would pull the rare pairs' points onto the common ones. So the pairs' shares
# are fitted too, if they differ from equal ones by this many nats a symbol, as with 35 % of ones.
UNEVEN = 0.05
RARE = 0.25  # Of an equal share.


class Carriers(NamedTuple):
    """One or more trial fits."""

    gains: np.ndarray  # complex [trials, 2] at time 0
    cfo: np.ndarray  # [trials, 2] cycles a symbol
    noise: np.ndarray  # [trials]
    shares: np.ndarray  # float32 [trials, pairs, 1] how often each pair is sent

    def trials(self, which: np.ndarray | slice) -> "Carriers":
        return Carriers(*(each[which] for each in self))

    def gains_at(self, time: np.ndarray) -> np.ndarray:
        """complex64 [trials, 2, n], or [trials, 2, 1] with no CFO."""
        gains = self.gains.astype(np.complex64)[..., None]
        return gains * carriers(self.cfo, time) if self.cfo.any() else gains


class Fit(NamedTuple):
    """Carriers, and the E step under them."""

    carriers: Carriers
    gains: np.ndarray  # [trials, 2, n or 1]
    expected: Expected
    log_likelihood: np.ndarray  # [trials] of all the samples

    @classmethod
    def of(cls, fit: Carriers, samples: Samples) -> "Fit":
        gains = fit.gains_at(samples.time)
        joint = gaussian.log_likelihoods(samples.x, gains, fit.noise, samples.constellation)
        joint += np.log(fit.shares)
        expected = gaussian.expectation(joint, samples.pilots, samples.constellation)
        total = expected.log_evidence.sum(axis=-1, dtype=float) - len(samples.x) * np.log(fit.noise)
        return cls(fit, gains, expected, total)

    @property
    def channel(self) -> Channel:
        """Of the first trial."""
        return Channel.of(self.gains[0], self.carriers.noise[0])


def refined(start: Carriers, samples: Samples, steps: int = MAX_STEPS) -> Fit:
    """EM from `start`."""
    fit, last_gain = Fit.of(start, samples), 0.0
    for _ in range(steps):  # The shares settle first, before they can mislead the gains.
        shares = _shares(fit.expected.posterior)
        if np.abs(shares - fit.carriers.shares).max() * len(samples.x) < 1:
            break
        fit = Fit.of(fit.carriers._replace(shares=shares), samples)
    for _ in range(steps):
        before, fit = fit, Fit.of(_maximised(fit, samples), samples)
        gain = (fit.log_likelihood - before.log_likelihood).max()
        # EM's gains shrink by a steady ratio, which says how much is still to come (Aitken).
        if gain < TOLERANCE / 2 or gain**2 < TOLERANCE * (last_gain - gain):
            break
        last_gain = gain
    return fit


def _maximised(fit: Fit, samples: Samples) -> Carriers:
    """The M step: each source's gain becomes its present phasor times α + β t, with t from -1 to 1."""
    old, x, time = fit.carriers, samples.x, samples.time
    middle, half = (time[-1] + time[0]) / 2, (time[-1] - time[0]) / 2
    t = ((time - middle) / half).astype(np.float32)
    level = np.sqrt(energy(x).mean(dtype=float))  # α, β and the noise are in units of this.
    normal, right = _normal_equations(fit, x / np.float32(level), t)
    unknowns = right.shape[1]
    solved = np.linalg.solve(normal + MIN_NOISE_SHARE * np.eye(unknowns), right)
    alpha, beta = solved[:, ::2, 0], solved[:, 1::2, 0]

    unexplained = len(x) - (solved.conj() * right).real.sum(axis=(1, 2))
    noise = np.maximum(unexplained / max(len(x) - unknowns, 1), MIN_NOISE_SHARE)

    # Im(β / α), drawn to zero for a source that is lost in the noise and has no phase to follow.
    slope = (beta * alpha.conj()).imag / (energy(alpha) + noise[:, None] / len(x))
    faster = np.arctan(slope) / (2 * np.pi * half)
    # The slopes gain |α slope|² Σ |s|² t² / N nats. Constant gains stay so unless that beats chance.
    slope_weights = normal.diagonal(axis1=1, axis2=2)[:, 1::2].real
    evidence = (energy(alpha) * slope**2 * slope_weights / noise[:, None]).sum()
    if not old.cfo.any() and evidence < CFO_EVIDENCE:
        faster[:] = 0

    # α holds at the middle of the burst, and `Carriers` has the gains at time 0.
    gains = level * alpha * np.exp(1j * (np.angle(old.gains) - 2 * np.pi * faster * middle))
    return Carriers(gains, old.cfo + faster, noise * level**2, _shares(fit.expected.posterior))


def _normal_equations(fit: Fit, x: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix [trials, 4, 4] and right side [trials, 4, 1] for the unknowns αA, βA, αB and βB."""
    size, expected = np.abs(fit.carriers.gains)[..., None], fit.expected
    phasors = np.where(size > 0, fit.gains, 1) / np.where(size > 0, size, 1).astype(np.float32)
    # Each entry is a sum over the burst, weighted by 1, t or t².
    powers = np.array([np.ones_like(t), t, t * t]).T
    matched = ((phasors * expected.symbols).conj() * x) @ powers[:, :2]
    own = expected.energies @ powers
    shared = (phasors[:, 0].conj() * phasors[:, 1] * expected.product) @ powers
    sums = np.array([[own[:, 0], shared], [shared.conj(), own[:, 1]]], complex)
    # Two sources meet in a 2 by 2 block, where α with α takes t⁰, α with β takes t¹, and β with β t².
    blocks = sums[..., [[0, 1], [1, 2]]]  # [source, source, trial, term, term]
    return blocks.transpose(2, 0, 3, 1, 4).reshape(-1, 4, 4), matched.reshape(-1, 4, 1)


def _shares(posterior: np.ndarray) -> np.ndarray:
    """Equal ones, unless the counts differ by `UNEVEN` and by more than chance, which is half a nat each."""
    counts, (_, pairs, total) = posterior.sum(axis=-1, keepdims=True), posterior.shape
    shares = (counts + 1) / (total + pairs)
    uneven = (counts * np.log(shares * pairs)).sum(axis=1, keepdims=True) > UNEVEN * total + pairs
    # A very rare pair is more likely the tail of its neighbour's noise.
    shares[shares < RARE / pairs] = 1 / (total + pairs)
    return np.where(uneven, shares / shares.sum(axis=1, keepdims=True), np.float32(1 / pairs))
