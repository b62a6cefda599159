import gc
import sys
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr

from relaychart.blocks import csi_input
from relaychart.blocks.chart_encoder import chart_encoder
from relaychart.blocks.csi_file_source import csi_file_source
from relaychart.blocks.csi_sink import csi_sink
from relaychart.blocks.messages import from_pmt, to_pdu, to_time
from relaychart.blocks.model_message import to_message
from relaychart.blocks.vector_clock import VectorClock
from relaychart.chart import Chart
from relaychart.chart.calibration import save_phases
from relaychart.chart.metrics import score
from relaychart.chart.online import Learner
from relaychart.errors import UserError
from relaychart.files.readers import open_csi
from relaychart.files.sigmf_reading import read_recording
from support.chart import fitted, retuned, square

SHAPE = 8, 16
CSI, T, POSITIONS = square()


def source(csi, times=None):
    tags = [
        gr.python_to_tag({"offset": at, "key": pmt.intern("rx_time"), "value": to_time(time)})
        for at, time in (times or {}).items()
    ]
    return blocks.vector_source_c(csi.ravel(), False, 128, tags)


def run(*chains, messages=()):
    graph = gr.top_block()
    for chain in chains:
        graph.connect(*chain)
    for edge in messages:
        graph.msg_connect(*edge)
    graph.run()
    return graph


def stored(debug):
    return [from_pmt(debug.get_message(i)) for i in range(debug.num_messages())]


def test_sink_teaches_encoder_and_saves_a_good_chart(tmp_path):
    feed, out = source(CSI), blocks.vector_sink_f(2)
    sink, encoder = csi_sink(*SHAPE, 7 / 3, tmp_path / "m"), chart_encoder(*SHAPE, None)
    run((feed, sink), (feed, encoder, out), messages=[(sink, "model", encoder, "model")])
    points = np.reshape(out.data(), (-1, 2))
    assert len(points) == len(CSI) and np.isnan(points[0]).all() and np.isfinite(points[-1]).all()
    assert score(Chart.load(tmp_path / "m").encode(CSI), POSITIONS)["error_m"] < 4
    assert sink.status().items() >= {"received": len(CSI), "dropped": 0, "changed": False}.items()


def test_the_first_model_needs_64_vectors():
    sink = csi_sink(*SHAPE, model_path=None)
    sink._learn(CSI[:63], T[:63], 0)
    assert sink.chart is None
    sink._learn(CSI[63:64], T[63:64], 0)
    assert np.isfinite(sink.chart.encode(CSI[:64])).all()


@pytest.mark.parametrize("chunk", [1, 1000])
def test_encoder_applies_a_calibration_and_gives_times_and_matches(tmp_path, chunk):
    today, phases = retuned(CSI[:200])
    today[5] = 0
    fitted().save(tmp_path / "m")
    save_phases(tmp_path / "c", phases)
    encoder = chart_encoder(*SHAPE, tmp_path / "m", rate=2, calibration_path=tmp_path / "c")
    feed, out, debug = source(today, {0: 10.0, 100: 500.0}), blocks.vector_sink_f(2), blocks.message_debug()
    cutter = blocks.copy(8 * 128)
    cutter.set_max_noutput_items(chunk)
    run((feed, cutter, encoder, out), messages=[(encoder, "points", debug, "store")])
    expected, expected_match = fitted().locate(CSI[:200])
    expected[5] = expected_match[5] = np.nan
    assert np.reshape(out.data(), (-1, 2)) == pytest.approx(expected, abs=0.01, nan_ok=True)
    assert [tag.offset for tag in out.tags()] == [0, 100] and encoder.unusable == 1 and not encoder.mismatch
    times, match = (np.concatenate([each[key] for each in stored(debug)]) for key in ("time", "match"))
    assert times.tolist() == np.r_[10 + np.arange(100) / 2, 500 + np.arange(100) / 2].tolist()
    assert match == pytest.approx(expected_match, abs=1e-3, nan_ok=True)


def test_encoder_finds_a_retuned_radios_phases_by_itself(tmp_path, caplog):
    fitted().save(tmp_path / "m")
    cutter, out = blocks.copy(8 * 128), blocks.vector_sink_f(2)
    encoder = chart_encoder(*SHAPE, tmp_path / "m")
    encoder.set_max_noutput_items(64)
    run((source(retuned(CSI)[0]), cutter, encoder, out))
    points = np.reshape(out.data(), (-1, 2))
    assert "retuned" in caplog.text and np.isnan(points[:128]).mean() > 0.9
    assert (
        np.nanmean(np.linalg.norm(points - fitted().encode(CSI), axis=1)[-500:]) < 0.2
        and not encoder.mismatch
    )


