import numpy as np
import pytest
from gnuradio import blocks, gr

from relaychart.blocks.base import Block
from relaychart.blocks.end_node import end_node
from relaychart.blocks.relay_node import relay_node
from relaychart.cli.main import main
from relaychart.errors import UserError
from relaychart.files.profile import Hardware, Profile
from relaychart.flowgraphs.link import LinkGraph
from relaychart.radio import radio_sink, radio_source, simulated_air, usrp
from relaychart.radio.usrp import clocks, front_end
from support import fake_uhd
from support.fake_uhd import Board, twinrx
from support.link import random_bytes

PROFILE = """
[link]
frequency = 915e6
[a]
device = serial=a
tx_gain = 12
[b]
device = serial=b
[relay]
device = serial=relay
"""


class Idle(Block):
    """Stands for a USRP's block where nothing need stream, and keeps what it is sent."""

    def __init__(self, side, serial, channels):
        super().__init__(side, *([], [np.complex64] * channels)[:: 1 if side == "source" else -1])
        self.offer("async_msgs")

    def process(self, *streams):
        self.sent = [stream.tolist() for stream in streams]


@pytest.fixture(autouse=True)
def plug_in(monkeypatch):
    """No test here can reach gr-uhd's real blocks."""
    monkeypatch.setattr(front_end, "_TUNE_DELAY", 0.0)
    monkeypatch.setattr(clocks, "_POLL_SECONDS", 0.0)
    fake_uhd.install(monkeypatch, Board(), Idle)
    return lambda board, make_block=Idle: fake_uhd.install(monkeypatch, board, make_block)


def test_the_command_runs_one_node_on_gr_uhds_interface(tmp_path, plug_in, monkeypatch, capsys, caplog):
    air, board = simulated_air(late=0.05, overflows=0.5), Board()
    opened = plug_in(board, fake_uhd.on_the_air(air))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("relaychart.cli.link_run._LINGER_SECONDS", 0.0)
    for name, content in (
        ("link.ini", PROFILE.encode()),
        ("A", random_bytes(5000)),
        ("B", random_bytes(3000)),
    ):
        (tmp_path / name).write_bytes(content)
    nodes = {"b": end_node("b", send_path="B", receive_path="at_b.bin"), "relay": relay_node(demapper="map")}
    hosts = LinkGraph(nodes, "sim", Profile(), air)
    start = LinkGraph.start
    monkeypatch.setattr(LinkGraph, "start", lambda graph: (start(hosts), start(graph)))
    arguments = (
        "--radio uhd --node a --profile link.ini --send-a A --out . --rx-gain 31 --frequency-trim -900"
    )
    try:
        status = main(["link", *arguments.split()])
    finally:
        hosts.stop()
        hosts.wait()
    assert status == 0
    assert "received at_a.bin" in capsys.readouterr().out
    assert (tmp_path / "at_a.bin").read_bytes() == random_bytes(3000)
    assert (tmp_path / "at_b.bin").read_bytes() == random_bytes(5000)
    for side, gain, antenna in (("source", 31, "RX2"), ("sink", 12, "TX/RX")):
        taken = {name: values[0] for name, values in opened[side].side.taken.items()}
        assert taken == {"center_freq": 915e6 - 900, "gain": gain, "antenna": antenna, "bandwidth": 1.5e6}
    assert {request.rf_freq for request, _ in board.named("set_center_freq")} == {915.5e6 - 900}
    ((_, stream, length_tag),) = board.named("sink")
    assert (stream.args.to_string(), length_tag) == ("underflow_policy=next_burst", "packet_len")
    assert "receiving: B210 on RX2 at 914.999100 MHz, 0.5 MS/s of a 16 MHz clock" in caplog.text


@pytest.mark.parametrize("side", [radio_source, radio_sink])
@pytest.mark.parametrize("node", ["relay", "array", "walker"])
def test_nothing_is_opened_without_a_frequency(plug_in, side, node):
    plug_in(board := Board())
    with pytest.raises(UserError, match="name a frequency"):
        side("uhd", node)
    assert board.calls == []


def test_several_boards_share_a_time_and_tune_together(plug_in):
    plug_in(board := twinrx(boards=2))
    hardware = Hardware("serial=a", rx_subdevice="A:0 A:1", clock_source="external", time_source="external")
    usrp.open_receiver(hardware, 2.4e9, 10e6, 4)
    assert list(board.calls[0][1][1].channels) == [0, 1, 2, 3]
    assert [name for name, _ in board.calls if not name.startswith("get_")][1:14] == [
        "set_subdev_spec",
        *["set_clock_source", "set_time_source"] * 2,
        *["set_samp_rate", "set_time_unknown_pps", "set_command_time"],
        *["set_center_freq"] * 4,
        "clear_command_time",
    ]
    board.calls.clear()
    usrp.open_transmitter(hardware, 2.4e9, 10e6, 4)
    assert not board.named("set_clock_source", "set_time_source", "set_time_unknown_pps", "set_start_time")


