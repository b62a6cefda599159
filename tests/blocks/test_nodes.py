import numpy as np
import pmt
import pytest
from gnuradio import blocks, channels, filter, gr

from relaychart.blocks.end_node import end_node
from relaychart.blocks.messages import from_pdu, from_pmt, to_pdu, to_time_tag
from relaychart.blocks.relay_node import relay_node
from relaychart.errors import UserError
from relaychart.files.profile import Profile
from relaychart.flowgraphs.link import LinkGraph
from relaychart.link.simulation import Simulation, node_seed
from relaychart.radio import radio_sink, radio_source, simulated, simulated_air
from relaychart.sim.air import Conditions
from support.blocks import Gate
from support.link import heard_by, listen, random_bytes, without_timing


def link(a=None, b=None, relay=None, **conditions):
    nodes = {"a": a or end_node("a", seed=1), "b": b or end_node("b", seed=2)}
    nodes["relay"] = relay or relay_node(demapper="map", seed=3)
    return LinkGraph(nodes, "sim", Profile(), simulated_air(**conditions))


def collect(graph, block, port):
    store = blocks.message_debug()
    graph.msg_connect(block, port, store, "store")
    return lambda: [store.get_message(index) for index in range(store.num_messages())]


def tag(offset, key, value):
    return gr.python_to_tag({"offset": offset, "key": pmt.intern(key), "value": value})


def play(node, samples, tags, chunk=100_000):
    graph, sink = gr.top_block(), blocks.vector_sink_c()
    graph.connect(blocks.vector_source_c(samples, tags=tags), node, sink)
    graph.run(chunk)
    return sink


def test_a_flowgraph_gives_what_the_plain_loop_gives():
    faults = {"loss": 0.05, "late": 0.05, "overflows": 1.0}
    plain = Simulation(Conditions(**faults), 5, "map")
    expected = listen(plain.stations["relay"])
    plain.run(2)
    relay = relay_node(demapper="map", test_seed=5, seed=node_seed(5, "relay"))
    graph = link(end_node("a", test_seed=5), end_node("b", test_seed=5), relay, seed=5, **faults)
    reports = listen(relay.station)
    graph.run_until(lambda seconds: seconds >= 2)
    assert sum(report["state"] == "good" for report in reports) > 5
    assert without_timing(reports) == without_timing(expected)
    assert sum(node.station.counts["late"] for node in graph.nodes.values()) > 0


def test_every_good_pdu_arrives_and_malformed_ones_are_counted():
    graph = link(loss=0.1)
    a, b, relay = graph.nodes.values()
    pdus = [random_bytes(size, size) for size in [0, 1, 2000, *range(2, 60)]]
    bad = [
        pmt.PMT_T,
        pmt.intern("text"),
        pmt.cons(pmt.PMT_NIL, pmt.PMT_NIL),
        to_pdu({}, np.zeros(3, np.float32)),
    ]
    for message in [*bad, *(to_pdu({}, pdu) for pdu in pdus)]:
        a.to_basic_block()._post(pmt.intern("in"), message)
    relay.to_basic_block()._post(pmt.intern("async_msgs"), pmt.PMT_T)
    received, statuses, symbols = (
        collect(graph, b, "out"),
        collect(graph, a, "status"),
        collect(graph, relay, "symbols"),
    )
    graph.run_until(lambda seconds: seconds > 4)
    assert [from_pdu(message)[1].tobytes() for message in received()] == pdus
    status = from_pmt(statuses()[-1])
    assert (status["refused_pdus"], status["sent_bytes"]) == (len(bad), sum(map(len, pdus)))
    assert status["snr_db_relay"] == pytest.approx(10, abs=1.5)
    assert relay.bad_messages == 1
    assert from_pdu(symbols()[-1])[1].shape[0] > 256


def test_a_stop_leaves_no_partial_file_and_a_restart_finishes_the_job(tmp_path):
    (tmp_path / "in").write_bytes(random_bytes(8000))
    a, b = (
        end_node("a", send_path=tmp_path / "in", seed=1),
        end_node("b", receive_path=tmp_path / "out", seed=2),
    )
    graph = link(a, b)
    graph.run_until(lambda seconds: b.transfer.progress > 2000 or seconds > 5)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]
    graph.run_until(lambda seconds: b.transfer.settled or seconds > 10)
    assert (tmp_path / "out").read_bytes() == (tmp_path / "in").read_bytes()


def test_bursts_carry_uhds_tags_whatever_the_chunks_and_the_tail_is_whole():
    samples, time = heard_by("relay")
    tags = [tag(0, "rx_time", to_time_tag(time))] * 2
    sinks = [
        play(relay_node(demapper="map", seed=1), samples[:-3000], tags, chunk) for chunk in (363, 100_000)
    ]
    assert sinks[0].data() == sinks[1].data()
    lengths = {
        each.offset: pmt.to_long(each.value) for each in sinks[0].tags() if str(each.key) == "packet_len"
    }
    assert [0, *np.cumsum(list(lengths.values()))] == [*lengths, len(sinks[0].data())]
    assert [each.offset for each in sinks[0].tags() if str(each.key) == "tx_time"] == list(lengths)
    assert 0.6 < np.abs(sinks[0].data()).max() < 1


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("rx_rate", pmt.from_double(1e6), "radio runs at 1e"),
        ("rx_time", pmt.intern("noon"), "must be a tuple"),
    ],
)
def test_a_wrong_tag_stops_the_run_by_name(key, value, cause):
    with pytest.raises(UserError, match=cause):
        play(end_node(), np.zeros(10), [tag(3, key, value)])


