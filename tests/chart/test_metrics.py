import numpy as np
import pytest
from sklearn.manifold import trustworthiness

from relaychart.chart.metrics import score
from relaychart.errors import UserError

POSITIONS = np.random.default_rng(0).uniform(0, 100, (400, 2))


def test_trustworthiness_and_continuity_agree_with_scikit_learn():
    points = POSITIONS + np.random.default_rng(1).normal(0, 10, POSITIONS.shape)
    scores = score(points, POSITIONS)
    assert scores["tw"] == pytest.approx(trustworthiness(POSITIONS, points, n_neighbors=20))
    assert scores["ct"] == pytest.approx(trustworthiness(points, POSITIONS, n_neighbors=20))


def test_stress_forgives_a_similarity_and_error_any_affine_map():
    turned = score(3 * POSITIONS @ [[0.6, 0.8], [0.8, -0.6]] + 7, POSITIONS)
    assert turned == pytest.approx({"tw": 1, "ct": 1, "stress": 0, "error_m": 0}, abs=1e-9)
    squashed = score(POSITIONS * [1, 0.2], POSITIONS)
    assert squashed["stress"] > 0.2 and squashed["error_m"] < 1e-9


def test_a_collapsed_chart_of_an_ordered_walk_scores_at_chance():
    line = np.c_[np.arange(400.0), np.zeros(400)]
    assert score(np.zeros((400, 2)), line)["tw"] < 0.6


def test_rows_without_a_point_are_left_out_and_wrong_shapes_refused():
    points = POSITIONS.copy()
    points[::7] = np.nan
    assert score(points, POSITIONS)["tw"] == 1
    with pytest.raises(UserError, match="row for row"):
        score(points[1:], POSITIONS)
