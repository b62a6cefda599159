"""Evidence from the radio map: each node lies where the rest of the walk heard what it did.

    features(x) = m(x) + fading,  m a Gaussian process with a Matérn 3/2 kernel

With m fitted to all the other nodes, and linear near the node's present place x₀,

    ∇m(x₀) (x - x₀) = features - m(x₀) ± the fading.

This needs a layout that is nearly right. It then replaces the loop closures, which are biased: where the walk
has seldom been, the most alike visits are picked for their luck, and they pull that ground inwards.
"""

import numpy as np
from scipy.linalg import inv
from scipy.spatial.distance import cdist

from relaychart.chart.trajectory.closures import FURTHEST
from relaychart.chart.trajectory.solver import Factor, Mix, State

SMOOTH = FURTHEST / 2  # Steps over which the map stays alike.
WEIGHT = 0.3  # Each node is also part of its neighbours' map, so they are far from independent.
FURTHEST_MOVE = 2.0  # Steps over which it is linear.


def radio_map_factor(features: np.ndarray, state: State) -> Factor:
    """From the nodes' centred `features` [n, width]."""
    points, step = state["points"], np.exp(state["log_stride"].item())
    misfit, slope = _left_out_fit(features, points / step)
    information = slope @ slope.swapaxes(1, 2) + np.eye(points.shape[1]) / FURTHEST_MOVE**2
    target = points + step * np.linalg.solve(information, slope @ misfit[:, :, None])[:, :, 0]
    whitening = np.linalg.cholesky(information) / step
    return Factor(
        "radio map",
        lambda point: np.einsum("ni,nij->nj", point - target, whitening),
        [Mix.of("points", np.arange(len(points)))],
        WEIGHT,
    )


def smoothed(features: np.ndarray, points: np.ndarray) -> np.ndarray:
    """m [n, width] at the nodes' `points` [n, dims], in steps."""
    return features - _process(points)[0] @ features


def _process(points: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The inverse [n, n] of the features' covariance, and the kernel's slope [n, n] along each axis.

    The map and the fading are taken to be equally strong.
    """
    rate = np.float32(np.sqrt(3) / SMOOTH)
    points = (points - points.mean(axis=0)).astype(np.float32) * rate
    apart = cdist(points, points).clip(max=20).astype(np.float32)  # Further, float32 would turn subnormal.
    decay = np.exp(-apart)
    precision = inv((1 + apart) * decay + np.eye(len(points), dtype=np.float32), check_finite=False)
    return precision, [rate * (axis - axis[:, None]) * decay for axis in points.T]


def _left_out_fit(features: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Features less m [n, width], and ∇m [n, dims, width], both in units of the fading.

    Leaving one node out of a Gaussian process needs no new fit: its misfit is its weight over its precision.
    """
    precision, slopes = _process(points)
    weights = precision @ features
    misfit = weights / precision.diagonal()[:, None]
    whitening = _whitening(misfit)
    return misfit @ whitening, np.stack([slope @ weights for slope in slopes], axis=1) @ whitening


def _whitening(noise: np.ndarray) -> np.ndarray:
    """[width, width] which gives `noise` [n, width] unit covariance, in the directions where it has any."""
    power, directions = np.linalg.eigh(noise.T.astype(float) @ noise / len(noise))
    return directions / np.sqrt(power.clip(min=0) + 1e-3 * power.mean() + 1e-30)
