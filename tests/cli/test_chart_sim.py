import json

import numpy as np
import pytest

from relaychart.chart import Chart
from relaychart.cli.main import main
from relaychart.files.readers import open_csi
from relaychart.flowgraphs import chart as chart_graph
from relaychart.flowgraphs.chart_feeds import Array, Scene
from relaychart.radio import usrp

SMALL = "--rows 2 --columns 2 --samples 400"


@pytest.fixture
def chart_sim(tmp_path, monkeypatch, capsys, last_chart_only):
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


def test_a_round_trip_charts_in_the_commands_simulation(chart_sim):
    summary = json.loads(chart_sim(f"{SMALL} --sounding --clock round-trip --tone 0.5 --loss 0.1 --json").out)
    assert 340 < summary["soundings"] < 370 and summary["rejected"] == 0 and summary["tw"] > 0.9


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("--frequency 1e9", "needs --radio uhd"),
        ("--radio uhd --snr 3", "simulated radio only"),
        ("--radio uhd --frequency 1e9", "--model FILE or --record"),
        ("--radio uhd --frequency 1e9 --model no/folder", "no folder"),
        ("--radio uhd --frequency 1e9 --transmit --clock shared", "--time-source"),
        ("--radio uhd --frequency 1e9 --transmit --transmitter 8", "from 0 to 7"),
        ("--radio uhd --frequency 1e9 --transmit --clock round-trip --rate 500", "at most 379"),
        ("--radio uhd --frequency 1e9 --model a --transmitter 1", "is for a walker"),
        ("--clock round-trip", "needs --sounding"),
        ("--sounding --loss 0.1", "needs --clock round-trip"),
        ("--sounding --clock round-trip --loss 5", "loss must be from 0 to 1"),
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
