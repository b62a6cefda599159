import errno
import io
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from relaychart.errors import UserError
from relaychart.files.archive import archive_from_bytes, archive_to_bytes, load_archive, save_archive

META, ARRAYS = {"dims": 2, "name": "é"}, {"atoms": np.arange(6, dtype=np.complex64).reshape(2, 3)}
DATA = archive_to_bytes("chart", 1, META, ARRAYS)


@given(arrays(st.sampled_from(["c8", "f4", "i8", "?"]), array_shapes(min_dims=0, min_side=0)))
def test_save_then_load_changes_nothing(tmp_path, array):
    save_archive(tmp_path / "a", "chart", 1, META, {"x": array})
    meta, loaded = load_archive(tmp_path / "a", "chart", 1)
    assert (meta, loaded["x"].dtype, loaded["x"].shape) == (META, array.dtype, array.shape)
    assert loaded["x"].tobytes() == array.tobytes()


def test_version_1_still_opens():
    meta, loaded = load_archive(Path(__file__).with_name("samples") / "archive-v1.npz", "chart", 1)
    assert meta == META
    np.testing.assert_array_equal(loaded["atoms"], ARRAYS["atoms"])


def test_any_damaged_byte_is_refused_or_harmless():
    for place in range(len(DATA)):
        with pytest.raises(UserError, match="the message"):
            archive_from_bytes(DATA[:place], "chart", 1)
        try:
            meta, loaded = archive_from_bytes(
                DATA[:place] + bytes([DATA[place] ^ 0x55]) + DATA[place + 1 :], "chart", 1
            )
        except UserError:
            continue
        assert meta == META
        np.testing.assert_array_equal(loaded["atoms"], ARRAYS["atoms"])


def test_foreign_and_newer_files_are_named(tmp_path):
    np.savez(tmp_path / "plain.npz", **ARRAYS)
    save_archive(tmp_path / "relay", "relay", 1, META, ARRAYS)
    save_archive(tmp_path / "newer", "chart", 2, META, ARRAYS)
    for name, message in [
        ("plain.npz", "not a relaychart chart"),
        ("relay", "not a chart"),
        ("newer", "upgrade"),
    ]:
        with pytest.raises(UserError, match=f"{name}.*{message}"):
            load_archive(tmp_path / name, "chart", 1)


@pytest.mark.parametrize(
    ("array", "method"), [(np.array([{}]), zipfile.ZIP_STORED), (np.zeros(9999), zipfile.ZIP_DEFLATED)]
)
def test_pickled_and_compressed_members_are_refused(array, method):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        archive.writestr("relaychart.json", '{"kind": "chart", "version": 1, "meta": {}, "arrays": ["x"]}')
        with archive.open("x.npy", "w") as member:
            np.save(member, array)
    with pytest.raises(UserError, match=r"pickle|compressed"):
        archive_from_bytes(data.getvalue(), "chart", 1)


def test_a_full_disk_keeps_the_old_model(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "a.chart").write_bytes(DATA)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*a\.chart'"):
        save_archive(tmp_path / "a.chart", "chart", 1, {}, {})
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [DATA]
