from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relaychart.chart import Chart, Geometry
from relaychart.chart.metrics import score
from relaychart.chart.trajectory.baselines import neighbouring_antennas
from relaychart.errors import UserError
from relaychart.sim.csi_faults import FAULTS
from relaychart.sim.walk import load_walk, measure
from support.chart import fitted, retuned, square


def held_out(chart):
    csi, _, pos = square(1)
    return score(chart.encode(csi), pos)


def test_the_default_recovers_the_map():
    scores, report = held_out(fitted()), fitted().report
    assert scores["tw"] > 0.99 and scores["ct"] > 0.99 and scores["error_m"] < 4
    assert (report.start, report.units, report.eras, report.warnings) == ("sightings", "s", 1, ())


@pytest.mark.parametrize("name", FAULTS)
def test_faults_of_real_csi_leave_a_good_chart(name, brief_training):
    csi, t, pos = FAULTS[name](*square(every=1, rows=8, columns=8), np.random.default_rng(0))
    train = np.random.default_rng(1).random(len(t)) < 0.7
    chart = Chart.fit(csi[train], t[train])
    scores = score(chart.encode(csi[~train]), pos[~train])
    assert min(scores["tw"], scores["ct"]) > 0.97 and scores["error_m"] < 12
    assert chart.report.timing_aligned == ("timing" in name)
    assert chart.report.dead_subcarriers == ((0, 8, 15) if name == "junk_subcarriers" else ())


def test_declared_groups_need_no_common_phase(brief_training):
    csi, t, pos = square()
    groups = np.arange(8) // 4
    csi = csi * np.exp(2j * np.pi * np.random.default_rng(0).random((len(t), 2, 1)))[:, groups]
    chart = Chart.fit(csi, t, groups=groups)
    assert score(chart.encode(csi), pos)["error_m"] < 5
    assert chart.encode(csi) == pytest.approx(chart.encode(square()[0]), abs=0.05)


def test_surveyed_rows_give_metres():
    csi, t, pos = square()
    known, origin = np.full(pos.shape, np.nan), np.array([6e5, 5e6])
    known[::100] = pos[::100] + origin
    chart = Chart.fit(csi, t, known=known)
    assert chart.report.units == "m"
    assert np.linalg.norm(chart.encode(square(1)[0]) - square(1)[2] - origin, axis=1).mean() < 3
    known[200:] = np.nan
    with pytest.raises(UserError, match="3 or more"):
        Chart.fit(csi, t, known=known)


def test_an_uneven_speed_is_measured():
    csi, t, pos = FAULTS["uneven_speed"](*square(every=1), None)
    assert score(Chart.fit(csi[::2], t[::2]).encode(csi[1::2]), pos[1::2])["error_m"] < 2.5


@pytest.mark.parametrize("order", [1, -1], ids=["ascending", "descending"])
def test_one_array_with_range_and_a_geometry_gives_metres(order):
    (csi, t, _), (later, _, pos), (row, column) = square(), square(1), np.divmod(np.arange(8), 4)
    facing, half_wave = np.radians(70), 3e8 / 3.5e9 / 2
    xyz = [8.5, 21, 27] + half_wave * np.c_[-np.sin(facing) * column, np.cos(facing) * column, row]
    geometry = Geometry(xyz, (3.5e9 + 1.25e6 * np.arange(-8, 8))[::order], [facing], 1.5)
    chart = Chart.fit(csi[:, :, ::order], t, geometry=geometry)
    assert np.linalg.norm(chart.encode(later[:, :, ::order]) - pos, axis=1).mean() < 2


@given(
    st.integers(8, 40),
    st.integers(1, 4),
    st.sampled_from([2, 3, 16]),
    st.sampled_from([1, 2, 5]),
    st.booleans(),
)
@settings(max_examples=20)
def test_any_small_input_gives_finite_points(rows, antennas, subcarriers, segments, grouped):
    csi, t = square()[0][:rows, :antennas, :subcarriers], square()[1][:rows]
    chart = Chart.fit(
        csi, t, segments=np.arange(rows) * segments // rows, groups=np.arange(antennas) % (1 + grouped)
    )
    assert np.isfinite(Chart.from_bytes(chart.to_bytes()).encode(csi)).all()


