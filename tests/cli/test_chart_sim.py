import json
from types import SimpleNamespace

import numpy as np
import pytest
from gnuradio import blocks, gr

from relaychart.blocks.messages import from_time
from relaychart.blocks.sounding_source import sounding_source
from relaychart.blocks.walk_channel import walk_channel
from relaychart.chart import Chart
from relaychart.chart.sounding_receiver import SoundingReceiver
from relaychart.cli.main import main
from relaychart.files.readers import open_csi
from relaychart.flowgraphs import chart as chart_graph
from relaychart.flowgraphs.chart_feeds import Array, Scene
from relaychart.radio import usrp

SMALL = "--rows 2 --columns 2 --samples 400"


@pytest.fixture
def chart_sim(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # No test may reach a real USRP: looking for one broadcasts on the network.
    for name in ("open_receiver", "open_transmitter"):
        monkeypatch.setattr(usrp, name, lambda *args, **kwargs: pytest.fail("a radio was opened"))

    def run(command, status=0):
        assert main(["chart-sim", *command.split()]) == status
        return capsys.readouterr()

    return run


def test_soundings_chart_as_well_as_direct_csi(chart_sim, tmp_path):
    command = "--rows 2 --columns 2 --samples 2000 --json"  # so that 400 are held out and scored
    direct, sounded = (json.loads(chart_sim(f"{command} {how}").out) for how in ("", "--sounding"))
    assert direct["received"] == sounded["received"] == sounded["soundings"] == 2000
    assert direct["tw"] > 0.98 and sounded["tw"] > direct["tw"] - 0.01
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_a_model_and_a_recording_are_kept_and_resumed(chart_sim):
    command = f"{SMALL} --model a.chart --record a"
    assert "TW" in chart_sim(command).out
    assert "already exists" in chart_sim(command, status=1).err
    chart_sim(f"{command} --resume")
    assert Chart.load("a.chart").report.rows == 800
    assert np.bincount(open_csi("a").segments).tolist() == [400, 400]


def test_a_long_run_is_judged_on_an_even_sample_of_places_that_the_scored_chart_never_saw(monkeypatch):
    monkeypatch.setattr(chart_graph, "_KEPT_VECTORS", 30)
    learned = []

    class Twin(chart_graph.Learner):
        def add(self, csi, t):
            learned.extend(np.round(7 * t))
            super().add(csi, t)

    monkeypatch.setattr(chart_graph, "Learner", Twin)
    run = chart_graph.simulate_chart(Array(2, 2), Scene(samples=210))
    held_out = np.setdiff1d(np.arange(210), learned)
    assert len(held_out) == 42 and run.chart.report.rows == 210
    np.testing.assert_allclose(7 * run.t, held_out[::2])
    assert run.points.shape == run.positions.shape == (21, 2)


def test_a_site_is_scored_on_a_later_walk_and_in_metres_with_its_geometry(chart_sim):
    summary = json.loads(chart_sim("--walk lab --seed 2 --samples 6000 --geometry --json").out)
    assert summary["received"] == 6000 and summary["error_m"] <= summary["direct_error_m"] < 2


class SimulatedUsrp(gr.hier_block2):
    def __init__(self, sample_rate, channels):
        super().__init__("usrp", gr.io_signature(0, 0, 0), gr.io_signature(channels, channels, 8))
        self.sender = sounding_source(64, sample_rate, count=150, timed=True)
        self.air = walk_channel(columns=channels, sample_rate=sample_rate)
        self.connect(self.sender, self.air)
        for channel in range(channels):
            self.connect((self.air, channel), (self, channel))


def test_the_usrp_receiver_with_a_simulated_radio_in_its_place(chart_sim, monkeypatch):
    opened = []

    def open_receiver(hardware, frequency, sample_rate, channels):
        opened.append((hardware.rx_gain, frequency, sample_rate, SimulatedUsrp(sample_rate, channels)))
        return opened[0][-1]

    monkeypatch.setattr(usrp, "open_receiver", open_receiver)
    summary = json.loads(
        chart_sim("--radio uhd --frequency 2.45e9 --channels 2 --rx-gain 30 --model a --json").out
    )
    assert opened[0][:3] == (30, 2.45e9, 10e6)
    assert (summary["soundings"], summary["dropped"], "tw" in summary) == (150, 0, False)
    assert Chart.load("a").antennas == 2


class ShortLivedUsrpSink(gr.hier_block2):
    def __init__(self):
        super().__init__("usrp", gr.io_signature(1, 1, 8), gr.io_signature(0, 0, 0))
        self.kept, self.now = blocks.vector_sink_c(), 1234.567
        self.connect(self, blocks.head(8, 30_000), self.kept)

    def set_time_unknown_pps(self, time):
        self.now = time.get_real_secs() + 1.2

    def get_time_now(self):
        return SimpleNamespace(get_real_secs=lambda: self.now)


def test_the_usrp_transmitter_sends_what_the_receiver_finds(chart_sim, monkeypatch):
    sink = ShortLivedUsrpSink()
    monkeypatch.setattr(usrp, "open_transmitter", lambda *args, bursts: None if bursts else sink)
    chart_sim("--radio uhd --transmit --frequency 2.45e9 --rate 1000")
    found = SoundingReceiver(1, 64).push(np.array([sink.kept.data()]))
    assert [each.start for each in found] == [0, 10_000, 20_000]


def test_on_a_shared_clock_it_sends_timed_bursts_from_the_pps(chart_sim, monkeypatch):
    pytest.importorskip("gnuradio.uhd")  # only for its type of time
    sink = ShortLivedUsrpSink()
    monkeypatch.setattr(usrp, "open_transmitter", lambda *args, bursts: sink if bursts else None)
    chart_sim(
        "--radio uhd --transmit --frequency 1e9 --clock shared --clock-source gpsdo --time-source gpsdo"
    )
    times = [from_time(tag.value) for tag in sink.kept.tags() if str(tag.key) == "tx_time"]
    np.testing.assert_allclose(times[:3], np.array([15, 16, 17]) / 7, atol=1e-7)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("--frequency 1e9", "needs --radio uhd"),
        ("--radio uhd --snr 3", "simulated radio only"),
        ("--radio uhd --frequency 1e9", "--model FILE or --record"),
        ("--radio uhd --frequency 1e9 --model no/folder", "no folder"),
        ("--radio uhd --frequency 1e9 --transmit --clock shared", "--time-source"),
        ("--resume", "needs --model"),
        ("--walk nowhere", "no walk nowhere"),
        ("--geometry", "needs an indoor site"),
        ("--walk lab --sounding", "needs an outdoor walk"),
        ("--walk lab --jitter 5", "their own timing jitter"),
        ("--snr nan", "must be a number"),
        ("--sounding --subcarriers 2", "4 to 1024"),
        ("--sounding --rows 1 --samples 20 --snr -30", "too little CSI"),
    ],
)
def test_a_mistake_is_named(chart_sim, command, message):
    assert message in chart_sim(command, status=1).err.splitlines()[-1]
