import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaychart.chart import Chart
from relaychart.chart.csi.antenna_phases import are_random, in_phase
from relaychart.chart.metrics import score
from relaychart.sim.csi_faults import antenna_delays, quarter_turns
from support.csi_files import random_csi
from support.indoors import indoors


@given(turns=st.lists(st.floats(0, 1), min_size=3, max_size=3), missing=st.integers(1, 4))
def test_a_row_in_phase_does_not_depend_on_its_antennas_turns(turns, missing):
    csi = random_csi((5, 4, 16)) * (np.arange(4) != missing)[:, None]
    turned = csi * np.exp(2j * np.pi * np.r_[0, turns])[:, None]
    np.testing.assert_allclose(in_phase(turned), in_phase(csi), atol=1e-4)


@pytest.mark.parametrize("name", ["office", "lab"])
def test_only_phases_that_are_new_in_most_rows_are_given_up(name):
    site, _, walk, _ = indoors(name)
    rng, csi = np.random.default_rng(0), walk.csi[:2000, site.groups == 0]
    delayed = antenna_delays(csi, rng, site.frequencies - site.frequencies.mean(), 5e-9)
    cases = [csi, delayed, quarter_turns(csi, rng, 0.1), random_csi(csi.shape), quarter_turns(csi, rng)]
    assert [are_random([each]) for each in cases] == [False] * 4 + [True]


def test_a_chart_survives_quarter_turns_and_claims_no_frame():
    (site, geometry, walk, later), rng = indoors("office"), np.random.default_rng(0)
    chart = Chart.fit(quarter_turns(walk.csi, rng), walk.t, groups=site.groups, geometry=geometry)
    assert chart.report.units == "s" and "geometry is not used" in str(chart.report)
    points = Chart.from_bytes(chart.to_bytes()).encode(quarter_turns(later.csi, rng))
    np.testing.assert_allclose(points, chart.encode(later.csi), atol=0.05)
    assert score(points, later.pos)["error_m"] < 2.5
