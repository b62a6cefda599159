import copy
import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaychart.errors import UserError
from relaychart.files.archive import save_archive
from relaychart.relay import METHODS, MODULATIONS
from relaychart.relay.demappers.mixture import PooledMixture
from relaychart.relay.model import Channel, make_pilots
from relaychart.relay.receiver import Receiver
from relaychart.relay.regions import error_probability, gap_db
from relaychart.relay.simulation import superpose
from support.relay import PILOTS, errors, simulate

receiver = partial(Receiver, *PILOTS, 2048)


@pytest.fixture(scope="module")
def _trained():
    ann = receiver()
    errors(ann, simulate(300, compression=1))
    return ann


@pytest.fixture
def trained(_trained):
    return copy.deepcopy(_trained)


@pytest.mark.parametrize(("snr_db", "gain"), [(0, 1), (4, 0.5), (12, 1), (12, 0.5)])
def test_within_0_1_db_of_the_genie_from_the_first_burst(snr_db, gain):
    rates = []
    for burst in simulate(20, snr_db=snr_db, gain=gain):
        fresh = receiver()
        fresh.demap(burst.symbols)
        rates.append(error_probability(fresh.rule, burst.channel))
    assert gap_db(np.mean(rates), snr_db, gain, 4.5 * np.arange(20)) < 0.1


def test_on_a_clean_channel_the_network_ties_em_through_any_phase_step():
    bursts = simulate(120, snr_db=4, drift=137)
    assert errors(receiver(), bursts).sum() == errors(receiver("em"), bursts).sum()


@given(exponent=st.floats(-4, 3), phase=st.floats(0, 6.3), method=st.sampled_from(["ann", "em", "gmm", "ls"]))
def test_level_and_common_phase_change_nothing(exponent, phase, method):
    (burst,) = simulate(1)
    moved = burst.symbols * np.complex64(10**exponent * np.exp(1j * phase))
    np.testing.assert_allclose(
        receiver(method).demap(moved)[0], receiver(method).demap(burst.symbols)[0], atol=0.01
    )


def test_compression_gives_ten_times_fewer_errors_than_least_squares(trained):
    bursts = simulate(80, compression=1, seed=1)
    weak = [burst._replace(symbols=burst.symbols * np.float32(1e-4)) for burst in bursts]
    assert 10 * errors(trained, weak).sum() < errors(receiver("ls"), bursts).sum()


@pytest.mark.parametrize("impairment", [{"dc_offset": 0.3 + 0.2j}, {"clipping": 1}])
def test_other_distortions_are_learned_from_data(impairment):
    bursts = simulate(240, **impairment)
    assert 3 * errors(receiver(), bursts)[160:].sum() < errors(receiver("em"), bursts[160:]).sum()


@pytest.mark.parametrize("impairment", [{"dc_offset": 0.3 + 0.2j}, {"iq_gain_db": 3, "iq_phase_deg": 15}])
def test_the_mixture_absorbs_linear_distortion_from_the_first_burst(impairment):
    bursts, undistorted = simulate(80, **impairment), simulate(80)
    mixture = errors(receiver("gmm"), bursts).sum()
    assert mixture < errors(receiver("em"), bursts).sum() / 1.5
    assert mixture < 1.5 * errors(receiver("em"), undistorted).sum()


def test_when_the_distortion_stops_the_very_next_burst_is_as_good_as_em(trained):
    bursts = simulate(20, snr_db=6, seed=2)
    np.testing.assert_array_equal(errors(trained, bursts), errors(receiver("em"), bursts))


def test_a_frozen_network_keeps_its_skill_and_reset_forgets_it(trained):
    bursts = simulate(10, compression=1, seed=3)
    trained.learning = False
    first = errors(trained, bursts)
    assert trained.demap(bursts[0].symbols)[1]["network_weight"] > 0.5
    np.testing.assert_array_equal(first, errors(trained, bursts))
    trained.runner.reset()
    np.testing.assert_array_equal(errors(trained, bursts), errors(receiver(PooledMixture()), bursts))
    assert 10 * first.sum() < errors(receiver("em"), bursts).sum()


