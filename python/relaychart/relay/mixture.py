"""The strong classical rival: a Gaussian mixture with a free mean and covariance for each point.

    p(x | point k) = N(x; mean_k, covariance_k),  x in the I/Q plane

It is fitted to each burst by EM. That absorbs any distortion that is linear near each point, such as a DC
offset or IQ imbalance, with no memory of earlier bursts.
"""

from typing import NamedTuple

import numpy as np

from relaychart.relay.model import Channel

MAX_STEPS = 30
TOLERANCE = 1e-4  # EM has converged when a step gains fewer nats a symbol than this.
# The linear model counts for so many symbols at each point, so that a clipped cloud can't collapse to a line.
# Of 2 to 100, this gave the fewest errors over the manual's impairments.
PRIOR_SYMBOLS = 32.0


class Mixture(NamedTuple):
    """For the points +equal, +unequal, -equal and -unequal."""

    means: np.ndarray  # [4, 2]
    covariances: np.ndarray  # [4, 2, 2]

    @classmethod
    def of(cls, channel: Channel) -> "Mixture":
        points = np.array(channel.points, complex)
        return cls(_plane(np.r_[points, -points]), np.tile(np.eye(2) * channel.noise / 2, (4, 1, 1)))

    def log_likelihoods(self, x: np.ndarray) -> np.ndarray:
        """[4, n] of the complex symbols `x` [n], less a constant."""
        residuals = _plane(x) - self.means[:, None]
        distances = ((residuals @ np.linalg.inv(self.covariances)) * residuals).sum(axis=2)
        return -(distances + np.log(np.linalg.det(self.covariances))[:, None]) / 2

    def llr(self, x: np.ndarray) -> np.ndarray:
        equal, unequal = np.logaddexp(*self.log_likelihoods(x).reshape(2, 2, -1))
        return (unequal - equal).astype(np.float32)


def fit_mixture(
    pilots: np.ndarray, bits_a: np.ndarray, bits_b: np.ndarray, payload: np.ndarray, channel: Channel
) -> Mixture:
    """EM from the linear `channel`. Each pilot stays with the point that sent it."""
    x = np.r_[pilots, payload]
    plane, prior = _plane(x), Mixture.of(channel)
    possible = np.c_[
        2 * bits_a + (bits_a ^ bits_b) == np.arange(4)[:, None], np.ones((4, len(payload)), bool)
    ]
    mixture, before = prior, -np.inf
    for _ in range(MAX_STEPS):
        joint = np.where(possible, mixture.log_likelihoods(x), -np.inf)
        evidence = np.logaddexp.reduce(joint, axis=0)
        if evidence.mean() - before < TOLERANCE:
            break
        before, posterior = evidence.mean(), np.exp(joint - evidence)
        counts = posterior.sum(axis=1)[:, None] + PRIOR_SYMBOLS
        means = (posterior @ plane + PRIOR_SYMBOLS * prior.means) / counts
        residuals = plane - means[:, None]
        scatter = (posterior[:, :, None] * residuals).swapaxes(1, 2) @ residuals
        mixture = Mixture(means, (scatter + PRIOR_SYMBOLS * prior.covariances) / counts[:, :, None])
    return mixture


def _plane(x: np.ndarray) -> np.ndarray:
    return np.column_stack([x.real, x.imag]).astype(float)
