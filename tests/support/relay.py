"""Bursts and flowgraphs for the tests of the symbol-level relay."""

import numpy as np
import pmt
from gnuradio import blocks, gr

from relaychart.blocks.messages import from_pmt, to_pmt
from relaychart.relay.model import make_pilots
from relaychart.relay.simulation import Conditions, RelayChannel
from relaychart.sim.impairments import Impairments

PILOTS = make_pilots(32)


def simulate(
    count,
    payload_len=2048,
    snr_db=8,
    gain=1,
    drift=4.5,
    seed=0,
    pilots=PILOTS,
    modulation="bpsk",
    cfo=(0, 0),
    **impairments,
):
    conditions = Conditions(snr_db, gain, drift, Impairments(**impairments), *cfo)
    channel = RelayChannel(*pilots, payload_len, conditions, seed, modulation)
    return [channel.burst() for _ in range(count)]


def errors(receiver, bursts):
    """The number of errors in each burst."""
    results = [(*receiver.demap(burst.symbols, burst.channel), burst) for burst in bursts]
    return np.array(
        [np.sum((llr > 0) != burst.bits(report["network_map"])) for llr, report, burst in results]
    )


def tag(offset, key="pilot_burst", value=True):
    return gr.python_to_tag(
        {"offset": int(offset), "key": pmt.intern(key), "value": to_pmt(value), "srcid": pmt.PMT_F}
    )


def stream(bursts):
    """The bursts back to back, and their tags."""
    return np.concatenate([b.symbols for b in bursts]), [
        tag(i * len(b.symbols)) for i, b in enumerate(bursts)
    ]


def demap(block, symbols, tags, chunk=10**7):
    """Runs a flowgraph, and returns its LLRs and reports."""
    graph, sink, reports = gr.top_block(), blocks.vector_sink_f(), blocks.message_debug()
    graph.connect(blocks.vector_source_c(symbols, tags=tags), block, sink)
    graph.msg_connect(block, "report", reports, "store")
    graph.run(chunk)
    graph.msg_disconnect(block, "report", reports, "store")  # so that the block can run in another graph
    return np.float32(sink.data()), [from_pmt(reports.get_message(i)) for i in range(reports.num_messages())]