def test_two_transmitters_go_from_a_file_to_a_recording_and_to_tracks_of_their_own(tmp_path):
    rows = np.arange(300).reshape(2, -1).T.ravel()
    csi, t, names = CSI[rows], T[rows % 150], np.where(rows < 150, "robot", "phone")
    np.savez(tmp_path / "two.npz", csi=csi, t=t, transmitter=names)
    fitted().save(tmp_path / "m")
    feed, encoder = (
        csi_file_source(tmp_path / "two.npz", *SHAPE),
        chart_encoder(*SHAPE, tmp_path / "m", track=True),
    )
    sink, points, radius = (
        csi_sink(*SHAPE, model_path=None, record_path=tmp_path / "r"),
        blocks.vector_sink_f(2),
        blocks.vector_sink_f(),
    )
    run((feed, sink), (feed, encoder, points), ((encoder, 1), radius))
    expected, recorded = fitted().estimate(csi, t, transmitters=names), open_csi(tmp_path / "r")
    assert np.reshape(points.data(), (-1, 2)) == pytest.approx(expected.points, abs=0.01)
    assert radius.data() == pytest.approx(expected.radius, rel=0.01)
    assert (
        sink.status()["transmitters"] == 2
        and (recorded.transmitters == names).all()
        and recorded.t == pytest.approx(t)
    )


def test_pdus_are_timed_as_they_arrive_and_named_by_their_frames(tmp_path, monkeypatch):
    arrivals = iter([50.0, 50.25, 53.0])
    monkeypatch.setattr(csi_input, "time", SimpleNamespace(monotonic=lambda: next(arrivals)))
    fitted().save(tmp_path / "m")
    encoder, debug = chart_encoder(*SHAPE, tmp_path / "m"), blocks.message_debug()
    for message in [
        to_pdu({"csi": CSI[0]}, bytes(range(24))),
        to_pdu({"transmitter": 7}, CSI[1]),
        to_pdu({}, CSI[2]),
    ]:
        encoder.to_basic_block()._post(pmt.intern("pdus"), message)
    encoder.to_basic_block()._post(pmt.intern("system"), pmt.cons(pmt.intern("done"), pmt.from_long(1)))
    run(messages=[(encoder, "points", debug, "store")])
    found = stored(debug)
    assert [(*each["time"], *each["transmitter"]) for each in found] == [
        (0, "0a:0b:0c:0d:0e:0f"),
        (0.25, "7"),
        (3, ""),
    ]
    assert np.array([each["points"] for each in found]) == pytest.approx(fitted().encode(CSI[:3]), abs=0.01)


def test_untimed_pdus_are_taken_while_the_sink_is_fitting(monkeypatch):
    all_taken, add, sink = threading.Event(), Learner.add, csi_sink(*SHAPE, model_path=None)
    monkeypatch.setattr(Learner, "add", lambda *arguments: all_taken.wait(20) and add(*arguments))
    monkeypatch.setattr(sink, "finish", all_taken.set)
    for message in [
        *(("pdus", to_pdu({}, row)) for row in CSI[:70]),
        ("system", pmt.cons(pmt.intern("done"), pmt.from_long(1))),
    ]:
        sink.to_basic_block()._post(pmt.intern(message[0]), message[1])
    run(messages=[(sink, "status", blocks.message_debug(), "store")])
    assert sink.chart.report.rows == 70


def test_encoder_counts_bad_models_and_takes_the_next_good_one():
    encoder, other = chart_encoder(*SHAPE, None), Chart.fit(CSI[:20, :4], T[:20])
    for message in (
        pmt.intern("hello"),
        pmt.init_u8vector(3, [1, 2, 3]),
        to_message(other),
        to_message(fitted()),
    ):
        encoder._handle_model(message)
    assert (encoder.bad_messages, encoder.models, encoder.chart.report) == (3, 1, fitted().report)


def test_wrong_shapes_and_overwriting_are_refused_at_once(tmp_path):
    path = tmp_path / "old.chart"
    fitted().save(path)
    for make, message in [
        (lambda: chart_encoder(16, 8, path), r"old\.chart is for 8 antennas"),
        (lambda: chart_encoder(*SHAPE, path, dims=3), r"old\.chart has 2 dimensions"),
        (lambda: csi_sink(4, 16, model_path=path, existing="resume"), r"old\.chart is for 8 antennas"),
        (lambda: csi_sink(*SHAPE, model_path=path), "already exists"),
        (lambda: csi_sink(*SHAPE, model_path=tmp_path / "no" / "m"), "no folder"),
        (lambda: csi_sink(1024, 1024, model_path=None), "65,536"),
        (lambda: csi_sink(*SHAPE, model_path=None, when_busy="panic"), "'wait' or 'drop'"),
    ]:
        with pytest.raises(UserError, match=message):
            make()
    assert path.read_bytes() == fitted().to_bytes()


