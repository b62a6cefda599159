import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr
from PyQt5 import QtWidgets

from relaychart.blocks import chart_encoder
from relaychart.blocks.messages import to_pmt
from relaychart.blocks.model_message import to_message
from relaychart.chart import Chart
from relaychart.displays.live import chart_display, link_display, relay_display
from relaychart.displays.live.chart import MAX_POINTS
from relaychart.displays.live.relay import HUES
from relaychart.flowgraphs.relay import Point, RelayGraph
from relaychart.relay.simulation import Conditions
from relaychart.sim.walk import load_walk, measure


@pytest.fixture(scope="module", autouse=True)
def application():
    return QtWidgets.QApplication.instance() or QtWidgets.QApplication([])


def test_the_relay_display_shows_the_regions_symbols_and_curves():
    graph, display = (
        RelayGraph(Point("ann", Conditions(snr_db=2, drift_deg=0), bursts=5)),
        relay_display("<b>A</b>"),
    )
    graph.msg_connect(graph.demapper, "view", display, "view")
    graph.run()
    counting = RelayGraph(Point("ann", Conditions(snr_db=2), bursts=5))
    counting.msg_connect(counting.counter, "errors", display, "errors")
    counting.run()
    display.draw()
    middle = len(display.regions.image) // 2
    for cell, hue in ((middle, HUES[1]), (0, HUES[0])):  # h = 1
        assert display.regions.image[middle, cell] == pytest.approx(hue, abs=1)
    assert [label.text for _, label in display.legend.items] == ["XOR 0", "XOR 1"]
    assert len(display.symbols.data) == 500
    assert display.error_rate.points[0][1] == counting.counter.tally.error_rate
    assert len(display.loss.points) == 1
    assert display.plane.titleLabel.item.toPlainText().startswith("<b>A</b>")


@pytest.mark.parametrize(("modulation", "classes"), [("qpsk", 4), ("16qam", 16)])
def test_the_relay_display_names_every_region_and_draws_a_rival_over_whole_decades(modulation, classes):
    conditions, display = (
        Conditions(snr_db=25, gain=0.25, cfo_b=0.002),
        relay_display(names=["ours", "theirs"]),
    )
    graph, rival = (
        RelayGraph(Point("em", conditions, bursts=1, modulation=modulation)),
        RelayGraph(Point("ls", Conditions(2), bursts=5)),
    )
    graph.msg_connect(graph.demapper, "view", display, "view")
    rival.msg_connect(rival.counter, "errors", display, "rival")
    graph.run()
    rival.run()
    display.draw()
    assert len(display.legend.items) == classes
    assert 20 < len(display.symbols.data) < 200  # those for which B lay as it did at the start
    assert display.rival_rate.points[0][1] == rival.counter.tally.error_rate
    (ticks,) = display.widget.getItem(0, 1).getAxis("left")._tickLevels
    assert [text for _, text in ticks] == ["1e-1", "1e-2"]


def test_the_chart_display_thins_out_evenly_and_skips_nan():
    truth = np.arange(40_000, dtype=np.float32).reshape(-1, 2)
    points = np.c_[truth, truth[:, 0]]
    points[:100] = np.nan
    graph, display = gr.top_block(), chart_display(dims=3, truth=True, trail=7)
    for port, stream in enumerate([points, truth]):
        graph.connect(blocks.vector_source_f(stream.ravel(), vlen=stream.shape[1]), (display, port))
    graph.run(777)
    display.draw()
    chart, walk = (np.concatenate([shade.getData()[0] for shade in drawn.shades]) for drawn in display.maps)
    assert MAX_POINTS / 2 < len(walk) <= MAX_POINTS
    assert len(set(np.diff(walk))) == 1
    np.testing.assert_array_equal(chart, walk[walk >= 200])
    np.testing.assert_array_equal(display.maps[0].markers[""].trail.getData()[1], truth[-7:, 1])


def test_the_chart_display_redraws_the_walk_from_each_model():
    walk = load_walk()[:200]
    chart = Chart.fit(measure(walk, 2, 2, rng=np.random.default_rng(0)), walk.t)
    graph, display = gr.top_block(), chart_display()
    graph.connect(blocks.vector_source_f([5, 6], vlen=2), display)
    for message in (pmt.PMT_T, to_message(chart)):
        display.to_basic_block()._post(pmt.intern("model"), message)
        graph.run()
        display.draw()
    drawn = np.concatenate([shade.getData()[1] for shade in display.maps[0].shades])
    np.testing.assert_allclose(drawn, chart.encoder.points[:, 1])
    assert display.bad_messages == 1


def test_the_chart_display_draws_each_transmitter_from_messages_alone():
    graph, display = gr.top_block(), chart_display(site="lab")
    found = {
        "points": np.float32([1, 2, 5, 6, 3, 4]),
        "radius": np.float32([9, np.inf, 2]),
        "transmitter": ["<i>a", "b", "<i>a"],
    }
    encoder, done = chart_encoder(4, 32, None), pmt.cons(pmt.intern("done"), pmt.from_long(1))
    for message in (pmt.PMT_T, to_pmt(found)):
        display.to_basic_block()._post(pmt.intern("points"), message)
    encoder.to_basic_block()._post(pmt.intern("system"), done)
    graph.msg_connect(encoder, "points", display, "points")
    graph.run()
    display.draw()
    a, b = (display.maps[0].markers[name] for name in ("<i>a", "b"))
    assert a.trail.xData.tolist() == [1, 3] and (a.circle.xData.min(), a.circle.yData.max()) == (1, 6)
    assert a.label.toPlainText() == "<i>a" and not len(b.circle.xData) and display.bad_messages == 1


@pytest.mark.parametrize("testing", [False, True])
def test_the_link_display_plots_the_last_seconds_goodput_and_losses(testing):
    display = link_display("<i>")
    modes = {"scheme": "3-slot", "mode_a": "qpsk-1/2", "mode_b": "bpsk-1/2", "mode_relay": "qpsk-3/4"}
    for frame in range(32):
        totals = {"frames": frame, "bad_frames": frame // 4, "received_bytes": 0 if testing else 1000 * frame}
        status = {"seconds": frame / 16, "payload": 1020, "testing": testing} | totals | modes
        display._handle_b(to_pmt(status))
    display._handle_a(pmt.PMT_T)
    display.draw()
    assert [curve.yData[-1] for curve in display.curves["b"]] == [128, 25]
    assert (display.modes, display.bad_messages) == ("3-slot qpsk-1/2 and bpsk-1/2 up, qpsk-3/4 down", 1)
