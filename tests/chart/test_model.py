from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaychart.chart import Chart, storage
from relaychart.chart.reduction import Reduction
from relaychart.errors import UserError
from relaychart.files.archive import archive_from_bytes, save_archive
from support.chart import fitted, square

SAMPLES = Path(__file__).with_name("samples")


@given(st.floats(-30, 30), st.floats(0, 7), st.sampled_from([np.complex64, np.complex128]))
def test_scale_and_phase_change_no_point(decades, phase, dtype):
    csi = square(1)[0][::40]
    changed = (csi.astype(complex) * 10**decades * np.exp(1j * phase)).astype(dtype)
    assert fitted().encode(changed) == pytest.approx(fitted().encode(csi), abs=0.01)


@given(st.lists(st.integers(0, 100), max_size=4))
def test_any_chunking_gives_the_same_points(cuts):
    csi = square(1)[0][:100]
    pieces = [fitted().encode(piece) for piece in np.split(csi, sorted(cuts))]
    assert np.vstack(pieces) == pytest.approx(fitted().encode(csi), abs=1e-3)


def test_unusable_rows_give_nan_and_are_counted_and_spikes_are_repaired():
    clean, t, _ = (each[:300] for each in square())
    csi, t = clean.copy(), t.copy()
    csi[3], csi[5, :, 0], csi[7], csi[9, 2, 2], t[11] = 0, np.nan, np.inf, 1e9, np.nan
    points, match = fitted().locate(csi)
    assert (
        np.flatnonzero(np.isnan(points).any(axis=1)).tolist()
        == np.flatnonzero(np.isnan(match)).tolist()
        == [3, 5, 7]
    )
    assert points[9] == pytest.approx(fitted().encode(clean)[9], abs=1)
    assert Chart.fit(csi, t).report.unusable_rows == 4


def test_masked_subcarriers_play_no_part():
    csi, t, _ = (each[:300] for each in square())
    mask = np.arange(16) != 4
    spoilt = np.where(mask, csi, np.nan)
    assert (Chart.fit(csi, t, mask=mask).encode(csi) == Chart.fit(spoilt, t).encode(spoilt)).all()


def test_a_memmap_a_power_of_two_and_the_same_seed_give_the_same_chart(tmp_path):
    csi, t, _ = (each[:300] for each in square())
    np.save(tmp_path / "csi.npy", csi * np.float32(2**-10))
    assert (
        Chart.fit(np.load(tmp_path / "csi.npy", "r"), t).encode(csi) == Chart.fit(csi, t).encode(csi)
    ).all()


def test_saving_and_loading_changes_nothing(tmp_path):
    csi, t, _ = (each[:300] for each in square())
    reduction = Reduction.fit(csi, 8)
    chart = Chart.fit(csi, t, groups=[1, 0] * 4, reduction=reduction)
    chart.save(tmp_path / "m")
    loaded = Chart.load(tmp_path / "m")
    assert loaded.report == chart.report and (loaded.memory.csi == chart.memory.csi).all()
    assert (loaded.encode(csi) == chart.encode(csi)).all()
    assert loaded.encode(reduction.apply(csi)) == pytest.approx(chart.encode(csi), abs=1e-3)


def test_a_version_1_model_still_gives_its_points():
    expected = np.load(SAMPLES / "version1_points.npz")
    points = Chart.load(SAMPLES / "version1.chart").encode(expected["csi"])
    assert points == pytest.approx(expected["points"], abs=1e-2)


@pytest.mark.parametrize(
    "key, change",
    [
        ("atoms", lambda old: old[:, 1:]),
        ("atoms", lambda old: 0 * old),
        ("points", lambda old: old * np.nan),
        ("points", lambda old: old[:, 0]),
        ("points", lambda old: np.zeros((storage.MAX_ATOMS + 1, 2))),
        ("mask", lambda old: ~old),
        ("keyframe_link", lambda old: old + 9),
    ],
)
def test_a_model_with_wrong_arrays_is_refused_by_name(tmp_path, key, change):
    meta, arrays = archive_from_bytes((SAMPLES / "version1.chart").read_bytes(), "chart", 1)
    save_archive(tmp_path / "bad.chart", "chart", 1, meta, arrays | {key: change(arrays[key])})
    with pytest.raises(UserError, match=r"bad\.chart is not a valid chart"):
        Chart.load(tmp_path / "bad.chart")


@pytest.mark.parametrize(
    "change, message",
    [
        ({"t": None}, "no times, so a rate"),
        ({"t": np.ones(50)}, "never change, so a rate"),
        ({"t": None, "rate": 0}, "rate must be"),
        ({"t": np.arange(49)}, "each of 50 rows"),
        ({"csi": np.ones((50, 128), complex)}, "antennas, subcarriers"),
        ({"csi": np.zeros((50, 8, 16), complex)}, "50 of these 50"),
        ({"csi": np.broadcast_to(np.complex64(1), (50, 1024, 1024)), "reduction": None}, "65,536 values"),
        ({"dims": 4}, "2 or 3"),
        ({"recipe": "best"}, "'paper'"),
        ({"groups": [0, 1]}, "each of 8 antennas"),
        ({"mask": [1, 5]}, "each of 16 subcarriers"),
        ({"known": np.zeros((50, 3))}, r"\(50, 2\)"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(UserError, match=message):
        Chart.fit(**{"csi": square()[0][:50], "t": square()[1][:50]} | change)


def test_csi_of_another_shape_is_refused_even_with_as_many_values():
    with pytest.raises(UserError, match="8 antennas x 16 subcarriers, but the CSI has 16 x 8"):
        fitted().encode(square()[0].reshape(-1, 16, 8))