def test_recorded_times_are_exact_through_repeats_overflow_and_restart(tmp_path):
    times = {0: 100.0, 10: 105.0, 11: 105.0, 20: 300.0, 30: 0.0}
    sink = csi_sink(*SHAPE, 2, None, record_path=tmp_path / "r")
    run((source(CSI[:40], times), sink))
    recording, steps = read_recording(tmp_path / "r"), np.arange(20) / 2
    assert (recording.read() == CSI[:40]).all()
    assert recording.times["time"].tolist() == np.r_[100 + steps, 300 + steps[:10], steps[:10]].tolist()
    assert recording.times["segment"].tolist() == [0] * 30 + [1] * 10


def test_the_clock_is_the_same_in_any_chunks():
    whole, single, told = VectorClock(4), VectorClock(4), {2: 50.0, 3: 49.9, 7: 1.0}
    each = [single.advance(1, [(0, told[i])] if i in told else []) for i in range(10)]
    assert (np.hstack(each) == whole.advance(10, list(told.items()))).all()


def test_restart_resume_and_two_sinks_side_by_side(tmp_path):
    feed, sinks = (
        source(CSI[:60]),
        [csi_sink(*SHAPE, model_path=tmp_path / n, record_path=tmp_path / n) for n in "ab"],
    )
    graph = run((feed, sinks[0]), (feed, sinks[1]))
    feed.rewind()
    graph.run()
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() and sinks[0].status()[
        "segments"
    ] == 2
    assert read_recording(tmp_path / "a").times["segment"].tolist() == [0] * 60 + [1] * 60
    run((source(CSI[60:100]), csi_sink(*SHAPE, model_path=tmp_path / "a", existing="resume")))
    assert Chart.load(tmp_path / "a").report.rows == 160


def test_pdus_alone_with_malformed_ones_counted():
    sink, status = csi_sink(*SHAPE, 7 / 3, None), blocks.message_debug()
    messages = [pmt.PMT_T, to_pdu({}, CSI[0, :4]), to_pdu({}, b"frame"), to_pdu({"rx_time": "noon"}, CSI[0])]
    messages += [to_pdu({"rx_time": to_time(T[i])}, CSI[i]) for i in range(35)]
    messages += [to_pdu({"csi": row}, b"frame") for row in CSI[35:70]]
    for message in messages:
        sink.to_basic_block()._post(pmt.intern("pdus"), message)
    sink.to_basic_block()._post(pmt.intern("system"), pmt.cons(pmt.intern("done"), pmt.from_long(1)))
    run(messages=[(sink, "status", status, "store")])
    assert (sink.received, sink.bad_messages, sink.chart.report.rows) == (70, 4, 70)
    assert stored(status)[0]["received"] == 64


def test_a_busy_learner_never_holds_up_a_radio_and_counts_its_drops(monkeypatch):
    monkeypatch.setattr(sys.modules[csi_sink.__module__], "BACKLOG_VECTORS", 100)
    all_sent, add = threading.Event(), Learner.add
    monkeypatch.setattr(Learner, "add", lambda *arguments: all_sent.wait(20) and add(*arguments))
    sink = csi_sink(*SHAPE, model_path=None, when_busy="drop")
    monkeypatch.setattr(sink, "finish", all_sent.set)
    run((source(CSI), sink))
    assert 100 <= sink.chart.report.rows <= 200 and sink.chart.report.rows + sink.dropped == len(CSI)


def test_a_failed_save_ends_the_run_with_its_error(tmp_path):
    (tmp_path / "gone").mkdir()
    sink = csi_sink(*SHAPE, model_path=tmp_path / "gone" / "m", when_busy="drop")
    (tmp_path / "gone").rmdir()
    with pytest.raises(OSError, match="gone"):
        run((source(CSI[:70]), sink))


def test_a_file_at_full_speed_gives_points_within_200_vectors():
    feed, out = source(CSI[:600]), blocks.vector_sink_f(2)
    sink, encoder = csi_sink(*SHAPE, model_path=None), chart_encoder(*SHAPE, None)
    run((feed, sink), (feed, encoder, out), messages=[(sink, "model", encoder, "model")])
    assert np.isfinite(np.reshape(out.data(), (-1, 2))[199:]).all()


def test_no_sink_or_encoder_outlives_its_flowgraph():
    alive = weakref.WeakSet()
    for _ in range(200):
        feed, sink, encoder = source(CSI[:4]), csi_sink(*SHAPE, model_path=None), chart_encoder(*SHAPE, None)
        run((feed, sink), (feed, encoder, blocks.null_sink(8)), messages=[(sink, "model", encoder, "model")])
        alive |= {sink, encoder}
    gc.collect()
    assert set(alive) == {sink, encoder}


def test_a_second_sink_on_the_same_path_keeps_both_models(tmp_path):
    first, second = (csi_sink(*SHAPE, model_path=tmp_path / "a.chart") for _ in range(2))
    run((source(CSI[:70]), first))
    with pytest.raises(UserError, match=r"a\.1\.chart"):
        run((source(CSI[:90]), second))
    assert [Chart.load(tmp_path / name).report.rows for name in ("a.chart", "a.1.chart")] == [70, 90]
