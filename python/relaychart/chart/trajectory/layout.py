"""Where the fit starts: points whose distances match the shortest paths through time and loop closures."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from relaychart.chart.trajectory.track import Edges, Track

PIVOTS = 150  # Nodes from which shortest paths are measured.
ROUNDS = 60


def geodesics(n: int, edges: list[Edges], sources: np.ndarray) -> np.ndarray:
    """[sources, n] shortest paths. Pieces that nothing joins are set as far apart as the longest path."""
    first, second, length = Edges.joined(edges)
    order = np.argsort(length)
    shortest = order[np.unique((first * n + second)[order], return_index=True)[1]]
    graph = sparse.csr_matrix((length[shortest] + 1e-12, (first[shortest], second[shortest])), (n, n))
    distance = shortest_path(graph, "D", directed=False, indices=sources)
    joined = np.isfinite(distance)
    return np.where(joined, distance, distance[joined].max() or 1.0)


def classical_scaling(distance: np.ndarray, dims: int) -> np.ndarray:
    """[n, dims] points whose inner products best match those that `distance` [n, n] implies."""
    squared = distance**2
    gram = -(squared - squared.mean(axis=0) - squared.mean(axis=1, keepdims=True) + squared.mean()) / 2
    value, vector = np.linalg.eigh(gram)
    points = (vector * np.sqrt(value.clip(min=0)))[:, ::-1][:, :dims]
    return np.pad(points, ((0, 0), (0, dims - points.shape[1])))


def layout(track: Track, closures: Edges, anchors: np.ndarray) -> np.ndarray:
    """[n, dims] in steps. Nodes stay at their `anchors` [n, dims], which are NaN for those that are free."""
    n, held = len(track), np.isfinite(anchors[:, 0])
    pivots = np.unique(np.linspace(0, n - 1, PIVOTS).astype(int))
    gaps = track.gaps()
    edges = [
        track.pairs(1),
        # An hour of silence is no hour's walk. The whole walk, were it random, would get sqrt(n) steps far.
        gaps._replace(length=gaps.length.clip(max=np.sqrt(n))),
        # On average two visits pass each other half a step from their nodes.
        closures._replace(length=closures.length + 0.5),
        _between(anchors, pivots[held[pivots]]),
    ]
    target = geodesics(n, edges, pivots).T
    weight = 1 / (target + target.mean() / 20 + 1e-12)  # Short paths are the straighter ones.
    if held.any():
        points = np.column_stack([np.interp(pivots, np.flatnonzero(held), axis) for axis in anchors[held].T])
    else:
        points = classical_scaling(target[pivots], anchors.shape[1])
    for _ in range(ROUNDS):
        points = np.where(
            held[pivots, None], anchors[pivots], _majorised(points, points, target[pivots], weight[pivots])
        )
    fixed, points = points, points[target.argmin(axis=1)]
    for _ in range(ROUNDS // 6):
        points = _majorised(points, fixed, target, weight**2)
    return np.where(held[:, None], anchors, points)


def _between(points: np.ndarray, nodes: np.ndarray) -> Edges:
    first, second = (nodes[each] for each in np.triu_indices(len(nodes), 1))
    return Edges(first, second, np.linalg.norm(points[second] - points[first], axis=1))


def _majorised(points: np.ndarray, others: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """One step of SMACOF, which lowers the weighted stress between `points` and `others`."""
    push = weight * target / cdist(points, others).clip(min=1e-9 * target.max() + 1e-30)
    push[target == 0] = 0
    return ((weight - push) @ others + push.sum(axis=1)[:, None] * points) / weight.sum(axis=1)[:, None]
