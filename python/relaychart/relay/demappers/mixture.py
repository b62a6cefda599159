"""The strong classical rival: a Gaussian mixture with a free mean and covariance for each pair.

    p(x | pair k) = N(r; mean_k, covariance_k),  r = (x - point_k) / √N in the I/Q plane

It is fitted to each burst by EM. That absorbs any distortion that is linear near each point, such as a DC
offset or IQ imbalance, with no memory of earlier bursts. Where the points turn, it keeps only what doesn't
turn with them.

A Gaussian's log-density is linear in the monomials 1, u, v, u², uv and v² of r = u + jv, and its M step needs
only their posterior sums. So each step of EM is two tensor products.
"""

import numpy as np

from relaychart.relay.demappers.interface import Burst, Demapper
from relaychart.relay.probability import IMPOSSIBLE, normalised

MAX_STEPS = 30
TOLERANCE = 1e-4  # EM has converged when a step gains fewer nats a symbol than this.
# The linear model counts for so many symbols at each point, so that a clipped cluster can't collapse to
# a line. Of 2 to 100, this gave the fewest errors over the manual's impairments.
PRIOR_SYMBOLS = 32.0
SIGNIFICANCE = 6.0  # Standard deviations.
FLOOR = 6.0  # Nats: as if one symbol in 400 followed the linear model.
WORTHWHILE = 0.01  # Nats a symbol, as much as 0.04 dB less noise.
_CIRCULAR = np.array([1, 0, 0, 0.5, 0, 0.5])  # The monomials' means under the linear model.


class GaussianMixture(Demapper):
    coefficients: np.ndarray  # [pairs, 6] of the monomials
    most_fitted = 2**14  # Symbols. A longer burst is fitted on so many, evenly spread.
    nonlinear = 1.0  # From 0 to 1: how much of a shape of its own each cluster keeps.
    significant: bool  # Whether it explains the burst better than the linear model, by more than chance.
    flattery: float  # Nats a symbol by which it explains this burst better than it would another.

    def fit(self, burst: Burst) -> None:
        """EM from the linear model. Each pilot stays with the pair that sent it."""
        fitted = min(len(burst.x), self.most_fitted)
        chosen, (at, possible) = np.arange(fitted) * len(burst.x) // fitted, burst.labels
        monomials = _monomials(burst.at(chosen))
        log_prior = np.zeros((len(monomials), len(burst.x)), np.float32)
        log_prior[:, at] = np.where(possible, 0, IMPOSSIBLE)
        log_prior = log_prior.take(chosen, axis=1)
        self.coefficients, totals = self._maximised(np.zeros((len(monomials), 6))), []
        for _ in range(MAX_STEPS):
            posterior, log_evidence = normalised(_log_densities(self.coefficients, monomials) + log_prior, 0)
            totals.append(log_evidence.sum(dtype=float))
            if len(totals) > 1 and totals[-1] - totals[-2] < TOLERANCE * fitted:
                break
            self.coefficients = self._maximised(np.einsum("kmn,kn->km", monomials, posterior))
        # A mean has two numbers. The shared covariance has three, and so has each further one that is kept.
        free_numbers = 2 * len(monomials) + 3 + 3 * (len(monomials) - 1) * self.nonlinear
        # Each gains half a nat by chance, with a variance of a half. On new data it loses that.
        chance = free_numbers / 2
        needed = max(chance + SIGNIFICANCE * np.sqrt(chance), WORTHWHILE * fitted) + burst.slack * fitted
        self.significant = totals[-1] - totals[0] > needed
        self.flattery = 2 * chance / fitted

    def log_likelihoods(self, burst: Burst) -> np.ndarray:
        """On the scale of `Burst.gaussian_log_likelihoods`."""
        return _log_densities(self.coefficients, _monomials(burst))

    def _maximised(self, sums: np.ndarray) -> np.ndarray:
        """The M step: the coefficients of log(π p), from the posterior `sums` [pairs, 6] of the monomials."""
        counts, *moments = (sums + PRIOR_SYMBOLS * _CIRCULAR).T
        u, v, uu, uv, vv = moments / counts
        uu, uv, vv = self._covariances(np.array([uu - u * u, uv - u * v, vv - v * v]), counts)
        determinant = uu * vv - uv * uv
        a, b, c = np.array([vv, -uv, uu]) / determinant  # The inverse covariance is [[a, b], [b, c]].
        along_u, along_v = a * u + b * v, b * u + c * v
        constant = -(along_u * u + along_v * v + np.log(4 * determinant)) / 2
        return np.array([constant, along_u, along_v, -a / 2, -b, -c / 2], np.float32).T

    def _covariances(self, own: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """[3, pairs] the ones to use, given each cluster's own."""
        return own


class PooledMixture(GaussianMixture):
    """Draws the covariances towards their mean, as far as they differ only by chance (James and Stein).

    A linear distortion gives every cluster the same shape, and all the symbols measure that better.
    """

    most_fitted = 2**12

    def log_likelihoods(self, burst: Burst) -> np.ndarray:
        """A thin Gaussian on a curved cluster is too sure of its tails, so the linear model is a floor."""
        return np.maximum(super().log_likelihoods(burst), burst.gaussian_log_likelihoods - FLOOR)

    def _covariances(self, own: np.ndarray, counts: np.ndarray) -> np.ndarray:
        pooled = own @ counts / counts.sum()
        (uu, uv, vv), (du, duv, dv) = pooled, own - pooled[:, None]
        # The trace of (pooled⁻¹ difference)², times half the count, is χ² with 3 degrees of freedom a pair.
        determinant = uu * vv - uv * uv
        trace = (vv * du - 2 * uv * duv + uu * dv) / determinant
        traces = trace**2 - 2 * (du * dv - duv * duv) / determinant  # For 2 by 2, tr M² = (tr M)² - 2 det M.
        chance = 3 * (len(counts) - 1)
        self.nonlinear = 1 - chance / max(traces @ counts / 2, chance)
        return pooled[:, None] + self.nonlinear * (own - pooled[:, None])


def _monomials(burst: Burst) -> np.ndarray:
    """[pairs, 6, n]."""
    r = (burst.x - burst.points) * np.float32(burst.channel.noise**-0.5)
    monomials = np.empty((len(r), 6, len(burst.x)), np.float32)
    monomials[:, 0], monomials[:, 1], monomials[:, 2] = 1, r.real, r.imag
    np.multiply(monomials[:, 1:3], monomials[:, 1:2], out=monomials[:, 3:5])
    np.square(monomials[:, 2], out=monomials[:, 5])
    return monomials


def _log_densities(coefficients: np.ndarray, monomials: np.ndarray) -> np.ndarray:
    return np.einsum("km,kmn->kn", coefficients, monomials)  # Unlike BLAS, this wakes no second thread.
