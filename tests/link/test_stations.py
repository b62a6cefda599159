from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relaychart.dsp.radio_time import from_device_time, to_device_time
from relaychart.errors import UserError
from relaychart.files.profile import Profile
from relaychart.link import NODES
from relaychart.link.diagnosis import Watchdog
from relaychart.link.end_station import EndStation
from relaychart.link.mac.cycle import CYCLE_SAMPLES
from relaychart.link.phy.waveform import SPS
from relaychart.link.relay_station import RelayStation
from relaychart.link.simulation import Simulation
from relaychart.link.transport.traffic import SeededTraffic
from relaychart.sim.air import Conditions
from relaychart.sim.distortion import complex_noise
from support.link import Exchange, heard_by, listen, without_timing

RATE = 500e3
CORNERS = {
    name: {"carrier_ppm": ppm, "clock_ppm": ppm} for name, ppm in (("a", 2.5), ("b", -2.5), ("relay", 2.5))
}


def station_of(node, demapper="map"):
    if node == "relay":
        return RelayStation(Profile(), np.random.default_rng(0), demapper, test_seed=1)
    return EndStation(node, Profile(), SeededTraffic(node, 1))


def later(time, samples, fraction=0.0):
    whole, grid = from_device_time(time, RATE)
    return to_device_time(whole + samples, RATE, grid + fraction)


def test_a_cold_start_aligns_both_sources_and_comes_close_to_the_genie():
    link = Simulation(Conditions(snr_db=8, imbalance_db=-10, flaws=CORNERS), 3, scheme="xor", mode="bpsk-1/2")
    reports = listen(link.stations["relay"])
    link.run(4)
    ranging = next(report for report in reports if report["heard"] == "ab")
    assert ranging["level_db_b"] - ranging["level_db_a"] == pytest.approx(10, abs=1)
    assert min(ranging["delay_a"], ranging["delay_b"]) > 20
    frames = reports[10:]
    assert all(report["state"] == "good" and report["heard"] == "ab" for report in frames)

    def mean(key):
        return np.mean([report[key] for report in frames])

    assert abs(mean("delay_a") - mean("delay_b")) < 0.04
    assert mean("level_db_a") == pytest.approx(mean("level_db_b") - 6.5, abs=0.7)
    assert mean("snr_db_a") == pytest.approx(8, abs=0.4)
    assert mean("offset_hz_b") == pytest.approx(0, abs=10)  # B has taken its 4,575 Hz out
    assert mean("errors") / mean("bits") < 4e-4  # one source alone, as the other is far stronger, at 7.5 dB


@pytest.mark.parametrize(
    ("sizes", "conditions"),
    [
        ((9000, 9000), {"snr_db": 3, "imbalance_db": 10, "flaws": CORNERS}),
        ((9000, 700), {"loss": 0.1}),
        ((0, 3000), {}),
        ((3000, None), {"imbalance_db": -10}),
        ((3000, 3000), {"flaws": {"relay": {"power_on": 0.5}, "b": {"power_on": 1.2}}}),
        ((3000, 3000), {"flaws": {name: {"first_sample": 9 * 10**14} for name in NODES}}),
        ((9000, 9000), {"profile": Profile(symbol_rate=1e6)}),
        (
            (3000, 3000),
            {"profile": Profile(frequency=2.45e9, lead=0.2), "host_latency": 0.15, "flaws": CORNERS},
        ),
    ],
)
def test_files_arrive_exactly(tmp_path, sizes, conditions):
    Exchange(tmp_path, *sizes, **conditions).finish()


def test_radio_faults_are_counted_and_survived(tmp_path):
    exchange = Exchange(tmp_path, 12_000, 12_000, late=0.15, underflow=0.2, overflows=1.5)
    exchange.finish()
    for station in exchange.link.stations.values():
        assert min(station.counts[fault] for fault in ("late", "underflows", "overflows")) > 0
    assert exchange.transfers["a"].retransmissions > 0


@pytest.mark.parametrize("node", ["a", "relay"])
def test_a_node_may_restart_mid_file(tmp_path, node):
    exchange = Exchange(tmp_path, 18_000, 18_000)
    exchange.link.run(1.1)
    assert exchange.transfers["b"].progress > 0
    assert not (tmp_path / "at_b").exists()
    if node == "relay":
        exchange.link.stations[node] = RelayStation(Profile(), np.random.default_rng(0), "map")
    else:
        exchange.transfers[node].close()
        exchange.transfers[node] = exchange.transfer(node, seed=9)
        exchange.link.stations[node] = EndStation(node, Profile(), exchange.transfers[node])
    exchange.link.air.radios[node].overflow(0)
    exchange.finish()


def test_the_relay_forwards_one_source_alone_and_says_so():
    link = Simulation(Conditions(), demapper="map")
    link.run(1.2)
    at_relay, at_b = listen(link.stations["relay"]), listen(link.stations["b"])
    del link.stations["b"]
    at_a = listen(link.stations["a"])
    link.run(1.3)
    assert ("good", "a") in [(report["state"], report["heard"]) for report in at_relay]
    assert (at_relay[-1]["state"], at_a[-1]["heard"], at_b) == ("ranging", "a", [])


@pytest.mark.parametrize("node", NODES[1:])
def test_noise_alone_delivers_nothing_and_an_end_node_stays_silent(node):
    station = station_of(node)
    bursts = station.feed(complex_noise(15 * CYCLE_SAMPLES, 0.01, np.random.default_rng(0)))
    assert station.counts["frames"] == station.counts["bad_frames"] == station.counts["beacons"] == 0
    assert bool(bursts) == (node == "relay")


