from dataclasses import replace

import numpy as np
import pytest

from relaychart.chart import Chart, Geometry
from relaychart.chart.encoder import training
from relaychart.chart.metrics import score
from relaychart.chart.online import Learner
from relaychart.errors import UserError
from support.indoors import fit, fitted, in_metres, indoors


def error(name, chart, change=np.asarray):
    later = indoors(name)[3]
    points = chart.encode(change(later.csi))
    if chart.report.units == "m":
        return np.linalg.norm(points - later.pos, axis=1).mean()
    return score(points, later.pos)["error_m"]


@pytest.mark.parametrize(("name", "metres"), [("factory", 0.45), ("office", 1.6), ("lab", 1.25)])
def test_groups_alone_give_the_room_and_show_whether_they_share_a_clock(name, metres):
    chart, site = fitted(name), indoors(name)[0]
    assert error(name, chart) < metres and not chart.report.warnings
    assert chart.encoder.cleanup.shared_clock == chart.encoder.cleanup.shared_gain == site.shared_clock
    assert ("phase steps" in chart.report.evidence) == site.shared_clock


def test_a_geometry_gives_metres_in_its_own_frame_and_is_saved():
    geometry, origin = indoors("factory")[1], np.array([5e5, 4e6])
    chart = fit("factory", geometry=Geometry(geometry.xyz + np.r_[origin, 0], geometry.frequencies))
    chart, later = Chart.from_bytes(chart.to_bytes()), indoors("factory")[3]
    assert np.linalg.norm(chart.encode(later.csi) - origin - later.pos, axis=1).mean() < 0.45
    np.testing.assert_array_equal(chart.geometry.frequencies, geometry.frequencies)


def test_twenty_surveyed_rows_give_metres():
    pos = indoors("lab")[2].pos
    known = np.where(np.arange(len(pos))[:, None] % (len(pos) // 20) == 0, pos, np.nan)
    assert error("lab", fit("lab", known=known)) < 1.25


def test_training_cuts_the_error_on_a_later_walk(monkeypatch):
    trained = error("factory", fitted("factory"))
    monkeypatch.setattr(training, "MAX_UPDATES", 0)
    assert trained < 0.85 * error("factory", fit("factory"))


@pytest.mark.parametrize(
    ("change", "metres"),
    [(lambda csi: np.fft.ifft(csi)[:, :, :12], 0.45), (lambda csi: csi[:, :, 16:17], 1.2), (np.abs, 1.2)],
    ids=["impulse responses", "one tone", "amplitudes"],
)
def test_other_kinds_of_measurement(change, metres):
    assert error("factory", fit("factory", change), change) < metres


def test_signal_strengths_alone():
    def strengths(csi):
        return np.linalg.norm(csi.reshape(len(csi), 4, -1), axis=2, keepdims=True)

    walk, later = indoors("factory")[2:]
    chart = Chart.fit(strengths(walk.csi), walk.t)
    chance = np.linalg.norm(later.pos - later.pos.mean(axis=0), axis=1).mean()
    assert "power" in chart.report.evidence and error("factory", chart, strengths) < 0.75 * chance


def test_a_stream_with_a_geometry_resumes_in_the_same_frame():
    site, geometry, walk, _ = indoors("lab")
    chart = None
    for rows in np.split(np.arange(len(walk.t)), 2):
        learner = Learner(4, 32, groups=site.groups, geometry=None if chart else geometry, resume=chart)
        learner.add(walk.csi[rows], walk.t[rows])
        chart = Chart.from_bytes(learner.update().to_bytes())
    assert chart.report.units == "m" and error("lab", chart) < 1.2 * error("lab", in_metres("lab"))


def test_one_array_says_what_its_geometry_leaves_open():
    _, geometry, walk, _ = indoors("factory")
    chart = Chart.fit(
        walk.csi[:4000, 24:28], walk.t[:4000], geometry=Geometry(geometry.xyz[24:28], geometry.frequencies)
    )
    assert "only directions" in " ".join(chart.report.warnings) and "facing" in chart.report.warnings[-1]


def test_a_geometry_that_nothing_bears_out_is_refused():
    with pytest.raises(UserError, match="can't be placed in the room"):
        fit("office", np.abs, geometry=indoors("office")[1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda good: replace(good, xyz=good.xyz[:, :2]), r"\[antennas, 3\]"),
        (lambda good: replace(good, xyz=good.xyz[:3]), "3 antennas and 32 frequencies"),
        (lambda good: replace(good, xyz=good.xyz * np.nan), "finite"),
        (lambda good: replace(good, xyz=0 * good.xyz), "one spot"),
        (lambda good: replace(good, frequencies=good.frequencies / 1e6), "in Hz"),
        (lambda good: replace(good, frequencies=good.frequencies - 915e6), "absolute"),
        (lambda good: replace(good, facing=[0, 90]), "radians"),
        (lambda good: replace(good, facing=[0]), "each of 2 groups"),
    ],
)
def test_a_mistake_in_the_geometry_is_named(change, message):
    with pytest.raises(UserError, match=message):
        fit("lab", geometry=change(indoors("lab")[1]))
