import re

import h5py
import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from relaychart.errors import UserError
from relaychart.files.archive import load_archive, save_archive
from relaychart.files.readers import ReadOptions, open_csi
from relaychart.files.recording import CsiWriter, RecordingWriter
from support.csi_files import random_csi, save_dichasus, save_false_claims, save_matlab_73, tfrecord

CSI = random_csi((40, 6, 8))
T = 1.7e9 + np.arange(40) / 7
POS = np.random.default_rng(1).normal(size=(40, 2))
PARTS = np.stack([CSI.real, CSI.imag], axis=-1)


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file[f"run/{name}"] = array


CONTAINERS = {
    "a.npz": np.savez,
    "compressed.npz": np.savez_compressed,
    "a.mat": lambda path, **arrays: savemat(path, arrays),
    "struct.mat": lambda path, **arrays: savemat(path, {"data": arrays, "note": "x"}, do_compression=True),
    "v73.mat": save_matlab_73,
    "a.h5": save_hdf5,
}


def opened(path, **options):
    return open_csi(path, ReadOptions(**options))


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("stored", [CSI, np.asfortranarray(CSI.astype(complex)), PARTS])
def test_every_container_gives_the_same(tmp_path, name, stored):
    groups, mask = np.arange(6) // 3, np.arange(8) != 4
    CONTAINERS[name](tmp_path / name, H=stored, t=T, pos=POS, group=groups, valid_subcarriers=mask)
    source = opened(tmp_path / name)
    found = source.read(), source.t, source.pos, source.groups, source.mask, source[np.array([9, 3, 4])]
    for value, expected in zip(found, (CSI, T, POS, groups, mask, CSI[[9, 3, 4]]), strict=True):
        np.testing.assert_array_equal(value, expected)
    assert source.read().dtype == np.complex64


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("share", [0, 0.05, 0.5, 0.95])
def test_a_truncated_file_is_refused_by_name(tmp_path, name, share):
    path = tmp_path / name
    CONTAINERS[name](path, t=T, csi=CSI)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(UserError, match=name):
        opened(path).read()


@pytest.mark.parametrize(
    "stored",
    [
        CSI.transpose(1, 0, 2)[None, :, None, None],  # Sionna, a moving transmitter
        CSI.reshape(40, 2, 3, 8).transpose(1, 2, 0, 3)[None, :, None],  # ... with three antennas
        CSI[:, :, None, None, None, :],  # Sionna, a receiver at each position
        CSI[:, :, None, :],  # DeepMIMO
        CSI.reshape(40, 2, 3, 8),
        CSI[None],
        CSI[..., None],
        PARTS[:, :, None],
    ],
)
def test_simulators_arrays_need_no_option(tmp_path, stored):
    np.save(tmp_path / "a.npy", stored)
    np.testing.assert_array_equal(opened(tmp_path / "a.npy").read(), CSI)


