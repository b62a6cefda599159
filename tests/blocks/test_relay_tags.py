"""The demapper behind other people's tags, and its own tags for an adaptive map."""

import numpy as np
import pytest
from gnuradio import blocks, digital, gr
from hypothesis import given
from hypothesis import strategies as st

from relaychart.blocks import error_counter, relay_channel, relay_demapper
from relaychart.errors import UserError
from relaychart.relay.model import make_pilots
from relaychart.relay.receiver import Receiver
from support.relay import PILOTS, demap, simulate, stream, tag


def alone(bursts, payload_len):
    receiver = Receiver(*PILOTS, payload_len, "em")
    return np.concatenate([receiver.demap(burst.symbols)[0] for burst in bursts])


@given(offset=st.integers(-60, 60), chunk=st.sampled_from([1, 7, 64, 10**6]))
def test_a_tag_may_come_before_or_after_the_first_pilot(offset, chunk):
    bursts = simulate(3, 40)
    symbols = np.r_[np.ones(60), stream(bursts)[0]]
    tags = [tag(60 + 72 * number - offset, "mine") for number in range(3)]
    llr, _ = demap(relay_demapper(*PILOTS, 40, "em", tag_key="mine", tag_offset=offset), symbols, tags, chunk)
    np.testing.assert_array_equal(llr, alone(bursts, 40))


@pytest.mark.parametrize("chunk", [5, 10**6])
def test_a_false_tag_in_the_payload_cuts_nothing(chunk):
    bursts, block = simulate(3, 200), relay_demapper(*PILOTS, 200, "em")
    symbols, tags = stream(bursts)
    llr, _ = demap(block, symbols, [*tags, tag(100), tag(460), tag(690)], chunk)
    np.testing.assert_array_equal(llr, alone(bursts, 200))
    assert block.framer.false_marks == 3


def test_it_follows_the_stock_correlator():
    pilots, graph, sink = make_pilots(128), gr.top_block(), blocks.vector_sink_f()
    bursts = simulate(6, 1000, 12, pilots=pilots, cfo=(4e-4, 0))
    symbols = np.r_[np.zeros(300), stream(bursts)[0], np.zeros(5000)]
    correlator = digital.corr_est_cc(1 - 2.0 * pilots[0], 1, 1, 0.4, digital.THRESHOLD_ABSOLUTE)
    demapper = relay_demapper(*pilots, 1000, tag_key="corr_est")
    graph.connect(blocks.vector_source_c(symbols), correlator, demapper, sink)
    graph.run()
    np.testing.assert_array_equal(np.greater(sink.data(), 0), np.concatenate([b.bits() for b in bursts]))


@pytest.mark.parametrize("count", [2, 30])
def test_it_says_once_which_tags_came_in_place_of_its_own(count, caplog):
    demap(relay_demapper(*PILOTS, 200, "em"), stream(simulate(count, 200))[0], [tag(5, "corr_est")], 500)
    (said,) = caplog.messages
    assert "no 'pilot_burst' tag" in said and "They had corr_est" in said


@pytest.mark.parametrize(("late", "count"), [(1, 3), (-9, 30), (12, 30)])
def test_it_finds_the_offset_at_which_the_pilots_would_match(late, count, caplog):
    symbols = np.r_[np.ones(20), stream(simulate(count, 200))[0]]
    demap(
        relay_demapper(*PILOTS, 200, "em"),
        symbols,
        [tag(20 + 232 * number + late) for number in range(count)],
    )
    (said,) = caplog.messages
    assert f"tag_offset={-late}." in said


def test_it_says_when_the_pilots_are_others_and_nothing_when_all_is_well(caplog):
    bursts = stream(simulate(30, 200))
    demap(relay_demapper(*PILOTS, 200, "em"), *bursts)
    assert not caplog.messages
    demap(relay_demapper(*np.random.default_rng(0).integers(0, 2, (2, 32)), 200, "em"), *bursts)
    assert "Check the pilots" in caplog.text


def test_the_counter_follows_the_tags_of_an_adaptive_map():
    def run(counted_as):
        pilots, graph, sink = make_pilots(64, "qpsk"), gr.top_block(), blocks.vector_sink_f()
        channel = relay_channel(*pilots, 300, 20, drift_deg=90, bursts=4, modulation="qpsk")
        demapper = relay_demapper(*pilots, 300, modulation="qpsk", network_map="adaptive")
        counter = error_counter(300, modulation="qpsk", network_map=counted_as)
        graph.connect(channel, demapper, counter)
        graph.connect(demapper, sink)
        for port in (1, 2) if counted_as == "adaptive" else (1,):
            graph.connect((channel, port), (counter, port))
        graph.run(77)
        return counter.tally, [(t.offset, str(t.value)) for t in sink.tags() if str(t.key) == "network_map"]

    tally, chosen = run("adaptive")
    assert (tally.bursts, tally.bits, tally.errors) == (4, 2400, 0)
    assert chosen == [(0, "xor"), (600, "rotated"), (1200, "xor"), (1800, "rotated")]
    with pytest.raises(UserError, match='network_map="adaptive"'):
        run("xor")
