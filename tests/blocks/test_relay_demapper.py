import gc
import threading
import tracemalloc

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr
from hypothesis import given
from hypothesis import strategies as st

from relaychart.blocks import error_counter, relay_channel, relay_demapper
from relaychart.blocks.base import Block
from relaychart.blocks.messages import field, to_pdu, to_time
from relaychart.errors import UserError
from relaychart.relay.receiver import Receiver
from support.blocks import Gate
from support.relay import PILOTS, demap, simulate, stream, tag


def expected(bursts, payload_len):
    receiver = Receiver(*PILOTS, payload_len)
    return np.concatenate([receiver.demap(symbols)[0] for symbols in bursts])


@given(payload_len=st.integers(1, 70), gap=st.integers(0, 9), chunk=st.sampled_from([1, 2, 7, 33, 64, 10**6]))
def test_any_chunking_gives_the_same_llrs(payload_len, gap, chunk):
    bursts = [burst.symbols for burst in simulate(3, payload_len, compression=1)]
    symbols = np.concatenate([np.r_[np.ones(gap), burst] for burst in bursts])
    block = relay_demapper(*PILOTS, payload_len)
    llr, reports = demap(block, symbols, [tag(gap + i * (gap + 32 + payload_len)) for i in range(3)], chunk)
    np.testing.assert_array_equal(llr, expected(bursts, payload_len))
    assert [report["burst"] for report in reports] == [0, 1, 2]
    assert block.framer.skipped == 3 * gap


@pytest.mark.parametrize("payload_len", [1, 8191 - 32, 8191, 8192, 100_000, 1_100_000])
def test_bursts_of_any_size_pass_whole(payload_len):
    graph = gr.top_block()
    channel, counter = relay_channel(*PILOTS, payload_len, snr_db=20, bursts=3), error_counter(payload_len)
    graph.connect(channel, relay_demapper(*PILOTS, payload_len), counter)
    graph.connect((channel, 1), (counter, 1))
    for _ in ("first run", "restart"):
        graph.run()
        assert (counter.tally.bits, counter.tally.errors) == (3 * payload_len, 0)


def test_missing_doubled_and_early_tags_and_an_early_end():
    x = [burst.symbols for burst in simulate(5, 100)]
    symbols = np.concatenate([x[0], x[1], x[2][:80], x[3], x[4][:90]])
    block = relay_demapper(*PILOTS, 100)
    llr, reports = demap(block, symbols, [tag(0), tag(0), tag(264), tag(344), tag(476)])
    np.testing.assert_array_equal(llr, expected([x[0], x[2][:80], x[3], x[4][:90]], 100))
    assert [report["damaged"] for report in reports] == [False, True, False, True]
    assert block.framer.skipped == 132


def test_a_lone_burst_leaves_with_no_further_input():
    (burst,), arrived = simulate(1), threading.Event()

    class Stalling(Block):
        def generate(self, wanted):
            if self.emitted:
                return not arrived.wait(60) and pytest.fail("the burst was held back")
            self.emit(burst.symbols, tags=[(0, "pilot_burst", True)])
            return True

    class Watching(Block):
        def process(self, llr):
            if self.offset + len(llr) == 2048:
                arrived.set()

    graph = gr.top_block()
    graph.connect(
        Stalling("in", [], [np.complex64]), relay_demapper(*PILOTS, 2048), Watching("out", [np.float32])
    )
    graph.run()
    assert arrived.is_set()


def test_an_overflow_spoils_one_burst_and_a_repeated_time_none():
    symbols, _ = stream(simulate(4, 68))
    symbols = np.delete(symbols, slice(210, 220))
    times = [
        tag(0, "rx_rate", 1000.0),
        *(tag(i, "rx_time", to_time(7 + t)) for i, t in [(0, 0), (150, 0.15), (210, 0.22)]),
    ]
    _, reports = demap(relay_demapper(*PILOTS, 68), symbols, [*times, tag(0), tag(100), tag(200), tag(290)])
    assert [report["damaged"] for report in reports] == [False, False, True, False]
    assert ["loss" in report for report in reports] == [True, True, False, True]
    assert [report["time"] for report in reports] == pytest.approx([7, 7.1, 7.2, 7.3], abs=1e-9)


def test_the_papers_report_has_loss_time_and_weight_change():
    _, (report,) = demap(relay_demapper(*PILOTS, 10, "p3"), *stream(simulate(1, 10)))
    assert np.shape(report["weight_change"]) == (3, 30)
    assert min(report["loss"], report["training_time"]) > 0


