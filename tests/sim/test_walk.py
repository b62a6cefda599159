import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaychart.errors import UserError
from relaychart.sim.walk import Walk, load_walk, measure

WALK = load_walk()[:30]


def test_one_ray_gives_the_textbook_phases():
    ray = [np.full((2, 1), value) for value in (1 + 0j, 100e-9, np.pi / 3, np.pi / 6)]
    (csi, _) = measure(Walk(np.arange(2.0), np.zeros((2, 2)), *ray), 2, 3, 4, 4e6, np.inf)
    row, column, subcarrier = np.indices((2, 3, 4)).reshape(3, 6, 4)
    expected = np.exp(1j * np.pi * (row / 2 + column * np.sqrt(3) / 4 - 0.2 * subcarrier))
    np.testing.assert_allclose(csi / csi[0, 0], expected, atol=1e-5)


def test_every_row_has_the_snr_asked_for():
    clean, noisy = (measure(WALK, snr_db=snr, rng=np.random.default_rng(0)) for snr in (np.inf, 10))
    ratio = np.linalg.norm(clean, axis=(1, 2)) / np.linalg.norm(noisy - clean, axis=(1, 2))
    np.testing.assert_allclose(20 * np.log10(ratio), 10, atol=0.6)


@given(cut=st.integers(0, 30))
def test_pieces_measure_as_the_whole(cut):
    rng = np.random.default_rng(0)
    pieces = [measure(part, 1, 2, 4, jitter_ns=9, rng=rng) for part in (WALK[:cut], WALK[cut:])]
    whole = measure(WALK, 1, 2, 4, jitter_ns=9, rng=np.random.default_rng(0))
    np.testing.assert_allclose(np.concatenate(pieces), whole, rtol=1e-5)


def test_an_endless_walk_turns_round_and_its_clock_runs_on():
    endless = WALK[:3].there_and_back(np.arange(7))
    np.testing.assert_array_equal(endless.pos, WALK.pos[[0, 1, 2, 1, 0, 1, 2]])
    np.testing.assert_allclose(endless.t, np.arange(7) / 7)


def test_mistakes_are_named(tmp_path):
    np.savez(tmp_path / "a.npz", t=WALK.t)
    with pytest.raises(UserError, match="lacks pos"):
        load_walk(tmp_path / "a.npz")
    with pytest.raises(UserError, match="or square"):
        load_walk("avenue")
    with pytest.raises(UserError, match="must be positive"):
        measure(WALK, rows=0)
