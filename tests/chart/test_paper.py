import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist, pdist
from sklearn.manifold import Isomap

from relaychart.chart import Chart, paper
from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.encoder import Encoder, phase_insensitive_distance, similarity
from relaychart.chart.metrics import score
from relaychart.chart.triplets import triplet_loss
from support.chart import ANTENNAS, SUBCARRIERS, square

CLEANUP = Cleanup.for_shape(ANTENNAS, SUBCARRIERS)


def test_distance_is_the_least_over_a_common_phase():
    rows = CLEANUP.apply(square()[0][[0, 5]]).rows
    least = np.linalg.norm(rows[0] - np.exp(1j * np.linspace(0, 7, 5000))[:, None] * rows[1], axis=1).min()
    distance = phase_insensitive_distance(similarity(rows, rows, CLEANUP.columns))
    assert distance[0, 1] == pytest.approx(least, abs=1e-4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("separation", [0, 50])
def test_isomap_agrees_with_scikit_learn_even_in_two_pieces(separation):
    points = np.random.default_rng(0).normal(size=(60, 3))
    points[30:] += separation
    theirs = Isomap(n_neighbors=5).fit_transform(points)
    assert pdist(paper.isomap(cdist(points, points), 2)) == pytest.approx(pdist(theirs), abs=1e-6)


def test_the_kernel_encodes_as_the_trained_network_does():
    rows = CLEANUP.apply(square()[0]).rows
    atoms, points = paper.smart_start(rows, CLEANUP.columns, 3, np.random.default_rng(0))
    expected = paper.hybrid_encoder(*map(torch.from_numpy, (rows, atoms, points)), CLEANUP.columns)
    assert Encoder(CLEANUP, atoms, points, None).locate(square()[0])[0] == pytest.approx(
        expected.numpy(), abs=1e-4
    )


def test_triplet_loss():
    anchor, close, far = torch.zeros(2, 2), torch.tensor([[3.0, 4], [1, 0]]), torch.tensor([[0, 2.0], [0, 9]])
    assert triplet_loss(anchor, close, far, 1).tolist() == [4, 0]


def test_triplets_keep_to_their_windows_and_segments():
    t, segment = np.tile(np.arange(500.0), 2), np.repeat([0, 1], 500)
    anchor, close, far = paper.time_window_triplets(t, segment, np.random.default_rng(0)).T
    assert sorted(anchor) == list(range(1000))
    assert (segment[anchor] == segment[close]).all() and (segment[anchor] == segment[far]).all()
    assert np.abs(t[anchor] - t[close]).min() == 1 and np.abs(t[anchor] - t[close]).max() == 100
    assert np.abs(t[anchor] - t[far]).min() == 101 and np.abs(t[anchor] - t[far]).max() == 290


def test_training_moves_both_matrices_and_lowers_the_loss():
    csi, t, pos = (each[::4] for each in square())
    rows = CLEANUP.apply(csi).rows
    start = Encoder(CLEANUP, *paper.smart_start(rows, CLEANUP.columns, 2, np.random.default_rng(0)), None)
    chart = Chart.from_bytes(Chart.fit(csi, t, recipe="paper").to_bytes())
    triplets = paper.time_window_triplets(t, np.zeros(len(t)), np.random.default_rng(1))
    before, after = (
        triplet_loss(*torch.tensor(each.locate(csi)[0][triplets.T]), 1).mean()
        for each in (start, chart.encoder)
    )
    assert after < 0.9 * before
    assert not np.allclose(start.atoms, chart.encoder.atoms) and not np.allclose(
        start.points, chart.encoder.points
    )
    assert score(chart.encode(csi), pos)["tw"] > 0.75


def test_a_walk_too_short_for_a_triplet_says_so():
    csi, t, _ = square()
    chart = Chart.fit(csi[:100], t[:100], recipe="paper", dims=3)
    assert "no triplets" in chart.report.warnings[-1] and chart.encode(csi[:5]).shape == (5, 3)
