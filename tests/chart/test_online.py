from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from relaychart.chart import Chart, memory
from relaychart.chart.metrics import score
from relaychart.chart.online import Learner
from support.chart import ANTENNAS, SUBCARRIERS, fitted, retuned, square


def learned(csi, t, cuts=(), update=False, **options):
    learner = Learner(ANTENNAS, SUBCARRIERS, **options)
    for rows in np.split(np.arange(len(t)), sorted(cuts)):
        learner.add(csi[rows], t[rows])
        if update:
            learner.update()
    learner.update()
    return learner


@settings(max_examples=5)
@given(st.lists(st.integers(0, 150), min_size=1, max_size=5))
def test_any_chunking_gives_the_same_chart(cuts):
    csi, t, _ = (each[:150] for each in square())
    assert learned(csi, t, cuts).chart.to_bytes() == learned(csi, t).chart.to_bytes()


def test_updates_hold_still_and_end_as_good_as_the_offline_fit():
    csi, t, pos = square()
    learner, before = Learner(ANTENNAS, SUBCARRIERS), None
    for rows in np.array_split(np.arange(len(t)), 4):
        learner.add(csi[rows], t[rows])
        points = learner.update().encode(csi[:400])
        assert before is None or np.linalg.norm(points - before, axis=1).mean() < 0.15 * points.std()
        before = points
    online, offline = (score(chart.encode(csi), pos) for chart in (learner.chart, fitted()))
    assert online["error_m"] < 1.2 * offline["error_m"] and online["tw"] > offline["tw"] - 0.01


def test_memory_is_bounded_and_the_first_places_are_kept(monkeypatch):
    monkeypatch.setattr(memory, "MAX_ROWS", 6000)
    csi, t, pos = square(0, 1)
    pacing = np.tile(np.r_[np.arange(5909, 5400, -1), np.arange(5400, 5909)], 20)
    chart = learned(np.r_[csi, square(1, 1)[0][pacing]], np.arange(len(t) + len(pacing)) / 7).chart
    assert len(chart.memory) <= 6000
    assert score(chart.encode(csi[:3000:3]), pos[:3000:3])["error_m"] < 3


def test_resuming_a_surveyed_chart_keeps_its_metres():
    csi, t, pos = square()
    known = np.where(np.arange(1000)[:, None] % 100 == 0, pos[:1000], np.nan)
    chart = learned(csi[1000:], t[1000:], resume=Chart.fit(csi[:1000], t[:1000], known=known)).chart
    assert (chart.report.units, chart.report.rows) == ("m", len(t))
    assert np.linalg.norm(chart.encode(csi) - pos, axis=1).mean() < 5


def test_resuming_after_a_retune_reports_it_unless_calibrated():
    csi, t, _ = (each[:100] for each in square(1))
    csi, phases = retuned(csi)
    for given_phases, reported in [(None, True), (phases, False)]:
        learner = Learner(ANTENNAS, SUBCARRIERS, resume=fitted(), phases=given_phases)
        learner.add(csi, t)
        assert bool(learner.mismatch) == reported


def test_a_version_1_chart_resumes_and_keeps_its_places():
    samples = Path(__file__).with_name("samples")
    old, csi = Chart.load(samples / "version1.chart"), np.load(samples / "version1_points.npz")["csi"]
    learner = Learner(*csi.shape[1:], resume=old)
    learner.add(csi, np.arange(len(csi)))
    new = learner.update()
    assert new.encoder.projection and len(new.memory) == len(old.encoder.atoms) + len(csi)
    assert np.linalg.norm(new.encode(csi) - old.encode(csi), axis=1).mean() < 0.3 * old.encoder.points.std()


def test_another_days_walk_leaves_surveyed_ground_as_it_was_and_adds_its_own():
    (csi, t, pos), (later, _, later_pos), today = square(), square(1), retuned(square(2)[0])[0]
    before = Chart.fit(csi[:1200], t[:1200], known=pos[:1200])
    after = Chart.fit(today, t, resume=before)
    was, now = (np.linalg.norm(chart.encode(later) - later_pos, axis=1) for chart in (before, after))
    assert not before.report.warnings and (after.report.rows, after.report.retunes) == (1200 + len(t), 1)
    assert now[:1200].mean() < 1.2 * was[:1200].mean() and now[1200:].mean() < was[1200:].mean() / 2


def test_an_unsurveyed_chart_resumes_in_its_own_frame():
    csi, t, _ = square(1)
    before, after = (
        chart.encode(csi) for chart in (fitted(), Chart.fit(csi[:400], t[:400], resume=fitted()))
    )
    assert np.linalg.norm(after - before, axis=1).mean() < 0.05 * before.std()
