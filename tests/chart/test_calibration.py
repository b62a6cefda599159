import numpy as np
import pytest

from relaychart.chart.calibration import load_phases, measure_phases, save_phases
from relaychart.errors import UserError
from relaychart.sim.walk import load_walk, measure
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
