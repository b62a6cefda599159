"""`chart-sim --radio uhd` with simulated radios in place of gr-uhd's blocks."""

import json

import numpy as np
import pytest
from gnuradio import blocks, gr

from relaychart.blocks import csi_estimator, round_trip_source, sounding_source, walker_node
from relaychart.chart import Chart
from relaychart.cli.main import main
from relaychart.files.readers import open_csi
from relaychart.radio import radio_sink, radio_source, simulated_air
from relaychart.radio.usrp import front_end
from support import fake_uhd

SLOW = "--subcarriers 16 --bandwidth 400e3"  # at the simulated air's 500 kS/s


@pytest.fixture
def chart_sim(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(front_end, "_TUNE_DELAY", 0.0)

    def run(command, make_block):
        fake_uhd.install(monkeypatch, board := fake_uhd.Board(), make_block)
        assert main(["chart-sim", "--radio", "uhd", "--frequency", "2.45e9", *command.split()]) == 0
        return capsys.readouterr().out, board

    return run


@pytest.fixture
def beside():
    """Runs another host's flowgraph until the test ends."""
    graph = gr.top_block()
    yield graph
    graph.stop()
    graph.wait()


def air_for(seconds, **conditions):
    air = simulated_air(snr_db=25, **conditions)
    air.until = lambda: air.air.time > seconds
    return air


def once_all_are_open(air, graph, sides):
    """The air starts when every radio on it does, so the other host must wait for the command's radios."""

    def make_block(side, serial, channels):
        block = fake_uhd.on_the_air(air)(side, serial, channels)
        if side == sides[-1]:
            graph.start()
        return block

    return make_block


def test_the_array_only_listens_unless_a_round_trip_is_asked_for(chart_sim):
    def make_block(side, serial, channels):
        return round_trip_source(columns=channels, count=150, loss=0)

    out, board = chart_sim("--device serial=a --channels 2 --rx-gain 30 --model a --json", make_block)
    summary = json.loads(out)
    assert (summary["soundings"], summary["dropped"], "tw" in summary) == (144, 0, False)
    assert Chart.load("a").antennas == 2 and not board.named("sink")
    assert board.named("set_gain") == [(30, 0), (30, 1)]


def test_an_array_ranges_two_walkers_that_answer_its_beacon(chart_sim, beside):
    air = air_for(3.5)
    for number, node in enumerate("ab", 1):
        walker = walker_node(16, 500e3, 20.0, "round-trip", number)
        beside.connect(radio_source(node=node, air=air), walker, radio_sink(node=node, air=air))
    command = f"{SLOW} --rate 20 --clock round-trip --device serial=relay --channels 1 --record walk"
    chart_sim(command, once_all_are_open(air, beside, ["source", "sink"]))
    recorded = open_csi("walk")
    csi = recorded.read(0, recorded.shape[0])
    for number, node in enumerate("ab", 1):
        own = csi[np.asarray(recorded.transmitters) == str(number), 0]
        delays = -np.angle((own[:, 1:] * own[:, :-1].conj()).sum(axis=1)) / (2 * np.pi) * 20
        path, _ = air.air._paths[node, "relay"]
        assert len(own) > 50
        # The latencies are 40 to 400 samples in all, and on this air a radio hears itself to the nearest one.
        assert delays == pytest.approx(path * 500e3, abs=0.5) and np.ptp(delays) < 0.05


@pytest.mark.parametrize("clock", ["free", "shared --clock-source external --time-source external"])
def test_a_walker_leaves_little_in_its_radios_queue_and_counts_what_it_sent(chart_sim, beside, clock):
    air, estimator = air_for(2.0), csi_estimator(1, 16, 500e3)
    beside.connect(radio_source(node="relay", air=air), estimator, blocks.null_sink(8 * 16))
    command = f"{SLOW} --transmit --transmitter 3 --device serial=a --clock {clock}"
    out, _ = chart_sim(command, once_all_are_open(air, beside, ["source", "sink"]))
    beside.wait()
    radio = air.air.radios["a"]
    assert radio.busy_until - radio.position < 0.11 * 500e3
    assert estimator.soundings >= 12 and estimator.rejected <= 1  # The end of the air may cut one.
    assert out.strip() in [f"sent {estimator.soundings + queued} soundings, 0 late" for queued in (0, 1)]


def test_the_simulated_radio_keeps_all_that_an_unpaced_source_gives_it():
    air, graph = simulated_air(), gr.top_block()
    start = air.air.radios["a"].flaws.first_sample / 500e3 + 1
    graph.connect(sounding_source(16, 500e3, count=70, timed=True, start_time=start), radio_sink(air=air))
    graph.run()
    assert air.air.radios["a"].busy_until > 10 * 500e3 and air.air.time == 0


def test_late_bursts_are_counted_and_not_their_packets(chart_sim):
    air = air_for(2.0, host_latency=0.2)
    out, _ = chart_sim(f"{SLOW} --transmit --device serial=a", fake_uhd.on_the_air(air))
    sent, late = (int(word) for word in out.split() if word.isdigit())
    assert sent - 1 <= late <= sent and sent > 11