def test_the_genie_needs_the_true_channel():
    with pytest.raises(UserError, match="true channel"):
        demap(relay_demapper(*PILOTS, 10, "genie"), *stream(simulate(1, 10)))


def test_messages_steer_it_and_malformed_ones_are_counted():
    bursts, block, twin = simulate(2), relay_demapper(*PILOTS, 2048), Receiver(*PILOTS, 2048)

    def post(port, message):
        block.to_basic_block()._post(pmt.intern(port), message)

    demap(block, *stream(bursts[:1]))
    for message in (pmt.PMT_T, to_pdu({}, bursts[0].bits()), to_pdu({"burst": 0}, np.uint8([7]))):
        post("confirmed", message)
    post("confirmed", to_pdu({"burst": 0, "start": 48}, bursts[0].bits()[48:]))
    post("control", pmt.intern("dance"))
    twin.demap(bursts[0].symbols)
    twin.confirm(0, bursts[0].bits()[48:], 48)
    assert demap(block, *stream(bursts[1:]))[1][0]["loss"] == twin.demap(bursts[1].symbols)[1]["loss"]
    assert block.bad_messages == 4

    post("control", pmt.intern("freeze"))
    post("control", pmt.cons(pmt.intern("pressed"), pmt.intern("reset")))
    demap(block, *stream(bursts))
    assert block.receiver.runner.trainings == 0


def test_a_state_file_is_saved_resumed_and_never_lost(tmp_path):
    path = tmp_path / "relay.demapper"
    demap(relay_demapper(*PILOTS, 64, state_path=path), *stream(simulate(3, 64)))
    with pytest.raises(UserError, match="already exists"):
        relay_demapper(*PILOTS, 64, state_path=path)
    demap(relay_demapper(*PILOTS, 64, state_path=path, existing="overwrite"), np.zeros(5), [])
    assert relay_demapper(*PILOTS, 64, state_path=path, existing="resume").receiver.runner.trainings == 3


def test_two_side_by_side_through_a_stop_and_a_restart():
    graph, channel = gr.top_block(), relay_channel(*PILOTS, 500, compression=1, bursts=20)
    sinks = [blocks.vector_sink_f(), blocks.vector_sink_f()]
    for sink in sinks:
        graph.connect(channel, relay_demapper(*PILOTS, 500), sink)
    graph.run()
    assert sinks[0].data() == sinks[1].data()
    graph.start()
    graph.stop()
    graph.wait()
    sinks[0].reset()
    graph.run()
    assert len(sinks[0].data()) == 20 * 500


def test_memory_is_flat_over_200_runs():
    symbols, tags = stream(simulate(1, 63))

    def held_after(runs):
        for _ in range(runs):
            demap(relay_demapper(*PILOTS, 63), symbols, tags)
        gc.collect()
        # GNU Radio makes a class for each buffer that it hands over, and their table grows in steps.
        ours = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(False, "*/gr/gateway.py")])
        return sum(trace.size for trace in ours.traces)

    tracemalloc.start()
    try:
        early = held_after(20)
        assert held_after(180) - early < 150_000
        assert not [
            each
            for each in gc.get_objects()
            if type(each) is relay_demapper and each.receiver.payload_len == 63
        ]
    finally:
        tracemalloc.stop()


def test_a_slow_consumer_gets_every_report():
    """It takes none until the demapper has stopped, and by then over 8,192 are waiting."""
    count, stopped, numbers = 8300, threading.Event(), []
    (burst,) = simulate(1, 1)
    block, listener = relay_demapper(*PILOTS, 1, "ls"), Block("listener")
    block.on_stop = stopped.set
    listener.listen(
        "in", lambda message: stopped.wait(60) and numbers.append(int(str(field(message, "burst"))))
    )
    symbols, tags = stream([burst] * count)
    graph = gr.top_block()
    graph.connect(blocks.vector_source_c(symbols, tags=tags), block, blocks.null_sink(4))
    graph.msg_connect(block, "report", listener, "in")
    graph.run()
    assert numbers == list(range(count))


def test_llrs_and_true_bits_stay_in_step_through_a_lock():
    graph, gate = gr.top_block(), Gate(np.complex64, 100_000, ["pilot_burst"])
    channel, counter = relay_channel(*PILOTS, 999, snr_db=20, bursts=1500), error_counter(999)
    demapper = relay_demapper(*PILOTS, 999, "ls")
    graph.connect(channel, gate, demapper, counter)
    graph.connect((channel, 1), (counter, 1))
    gate.run_with_a_lock(graph)
    assert (counter.tally.errors, demapper.receiver.damaged_bursts) == (0, 0)
    assert 500 * 999 < counter.tally.bits <= 1500 * 999
