from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relaychart.chart import Chart
from relaychart.chart.csi.subcarriers import dead_subcarriers
from relaychart.chart.metrics import score
from relaychart.chart.online import Learner
from relaychart.chart.reduction import Reduction
from relaychart.sim.csi_faults import FAULTS
from relaychart.sim.distortion import complex_noise
from relaychart.sim.walk import load_walk, measure
from support.chart import ANTENNAS, SUBCARRIERS, square

MISTAKES = {
    "conjugated": np.conj,
    "descending": lambda csi: csi[:, :, ::-1],
    "FFT order": lambda csi: np.fft.ifftshift(csi, axes=2),
    "swapped axes": lambda csi: csi.swapaxes(1, 2),
}


@cache
def later_error(mistake):
    (csi, t, _), (later, _, pos) = square(), square(1)
    return score(Chart.fit(mistake(csi), t).encode(mistake(later)), pos)["error_m"]


@settings(max_examples=20)
@given(first=st.integers(0, 96), width=st.integers(24, 128), amplitudes=st.booleans())
def test_a_signal_in_part_of_the_band_is_kept_and_the_noise_masked(first, width, amplitudes):
    rng, occupied = np.random.default_rng(0), np.isin(np.arange(128), np.arange(first, first + width))
    csi = measure(load_walk()[::40], 1, 2, 128, snr_db=40, rng=rng)
    csi = csi / np.abs(csi).mean(axis=(1, 2), keepdims=True) * occupied
    csi = csi + complex_noise(csi.size, 1e-3, rng).reshape(csi.shape)
    dead = dead_subcarriers(np.abs(csi) if amplitudes else csi)
    assert not dead[occupied].any()
    assert np.count_nonzero(~dead[~occupied]) <= 8  # A guard of under four bins at either edge may stay.


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_in_the_export_is_undone(name):
    assert later_error(MISTAKES[name]) < 1.2 * later_error(np.asarray)


def test_fft_order_is_undone_before_a_wide_band_is_reduced():
    walk = load_walk()[::3]
    csi = MISTAKES["FFT order"](measure(walk, 1, 4, 512, rng=np.random.default_rng(0)))
    chart = Chart.fit(csi[::2], walk.t[::2], reduction=Reduction.fit(csi[::8]))
    assert score(chart.encode(csi[1::2]), walk.pos[1::2])["error_m"] < 4


def test_a_model_keeps_the_order_along_which_it_aligns_timing():
    csi, t, _ = FAULTS["timing_offsets"](*square(), np.random.default_rng(0))
    csi = MISTAKES["FFT order"](csi)
    chart = Chart.fit(csi, t)
    assert chart.report.timing_aligned and chart.encoder.cleanup.order.fft
    np.testing.assert_array_equal(Chart.from_bytes(chart.to_bytes()).encode(csi), chart.encode(csi))


def test_the_numbers_given_to_groups_change_nothing():
    csi, t, _ = square()
    groups = np.array([0, 0, 0, 0, 0, 0, 1, 2])
    first, second = (Chart.fit(csi, t, groups=each).encode(csi) for each in (groups, 7 - 2 * groups))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(("junk", "masked"), [(slice(64), ()), (slice(64, None), (3,))])
def test_the_whole_stream_decides_the_mask_not_its_start(junk, masked):
    csi, t, _ = (each.copy() for each in square(0, 2))
    csi[junk, :, 3] = 100 * np.abs(csi).max()
    learner = Learner(ANTENNAS, SUBCARRIERS)
    for rows in (slice(64), slice(64, None)):
        learner.add(csi[rows], t[rows])
        chart = learner.update()
    assert chart.report.dead_subcarriers == masked
