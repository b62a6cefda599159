"""Detectors for a known channel. Each gives a float32 LLR of the XOR a symbol; positive means 1."""

import numpy as np

from relaychart.relay.model import Channel


def true_metric(x: np.ndarray, channel: Channel) -> np.ndarray:
    """The exact log-likelihood ratio in Gaussian noise. With the true channel, this is the genie."""
    equal, unequal = (_pair_log_likelihood(x, point, channel.noise, exact=True) for point in channel.points)
    return (unequal - equal).astype(np.float32, copy=False)


def distance_metric(x: np.ndarray, channel: Channel) -> np.ndarray:
    """The paper's approximation: only the nearest point of each class counts."""
    equal, unequal = (_pair_log_likelihood(x, point, channel.noise, exact=False) for point in channel.points)
    return (unequal - equal).astype(np.float32, copy=False)


def softplus(x: np.ndarray) -> np.ndarray:
    """log(1 + exp(x)), several times faster than numpy's logaddexp. The cap avoids slow denormals."""
    return np.maximum(x, 0) + np.log(1 + np.exp(-np.minimum(np.abs(x), 30)))


def _pair_log_likelihood(x: np.ndarray, point: np.ndarray, noise: float, exact: bool) -> np.ndarray:
    """log Σ exp(-|x ∓ point|² / noise), less the term in |x|² that both classes share."""
    along = np.abs((x * (point.conjugate() * (2 / noise))).real)
    nearest = along - abs(point) ** 2 / noise
    return nearest + softplus(-2 * along) if exact else nearest
