"""The transmitter's speed along the walk, from noisy and often false measurements of it.

A hidden Markov model: the log of the speed is a random walk on a grid, drawn back towards its usual value.
Each measurement is either that, plus Gaussian noise, or an outlier from anywhere on the grid.
"""

import numpy as np

GRID = np.linspace(-1, 1, 81)
VOLATILITIES = (0.01, 0.03)  # Standard deviations of one node's change. The likeliest is taken.
INLIERS = 0.25
MEMORY = 32  # Nodes over which the speed forgets its value.


def log_speeds(measured: np.ndarray, odds: np.ndarray, noise: float) -> np.ndarray:
    """[n] from `measured` [options, n], NaN where there is none. `odds` [options] say which is right."""
    density = np.exp(-(((measured[..., None] - GRID) / noise) ** 2) / 2) / (np.sqrt(2 * np.pi) * noise)
    emission = (1 - INLIERS) / np.ptp(GRID) + INLIERS * np.einsum(
        "o,ong->ng", odds / odds.sum(), np.nan_to_num(density)
    )
    posterior, _ = max((_smoothed(emission, each) for each in VOLATILITIES), key=lambda found: found[1])
    return posterior @ GRID


def _smoothed(emission: np.ndarray, volatility: float) -> tuple[np.ndarray, float]:
    """The forward-backward algorithm: each node's posterior [n, grid], and the log-likelihood of all."""
    pull = 1 - 1 / MEMORY
    transition = np.exp(-(((GRID - pull * GRID[:, None]) / volatility) ** 2) / 2) + 1e-30
    transition /= transition.sum(axis=1, keepdims=True)
    posterior, belief, likelihood = np.empty_like(emission), np.ones(len(GRID)), 0.0
    for node, seen in enumerate(emission):
        belief = (belief @ transition) * seen
        likelihood += np.log(belief.sum())
        posterior[node] = belief = belief / belief.sum()
    belief = np.ones(len(GRID))
    for node in range(len(emission) - 1, 0, -1):
        belief = transition @ (belief * emission[node])
        belief /= belief.sum()
        posterior[node - 1] *= belief
    return posterior / posterior.sum(axis=1, keepdims=True), likelihood
