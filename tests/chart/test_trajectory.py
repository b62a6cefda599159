import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaychart.chart.trajectory.odometer import log_speeds
from relaychart.chart.trajectory.solver import CAUCHY, Factor, Mix, minimise
from relaychart.chart.trajectory.survey import Similarity
from relaychart.chart.trajectory.track import Track

seeds = st.integers(0, 2**32)


@given(seeds)
def test_the_solver_finds_a_point_from_its_ranges_despite_an_outlier(seed):
    rng = np.random.default_rng(seed)
    beacons, point = 10 * np.exp(2j * np.pi * np.arange(8) / 8), rng.uniform(-3, 3, 2)
    ranges = np.abs(beacons - point @ [1, 1j]) + 50 * (np.arange(8) == rng.integers(8))

    def residual(points):
        return (np.abs(beacons - points @ [1, 1j]) - ranges)[:, None] / 0.1

    factor = Factor("ranges", residual, [Mix.of("points", np.zeros(8, int))], tails=CAUCHY)
    found = minimise([factor], {"points": np.zeros((1, 2)), "unused": np.ones((1, 1))}, 50)
    assert found["points"][0] == pytest.approx(point, abs=0.05) and found["unused"] == 1


@given(seeds, st.integers(8, 300), st.integers(1, 8))
def test_nodes_cover_the_rows_and_give_a_steady_walk_back_exactly(seed, rows, least_rows):
    t = np.random.default_rng(seed).uniform(0.5, 1.5, 2 * rows).cumsum() + 1e4 * (np.arange(2 * rows) >= rows)
    track = Track.of(t, np.zeros(len(t), int), least_rows, np.ones(len(t)))
    assert len(track.node_of_row) == len(t) and rows in track.bounds and len(track.gaps().first) == 1
    places = np.c_[t, -2 * t]
    assert track.at(np.arange(len(t))).value({"points": track.means(places)}) == pytest.approx(places)


@given(seeds, st.floats(0.01, 100), st.booleans())
def test_a_similarity_is_found_despite_a_wrong_point_and_can_be_undone(seed, scale, mirrored):
    rng = np.random.default_rng(seed)
    source = rng.normal(size=(20, 2))
    moved = scale * np.exp(7j * rng.random()) * (source @ [1, -1j if mirrored else 1j]) + 5e5
    target = np.c_[moved.real, moved.imag]
    frame = Similarity.robust_fit(source, target + 1e3 * scale * np.eye(20, 2)[:, :1])
    assert frame.apply(source) == pytest.approx(target, abs=0.01 * scale)
    assert frame.undo(frame.apply(source)) == pytest.approx(source, abs=1e-6)


def test_the_odometer_follows_a_slow_change_through_outliers_and_gaps():
    rng, truth = np.random.default_rng(0), 0.3 * np.sin(np.arange(600) / 20)
    measured = np.where(rng.random(600) < 0.5, truth + rng.normal(0, 0.05, 600), rng.uniform(-1, 1, 600))
    measured[300:310] = np.nan
    assert np.abs(log_speeds(measured[None], np.ones(1), 0.05) - truth).mean() < 0.04
