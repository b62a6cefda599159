from dataclasses import replace

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr

from relaychart.blocks.csi_estimator import csi_estimator
from relaychart.blocks.messages import from_pmt, from_time
from relaychart.blocks.sounding_source import sounding_source
from relaychart.blocks.walk_channel import walk_channel
from relaychart.errors import UserError
from relaychart.sim.walk import frequency_response, load_walk
from relaychart.sounding import Sounding

BURST, EPOCH = Sounding(16).burst, 1_700_000_000


def time_tag(offset, sample):
    value = pmt.make_tuple(pmt.from_uint64(EPOCH), pmt.from_double(sample / 1e7))
    return gr.python_to_tag(
        {"offset": offset, "key": pmt.intern("rx_time"), "value": value, "srcid": pmt.PMT_F}
    )


@pytest.mark.parametrize("chunk", [1, 333, 10**6])
def test_times_stay_exact_after_an_overflow(chunk):
    air = np.tile(np.r_[np.zeros(200), BURST, np.zeros(1300 - len(BURST))], 4)
    # The overflow takes the end of the second burst. The other tags only repeat the time.
    tags = [
        time_tag(0, 0),
        time_tag(500, 500),
        time_tag(500, 500),
        time_tag(2200, 2903),
        time_tag(3000, 3703),
    ]
    graph, sink, estimator = gr.top_block(), blocks.vector_sink_c(16), csi_estimator(1, 16, 1e7)
    graph.connect(blocks.vector_source_c(np.r_[air[:2200], air[2903:]], tags=tags), estimator, sink)
    graph.run(chunk)
    times = [pmt.to_python(tag.value) for tag in sink.tags()]
    assert times == [(EPOCH, pytest.approx(sample / 1e7, abs=1e-12)) for sample in (200, 3200, 4700)]
    assert (estimator.soundings, estimator.rejected, estimator.gaps) == (3, 1, 1)
    np.testing.assert_allclose(sink.data(), 1, atol=1e-3)


def test_the_continuous_stream_keeps_a_rate_that_is_no_whole_number_of_samples():
    graph, sink = gr.top_block(), blocks.vector_sink_c(16)
    graph.connect(sounding_source(16, 1e5, 7.0, count=8), csi_estimator(1, 16, 1e5), sink)
    graph.run()
    np.testing.assert_allclose([from_time(tag.value) for tag in sink.tags()], np.arange(8) / 7, atol=5.1e-6)


def test_timed_bursts_cross_the_walk_channel():
    graph, sink, status = gr.top_block(), blocks.vector_sink_c(64), blocks.message_debug()
    channel, estimator = walk_channel(offset_hz=-20e3), csi_estimator(4, 16)
    graph.connect(sounding_source(16, count=20, timed=True), channel)
    for antenna in range(4):
        graph.connect((channel, antenna), (estimator, antenna))
    graph.connect(estimator, sink)
    graph.msg_connect(estimator, "status", status, "store")
    graph.run()
    np.testing.assert_allclose(
        [from_time(tag.value) for tag in sink.tags()], 1 + np.arange(20) / 7, atol=1e-6
    )
    first = from_pmt(status.get_message(0))
    assert first["snr_db"] == pytest.approx(21, abs=1.5)
    assert first["offset_hz"] == pytest.approx(-20e3, abs=500)


@pytest.mark.parametrize("start_time", [0.4, EPOCH])
def test_on_a_shared_schedule_the_csi_is_the_walks_with_its_range(start_time):
    walk = load_walk()[::300]
    graph, sink = gr.top_block(), blocks.vector_sink_c(16)
    sender = sounding_source(16, rate=3.0, count=20, timed=True, start_time=start_time)
    channel = walk_channel(replace(walk, t=np.arange(20) / 3), 1, 1, snr_db=40, offset_hz=0)
    graph.connect(sender, channel, csi_estimator(1, 16, schedule_rate=3.0), sink)
    graph.run()
    csi = np.reshape(sink.data(), (20, 16))
    true = frequency_response(walk, 1, 1, Sounding(16).frequencies * 10e6)[:, 0]
    alike = (
        np.abs((csi * true.conj()).sum(axis=1)) / np.linalg.norm(csi, axis=1) / np.linalg.norm(true, axis=1)
    )
    assert alike.min() > 0.9999


def test_mistakes_are_named():
    with pytest.raises(UserError, match="soundings a second"):
        sounding_source(64, 1e5, rate=100)
    graph = gr.top_block()
    graph.connect(sounding_source(16, 1e5, count=1), walk_channel(columns=1), blocks.null_sink(8))
    with pytest.raises(UserError, match="timed bursts"):
        graph.run()


def test_walkers_that_run_free_share_the_air_and_are_named():
    graph, air, sink = gr.top_block(), blocks.add_cc(), blocks.vector_sink_c(16)
    for port, transmitter in enumerate((0, 5)):  # They start together, so their first soundings collide.
        graph.connect(sounding_source(16, 1e6, 10.0, count=6, transmitter=transmitter), (air, port))
    graph.connect(air, csi_estimator(1, 16, 1e6), sink)
    graph.run()
    names = [str(tag.value) for tag in sink.tags() if str(tag.key) == "transmitter"]
    assert names[-9:] == ["5", ""] * 4 + ["5"]
    np.testing.assert_allclose(sink.data()[-160:], 1, atol=1e-3)
