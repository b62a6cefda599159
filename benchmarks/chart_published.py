"""Our reading of the strongest published label-free chart, as the rival of `chart_sites.py`.

Stephan, Euchner and ten Brink, arXiv:2308.09539: an angle-delay dissimilarity, fused with time; shortest
paths through the nearest neighbours; and a Siamese network that is trained to reproduce their lengths.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy import fft, sparse
from scipy.sparse.csgraph import shortest_path
from torch import nn

from relaychart.sim.site import Site

TAPS, EARLY_TAPS = 12, 2
GRAPH_ROWS, NEIGHBOURS = 6000, 20  # Shortest paths are cubic, so the walk is thinned.
UPDATES, BATCH, LEARNING_RATE = 1500, 256, 2e-3


def fit_published(
    csi: np.ndarray, t: np.ndarray, site: Site, seed: int
) -> Callable[[np.ndarray], np.ndarray]:
    """The function from CSI to points."""
    some = np.s_[:: -(-len(t) // GRAPH_ROWS)]
    taps = _taps(csi[some], site)
    lengths, features = torch.from_numpy(_geodesics(taps, t[some])), _features(taps)
    centre, spread = features.mean(axis=0), features.std()
    inputs = torch.from_numpy((features - centre) / spread)
    torch.manual_seed(seed)
    network = nn.Sequential(
        nn.Linear(inputs.shape[1], 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 2)
    )
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=UPDATES)
    for batch in torch.randint(len(inputs), (UPDATES, BATCH)):
        points, wanted = network(inputs[batch]), lengths[batch][:, batch]
        optimiser.zero_grad()
        ((torch.cdist(points, points) - wanted).square() / (wanted + 0.1)).mean().backward()
        optimiser.step()
        schedule.step()
    return lambda later: (
        network(torch.from_numpy((_features(_taps(later, site)) - centre) / spread)).detach().numpy()
    )


def _taps(csi: np.ndarray, site: Site) -> np.ndarray:
    """[n, arrays, taps, antennas] around each clock's strongest path."""
    csi = csi.reshape(len(csi), len(site.mounts), -1, site.subcarriers)
    profile = (np.abs(fft.ifft(csi, 8 * site.subcarriers)) ** 2).sum(
        (1, 2) if site.shared_clock else 2, keepdims=True
    )
    turns = (
        (profile.argmax(axis=3)[..., None] / 8 - EARLY_TAPS) * np.arange(site.subcarriers) / site.subcarriers
    )
    return fft.ifft(csi * np.exp(2j * np.pi * turns).astype(np.complex64))[..., :TAPS].swapaxes(2, 3)


def _geodesics(taps: np.ndarray, t: np.ndarray) -> np.ndarray:
    unit = taps / np.linalg.norm(taps, axis=3, keepdims=True)
    outer = np.ascontiguousarray((unit[..., None] * unit[..., None, :].conj()).reshape(len(t), -1)).view(
        np.float32
    )
    unlike = 1 - outer @ outer.T / (taps.shape[1] * TAPS)
    np.fill_diagonal(unlike, np.inf)
    unlike -= unlike.min()
    a_second = np.median(np.diagonal(unlike, 2) / (t[2:] - t[:-2]))
    fused = np.minimum(unlike, np.float32(a_second * np.abs(t[:, None] - t))) + np.float32(1e-4)
    near = np.argpartition(fused, NEIGHBOURS)[:, :NEIGHBOURS]
    edges = np.take_along_axis(fused, near, 1).ravel(), near.ravel(), np.arange(len(t) + 1) * NEIGHBOURS
    lengths = shortest_path(sparse.csr_matrix(edges, fused.shape), directed=False).astype(np.float32)
    return (lengths / lengths[np.isfinite(lengths)].mean()).clip(max=5)


def _features(taps: np.ndarray) -> np.ndarray:
    first, second = np.triu_indices(taps.shape[3])
    products = (taps[..., first] * taps[..., second].conj()).reshape(len(taps), -1)
    products = products / np.sqrt(np.abs(products) + np.float32(1e-20))
    return np.ascontiguousarray(products / np.linalg.norm(products, axis=1, keepdims=True)).view(np.float32)
