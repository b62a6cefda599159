"""Trains the hybrid encoder's projection, atoms and points on the rows of a fitted trajectory.

    loss = |encoder(row) - its place| + TRIPLET_WEIGHT * max(0, d*(row, close) - d*(row, far) + MARGIN)

The first term reaches only the k atoms that a row already matches. The second reaches the rest: `close` is an
atom that lies where the row does, and `far` one that lies elsewhere and yet looks most like it.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from relaychart.chart.encoder.hybrid import CLOSEST, Projection, sharp_weights
from relaychart.chart.triplets import triplet_hinge
from relaychart.threads import one_torch_thread

K = 16
RADIUS = 10.0  # Steps of the trajectory, beyond which an atom isn't averaged with the best one.
FAR = 3.0  # Steps beyond which an atom is somewhere else.
TRIPLET_ATOMS = 3  # Close ones and far ones, for each row.
TRIPLET_WEIGHT, MARGIN = 5.0, 0.1
BATCH, EPOCHS, MAX_UPDATES = 256, 8, 300
LEARNING_RATES = {"matrix": 0.2, "offset": 0.01, "atoms": 0.05, "points": 0.05}
EXAMINED_AFTER = 2 / 3  # Of the updates. Until then some rows are held out, to show the error on new ones.


class Weights(NamedTuple):
    projection: Projection
    atoms: np.ndarray
    points: np.ndarray


class HybridNetwork(nn.Module):
    """`Encoder` with gradients. Parameters are in units of their own size, so the rates suit all data."""

    def __init__(self, projection: Projection, atoms: np.ndarray, points: np.ndarray) -> None:
        super().__init__()
        self.kind = projection.features
        self.matrix_unit, self.atom_unit = float(projection.matrix.std()) + 1e-30, atoms.shape[1] ** -0.5
        self.matrix = nn.Parameter(torch.tensor(projection.matrix / self.matrix_unit))
        # A complex offset would give the rows' common phase a meaning.
        self.offset = nn.Parameter(
            torch.tensor(projection.offset), requires_grad=bool(projection.offset.any())
        )
        self.atoms = nn.Parameter(torch.tensor(atoms / self.atom_unit))
        self.points = nn.Parameter(torch.tensor(points, dtype=torch.float32))

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Points [n, dims], and the products [n, atoms] whose moduli are the scores."""
        vectors = _unit(features @ self.matrix * self.matrix_unit + self.offset)
        products = vectors @ _unit(self.atoms).mH
        best = _size(products).topk(min(K, len(self.atoms))).indices
        near = self.points[best]
        weight = sharp_weights(_unlike(products, best), (near - near[:, :1]).detach() / RADIUS)
        return (weight[:, :, None] * near).sum(dim=1) / weight.sum(dim=1, keepdim=True), products

    def weights(self) -> Weights:
        trained = (self.matrix * self.matrix_unit, self.offset, _unit(self.atoms), self.points)
        matrix, offset, atoms, points = (each.detach().numpy().copy() for each in trained)
        return Weights(Projection(self.kind, matrix, offset), atoms, points)

    def triplet_term(self, products: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
        apart, count = torch.cdist(places, self.points.detach()), min(TRIPLET_ATOMS, len(self.atoms))
        close = apart.topk(count, largest=False).indices
        alike, far = (_size(products) * (apart > FAR)).topk(count)
        to_close, to_far = ((2 * _unlike(products, each)).sqrt() for each in (close, far))
        return (triplet_hinge(to_close[:, :, None], to_far[:, None], MARGIN) * (alike[:, None] > 0)).mean()


def warm_up() -> None:
    """The first optimiser takes over a second to load, which must not hold up a live radio."""
    torch.optim.Adam([torch.zeros(1, requires_grad=True)]).step()


@one_torch_thread()
def train(
    features: np.ndarray, places: np.ndarray, held_out: np.ndarray, start: Weights, rng: np.random.Generator
) -> tuple[Weights, Weights]:
    """Trained on `features` at `places` [rows, dims] in steps; first without the rows `held_out`."""
    network = HybridNetwork(*start)
    inputs, targets = torch.from_numpy(features), torch.tensor(places, dtype=torch.float32)
    optimiser = torch.optim.Adam(
        [{"params": [each], "lr": LEARNING_RATES[name]} for name, each in network.named_parameters()]
    )
    updates = min(EPOCHS * len(features) // BATCH, MAX_UPDATES)
    # A short warm-up, and then a straight line down to zero.
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda done: min((done + 1) / 30, 1 - done / max(updates, 1))
    )
    early, stages = int(EXAMINED_AFTER * updates), []
    for rows, count in ((np.flatnonzero(~held_out), early), (len(features), updates - early)):
        for batch in torch.from_numpy(rng.choice(rows, (count, BATCH))):
            with torch.enable_grad():
                found, products = network(inputs[batch])
                error = (found - targets[batch]).norm(dim=1).mean()
                optimiser.zero_grad()
                (error + TRIPLET_WEIGHT * network.triplet_term(products, targets[batch])).backward()
            optimiser.step()
            schedule.step()
        stages.append(network.weights())
    return stages[0], stages[1]


def _unit(vectors: torch.Tensor) -> torch.Tensor:
    return vectors / (torch.linalg.vector_norm(vectors, dim=1, keepdim=True) + 1e-12)


def _size(products: torch.Tensor) -> torch.Tensor:
    """The squared moduli, for ranking only."""
    products = products.detach()
    return products.real.square() + products.imag.square() if products.is_complex() else products.square()


def _unlike(products: torch.Tensor, atoms: torch.Tensor) -> torch.Tensor:
    """1 less the score of each row with its `atoms` [n, k]: half of d* squared."""
    return (1 - products.gather(1, atoms).abs()).clamp(min=CLOSEST)
