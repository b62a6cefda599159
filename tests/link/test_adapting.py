"""The whole link on changing and hostile air."""

from dataclasses import replace

import numpy as np
import pytest

from relaychart.files.profile import Profile
from relaychart.link import SCHEMES
from relaychart.link.simulation import Simulation
from relaychart.sim.air import Conditions
from support.link import Exchange, listen


def frames_in(reports):
    return [report for report in reports if report["state"] in ("good", "bad")]


def share_lost(reports):
    return np.mean([report["state"] == "bad" for report in frames_in(reports)])


def test_every_scheme_carries_files_and_fewer_slots_are_quicker(tmp_path):
    seconds = {}
    for scheme in SCHEMES:
        (tmp_path / scheme).mkdir()
        exchange = Exchange(tmp_path / scheme, 20_000, 20_000, scheme=scheme, snr_db=5, imbalance_db=0)
        reports = listen(exchange.link.stations["relay"])
        exchange.finish()
        assert {report["scheme"] for report in frames_in(reports)} == {scheme}
        seconds[scheme] = exchange.link.air.time
    assert seconds["joint"] < min(seconds["xor"], seconds["3-slot"]) <= seconds["3-slot"] < seconds["4-slot"]


def test_auto_follows_a_step_either_way_within_a_second():
    link = Simulation(Conditions(snr_db=22, imbalance_db=0), demapper="map")
    reports = listen(link.stations["a"])
    link.run(1.5)
    for snr_db, scheme, payloads in ((2, "joint", (450, 700)), (22, "3-slot", (2400, 3200))):
        link.air.conditions = replace(link.air.conditions, snr_db=snr_db)
        link.run(1)
        reports.clear()
        link.run(0.4)
        assert share_lost(reports) < 0.4 and reports[0]["scheme"] == scheme
        assert all(payloads[0] < each["payload"] < payloads[1] for each in reports if each["state"] == "good")


def test_fixed_modes_stay():
    link = Simulation(
        Conditions(snr_db=25), 1, "map", scheme="joint", mode="16qam-1/2", downlink_mode="bpsk-3/4"
    )
    reports = listen(link.stations["b"])
    link.run(1)
    modes = {
        (each["state"], each["mode_a"], each["mode_b"], each["mode_relay"]) for each in frames_in(reports)
    }
    assert modes == {("good", "16qam-1/2", "16qam-1/2", "bpsk-3/4")}


def test_power_control_leaves_a_helpful_imbalance_alone():
    link = Simulation(Conditions(snr_db=1, imbalance_db=6), demapper="map")
    reports = listen(link.stations["relay"])
    link.run(3)
    assert share_lost(reports[10:]) < 0.15
    assert reports[-1]["level_db_a"] - reports[-1]["level_db_b"] == pytest.approx(6, abs=1.2)


@pytest.mark.parametrize(
    "conditions",
    [
        {"doppler": 30},
        {"doppler": 5, "k_factor": 2},
        {"delay_spread": 4e-6},
        {"pulses": 3, "tone": 0.2},
        {"compression": 1, "clipping": 1.3, "iq_gain_db": 1},
    ],
    ids=str,
)
def test_files_cross_real_air(tmp_path, conditions):
    Exchange(tmp_path, 12_000, 12_000, snr_db=15, **conditions).finish(4)


@pytest.mark.parametrize(("frequency", "ppm"), [(2.4e9, 10), (915e6, -20), (3.8e9, -10)])
def test_far_oscillators_link(tmp_path, frequency, ppm):
    errors = {"a": ppm, "b": -ppm, "relay": -ppm}
    flaws = {name: {"carrier_ppm": error, "clock_ppm": error} for name, error in errors.items()}
    Exchange(tmp_path, 9000, 9000, profile=Profile(frequency), flaws=flaws).finish(2.5)


@pytest.mark.parametrize(("load", "seconds"), [(None, 0.3), (400_000, 1)])
def test_a_small_pdu_comes_back_in_time(tmp_path, load, seconds):
    exchange, trips = Exchange(tmp_path, load, load), []
    link, (a, b) = exchange.link, exchange.transfers.values()
    a.on_pdu, b.on_pdu = lambda pdu: trips.append(link.air.time - float(pdu)), b.send
    link.run(1.5)
    for _ in range(5):
        a.send(f"{link.air.time:64}".encode())
        link.run(0.33)
    link.run(0.6)
    assert len(trips) == 5 and np.median(trips) < seconds


@pytest.mark.parametrize(
    ("snr_db", "impairment"), [(15, {"pulses": 3.16}), (15, {"iq_gain_db": 2, "iq_phase_deg": 15})], ids=str
)
def test_the_network_decodes_what_map_cannot(snr_db, impairment):
    lost = {}
    for demapper, seconds in (("map", 1.2), ("ann", 3)):
        conditions = Conditions(snr_db, imbalance_db=0, **impairment)
        link = Simulation(conditions, 1, demapper, scheme="joint", mode="qpsk-3/4")
        reports = listen(link.stations["relay"])
        link.run(seconds)
        lost[demapper] = share_lost(reports[-12:])
    assert lost["ann"] < 0.2 and lost["map"] > 0.7 and any(each["used_network"] for each in reports)