def test_a_saved_state_starts_warm(trained, tmp_path):
    trained.runner.save(tmp_path / "state")
    warm, bursts = receiver(), simulate(80, compression=1, seed=4)
    warm.runner.load(tmp_path / "state")
    warm.learning = trained.learning = False
    np.testing.assert_array_equal(warm.demap(bursts[0].symbols)[0], trained.demap(bursts[0].symbols)[0])
    warm.learning = True
    assert 10 * errors(warm, bursts).sum() < errors(receiver("ls"), bursts).sum()


def test_a_version_1_state_still_starts_warm():
    warm, bursts = receiver(), simulate(80, compression=1)
    warm.runner.load(Path(__file__).with_name("compression_v1.demapper"))
    assert warm.demap(bursts[0].symbols)[1]["network_weight"] > 0.5
    assert 1.3 * errors(warm, bursts).sum() < errors(receiver("gmm"), bursts).sum()


def test_a_state_of_the_wrong_shape_is_refused_by_name(tmp_path):
    save_archive(tmp_path / "odd", "demapper", 1, {"steps": 1}, {"weights": np.zeros(5, np.float32)})
    with pytest.raises(UserError, match=r"odd doesn't hold"):
        receiver().runner.load(tmp_path / "odd")


def test_confirmed_bits_become_labels():
    told, untold = receiver(), receiver()
    for number, burst in enumerate(simulate(30, compression=1)):
        with_labels, without = told.demap(burst.symbols)[0], untold.demap(burst.symbols)[0]
        assert told.confirm(number, burst.bits())
    assert not np.array_equal(with_labels, without)
    assert not told.confirm(999, burst.bits())
    with pytest.raises(UserError, match="0 or 1"):
        told.confirm(0, np.full(8, 255))


def test_gains_that_turn_within_a_burst_are_learned_too():
    bursts = simulate(80, cfo=(0.003, -0.001), compression=1)
    assert 3 * errors(receiver(), bursts)[50:].sum() < errors(receiver("gmm"), bursts[50:]).sum()


@pytest.mark.parametrize("impairment", [{"dc_offset": 0.3 + 0.2j}, {"iq_gain_db": 3, "iq_phase_deg": 15}])
def test_a_new_network_costs_nothing_where_the_mixture_is_right(impairment):
    bursts = simulate(60, snr_db=6, **impairment)
    assert errors(receiver(), bursts).sum() < 1.03 * errors(receiver("gmm"), bursts).sum()


def test_a_distortion_that_starts_late_is_learned_as_fast():
    ann, bursts = receiver(), simulate(90, compression=1, seed=7)
    errors(ann, simulate(60))
    assert errors(ann, bursts)[45:].sum() < errors(receiver("gmm"), bursts[45:]).sum()


def test_after_30_bursts_of_compression_it_is_within_twice_its_final_rate(trained):
    bursts = simulate(70, compression=1, seed=6)
    assert errors(receiver(), bursts)[30:].sum() < 2 * errors(trained, bursts)[30:].sum()


def _spoil(symbols, where, value):
    symbols = symbols.copy()
    symbols[where] = value
    return symbols