@pytest.mark.parametrize("node", NODES[1:])
@settings(max_examples=4)
@given(st.lists(st.integers(0, 600_000), max_size=60))
def test_chunking_and_repeated_times_change_nothing(node, cuts):
    samples, time = heard_by(node)
    whole, chunked = station_of(node), station_of(node)
    expected_reports, reports = listen(whole), listen(chunked)
    expected, bursts = whole.feed(samples, time), []
    edges = sorted([0, *cuts, len(samples)])
    for start, end in pairwise(edges):
        bursts += chunked.feed(samples[start:end], later(time, start) if start % 2 == 0 else None)
    assert whole.counts["frames"] > 3
    assert chunked.counts == whole.counts
    assert without_timing(reports) == without_timing(expected_reports)
    assert [(each.time, each.samples.tobytes()) for each in bursts] == [
        (each.time, each.samples.tobytes()) for each in expected
    ]


@pytest.mark.parametrize("fault", ["overflow", "nan"])
def test_a_burst_with_a_hole_is_not_trained_on_and_later_times_are_exact(fault):
    samples, time = heard_by("relay")
    clean, relay = station_of("relay"), station_of("relay", "ann")
    expected_reports, reports, trained_at = listen(clean), listen(relay), []
    expected = clean.feed(samples, time)
    cycle = expected_reports[-4]["cycle"]
    hole = cycle * CYCLE_SAMPLES + 12_000 * SPS - from_device_time(time, RATE)[0]
    relay.receiver.runner.demapper.train = lambda burst: trained_at.append(relay.now)
    bursts = relay.feed(samples[:hole], time)
    if fault == "nan":
        bursts += relay.feed(np.full(77, np.nan, np.complex64))
    bursts += relay.feed(samples[hole + 77 :], later(time, hole + 77))
    assert (relay.counts["cut"], relay.counts["overflows"]) == (1, fault == "overflow")
    assert [round(now / CYCLE_SAMPLES) - 1 - cycle for now in trained_at[-4:]] == [-1, 1, 2, 3]
    assert [burst.time for burst in bursts] == [burst.time for burst in expected]
    assert [(each["state"], each["delay_a"]) for each in reports[-3:]] == [
        ("good", pytest.approx(each["delay_a"], abs=1e-6)) for each in expected_reports[-3:]
    ]


def test_a_stream_that_resumes_between_two_samples_is_timed_to_the_fraction():
    samples, time = heard_by("relay")
    delays = []
    for fraction in (0.0, 0.4):
        relay = station_of("relay")
        reports = listen(relay)
        relay.feed(samples[:500_000], time)
        relay.feed(samples[501_000:], later(time, 501_000, fraction))
        delays.append(reports[-1]["delay_a"])
    assert delays[1] - delays[0] == pytest.approx(0.4 / SPS, abs=0.01)


@pytest.mark.parametrize("jump", [-(10**6), 10**12])
def test_a_clock_that_is_set_starts_the_relay_afresh(jump):
    relay, silence = station_of("relay"), np.zeros(2 * CYCLE_SAMPLES, np.complex64)
    relay.feed(silence, (10, 0.0))
    bursts = relay.feed(silence, later((10, 0.0), jump))
    assert [0 < from_device_time(burst.time, RATE)[0] - relay.now < 3 * CYCLE_SAMPLES for burst in bursts][-1]
    assert len(bursts) == 2


@pytest.mark.parametrize(
    ("missing", "conditions", "cause"),
    [
        ("relay", {}, "doesn't hear the relay"),
        ("b", {}, "relay doesn't hear node b"),
        (None, {"snr_db": -3}, "SNR is too low"),
        (None, {"host_latency": 0.08}, "relay's bursts reach its radio late"),
        (None, {"level_db": 10, "snr_db": -10}, "clipping"),
        (None, {"overflows": 60}, "overflowing"),
        (None, {"flaws": {"a": {"carrier_ppm": 95}}}, "an oscillator is too far off.*within 78125 Hz"),
        (None, {"flaws": {"a": {"power_on": 99}}}, "delivers no samples"),
        (None, {"flaws": {"a": {"tx_latency": 3000}}}, "relay doesn't hear it"),
    ],
)
def test_a_stalled_exchange_names_its_cause(tmp_path, missing, conditions, cause):
    exchange = Exchange(tmp_path, 100, 100, **conditions)
    exchange.link.stations.pop(missing, None)
    stations = exchange.link.stations
    watchdog = Watchdog(stations["a"], exchange.transfers["a"], 1.5, stations.get("relay"))
    with pytest.raises(UserError, match=cause):
        exchange.link.run(2, lambda: watchdog.check(exchange.link.air.time))


def test_a_node_whose_own_lead_is_too_short_says_so(tmp_path):
    exchange = Exchange(tmp_path, 100, 100, profile=Profile(symbol_rate=1e6))
    station = EndStation("a", Profile(symbol_rate=1e6, lead=0.01), exchange.transfers["a"])
    exchange.link.stations["a"] = station
    watchdog = Watchdog(station, exchange.transfers["a"], 0.6)
    with pytest.raises(UserError, match=r"its bursts reach the radio late; raise lead from 0\.01 s"):
        exchange.link.run(1, lambda: watchdog.check(exchange.link.air.time))


def test_a_node_that_was_steered_out_of_reach_ranges_again(tmp_path):
    exchange = Exchange(tmp_path, 5000, 5000)
    exchange.link.run(1)
    exchange.link.stations["a"]._lock.clock.add_report(0, sent_at=0, late=5000)
    exchange.link.stations["a"]._sent.clear()
    exchange.finish()