@given(order=st.permutations(range(4)), extra=st.integers(0, 4))
def test_named_axes_undo_any_order(tmp_path, order, extra):
    np.save(tmp_path / "a.npy", np.expand_dims(PARTS.transpose(order), extra))
    axes = ",".join(["time", "antennas", "s", "parts"][axis] for axis in order)
    np.testing.assert_array_equal(opened(tmp_path / "a.npy", axes=axes).read(), CSI)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"csi": CSI.T, "t": T}, r"\[8, 6, 40\].*--axes subcarrier,antenna,time"),
        ({"csi": CSI.reshape(40, 1, 1, 1, 6, 8)}, "ambiguous"),  # Sionna: receivers, and times too
        ({"csi": CSI.T}, "axis order is ambiguous"),
        ({"csi": random_csi((40, 30, 3)), "t": T}, "--axes time,subcarrier,antenna"),
        ({"csi": CSI.reshape(40, 48), "t": T}, "--antennas"),
        ({"up": CSI, "down": CSI}, "up .*down .*--csi-var"),
        ({"csi": CSI, "t": T, "time": T}, "--time-var"),
        ({"csi": np.abs(CSI)}, "neither complex"),
        ({"rssi": T}, "no complex array, only rssi"),
        ({"csi": CSI[:0]}, "holds no CSI"),
        ({"csi": np.array([{"code": 1}])}, "no numeric array"),
    ],
)
def test_doubt_is_named_and_not_guessed(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(UserError, match=message):
        opened(tmp_path / "a.npz")


@pytest.mark.parametrize("stored", [CSI.T, CSI.transpose(0, 2, 1), CSI.reshape(40, 48)])
def test_a_known_shape_settles_the_order(tmp_path, stored):
    np.save(tmp_path / "a.npy", stored)
    np.testing.assert_array_equal(opened(tmp_path / "a.npy", antennas=6, subcarriers=8).read(), CSI)


def test_a_wrong_shape_is_refused_by_name(tmp_path):
    np.save(tmp_path / "a.npy", CSI)
    with pytest.raises(UserError, match=r"a\.npy.*6 antennas x 8.*4 antennas x 16"):
        opened(tmp_path / "a.npy", antennas=4, subcarriers=16)


def test_times_come_from_a_named_variable_or_a_rate(tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, csi=CSI, clock=T, stamp=np.datetime64("1970-01-01T00:01", "ms") + 250 * np.arange(40))
    with pytest.raises(UserError, match=r"--rate.*--time-var.*clock"):
        opened(path).times()
    np.testing.assert_array_equal(opened(path, time_var="clock").t, T)
    np.testing.assert_array_equal(opened(path, time_var="stamp").t, 60 + np.arange(40) / 4)
    np.testing.assert_array_equal(opened(path, rate=4).t, np.arange(40) / 4)


def test_a_variable_that_does_not_fit_is_named_and_refused_if_it_was_asked_for(tmp_path):
    np.savez(tmp_path / "a.npz", csi=CSI, t=T[:-1], pos=POS[:-1])
    source = opened(tmp_path / "a.npz")
    assert source.t is source.pos is None
    for option, needs in (({"time_var": "t"}, "each of 40 rows"), ({"pos_var": "pos"}, r"\[40, 2\]")):
        assert re.search(needs, "".join(source.notes))
        with pytest.raises(UserError, match=needs):
            opened(tmp_path / "a.npz", **option)


def test_raw_needs_its_shape_and_gives_its_whole_rows(tmp_path):
    CSI.tofile(tmp_path / "a.dat")
    np.testing.assert_array_equal(opened(tmp_path / "a.dat", antennas=6, subcarriers=8).read(), CSI)
    with pytest.raises(UserError, match="--antennas and --subcarriers"):
        opened(tmp_path / "a.dat")
    (tmp_path / "a.dat").write_bytes(CSI.tobytes()[:-100])
    cut = opened(tmp_path / "a.dat", antennas=6, subcarriers=8)
    np.testing.assert_array_equal(cut.read(), CSI[:-1])
    assert "284 bytes into a row" in cut.notes[0]


def test_several_files_share_no_segment(tmp_path):
    np.savez(tmp_path / "a.npz", csi=CSI[:25], t=T[:25], pos=POS[:25])
    with CsiWriter(tmp_path / "b", 6, 8) as writer:
        writer.write(CSI[25:], T[:15], np.arange(15) // 10)
    source = open_csi([tmp_path / "a.npz", tmp_path / "b.sigmf-meta"])
    np.testing.assert_array_equal(source.read(20, 30), CSI[20:30])
    np.testing.assert_array_equal(source.segments, [0] * 25 + [1] * 10 + [2] * 5)
    np.testing.assert_array_equal(source.time_order(), np.arange(40))
    assert np.isnan(source.pos).all(axis=1).tolist() == [False] * 25 + [True] * 15
    np.save(tmp_path / "c.npy", CSI[:, :5])
    with pytest.raises(UserError, match=r"differ in shape.*c\.npy"):
        open_csi([tmp_path / "a.npz", tmp_path / "c.npy"])


def test_our_other_files_are_not_taken_for_csi(tmp_path):
    save_archive(tmp_path / "a.chart", "chart", 1, {}, {"atoms": CSI})
    RecordingWriter(tmp_path / "samples", 1e6).close()
    np.save(tmp_path / "pickle.npy", np.array([{}]))
    for name, message in [("a.chart", "learned model"), ("samples", "not CSI"), ("pickle.npy", "pickled")]:
        with pytest.raises(UserError, match=message):
            opened(tmp_path / name)


@pytest.fixture
def dichasus(tmp_path):
    path = tmp_path / "set.tfrecords"
    save_dichasus(
        path, CSI, np.arange(40)[::-1], np.c_[POS, np.ones(40)], [0.3, -2, 1, 0, 4, 2], [1, 2, 3] * 2
    )
    return path


def test_dichasus_is_corrected_and_keeps_its_order(dichasus):
    source = opened(dichasus)
    np.testing.assert_allclose(source.read(), CSI, atol=1e-5)
    np.testing.assert_array_equal(source.pos[:, :2], POS)
    np.testing.assert_array_equal(source.time_order(), np.arange(40)[::-1])


def test_dichasus_is_never_left_uncorrected_by_accident(dichasus):
    dichasus.with_name("reftx-offsets-set.json").unlink()
    with pytest.raises(UserError, match=r"reftx-offsets-set\.json.*--offsets"):
        opened(dichasus)
    np.testing.assert_allclose(np.abs(opened(dichasus, offsets="none").read()), np.abs(CSI), atol=1e-5)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-9], "ends inside"),
        (lambda data: data[:999] + b"????" + data[1003:], "checksum"),
        (lambda data: data + tfrecord(b""), "lacks 'time'"),
        (lambda data: tfrecord(b"\xff\xff"), "not a DICHASUS"),
    ],
)
def test_damaged_dichasus_is_refused(dichasus, damage, message):
    dichasus.write_bytes(damage(dichasus.read_bytes()))
    with pytest.raises(UserError, match=message):
        opened(dichasus)


def test_headers_that_claim_too_much_are_refused(tmp_path):
    for path in save_false_claims(tmp_path):
        with pytest.raises(UserError, match=rf"{path.name}.*claims"):
            load_archive(path, "chart", 1) if path.suffix == ".chart" else opened(path).read(0, 1)


@pytest.mark.parametrize(
    ("stored", "names"),
    [
        ({"transmitter": [1.0, 2.0, 1.0]}, ["1", "2", "1"]),
        ({"TX_ID": ["left", "up", "left"]}, ["left", "up", "left"]),
        (
            {"mac": np.uint8([[10, 0, 0, 0, 0, last] for last in (1, 255, 1)])},
            [f"0a:00:00:00:00:{last}" for last in ("01", "ff", "01")],
        ),
    ],
)
@pytest.mark.parametrize("suffix", [".npz", ".mat", ".h5"])
def test_transmitters_are_numbers_text_or_addresses(tmp_path, stored, names, suffix):
    path, variables = (
        tmp_path / f"a{suffix}",
        {"csi": np.ones((3, 2, 8), complex), "t": np.arange(3.0)} | stored,
    )
    if suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.update(variables)
    else:
        np.savez(path, **variables) if suffix == ".npz" else scipy.io.savemat(path, variables)
    assert open_csi(path).transmitters.tolist() == names
