import numpy as np
import pytest

from relaychart.chart import Chart
from relaychart.errors import UserError
from support.chart import square

CSI, T, POS = square()
SPREAD = np.linspace(0, len(T) - 1, 20).astype(int)


def survey(rows):
    known = np.full(POS.shape, np.nan)
    known[rows] = POS[rows]
    return known


def later_error(chart):
    csi, _, pos = square(1)
    return np.linalg.norm(chart.encode(csi) - pos, axis=1).mean()


@pytest.mark.parametrize("typo", [0, 60, -100, 1e7])
def test_a_mistyped_point_is_left_out_and_no_other(typo):
    known = survey(SPREAD)
    known[SPREAD[7], 0] += typo
    chart = Chart.fit(CSI, T, known=known)
    assert chart.report.left_out == ((SPREAD[7],) if typo else ())
    assert later_error(chart) < 3


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_points_along_one_street_are_refused(recipe):
    rows = np.arange(560, 641, 20)
    assert np.linalg.svd(POS[rows] - POS[rows].mean(axis=0), compute_uv=False)[1] < 0.5
    with pytest.raises(UserError, match=r"along one line|too close together"):
        Chart.fit(CSI[::5], T[::5], known=survey(rows)[::5], recipe=recipe)


def test_degrees_are_not_taken_for_metres():
    with pytest.raises(UserError, match="longitude and latitude"):
        Chart.fit(CSI, T, known=survey(SPREAD) / 111e3 + [9.18, 48.78])
