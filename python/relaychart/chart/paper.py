"""The charting paper's recipe: a random dictionary, an Isomap start, and time-window triplets.

From "Leveraging triplet loss and nonlinear dimensionality reduction for on-the-fly channel charting".
"""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from relaychart.chart.encoder.hybrid import K, phase_insensitive_distance, similarity
from relaychart.chart.trajectory.layout import classical_scaling, geodesics
from relaychart.chart.trajectory.track import Edges
from relaychart.chart.triplets import triplet_loss

ATOMS = 100
ISOMAP_NEIGHBOURS = 5
CLOSE_SECONDS = 100.0
FAR_SECONDS = 290.0
MARGIN = 1.0
EPOCHS = 30
# The paper leaves the optimiser open.
LEARNING_RATE = 1e-3
BATCH = 128


def isomap(distance: np.ndarray, dims: int) -> np.ndarray:
    """[n, dims] classical scaling of the shortest paths through each point's nearest by `distance` [n, n]."""
    n = len(distance)
    second = np.argsort(distance, axis=1)[:, : ISOMAP_NEIGHBOURS + 1]
    first = np.broadcast_to(np.arange(n)[:, None], second.shape)
    # A spanning tree adds just the shortest links between any pieces that the neighbours leave apart.
    piece = connected_components(csr_matrix((np.ones(first.size), (first.ravel(), second.ravel())), (n, n)))[
        1
    ]
    tree = minimum_spanning_tree(np.where(piece[:, None] == piece, 0, distance) + 1e-6).nonzero()
    bridge = piece[tree[0]] != piece[tree[1]]
    first, second = np.r_[first.ravel(), tree[0][bridge]], np.r_[second.ravel(), tree[1][bridge]]
    return classical_scaling(
        geodesics(n, [Edges(first, second, distance[first, second])], np.arange(n)), dims
    )


def smart_start(
    rows: np.ndarray, columns: list[slice], dims: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """D [atoms, values] drawn at random from unit `rows`, and Z [atoms, dims] from their Isomap."""
    atoms = rows[rng.choice(len(rows), min(ATOMS, len(rows)), replace=False)]
    points = isomap(phase_insensitive_distance(similarity(atoms, atoms, columns)), dims)
    return atoms, points.astype(np.float32)


def hybrid_encoder(
    h: torch.Tensor, atoms: torch.Tensor, points: torch.Tensor, columns: list[slice]
) -> torch.Tensor:
    """Algorithm 1 with gradients: z = Z HT_k(|D^H h|) / ||HT_k(|D^H h|)||_1, for `h` [n, values]."""
    modulus = torch.stack([(h[:, part].conj() @ atoms[:, part].T).abs() for part in columns]).sum(dim=0)
    kept, index = modulus.topk(min(K, len(atoms)))
    return torch.einsum("nk,nkd->nd", kept / kept.sum(dim=1, keepdim=True), points[index])


def time_window_triplets(t: np.ndarray, segment: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[n, 3] rows of anchor, close sample (within Tc) and far sample (from Tc to Tf), in random order.

    `t` ascends within each `segment`. Each row that has both kinds of sample is an anchor once.
    """
    t = np.cumsum(np.where(np.diff(segment, prepend=-1) == 0, np.diff(t, prepend=0), 2 * FAR_SECONDS))
    far_from, close_from = (np.searchsorted(t, t - window) for window in (FAR_SECONDS, CLOSE_SECONDS))
    far_to, close_to = (np.searchsorted(t, t + window, "right") for window in (FAR_SECONDS, CLOSE_SECONDS))
    anchor, closes = np.arange(len(t)), close_to - close_from
    fars = far_to - far_from - closes
    close = close_from + rng.integers(np.maximum(closes - 1, 1))
    far = far_from + rng.integers(np.maximum(fars, 1))
    triplets = np.c_[anchor, close + (close >= anchor), far + closes * (far >= close_from)]
    return rng.permutation(triplets[(closes > 1) & (fars > 0)])


def train(
    model: Callable[[torch.Tensor], torch.Tensor],
    parameters: Iterable[torch.Tensor],
    rows: np.ndarray,
    t: np.ndarray,
    segment: np.ndarray,
    rng: np.random.Generator,
) -> bool:
    """Minimise the triplet loss of `model` over `parameters`. False if the walk holds no triplet."""
    optimiser, h = torch.optim.Adam(parameters, LEARNING_RATE), torch.from_numpy(rows)
    for _ in range(EPOCHS):
        triplets = time_window_triplets(t, segment, rng)
        if not len(triplets):
            return False
        for batch in torch.from_numpy(triplets).split(BATCH):
            optimiser.zero_grad()
            with torch.enable_grad():
                anchor, close, far = model(h[batch.T.flatten()]).chunk(3)
                triplet_loss(anchor, close, far, MARGIN).mean().backward()
            optimiser.step()
    return True


def fit(
    rows: np.ndarray,
    t: np.ndarray,
    segment: np.ndarray,
    columns: list[slice],
    dims: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, bool]:
    """D and Z for unit `rows` [n, values], and whether there were triplets to train them on."""
    atoms, points = (torch.tensor(each, requires_grad=True) for each in smart_start(rows, columns, dims, rng))
    trained = train(
        lambda h: hybrid_encoder(h, atoms, points, columns), [atoms, points], rows, t, segment, rng
    )
    return atoms.detach().numpy(), points.detach().numpy(), trained
