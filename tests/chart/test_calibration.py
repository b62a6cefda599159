import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relaychart.chart import Chart
from relaychart.chart.calibration import load_phases, measure_phases, save_phases
from relaychart.chart.phase_finding import find_phases, geometric_phases
from relaychart.errors import UserError
from relaychart.sim.walk import load_walk, measure
from support import indoors
from support.chart import fitted, retuned, square


def standing_at(place, seed):
    return measure(load_walk()[np.full(30, place)], 2, 4, jitter_ns=50, rng=np.random.default_rng(seed))


def test_a_marked_spot_restores_a_chart_and_the_mismatch_is_reported_until_then(tmp_path):
    chart, yesterday = fitted(), square(1)[0]
    today, _ = retuned(yesterday)
    save_phases(tmp_path / "c", measure_phases(retuned(standing_at(900, 1))[0], standing_at(900, 2)))
    points, match = chart.calibrated(load_phases(tmp_path / "c")).locate(today)
    assert np.linalg.norm(points - chart.encode(yesterday), axis=1).mean() < 0.2
    assert chart.mismatch(match) is None and "calibrating" in chart.mismatch(chart.locate(today)[1])


def test_a_splitter_gives_the_phases():
    signal = np.exp(2j * np.pi * np.random.default_rng(1).random(16))
    csi, phases = retuned(np.tile(signal, (20, 8, 1)))
    assert np.exp(1j * measure_phases(csi)) == pytest.approx(np.exp(1j * (phases - phases[0])), abs=1e-4)


def test_a_moving_transmitter_or_another_array_is_refused():
    with pytest.raises(UserError, match="moved"):
        measure_phases(square()[0], standing_at(0, 0))
    with pytest.raises(UserError, match="each of 8 antennas"):
        fitted().calibrated(np.zeros(4))


@given(st.integers(0, 1000))
@settings(max_examples=5)
def test_a_walk_over_known_ground_gives_the_phases(seed):
    today, phases = retuned(square(1)[0], seed)
    assert "retuned" in fitted().mismatch(np.ones(1), today)
    assert np.abs(np.angle(np.exp(1j * (find_phases(fitted(), today) - phases + phases[0])))).max() < 0.1


def test_a_retune_of_two_antennas_is_found_and_sparse_rows_raise_no_alarm():
    (csi, t, _), later = square(0, 24, 1, 2), square(12, 24, 1, 2)[0]
    chart = Chart.fit(csi, t)
    assert chart.mismatch(chart.locate(later)[1], later) is None
    (csi, t, _), later = square(0, 3, 1, 2), square(1, 3, 1, 2)[0]
    chart = Chart.fit(csi, t)
    for phase in (-2.5, -1, 0.6, 1.5, 3):
        assert chart.retuned(later * np.exp([[0], [1j * phase]])) == pytest.approx([0, phase], abs=0.1)
    assert chart.retuned(later) is None and chart.retuned(np.repeat(later[:1], 200, axis=0)) is None


def test_a_geometry_needs_no_calibration_and_gives_one():
    _, geometry, _, later = indoors.indoors("office")
    today, phases = retuned(later.csi)
    chart = indoors.fit("office", lambda csi: retuned(csi)[0], geometry=geometry)
    assert np.linalg.norm(chart.encode(today) - later.pos, axis=1).mean() < 2.2
    missed = np.exp(1j * (geometric_phases(chart) - phases)).reshape(4, 4)
    assert np.abs(np.angle(missed[:, 1:] * missed[:, :-1].conj())).mean() < 0.35  # between neighbours


def test_a_transmitter_that_stands_still_shows_no_phases():
    with pytest.raises(UserError, match="marked spot"):
        find_phases(fitted(), standing_at(900, 1))
