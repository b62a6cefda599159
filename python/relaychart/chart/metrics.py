"""Scores of a chart against true positions."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial.distance import pdist, squareform

from relaychart.errors import UserError

NEIGHBOUR_SHARE = 0.05
MIN_SCORED = 3
MAX_RANKED_POINTS = 4000  # Ranking is quadratic, so longer inputs are subsampled.


def neighbour_ranks(points: np.ndarray) -> np.ndarray:
    """[n, n]: entry (i, j) is 1 if j is the nearest point to i, 2 if the second nearest; 0 for i itself."""
    distance = squareform(pdist(points))
    np.fill_diagonal(distance, -1.0)
    ranks = np.empty(distance.shape, np.int32)
    np.put_along_axis(ranks, distance.argsort(axis=1), np.arange(len(points), dtype=np.int32)[None], axis=1)
    return ranks


def trustworthiness(chart_ranks: np.ndarray, true_ranks: np.ndarray, k: int) -> float:
    """TW(K): 1 if each point's K nearest on the chart are its K nearest on the ground, 0.5 by chance."""
    n = len(chart_ranks)
    intrusion = (true_ranks[chart_ranks <= k] - k).clip(min=0).sum(dtype=np.int64)
    return float(1 - 2 * intrusion / (n * k * (2 * n - 3 * k - 1)))


def continuity(chart_ranks: np.ndarray, true_ranks: np.ndarray, k: int) -> float:
    """CT(K): 1 if each point's K nearest on the ground stay its K nearest on the chart."""
    return trustworthiness(true_ranks, chart_ranks, k)


def kruskal_stress(points: np.ndarray, positions: np.ndarray) -> float:
    """Relative error of all pairwise distances after the best scaling: 0 is perfect, 1 is worst."""
    charted, true = pdist(points), pdist(positions)
    scale = np.linalg.lstsq(charted[:, None], true, rcond=None)[0]
    return float(np.linalg.norm(true - scale * charted) / np.linalg.norm(true))


def affine_map(source: np.ndarray, target: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The affine map that brings `source` [n, dims] closest to `target`, by least squares."""
    centre, origin = source.mean(axis=0), target.mean(axis=0)
    matrix = np.linalg.lstsq(source - centre, target - origin, rcond=None)[0]
    return lambda points: (points - centre) @ matrix + origin


def affine_fit(points: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`points` [n, dims] under the affine map that brings them closest to `positions`."""
    return affine_map(points, positions)(points)


def score(points: np.ndarray, positions: np.ndarray) -> dict[str, float]:
    """`tw` and `ct` at K = 5 %, `stress`, and `error_m`, the mean distance after an affine fit.

    Row i of `points` [n, dims] belongs to row i of `positions` [n, 2 or 3], in metres. Rows with a NaN in
    either are left out.
    """
    points, positions = _comparable(points, positions)
    error = np.linalg.norm(affine_fit(points, positions) - positions, axis=1).mean()
    (tw,), (ct,) = neighbourhood_curves(points, positions, [NEIGHBOUR_SHARE])
    stress = kruskal_stress(*_sample(points, positions))
    return {"tw": tw, "ct": ct, "stress": stress, "error_m": float(error)}


def neighbourhood_curves(
    points: np.ndarray, positions: np.ndarray, shares: Sequence[float]
) -> tuple[list[float], list[float]]:
    """TW and CT at each K in `shares`, given as a share of the points."""
    charted, true = (neighbour_ranks(each) for each in _sample(*_comparable(points, positions)))
    sizes = [max(1, int(share * len(true))) for share in shares]
    return [trustworthiness(charted, true, k) for k in sizes], [continuity(charted, true, k) for k in sizes]


def _comparable(points: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    points, positions = np.asarray(points, float), np.asarray(positions, float)
    if points.ndim != 2 or positions.ndim != 2 or len(points) != len(positions):
        raise UserError(f"points {points.shape} and positions {positions.shape} must match row for row")
    both = np.isfinite(points).all(axis=1) & np.isfinite(positions).all(axis=1)
    if both.sum() < MIN_SCORED or not np.ptp(positions[both], axis=0).any():
        raise UserError(f"a score needs {MIN_SCORED} rows with a point and a position, not all in one place")
    return points[both], positions[both]


def _sample(points: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Ties are ranked by row, so unshuffled rows would give a collapsed chart credit for their time order.
    rows = np.random.default_rng(0).permutation(len(points))[:MAX_RANKED_POINTS]
    return points[rows], positions[rows]
