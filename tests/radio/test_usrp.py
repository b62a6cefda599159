import pytest
from gnuradio import uhd

from relaychart.blocks.end_node import end_node
from relaychart.blocks.relay_node import relay_node
from relaychart.cli.main import main
from relaychart.errors import UserError
from relaychart.flowgraphs.link import LinkGraph
from relaychart.link.profile import Hardware, Profile
from relaychart.radio import radio_sink, radio_source, simulated_air, usrp
from support import fake_uhd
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


@pytest.fixture(autouse=True)
def calls(monkeypatch, air):
    """No test here can reach gr-uhd's real blocks."""
    monkeypatch.setattr(usrp, "_TUNE_DELAY", 0.0)
    monkeypatch.setattr(usrp, "_LOCK_SECONDS", -1.0)
    return fake_uhd.install(monkeypatch, air)


@pytest.fixture
def air():
    return simulated_air(late=0.05, overflows=0.5)


def test_the_command_runs_one_node_on_gr_uhds_interface(tmp_path, air, calls, monkeypatch, capsys):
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
    arguments = "--radio uhd --node a --profile link.ini --send-a A --out . --rx-gain 31"
    try:
        status = main(["link", *arguments.split()])
    finally:
        hosts.stop()
        hosts.wait()
    assert status == 0
    assert "received at_a.bin" in capsys.readouterr().out
    assert (tmp_path / "at_a.bin").read_bytes() == random_bytes(3000)
    assert (tmp_path / "at_b.bin").read_bytes() == random_bytes(5000)
    settings = [call for call in calls if call[0].startswith("set_")]
    tuning = [("set_samp_rate", (500e3,)), ("set_center_freq", (915e6, 0))]
    assert settings == [
        *[*tuning, ("set_gain", (31, 0)), ("set_antenna", ("RX2", 0))],
        *[*tuning, ("set_gain", (12, 0)), ("set_antenna", ("TX/RX", 0))],
    ]
    assert dict(calls)["sink"][2] == "packet_len"


@pytest.mark.parametrize("side", [radio_source, radio_sink])
def test_nothing_is_opened_without_a_frequency(calls, side):
    with pytest.raises(UserError, match="name a frequency"):
        side("uhd", "relay")
    assert calls == []


def test_several_channels_share_a_time_and_tune_together(monkeypatch, air):
    locked = uhd.sensor_value_t("Ref", True, "locked", "unlocked")
    readings = {"get_num_mboards": 2, "get_mboard_sensor_names": ["ref_locked"], "get_mboard_sensor": locked}
    calls = fake_uhd.install(monkeypatch, air, **readings)
    usrp.open_receiver(Hardware("serial=a", clock_source="external", time_source="external"), 2.4e9, 1e6, 4)
    assert list(calls[0][1][1].channels) == [0, 1, 2, 3]
    assert [name for name, _ in calls if not name.startswith("get_")][1:13] == [
        *["set_clock_source", "set_time_source"] * 2,
        *["set_samp_rate", "set_time_unknown_pps", "set_command_time"],
        *["set_center_freq"] * 4,
        "clear_command_time",
    ]


UNLOCKED = {
    "get_mboard_sensor_names": ["ref_locked"],
    "get_mboard_sensor": uhd.sensor_value_t("Ref", False, "", ""),
}


@pytest.mark.parametrize(
    ("hardware", "readings", "cause"),
    [
        (Hardware(), {}, "cannot set up a USRP: .*No devices found"),
        (Hardware("serial=a"), {"get_samp_rate": 520833.3}, "its nearest is 520833"),
        (Hardware("serial=a"), {"get_center_freq": 1.2e9}, "cannot tune"),
        (Hardware("serial=a"), {"get_num_mboards": 2}, "shared 10 MHz"),
        (Hardware("serial=a", clock_source="external"), UNLOCKED, "does not lock"),
    ],
)
def test_what_the_radio_cannot_do_is_refused(monkeypatch, air, hardware, readings, cause):
    fake_uhd.install(monkeypatch, air, **readings)
    with pytest.raises(UserError, match=cause):
        usrp.open_receiver(hardware, 915e6, 500e3, 2)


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
    ],
)
def test_the_switch_names_a_wrong_setting(settings, cause):
    with pytest.raises(UserError, match=cause):
        radio_source(**settings)
