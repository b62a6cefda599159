import json

import numpy as np
import pytest

from relaychart.chart.reduction import METHODS, Reduction
from relaychart.errors import UserError
from relaychart.sim.walk import load_walk, measure

CSI = measure(load_walk()[:400:10], 1, 4, 512, 20e6, np.inf, rng=np.random.default_rng(0))


def likeness(csi):
    rows = csi.reshape(len(csi), -1) / np.linalg.norm(csi, axis=(1, 2))[:, None]
    return np.abs(rows @ rows.conj().T)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("taps_late", [0, 200, -12])
def test_rows_stay_as_alike_wherever_the_channel_lies(method, taps_late):
    late = CSI * np.exp(-2j * np.pi * taps_late * np.arange(512) / 512)
    reduced = Reduction.fit(late, 60, method).apply(late)
    assert (reduced.shape, reduced.dtype) == ((40, 4, 60), np.complex64)
    np.testing.assert_allclose(likeness(reduced), likeness(CSI), atol=0.02)


@pytest.mark.parametrize("snr_db", [0, 30])
def test_the_chosen_size_follows_the_channel_and_not_the_noise(snr_db):
    walk, rng = load_walk()[::100], np.random.default_rng(0)
    narrow, wide = (Reduction.fit(measure(walk, 1, 4, 1024, band, snr_db, rng=rng)) for band in (20e6, 160e6))
    assert narrow.subcarriers_out <= 64 < wide.subcarriers_out <= 512


@pytest.mark.parametrize("method", METHODS)
def test_ignored_subcarriers_and_fft_order_change_nothing(method):
    mask = np.arange(512) >= 16
    junk = np.fft.ifftshift(np.where(mask, CSI, np.nan), axes=-1)
    reduction = Reduction.fit(junk, 64, method, np.fft.ifftshift(mask), fft_order=True)
    np.testing.assert_allclose(reduction.apply(junk), Reduction.fit(CSI, 64, method, mask).apply(CSI))
    assert np.flatnonzero(~reduction.mask).tolist() == [0, 1]


def test_it_survives_json_and_refuses_nonsense():
    reduction = Reduction("delay", 64, 16, 3, (0, 5), True)
    assert Reduction.from_dict(json.loads(json.dumps(reduction.to_dict()))) == reduction
    for change in [{"method": "x"}, {"subcarriers_out": 65}, {"ignored": [64]}, {"centre": "1"}, {"more": 1}]:
        with pytest.raises(UserError):
            Reduction.from_dict(reduction.to_dict() | change)
