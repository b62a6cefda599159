"""Every instruction set of this machine against one float64 reference."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaychart.chart.encoder.dictionary import Dictionary, instruction_sets
from relaychart.errors import UserError

TOLERANCE = 1e-5  # of |atom| |query|
every_isa = pytest.mark.parametrize("isa", instruction_sets())


def unit_rows(rng, rows, length):
    x = rng.normal(size=(rows, length)) + 1j * rng.normal(size=(rows, length))
    return (x / np.linalg.norm(x, axis=1, keepdims=True)).astype(np.complex64)


def check(atoms, queries, k, isa, threads=1):
    index, score = Dictionary(atoms, isa).top_k(queries, k, threads)
    atoms, queries = atoms.astype(complex), queries.astype(complex)
    exact = np.abs(queries @ atoms.conj().T)
    best = -np.sort(-exact, axis=1)[:, :k]
    allowed = TOLERANCE * np.linalg.norm(queries, axis=1)[:, None] * np.linalg.norm(atoms, axis=1).max()
    assert index.shape == score.shape == best.shape
    assert (np.abs(score - best) <= allowed).all()
    assert (np.abs(np.take_along_axis(exact, index, 1) - best) <= allowed).all()
    assert (np.diff(score, axis=1) <= 0).all()
    assert (np.diff(np.sort(index, axis=1), axis=1) > 0).all()


@every_isa
@pytest.mark.parametrize(
    ("count", "length", "rows", "k"),
    [
        (1, 1, 1, 1),
        (3, 7, 2, 5),
        (17, 33, 49, 17),
        (100, 1024, 100, 5),
        (1001, 127, 53, 32),
        (700, 16, 5, 200),
        (65, 32768, 7, 5),
        (3, 2**20, 2, 2),
        (10, 8, 0, 3),
    ],
)
def test_shapes(isa, count, length, rows, k):
    rng = np.random.default_rng(count)
    check(unit_rows(rng, count, length), unit_rows(rng, rows, length), k, isa)


@every_isa
@given(
    count=st.integers(1, 150),
    length=st.integers(1, 90),
    rows=st.integers(1, 60),
    k=st.integers(1, 40),
    spread=st.sampled_from([0, 1e-6, 1e-3, 0.1, 10]),
    exponent=st.integers(-15, 15),
)
def test_clustered_atoms_of_any_scale(isa, count, length, rows, k, spread, exponent):
    rng = np.random.default_rng(0)
    centre = unit_rows(rng, 1, length)
    atoms = (centre + spread * unit_rows(rng, count, length)) * 10.0**exponent
    queries = (centre + spread * unit_rows(rng, rows, length)) * 10.0 ** rng.uniform(-9, 9, (rows, 1))
    check(atoms.astype(np.complex64), queries.astype(np.complex64), k, isa)


@every_isa
@pytest.mark.parametrize("length", [64, 40_000, 300_000])
def test_full_scale_values_do_not_overflow(isa, length):
    atoms = np.full((3, length), 1 + 1j, np.complex64) * np.complex64([[0.5], [-1], [0.9j]])
    check(atoms, atoms, 2, isa)


@every_isa
def test_a_spike_that_rounds_the_rest_to_zero(isa):
    rng = np.random.default_rng(1)
    atoms, queries = unit_rows(rng, 200, 64), unit_rows(rng, 9, 64)
    atoms[:, 0], queries[:, 0] = 0, 1e5
    expected = np.argsort(-np.abs(queries @ atoms.conj().T), axis=1)[:, :3]
    assert (Dictionary(atoms, isa).top_k(queries, 3)[0] == expected).all()


@every_isa
def test_ties_go_to_the_lower_index(isa):
    atoms = np.tile(unit_rows(np.random.default_rng(2), 7, 50), (20, 1))
    assert Dictionary(atoms, isa).top_k(atoms[3:4], 4)[0].tolist() == [[3, 10, 17, 24]]


@every_isa
def test_zero_atoms_and_unusable_queries(isa):
    rng = np.random.default_rng(3)
    atoms, queries = unit_rows(rng, 5, 20), unit_rows(rng, 4, 20)
    atoms[[0, 2]] = 0
    queries[0, 19], queries[1, 0], queries[2] = np.nan, np.inf, 0
    index, score = Dictionary(atoms, isa).top_k(queries, 5)
    assert (index[:3] == np.arange(5)).all()
    assert np.isnan(score[:2]).all()
    assert not score[2].any()
    assert index[3, 3:].tolist() == [0, 2]
    check(atoms, queries[3:], 5, isa)


@every_isa
def test_threads_change_nothing(isa):
    rng = np.random.default_rng(4)
    dictionary, queries = Dictionary(unit_rows(rng, 500, 512), isa), unit_rows(rng, 301, 512)
    expected = dictionary.top_k(queries, 5)
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(lambda threads: dictionary.top_k(queries, 5, threads), [2, 3, 1000]):
            np.testing.assert_array_equal(result, expected)


def test_strided_input_and_later_changes_to_the_atoms():
    rng = np.random.default_rng(5)
    atoms = unit_rows(rng, 40, 60)
    check(atoms[::2, ::3], np.asfortranarray(atoms[:, :20]), 3, None)
    dictionary, query = Dictionary(atoms), atoms[7:8].copy()
    atoms[:] = 0
    assert dictionary.top_k(query, 1)[0] == 7


GOOD = np.ones((4, 8), np.complex64)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Dictionary(GOOD.astype(complex)), "complex128"),
        (lambda: Dictionary(GOOD[0]), "shape"),
        (lambda: Dictionary(GOOD[:0]), "not 0 of 8"),
        (lambda: Dictionary(GOOD * np.complex64([[1], [1], [np.nan], [1]])), "atom 2"),
        (lambda: Dictionary(np.broadcast_to(GOOD[0, 0], (2**20, 2**20))), "in all"),
        (lambda: Dictionary(GOOD, "mmx"), "mmx"),
        (lambda: Dictionary(GOOD).top_k(GOOD[:, :7], 1), "7 values"),
        (lambda: Dictionary(GOOD).top_k(GOOD.real, 1), "float32"),
        (lambda: Dictionary(GOOD).top_k(GOOD, 0), "at least 1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, cause):
    with pytest.raises(UserError, match=cause):
        call()
