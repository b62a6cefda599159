from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from relaychart.chart import Chart
from relaychart.chart.following import Follower
from relaychart.chart.metrics import score
from relaychart.errors import UserError
from support import indoors
from support.chart import fitted, square


def errors(fix, pos):
    return np.linalg.norm(fix.points - pos, axis=1)


@pytest.mark.parametrize("tracked", [False, True])
def test_the_radius_holds_the_truth_nine_times_in_ten_and_grows_with_the_error(tracked):
    later = indoors.indoors("lab")[3]
    fix = Chart.from_bytes(indoors.in_metres("lab").to_bytes()).estimate(
        later.csi, later.t if tracked else None
    )
    error, large = errors(fix, later.pos), fix.radius > np.median(fix.radius)
    assert 0.8 < np.mean(error < fix.radius) < 0.98
    assert np.nanmean(error[large]) > 1.2 * np.nanmean(error[~large])


def test_tracking_cuts_the_error_by_a_fifth_and_the_report_foresees_it():
    chart, later = indoors.fitted("lab"), indoors.indoors("lab")[3]
    alone, tracked = (
        score(chart.estimate(later.csi, t).points, later.pos)["error_m"] for t in (None, later.t)
    )
    chance = np.linalg.norm(later.pos - later.pos.mean(axis=0), axis=1).mean()
    assert tracked < 0.8 * alone
    assert chart.report.quality == pytest.approx(1 - alone / chance, abs=0.12)


@given(st.lists(st.integers(0, 120), max_size=4), st.integers(1, 119))
def test_tracking_is_causal_and_the_same_in_any_chunks(cuts, end):
    csi, t, _ = (each[:120] for each in square(1))
    whole, follower = fitted().estimate(csi, t), Follower(track=True)
    follower.use(fitted())
    pieces = [
        follower.follow(csi[rows], t[rows], [0] * len(rows), False)
        for rows in np.split(np.arange(120), sorted(cuts))
    ]
    assert np.vstack([each.points for each in pieces]) == pytest.approx(whole.points, abs=1e-2, nan_ok=True)
    assert fitted().estimate(csi[:end], t[:end]).radius == pytest.approx(whole.radius[:end], rel=1e-2)


def test_transmitters_share_a_chart_and_are_tracked_apart():
    csi, t, _ = square()
    half, rows = len(t) // 2, np.arange(len(t)).reshape(2, -1).T.ravel()
    names, times = np.where(rows < half, "robot", "phone"), t[rows % half]
    chart = Chart.fit(csi[rows], times, transmitters=names)
    together = chart.estimate(square(1)[0][rows], times, transmitters=names)
    assert score(together.points, square(1)[2][rows])["error_m"] < 2
    alone = chart.estimate(square(1)[0][:half], t[:half])
    assert together.points[::2] == pytest.approx(alone.points, abs=1e-2, nan_ok=True)


def test_new_ground_gets_no_point_and_known_ground_keeps_its_own():
    (csi, t, pos), (later, later_t, later_pos) = square(), square(1)
    chart, gap = Chart.fit(csi[:1000], t[:1000]), KDTree(pos[:1000]).query(later_pos)[0]
    for fix in (chart.estimate(later), chart.estimate(later, later_t)):
        lost = np.isnan(fix.points[:, 0])
        assert lost[gap > 10].mean() > 0.95 and lost[:1000].mean() < 0.005
        assert (np.isinf(fix.radius) == lost).all() and np.isfinite(fix.match).all()
    assert np.isfinite(chart.encode(later)).all()


@pytest.mark.parametrize(("lost", "dearer"), [("antenna", 1.2), ("access point", 1.7)])
def test_what_is_missing_costs_a_little_accuracy_and_widens_the_radius(lost, dearer):
    chart, (site, _, _, later), rng = (
        indoors.fitted("office"),
        indoors.indoors("office"),
        np.random.default_rng(0),
    )
    parts = np.arange(16) if lost == "antenna" else site.groups
    gone = (parts == rng.integers(parts.max() + 1, size=(len(later.t), 1)))[:, :, None]
    whole, blank, zero = (
        chart.estimate(np.where(mask, fill, later.csi))
        for mask, fill in [(False, 0), (gone, np.nan), (gone, 0)]
    )
    assert np.isnan(blank.points[:, 0]).mean() < 0.005 and blank.radius == pytest.approx(zero.radius)
    assert score(blank.points, later.pos)["error_m"] < dearer * score(whole.points, later.pos)["error_m"]
    assert np.median(blank.radius) > np.median(whole.radius)


def test_a_recording_whose_access_points_miss_packets_still_charts():
    site, _, walk, later = indoors.indoors("office")
    missed = (np.random.default_rng(0).random((len(walk.t), 4)) < 0.2)[:, site.groups, None]
    chart = indoors.fit("office", lambda csi: np.where(missed, np.nan, csi))
    whole, holed = (
        score(each.encode(later.csi), later.pos)["error_m"] for each in (indoors.fitted("office"), chart)
    )
    assert holed < 1.35 * whole and chart.report.unusable_rows == missed.all(axis=1).sum()


def test_a_version_1_chart_has_no_radius_and_says_why_it_cannot_track():
    samples = Path(__file__).with_name("samples")
    chart, csi = Chart.load(samples / "version1.chart"), np.load(samples / "version1_points.npz")["csi"]
    fix = chart.estimate(csi)
    assert np.isnan(fix.radius).all() and (fix.points == chart.encode(csi)).all()
    with pytest.raises(UserError, match="fit it again"):
        chart.estimate(csi, np.arange(len(csi)))


def test_no_rows_give_no_points():
    fix = fitted().estimate(square()[0][:0], np.zeros(0))
    assert (fix.points.shape, fix.radius.shape) == ((0, 2), (0,))
