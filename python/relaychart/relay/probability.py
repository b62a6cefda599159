"""Probabilities as their logarithms, in float32. These are several times faster than scipy's."""

import numpy as np

IMPOSSIBLE = np.float32(-1e30)  # A log-probability that, unlike -inf, can be subtracted from itself.
NEGLIGIBLE = -30.0  # Smaller terms are below float32's precision, and their denormals are slow.


def normalised(terms: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """exp(terms) scaled to sum to 1 along `axis`, and the log of what they summed to."""
    shares, total, peak = _shifted(terms, axis)
    shares /= total
    return shares, (np.log(total) + peak).squeeze(axis)


def log_sum_exp(terms: np.ndarray, axis: int) -> np.ndarray:
    _, total, peak = _shifted(terms, axis)
    return (np.log(total) + peak).squeeze(axis)


def softplus(x: np.ndarray) -> np.ndarray:
    """log(1 + exp(x))."""
    return np.maximum(x, 0) + np.log(1 + np.exp(np.maximum(-np.abs(x), NEGLIGIBLE)))


def _shifted(terms: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    peak = terms.max(axis, keepdims=True)
    shares = terms - peak
    np.exp(np.maximum(shares, NEGLIGIBLE, out=shares), out=shares)
    return shares, shares.sum(axis, keepdims=True), peak