def test_three_dimensions():
    chart = Chart.fit(*square()[:2], dims=3)
    assert chart.dims == 3 and held_out(chart)["tw"] > 0.99


@pytest.mark.parametrize("spoil", ["shuffled times", "noise", "no movement"])
def test_a_chart_that_means_nothing_warns(spoil, brief_training):
    csi, t, _ = (each[:600] for each in square())
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(*csi.shape, 2)) @ [1, 1j]
    csi, t = {
        "shuffled times": (csi, rng.permutation(t)),
        "noise": (noise, t),
        "no movement": (noise / 10 + 1, t),
    }[spoil]
    report = Chart.fit(csi, t).report
    assert report.quality < 0.2 and report.warnings


def test_a_retune_halfway_is_undone_and_both_halves_lie_on_one_map(brief_training):
    csi, t, pos = square()
    later = retuned(csi)[0]
    chart = Chart.from_bytes(Chart.fit(np.r_[csi, later], np.r_[t, t + t[-1] + t[1]]).to_bytes())
    assert (chart.report.retunes, chart.report.eras, chart.report.warnings) == (1, 1, ())
    assert score(chart.encode(np.r_[csi, later]), np.r_[pos, pos])["error_m"] < 2


def test_a_change_that_no_phases_explain_is_reported_and_both_halves_are_charted(brief_training):
    csi, t, pos = square()
    later = csi[:, [3, 6, 0, 5, 2, 7, 4, 1]]
    chart = Chart.fit(np.r_[csi, later], np.r_[t, t + t[-1] + t[1]])
    assert chart.report.eras == 2 and "changed for good" in chart.report.warnings[-1]
    assert min(score(chart.encode(each), pos)["tw"] for each in (csi, later)) > 0.98


def test_a_walk_that_never_returns_has_no_shape_without_range_and_says_so(brief_training):
    walk, rng = (
        load_walk(Path(__file__).parents[2] / "benchmarks/walks/avenue.rays.npz")[::3],
        np.random.default_rng(0),
    )
    csi, t, _ = FAULTS["random_timing"](measure(walk, 2, 4, rng=rng), walk.t, walk.pos, rng)
    report = Chart.fit(csi, t).report
    assert report.quality < 0.6 and "shape can't be known" in report.warnings[0] and report.error is None


@pytest.mark.parametrize("rows, columns", [(1, 4), (8, 8), (8, 2)])
def test_neighbours_in_a_row_are_found_in_any_wiring(rows, columns):
    rng = np.random.default_rng(0)
    row, column = np.divmod(rng.permutation(rows * columns), columns)
    across, up = rng.uniform(-0.6, 0.6, (200, 1)), rng.uniform(-0.35, -0.1, (200, 1))
    first, second = neighbouring_antennas(
        np.exp(1j * np.pi * (across * column + up * row + rng.uniform(0, 2, len(row))))
    )
    assert len(first) == rows * (columns - 1)
    assert (row[first] == row[second]).all() and set(column[second] - column[first]) in ({1}, {-1})


def test_csi_timed_by_its_own_arrival_is_not_taken_to_hold_range(brief_training):
    walk = load_walk()
    strongest = np.take_along_axis(walk.delay, np.abs(walk.gain).argmax(axis=1)[:, None], axis=1)
    csi = measure(replace(walk, delay=walk.delay - strongest), rng=np.random.default_rng(0))
    chart = Chart.fit(csi[::2], walk.t[::2])
    scores = score(chart.encode(csi[1::4]), walk.pos[1::4])
    assert chart.report.start == "geodesics"
    assert min(scores["tw"], scores["ct"]) > 0.97
