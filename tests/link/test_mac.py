from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaychart.errors import UserError
from relaychart.link import SCHEMES
from relaychart.link.mac import frames
from relaychart.link.mac.adaptation import Forecast, Quality, margins_alone
from relaychart.link.mac.beacon import Beacon, Feedback, Measured
from relaychart.link.mac.cycle import BEACON, CYCLE, GUARD, LAST_SYMBOL, SILENT, Downlink, Uplink
from relaychart.link.mac.planner import Planner, Policy
from relaychart.link.mac.power import PowerControl
from relaychart.link.mac.timing import RelayClock
from relaychart.link.phy.mode import MODES, Mode
from relaychart.relay.constellation import BPSK, QPSK
from support.link import random_bytes

SIZE = 100
bodies = st.binary(max_size=SIZE).map(lambda body: body.ljust(SIZE, b"\0"))
QPSK_HALF = Mode.named("qpsk-1/2")
A_BEACON = Beacon(
    7,
    1000,
    1,
    Uplink("3-slot", 6400, (MODES[20], MODES[14]), (300, 200), -3),
    Downlink(2, True, (QPSK_HALF, QPSK_HALF), (0, 200)),
    Measured(2, {"b": 9}, {"b": -0.25}),
)


def steady(snr_db):
    return Quality.of_snrs(np.array([10 ** (snr_db / 10)]))


@given(bodies, bodies, st.integers(0, 2**40))
def test_the_check_holds_under_xor_and_each_end_gets_the_others_body(body_a, body_b, cycle):
    frame_a, frame_b = frames.seal("a", cycle, body_a), frames.seal("b", cycle, body_b)
    both = frames.xor(frame_a, frame_b)
    assert frames.unseal("b", cycle, frames.xor(both, frame_a)) == body_b
    assert frames.unseal("a", cycle, frames.xor(both, frame_b)) == body_a
    sums = {"a": (frame_a, body_a), "b": (frame_b, body_b), "ab": (both, frames.xor(body_a, body_b))}
    for sources, (frame, body) in sums.items():
        for tried in sums:
            assert frames.body_of_sum(tried, cycle, frame) == (body if tried == sources else None)
    assert frames.unseal("a", cycle + 1, frame_a) is None
    assert frames.body_of_sum("ab", cycle, frames.xor(frame_a, frames.seal("b", cycle + 1, body_b))) is None


@pytest.mark.parametrize("fill", [b"\x00", b"\xff"])
def test_silence_is_no_frame_and_no_beacon(fill):
    assert not any(frames.body_of_sum(sources, 0, fill * SIZE) for sources in ("a", "b", "ab"))
    assert Beacon.unpack(fill * BEACON.size) is None


def test_taking_the_wrong_own_frame_away_is_noticed():
    own, older = (frames.seal("a", cycle, random_bytes(SIZE, cycle)) for cycle in (8, 7))
    both = frames.xor(own, frames.seal("b", 8, bytes(SIZE)))
    assert frames.unseal("b", 8, frames.xor(both, older)) is None


