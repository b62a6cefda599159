import json
import shlex
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from relaychart.blocks import csi_file_source
from relaychart.chart import Chart
from relaychart.chart.metrics import score
from relaychart.cli.main import main
from relaychart.files.readers import open_csi
from relaychart.sim.walk import load_walk, measure
from support import captures
from support.csi_files import save_dichasus, site_description
from support.indoors import indoors

WALK = load_walk()[:900:3]
CSI = measure(WALK, 2, 4, 16, rng=np.random.default_rng(0))
CSI[7] = 0


@pytest.fixture(scope="module")
def model():
    return Chart.fit(CSI, WALK.t)


@pytest.fixture
def chart(tmp_path, monkeypatch, capsys, model):
    """Runs `relaychart chart ...` beside walk.npz and its model walk.chart, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    np.savez("walk.npz", csi=CSI, t=WALK.t, pos=WALK.pos)
    model.save("walk.chart")

    def run(command, status=0):
        assert main(["chart", *shlex.split(command)]) == status
        return capsys.readouterr()

    return run


def test_fit_encode_score_and_plot(chart, tmp_path):
    assert "300 rows, 1 unusable" in chart("fit walk.npz --out new.chart").out
    chart("encode new.chart walk.npz --out points.npy")
    points = np.load("points.npy")
    np.testing.assert_allclose(points, Chart.load("new.chart").encode(CSI), atol=1e-4)
    assert np.flatnonzero(np.isnan(points[:, 0])).tolist() == [7]
    chart("encode new.chart walk.npz --out points.csv")
    for source in ("new.chart", "points.npy", "points.csv"):
        scores = json.loads(chart(f"score {source} walk.npz --json").out)
        expected = score(points, WALK.pos)
        assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=1e-3)
        assert scores["tw"] > 0.95 and scores["median_m"] < scores["p90_m"]
    np.save("bare.npy", CSI)
    chart("plot new.chart walk.npz")
    chart("plot new.chart bare.npy --out alone.svg")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
    assert "True positions" not in (tmp_path / "alone.svg").read_text()


def test_info(chart):
    csi, t = CSI.copy(), WALK.t + 100 * (np.arange(300) >= 200)
    csi[:, :, 3], csi[9] = 1e9, np.nan
    np.savez("a.npz", csi=csi, t=t, valid_subcarriers=np.arange(16) != 4)
    facts = json.loads(chart("info a.npz --json").out)
    assert (facts["rows"], facts["unusable_rows"], facts["dead_subcarriers"]) == (300, 2, [3, 4])
    assert (facts["times"]["duration_s"], facts["times"]["gaps"]) == (pytest.approx(t[-1]), 1)
    assert "dead subcarriers  3-4" in chart("info a.npz").out


def test_surveyed_points_give_metres(chart, tmp_path):
    lines = [f"{t:.1f};{x:.2f};{y:.2f}".replace(".", ",") for t, (x, y) in zip(WALK.t, WALK.pos, strict=True)]
    (tmp_path / "known.csv").write_text("\n".join(["Time (s);X;Y", *lines[::20]]))
    chart("fit walk.npz --known known.csv --out metres.chart")
    assert json.loads(chart("score metres.chart walk.npz --json").out)["direct_error_m"] < 3
    np.savez("restarted.npz", csi=CSI, t=np.tile(WALK.t[:150], 2))
    assert "more than one recording" in chart("fit restarted.npz --known known.csv --out b", status=1).err


def test_a_mistyped_point_is_named_by_its_line(chart):
    table = np.c_[WALK.t, WALK.pos][::15]
    table[9, 1] += 100
    np.savetxt("known.csv", table, delimiter=",", header="time,x,y", comments="")
    assert "line 11" in chart("fit walk.npz --known known.csv --out metres.chart").err
    assert json.loads(chart("score metres.chart walk.npz --json").out)["direct_error_m"] < 3


def test_a_sorted_points_file_scores_the_same(chart, tmp_path):
    chart("encode walk.chart walk.npz --out points.csv")
    header, *lines = (tmp_path / "points.csv").read_text().splitlines()
    (tmp_path / "sorted.csv").write_text(
        "\n".join([header, *sorted(lines, key=lambda line: line.split(",")[1])])
    )
    assert chart("score sorted.csv walk.npz").out == chart("score points.csv walk.npz").out


def test_of_two_fits_to_one_path_the_second_keeps_both(chart, tmp_path, monkeypatch, model):
    def fit_while_another_saves(*args, **options):
        (tmp_path / "new.chart").write_text("the other job's")
        return model

    monkeypatch.setattr(Chart, "fit", fit_while_another_saves)
    printed = chart("fit walk.npz --out new.chart", status=1)
    assert "saved" not in printed.out and "new.1.chart" in printed.err
    assert (tmp_path / "new.chart").read_text() == "the other job's"
    np.testing.assert_array_equal(Chart.load("new.1.chart").encode(CSI), model.encode(CSI))


def test_the_model_remembers_order_mask_and_groups(chart):
    np.savez("fft.npz", csi=np.fft.ifftshift(CSI, axes=-1), t=WALK.t)
    chart("fit fft.npz --fft-order --ignore 0-1 --groups 0,0,0,0,1,1,1,1 --out fft.chart")
    chart("fit walk.npz --ignore 8-9 --groups 0,0,0,0,1,1,1,1 --out plain.chart")
    spoilt = CSI * np.repeat([1, 1j], 4)[:, None]
    spoilt[:, :, 8:10] = 1e6
    np.save("spoilt.npy", np.fft.ifftshift(spoilt, axes=-1).T)
    chart("encode fft.chart spoilt.npy --out points.npy")
    np.testing.assert_allclose(np.load("points.npy"), Chart.load("plain.chart").encode(CSI), atol=0.05)


def test_wide_dichasus_files_are_reduced_and_encoded_row_for_row(chart, tmp_path):
    order = np.random.default_rng(0).permutation(300)
    for name, rows in [("a", order[order < 150]), ("b", order[order >= 150])]:
        part = WALK[rows]
        csi = measure(part, 1, 4, 512, rng=np.random.default_rng(0))
        save_dichasus(
            tmp_path / f"{name}.tfrecords", csi, part.t, np.c_[part.pos, 0 * rows], [1, 2, 3, 4], [0] * 4
        )
    assert "reducing 512 subcarriers" in chart("fit a.tfrecords b.tfrecords --out wide.chart").err
    chart("encode wide.chart b.tfrecords --out points.npy")
    assert score(np.load("points.npy"), part.pos)["tw"] > 0.95


def test_calibration_restores_a_retuned_radio(chart, model):
    rng = np.random.default_rng(1)
    turn = np.exp(2j * np.pi * rng.random((8, 1)))
    for name, phases in [("then", 1), ("now", turn)]:
        np.save(name, measure(WALK[np.full(40, 50)], 2, 4, 16, rng=rng) * phases)
    np.save("today.npy", CSI * turn)
    assert "retuned" in chart("encode walk.chart today.npy --out points.npy").err
    assert np.nanmean(np.linalg.norm(np.load("points.npy") - model.encode(CSI), axis=1)) < 0.2
    for source in ("now.npy --reference then.npy", "today.npy --model walk.chart"):
        chart(f"calibrate {source} --out phases --overwrite")
        assert not chart("encode walk.chart today.npy --calibration phases --out points.npy").err
        assert np.nanmean(np.linalg.norm(np.load("points.npy") - model.encode(CSI), axis=1)) < 0.2


def test_resuming_adds_a_walk_in_the_same_frame(chart, model):
    more = load_walk()[600:1500:3]
    np.savez("more.npz", csi=measure(more, 2, 4, 16, rng=np.random.default_rng(1)), t=more.t, pos=more.pos)
    assert json.loads(chart("score walk.chart more.npz --json").out)["no_point"] > 0.4
    assert "600 rows" in chart("fit more.npz --resume --out walk.chart").out
    assert json.loads(chart("score walk.chart more.npz --json").out)["no_point"] == 0
    before, after = (np.delete(each.encode(CSI), 7, axis=0) for each in (model, Chart.load("walk.chart")))
    assert after.mean(axis=0) == pytest.approx(before.mean(axis=0), abs=0.1 * before.std())


def test_a_site_file_gives_metres_tracks_and_a_floor_plan(chart, tmp_path):
    site, _, walk, later = indoors("lab")
    np.savez("first.npz", csi=walk.csi, t=walk.t)
    rows = np.random.default_rng(0).permutation(1000)
    np.savez(
        "later.npz",
        csi=later.csi[rows],
        t=later.t[rows % 500],
        pos=later.pos[rows],
        transmitter=np.where(rows < 500, "$a$", "b"),
    )
    Image.new("L", (4, 3), 200).save("plan.png")
    plan = {"floor_plan": {"image": "plan.png", "extent": [0, 14, 0, 10]}}
    (tmp_path / "lab.json").write_text(json.dumps(site_description(site) | plan))
    assert "expected error" in chart("fit first.npz --site lab.json --out lab.chart").out
    alone, tracked = (
        json.loads(chart(f"score lab.chart later.npz --json {more}").out)
        for more in ("", "--track --plot e.svg")
    )
    fix = Chart.load("lab.chart").estimate(later.csi, later.t, transmitters=np.arange(1000) // 500)
    expected = np.nanmean(np.linalg.norm(fix.points - later.pos, axis=1))
    assert tracked["direct_error_m"] == pytest.approx(expected, rel=1e-3)
    assert expected < alone["direct_error_m"] < 1.3 and 0.8 < alone["within_radius"] < 0.98
    chart("plot lab.chart later.npz --site lab.json --track --out map.svg")
    assert all(text in (tmp_path / "map.svg").read_text() for text in ("trail of b", "error circle", "array"))
    assert f"median: {tracked['median_m']:.2f} m" in (tmp_path / "e.svg").read_text()
    assert "frame of its own" in chart("plot walk.chart walk.npz --site lab.json", status=1).err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit walk.npz --out walk.chart", "--overwrite"),
        ("fit walk.npz --out walk.npz --overwrite", "one of the inputs"),
        ("fit walk.npz --out no/folder", "no folder"),
        ("fit walk.npz --out a --resume", "no model a"),
        ("fit walk.npz --out walk.chart --resume --groups 0-7", "keeps its own"),
        ("fit walk.npz --out a --site lab", "lab has 4 antennas"),
        ("fit walk.npz --out a --site lab.json", "no site file"),
        ("encode walk.chart bare.npy --track --out p.npy", "--rate"),
        ("fit bare.npy --out a", "--rate"),
        ("fit frozen.npz --out a", "never change: give --rate"),
        ("fit missing.npz --out a", "no file missing.npz"),
        ("fit walk.npz --out a --ignore 16", "0 to 15"),
        ("fit walk.npz --out a --groups 0,1", "each antenna"),
        ("fit walk.npz --out a --keep 17", "cannot reduce"),
        ("encode walk.npz walk.chart --out p.npy", "walk.npz is not a relaychart chart"),
        ("encode walk.chart narrow.npy --out p.npy", "wrong shape in narrow.npy"),
        ("encode walk.chart walk.npz --out bare.npy", "other than points"),
        ("encode walk.chart walk.npz --out p.txt", ".npy or .csv"),
        ("score walk.chart bare.npy", "no true positions"),
        ("score bare.npy walk.npz", "holds no points"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(chart, tmp_path, command, message):
    np.save("bare.npy", CSI)
    np.save("narrow.npy", CSI[:, :3])
    np.savez("frozen.npz", csi=CSI, t=np.ones(300))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    (line,) = chart(command, status=1).err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_files_need_no_gnu_radio(chart):
    script = (
        "import sys; sys.modules['gnuradio'] = None; from relaychart.cli.main import main; sys.exit(main())"
    )
    subprocess.run([sys.executable, "-c", script, "chart", "score", "walk.chart", "walk.npz"], check=True)


def test_python_and_the_command_treat_a_wide_file_alike(chart):
    csi = measure(WALK, 1, 4, 512, rng=np.random.default_rng(0))
    csi[:, :, 200] = 1e3 * np.abs(csi).mean()
    np.savez("wide.npz", csi=csi, t=WALK.t, group=[0, 0, 1, 1])
    chart("fit wide.npz --out wide.chart")
    by_command = Chart.load("wide.chart")
    assert by_command.subcarriers < 256 and by_command.reduction.ignored == (200,)
    for in_python in (Chart.fit(open_csi("wide.npz")), Chart.fit(csi, WALK.t, groups=[0, 0, 1, 1])):
        np.testing.assert_allclose(in_python.encode(csi), by_command.encode(csi), atol=1e-4)


def test_two_access_points_captures_make_one_chart(chart, tmp_path):
    csi = measure(WALK, 2, 3, 56, rng=np.random.default_rng(0))
    csi = np.rint(200 * csi / np.abs(csi).max(axis=(1, 2), keepdims=True))
    for name, antennas, origin in (("a.dat", csi[:, :3], 0), ("b.dat", csi[:, 3:], 2**32 - 10**7)):
        packets = zip(antennas, origin + np.rint(1e6 * WALK.t).astype(int), range(300), strict=True)
        (tmp_path / name).write_bytes(
            b"".join(captures.atheros(row, int(t), captures.frame(n)) for row, t, n in packets)
        )
    said = chart("info a.dat b.dat --merge").out
    for fact in (
        "300 rows x 6 antennas x 56",
        "an Atheros card",
        "+8.75 MHz around 2437",
        "0,0,0,1,1,1",
        "00:00:01",
    ):
        assert fact in said
    chart("fit a.dat b.dat --merge --out wifi.chart")
    chart("encode wifi.chart a.dat b.dat --merge --out points.npy")
    assert score(np.load("points.npy"), WALK.pos)["tw"] > 0.9
    source = csi_file_source("a.dat", 6, 56, merge_with=["b.dat"]).file
    np.testing.assert_allclose(Chart.load("wifi.chart").encode(source), np.load("points.npy"), atol=1e-3)