def test_twinrx_channels_get_an_antenna_each_and_one_oscillator(plug_in):
    opened = plug_in(board := twinrx())
    sharing = {"lo_source": "internal, companion, external, external", "lo_export": "0"}
    usrp.open_receiver(Hardware("serial=a", **sharing), 2.4e9, 10e6, 4)
    assert list(opened["source"].side.taken["antenna"].values()) == ["RX1", "RX2", "RX1", "RX2"]
    assert board.named("set_lo_export_enabled") == [(True, "all", 0)]
    assert [name for name, _, _ in board.named("set_lo_source")] == sharing["lo_source"].split(", ")
    request, _ = board.named("set_center_freq")[-1]
    assert (request.dsp_freq, request.dsp_freq_policy) == (10e6 + 7, request.POLICY_MANUAL)


@pytest.mark.parametrize("sides", [(radio_source, radio_sink), (radio_sink, radio_source)])
def test_a_b210_keeps_one_master_clock_and_sends_on_as_many_channels_as_it_receives(plug_in, sides):
    opened = plug_in(board := Board())
    made = {side: side("uhd", "array", frequency=2.4e9, device="serial=a", channels=2) for side in sides}
    assert board.named("set_clock_rate") == [(20e6, 0)] * 2 and not board.automatic_clock
    assert {request.rf_freq for request, _ in board.named("set_center_freq")} == {2.405e9}
    graph = gr.top_block()
    graph.connect(blocks.vector_source_c([1j, 2]), made[radio_sink])
    graph.msg_connect(made[radio_sink], "async_msgs", blocks.message_debug(), "store")
    graph.run()
    assert opened["sink"].sent == [[1j, 2], [0, 0]]


def test_a_gpsdo_is_given_time_for_its_fix_and_needs_none_as_a_plain_oscillator(plug_in):
    plug_in(board := Board(sensors={"ref_locked": [False, True], "gps_locked": [False, False, False, True]}))
    usrp.open_receiver(Hardware("serial=a", clock_source="gpsdo"), 915e6, 500e3)
    assert len(board.sensors["gps_locked"]) == 4 and not board.named("set_time_unknown_pps")
    usrp.open_receiver(Hardware("serial=a", clock_source="gpsdo", time_source="gpsdo"), 915e6, 500e3)
    assert board.sensors["gps_locked"] == [True] and board.named("set_time_unknown_pps")


GPS = {"clock_source": "gpsdo", "time_source": "gpsdo"}


@pytest.mark.parametrize(
    ("settings", "board", "cause"),
    [
        ({"device": ""}, Board(), "cannot set up a USRP: .*No devices found.*relaychart doctor"),
        ({"master_clock_rate": 25.1e6}, Board(), "its nearest is 502000, as it divides its master clock"),
        ({"master_clock_rate": 100e6}, Board(), "no master_clock_rate of 1e.08; it took 6.144e.07"),
        ({}, Board(frequencies=(1.2e9, 2e9)), "cannot tune"),
        ({}, twinrx(boards=2), "shared 10 MHz"),
        ({"clock_source": "external"}, Board(sensors={"ref_locked": [False]}), "does not lock"),
        (GPS, Board(sensors={"ref_locked": [True], "gps_locked": [False]}), "has no fix"),
        ({"rx_gain": 80.0}, Board(), "rx_gain is from 0 to 76 dB, not 80"),
        ({"rx_antenna": "RX2,RX1"}, Board(), "channel 1 has no antenna 'RX1'; it has TX/RX, RX2"),
        ({"rx_antenna": "RX2 RX2 RX2"}, Board(), "3 names for 2 channels"),
        ({"rx_antenna": "RX2"}, twinrx(), "would hear one antenna"),
        ({"lo_export": "true"}, twinrx(), "channels from 0 to 1"),
        ({"lo_offset": -9e6}, Board(), "room for an lo_offset of 7.75e.06"),
        ({"analog_bandwidth": 3e5}, Board(), "must be from 500000 to"),
    ],
)
def test_what_the_radio_cannot_do_is_refused(plug_in, monkeypatch, settings, board, cause):
    monkeypatch.setattr(clocks, "_LOCK_SECONDS", -1.0)
    monkeypatch.setattr(clocks, "_FIX_SECONDS", -1.0)
    plug_in(board)
    with pytest.raises(UserError, match=cause):
        usrp.open_receiver(Hardware(**{"device": "serial=a"} | settings), 915e6, 500e3, 2)


def test_the_check_against_the_bindings_can_fail():
    method = fake_uhd.REAL["sink"].set_antenna
    assert [fake_uhd.accepts(method, args) for args in [("RX2", 0), (0, "RX2"), (), ("RX2", 0, 0)]] == [
        True,
        False,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"radio": "hackrf"}, "radio must be"),
        ({"node": "c"}, "node must be"),
        ({"air": "air"}, "air must be"),
        ({"node": "array"}, "use walk_channel"),
        ({"channels": 2}, "other nodes have one"),
    ],
)
def test_the_switch_names_a_wrong_setting(settings, cause):
    with pytest.raises(UserError, match=cause):
        radio_source(**settings)