def test_the_relay_keeps_what_it_learned_and_never_overwrites_it_unasked(tmp_path):
    samples, time = heard_by("relay")
    path = tmp_path / "relay.model"
    play(relay_node(model_path=path, seed=1), samples, [tag(0, "rx_time", to_time_tag(time))])
    learned = path.read_bytes()
    with pytest.raises(UserError, match="already exists"):
        relay_node(model_path=path)
    resumed = relay_node(model_path=path, existing="resume", seed=2)
    play(resumed, samples, [tag(0, "rx_time", to_time_tag(time))])
    assert resumed.station.counts["frames"] > 3
    assert path.read_bytes() != learned


def test_an_end_node_alone_on_the_air_can_be_stopped():
    graph, air = gr.top_block(), simulated_air()
    node = end_node()
    graph.connect(radio_source(air=air), node, radio_sink(air=air))
    air.until = lambda: air.air.time > 0.5
    graph.run()
    assert (node.station.counts["sent"], node.station.counts["searches"] > 0) == (0, True)


def test_radios_with_no_air_share_one_for_each_flowgraph():
    graphs = [gr.top_block(), gr.top_block()]
    ends = [end_node(seed=1), end_node(seed=2)]
    for graph, end in zip(graphs, ends, strict=True):
        for name, node in (("a", end), ("relay", relay_node(demapper="map", seed=3))):
            graph.connect(radio_source(node=name), blocks.head(8, 300_000), node, radio_sink(node=name))
    for graph in graphs:
        graph.start()
    for graph in graphs:
        graph.wait()
    assert all(end.station.counts["heard_self"] > 0 for end in ends)


def test_a_relay_that_heard_no_frame_saves_no_model_and_spares_an_old_one(tmp_path):
    (tmp_path / "old").write_bytes(b"trained")
    for name in ("new", "old"):
        play(relay_node(model_path=tmp_path / name, existing="overwrite"), np.zeros(100_000), [])
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"trained"]


def wired(nodes, air, before=lambda name: [], after=lambda name: []):
    graph = gr.top_block()
    for name, node in nodes.items():
        source, sink = radio_source("sim", name, air=air), radio_sink("sim", name, air=air)
        graph.connect(source, *before(name), node, *after(name), sink)
    return graph


def test_a_lock_repeats_no_pdu():
    air, pdus = simulated_air(), [random_bytes(300, seed) for seed in range(30)]
    nodes = {"a": end_node("a", seed=1), "b": end_node("b", seed=2), "relay": relay_node(demapper="map")}
    gate = Gate(np.complex64, 600_000, ["rx_time", "air_step"])
    graph = wired(nodes, air, lambda name: [gate] * (name == "a"))
    received = collect(graph, nodes["b"], "out")
    for pdu in pdus:
        nodes["a"].transfer.send(pdu)
    air.until = lambda: air.air.time > 4
    gate.run_with_a_lock(graph)
    assert [from_pdu(message)[1].tobytes() for message in received()] == pdus


STOCK_BLOCKS = {
    "channel_model": lambda: channels.channel_model(),
    "fft_filter": lambda: filter.fft_filter_ccc(1, [1] + [0] * 2000),
    "phase_noise_gen": lambda: channels.phase_noise_gen(0.01, 0.1),
    "iqbal_gen": lambda: channels.iqbal_gen(0.1, 1),  # doubles each tag
}


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize("name", STOCK_BLOCKS)
def test_a_stock_block_may_stand_between_a_radio_and_its_node(tmp_path, monkeypatch, name, side):
    monkeypatch.setattr(simulated, "_HELD_SECONDS", 0.1)
    (tmp_path / "in").write_bytes(random_bytes(2000))
    a, b = end_node("a", send_path=tmp_path / "in", seed=1), end_node("b", "", "", tmp_path / "out", seed=2)
    air, between = simulated_air(), {node: [STOCK_BLOCKS[name]()] for node in ("a", "b", "relay")}
    air.until = lambda: b.transfer.saved or air.air.time > 3
    wired({"a": a, "b": b, "relay": relay_node(demapper="map", seed=3)}, air, **{side: between.get}).run()
    assert (tmp_path / "out").read_bytes() == random_bytes(2000)


def test_an_air_that_runs_ahead_gives_the_same_slots(monkeypatch):
    monkeypatch.setattr(simulated, "_HELD_SECONDS", 0.1)
    runs = []
    for between in ([], [blocks.stream_to_vector(8, 7000), blocks.vector_to_stream(8, 7000)]):
        nodes = {name: end_node(name, test_seed=5) for name in "ab"}
        nodes["relay"] = relay_node(demapper="map", test_seed=5, seed=1)
        air, reports = simulated_air(loss=0.1, late=0.1), listen(nodes["relay"].station)
        air.until = lambda air=air: air.air.time > 2
        wired(nodes, air, {"a": [], "b": [], "relay": between}.get).run()
        runs.append([(each["state"], each["heard"], each.get("errors")) for each in reports[:24]])
    assert runs[0] == runs[1] and len({state for state, _, _ in runs[0]}) > 2


def test_a_block_that_drops_the_tags_is_named_as_the_cause(monkeypatch):
    monkeypatch.setattr(simulated, "_STUCK_SECONDS", 0.2)
    with pytest.raises(UserError, match=r"node 'a'.*must pass tags on"):
        wired({"a": end_node()}, simulated_air(), lambda name: [blocks.tag_gate(8)]).run()