DAMAGE = {  # what happens to a burst, and the payload symbols that are then unknown
    "cut in the pilots": (lambda x: x[:3], slice(None)),
    "cut in the payload": (lambda x: x[:1032], slice(1000, None)),
    "silent": (lambda x: 0 * x, slice(None)),
    "falls silent": (lambda x: _spoil(x, slice(532, None), 0), slice(500, None)),
    "all NaN": (lambda x: x * np.nan, slice(None)),
    "NaN pilot": (lambda x: _spoil(x, 5, np.nan), slice(0)),
    "infinity": (lambda x: _spoil(x, slice(40, 50), np.inf), slice(8, 18)),
    "spike": (lambda x: _spoil(x, 32, 3e38 + 3e38j), slice(1)),
    "noise alone": (lambda x: simulate(1, snr_db=-50)[0].symbols, slice(None)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_burst_is_counted_and_leaves_no_trace(damage, trained):
    spoil, unknown = DAMAGE[damage]
    bad, good = simulate(2, compression=1, seed=5)
    untouched = copy.deepcopy(trained)
    llr, report = trained.demap(spoil(bad.symbols))
    known = _spoil(np.ones(2048, bool), unknown, False)
    assert report["damaged"]
    assert trained.damaged_bursts == 1
    np.testing.assert_array_equal(llr != 0, known)
    assert np.sum((llr > 0)[known] != bad.bits()[known]) < 10
    np.testing.assert_array_equal(trained.demap(good.symbols)[0], untouched.demap(good.symbols)[0])


@pytest.mark.parametrize("method", ["ann", "em", "ls"])
@pytest.mark.parametrize("h", [1, -1, 1j])
def test_noise_free_symbols(method, h):
    rng, demapper = np.random.default_rng(0), receiver(method)
    for _ in range(5):
        bits_a, bits_b = (np.r_[pilots, rng.integers(0, 2, 2048, np.uint8)] for pilots in PILOTS)
        llr, report = demapper.demap(superpose(bits_a, bits_b, Channel(1, h, 0), rng))
        assert not report["damaged"]
        assert np.isfinite(llr).all()
        np.testing.assert_array_equal(llr > 0, (bits_a ^ bits_b)[32:])


def test_the_report_describes_the_channel():
    report = receiver().demap(simulate(2, snr_db=10, gain=0.7, drift=-50)[1].symbols)[1]
    assert report["snr_db"] == pytest.approx(10, abs=0.3)
    assert report["gain"] == pytest.approx(0.7, abs=0.02)
    assert report["phase_deg"] == pytest.approx(-50, abs=2)
    assert report["pilot_errors"] == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([0, 1] * 8, [0, 1] * 8, 10), "tell the two sources apart"),
        (([0, 1] * 8, [1, 0] * 8, 10), "tell the two sources apart"),
        (([1, -1] * 8, [1, 1] * 8, 10), "not symbols"),
        (([0, 1], [0, 1, 1], 10), "equally long"),
        ((*PILOTS, 0), "at least 1"),
        ((*PILOTS, 10**12), "at most"),
        ((*PILOTS, 10, "svm"), ", ".join(METHODS)),
        ((*PILOTS, 10, "em", None, 0, "8psk"), "bpsk, qpsk, 16qam"),
        ((*PILOTS, 10, "em", None, 0, "qpsk", "best"), "xor, adaptive"),
        ((*PILOTS, 70_000, "em", None, 0, "16qam"), "at most 65,536"),
    ],
)
def test_bad_settings_are_refused_with_the_reason(arguments, cause):
    with pytest.raises(UserError, match=cause):
        Receiver(*arguments)


@pytest.mark.filterwarnings("error")
@given(
    st.sampled_from(["ann", "gmm", "ls", "distance"]),
    st.sampled_from(MODULATIONS),
    st.sampled_from([8, 9, 64]),
    st.sampled_from([1, 5, 100, 400]),
    st.sampled_from([-10, 3, 30, 100]),
    st.sampled_from([0, 0.05, 1, 30]),
    st.sampled_from([0, 0.004, 0.3]),
    st.sampled_from([1e-14, 1, 1e13]),
    st.sampled_from([{}, {"clipping": 0.1}, {"dc_offset": 20}, {"impulses": 0.3}]),
)
def test_any_burst_gives_finite_llrs_and_a_plain_report(
    method, modulation, count, length, snr_db, gain, cfo, level, fault
):
    pilots = make_pilots(count, modulation)
    demapper = Receiver(*pilots, length, method, modulation=modulation, network_map="adaptive")
    for burst in simulate(
        2, length, snr_db, gain, pilots=pilots, modulation=modulation, cfo=(cfo, 0), **fault
    ):
        llr, report = demapper.demap(burst.symbols * np.float32(level))
        assert llr.shape == burst.bits().shape and np.isfinite(llr).all()
        json.dumps(report, allow_nan=False)
