from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaychart.dsp.radio_time import from_device_time, to_device_time
from relaychart.dsp.remote_clock import RemoteClock
from relaychart.sim.walk import frequency_response, load_walk
from relaychart.sounding.array import ArrayReceiver
from relaychart.sounding.burst import BEACON, WALKERS, Sounding
from relaychart.sounding.schedule import Schedule
from relaychart.sounding.senders import Responder, ScheduledSender
from relaychart.sounding.simulation import RoundTrip, Unkindness

RATE = 25e6


def range_errors(walk, beacons, identity=0, **unkindness):
    """Metres by which each answer's CSI is further than the walk's own."""
    sounding, rng = Sounding(64, identity), np.random.default_rng(identity)
    trip = RoundTrip(walk, (1, 2), sounding, RATE, 14.0, 0.0, Unkindness(**unkindness), rng)
    array = ArrayReceiver(2, 64, RATE, walk.rate, round_trip=True)
    found = [
        each for chunk in trip.heard_by_the_array(beacons) for each in array.feed(chunk.samples, chunk.time)
    ]
    found += array.flush()
    assert {each.transmitter for each in found} == {identity} and not array.rejected
    steps = np.array([round(sum(each.time) * walk.rate) - 1 for each in found])
    true = frequency_response(walk[steps], 1, 2, sounding.frequencies * RATE)
    delays = np.abs(np.fft.ifft((np.array([each.csi for each in found]) * true.conj()).sum(axis=1), 80 * 100))
    return ((delays.argmax(axis=1) + 4000) % 8000 - 4000) / 100 / RATE * 3e8


@pytest.mark.parametrize(("identity", "rate"), [(0, 7.0), (7, 7.0), (3, 100.0)])
def test_a_round_trip_gives_the_range_through_hidden_latencies_and_wandering_clocks(identity, rate):
    walk = load_walk()[2000:2100]
    errors = range_errors(replace(walk, t=np.arange(100) / rate), 90, identity)
    assert len(errors) > 60 and abs(np.median(errors)) < 0.3 and np.abs(errors).max() < 2


def test_the_range_holds_where_the_two_ends_hear_different_paths_as_the_strongest():
    walk, rays = load_walk()[:60], np.zeros((60, 2))
    gains = np.c_[np.ones(60), np.r_[np.full(20, 0.7), np.random.default_rng(0).choice([0.7, 1.3], 40)]]
    walk = replace(walk, gain=gains, delay=rays + np.array([300e-9, 700e-9]), zenith=rays, azimuth=rays)
    assert np.abs(range_errors(walk, 50, loss=0)).max() < 2  # The other path would put it 60 m off.


@pytest.mark.parametrize(("beacon_rate", "answers"), [(7.0, True), (7.5, False), (20.0, False)])
def test_a_walker_that_cannot_hear_itself_still_answers_but_only_a_beacon_of_its_own_rate(
    beacon_rate, answers
):
    walker, beacon = Responder(Sounding(16), 1e6, 7.0, 0.05), Sounding(16, BEACON)
    schedule = Schedule.of("round-trip", beacon, 1e6, beacon_rate)
    for number in range(22):
        bursts = walker.feed(np.pad(beacon.burst, 1000), to_device_time(schedule.start(number), 1e6))
    assert walker.counts["beacons"] == 22 and bool(walker.counts["sent"]) == bool(bursts) == answers


@given(
    cuts=st.lists(st.integers(1, 40_000), min_size=5, max_size=30),
    first=st.sampled_from([0, 123_456, 10**15]),
    identity=st.integers(0, WALKERS - 1),
)
def test_a_sender_hands_over_each_burst_once_and_only_shortly_before_its_time(cuts, first, identity):
    sender, now, starts = ScheduledSender(Sounding(16, identity), "shared", 1e6, 25.0, 0.05), first, []
    for index, length in enumerate(cuts):
        bursts = sender.feed(np.empty(length), None if index else to_device_time(first, 1e6))
        now += length
        starts += (new := [from_device_time(burst.time, 1e6)[0] + 40 for burst in bursts])
        assert all(50_000 < start - now <= 100_000 for start in new)
    assert starts == list(range(starts[0], now + 100_001, 40_000)) and starts[0] % 40_000 == 2500 * identity


@given(at=st.integers(4, 29), jump=st.floats(1, 1e4), ppm=st.floats(-50, 50))
def test_a_jump_in_the_beacons_delay_leaves_the_clocks_rate_alone(at, jump, ppm):
    clock, rate = RemoteClock(0.0, 5.0, jump=0.25), 1 + 1e-6 * ppm
    for number in range(1, 30):
        clock.add_beacon(1e6 * number, 5 + rate * 1e6 * number + jump * (number >= at))
    assert clock.rate == pytest.approx(rate, abs=1e-12)
    assert clock.heard_at(3e7) == pytest.approx(5 + rate * 3e7 + jump, abs=1e-4)