@given(st.integers(0, 8 * (SIZE + frames.SEAL_BYTES) - 1))
def test_any_wrong_bit_fails(bit):
    frame = bytearray(frames.xor(*(frames.seal(source, 3, bytes(SIZE)) for source in "ab")))
    frame[bit // 8] ^= 1 << bit % 8
    assert frames.body_of_sum("ab", 3, bytes(frame)) is None


def test_the_bytes_on_the_air_do_not_change():
    assert Beacon.unpack(A_BEACON.pack()) == A_BEACON
    assert A_BEACON.pack().hex() == "cf69ef58ee9caf859936f67b260a300d7d61205c2b762d213013c75e40a464e1"
    assert frames.seal("a", 1000, bytes(506))[-8:].hex() == "a71f04b0ca8dcdaa"


@pytest.mark.parametrize("change", [{"sizes": (300, 60_000)}, {"sizes": (300, 5)}, {"start": 16_000}])
def test_a_beacon_whose_slots_could_not_be_sent_is_refused(change):
    assert Beacon.unpack(replace(A_BEACON, uplink=replace(A_BEACON.uplink, **change)).pack()) is None


@given(st.sampled_from(MODES), st.booleans())
def test_feedback_fits_a_byte(mode, busy):
    assert Feedback.unpack(bytes([Feedback(mode, busy).pack()])[0]) == Feedback(mode, busy)


def test_one_late_report_fixes_the_timing_and_a_changed_latency_replaces_it():
    rate, clock = 1 + 5e-6, RelayClock(100.0)
    for relay_time in (4e4, 8e4):
        clock.add_beacon(relay_time, 100 + rate * relay_time)
    for advance in (321.4, 80.2):
        ideal = 100 + rate * 6e4 - advance
        clock.add_report(6e4, sent_at=ideal + 55, late=55)
        assert clock.send_at(9e5) == pytest.approx(100 + rate * 9e5 - advance, abs=1e-6)


@pytest.mark.parametrize(
    ("imbalance_db", "constellation", "back_off_db"),
    [(6, BPSK, 0), (15.5, BPSK, 9), (-15, QPSK, -7), (60, QPSK, 30)],
)
def test_the_stronger_source_gives_up_only_useless_power(imbalance_db, constellation, back_off_db):
    power = PowerControl()
    power.add("a", 10 ** ((imbalance_db - 2) / 10), back_off_db=2)
    power.add("b", 1, back_off_db=0)
    assert power.back_off_db(constellation) == back_off_db


def test_a_fade_counts_for_more_than_its_share_of_the_power():
    assert Quality.of_snrs(np.array([19.9, 0.1])).snr_db[0] < 0 < steady(10).snr_db[0] == pytest.approx(10)


def test_the_forecast_follows_a_step_in_three_slots_and_learns_from_losses():
    forecast, rng = Forecast(), np.random.default_rng(0)
    for snr_db, slots in ((20, 40), (4.2, 3)):
        for _ in range(slots):
            forecast.add(margins_alone(steady(snr_db + rng.normal(0, 0.05))))
    assert forecast.best()[0] is QPSK_HALF
    for _ in range(3):
        forecast.add(margins_alone(steady(4.2)), QPSK_HALF, arrived=0)
    assert forecast.best()[0].bits < QPSK_HALF.bits


states = st.tuples(st.floats(-5, 30), st.floats(-5, 30), st.sampled_from(MODES), st.booleans(), st.booleans())


@given(
    st.sampled_from(["auto", *SCHEMES]), st.integers(100, 60_000), st.lists(states, min_size=1, max_size=4)
)
def test_any_plan_fits_its_cycle_and_is_forwarded_once_and_in_time(scheme, turnaround, states):
    planner, uplinks, forwarded = Planner(Policy(scheme), turnaround, 4), {}, []
    for cycle in range(4 * len(states)):
        snr_a, snr_b, mode, busy_a, busy_b = states[cycle // 4]
        planner.learn(Uplink(SILENT), {"a": steady(snr_a), "b": steady(snr_b)}, set())
        planner.feedback = {"a": Feedback(mode, busy_a), "b": Feedback(mode, busy_b)}
        uplink, downlink = planner.uplink(cycle), planner.downlink(cycle)
        if uplink.slots:
            uplinks[cycle] = uplink
            assert downlink.end + GUARD <= uplink.start < uplink.end <= LAST_SYMBOL
        if downlink.lag:
            forwarded.append(cycle - downlink.lag)
            assert downlink.sizes == uplinks[forwarded[-1]].sizes
            assert uplinks[forwarded[-1]].end + turnaround <= downlink.lag * CYCLE
        beacon = Beacon(0, cycle, 1, uplink, downlink, Measured(0, {}, {}))
        assert Beacon.unpack(beacon.pack()) == beacon
    assert forwarded == list(uplinks)[: len(forwarded)]


def test_a_busy_source_gets_the_air_that_an_idle_one_leaves():
    sizes = []
    for busy_b in (True, False):
        planner = Planner(Policy("3-slot", "qpsk-1/2", "qpsk-1/2"), 12_500, 4)
        planner.feedback = {"a": Feedback(QPSK_HALF, True), "b": Feedback(QPSK_HALF, busy_b)}
        sizes.append(planner.uplink(0).sizes)
    assert sizes[0][0] == sizes[0][1] and sizes[1][0] > 1.35 * sizes[0][0] > 4 * sizes[1][1]


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (["2-slot"], "the scheme must be"),
        (["joint", "64qam-1/2"], "needs the scheme"),
        (["auto", "auto", "x"], "a mode is"),
    ],
)
def test_an_impossible_policy_is_refused(policy, cause):
    with pytest.raises(UserError, match=cause):
        Policy(*policy)
