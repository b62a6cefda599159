import json
import os
import resource
from pathlib import Path

import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st

from relaychart.errors import UserError
from relaychart.files.readers import open_csi
from relaychart.files.recording import CsiWriter, RecordingWriter, recording_paths
from relaychart.files.sigmf_reading import read_recording
from support.csi_files import random_csi

CSI, T = random_csi((6, 2, 3)), 1.7e9 + np.arange(6) / 7
SAMPLES = Path(__file__).with_name("samples")


def record(path, existing="refuse", rows=slice(None)):
    with CsiWriter(path, 2, 3, existing) as writer:
        writer.write(CSI[rows], T[rows])


@pytest.mark.filterwarnings("error::DeprecationWarning:sigmf")
def test_the_sigmf_library_validates_and_reads_both_kinds(tmp_path):
    record(tmp_path / "csi")
    with RecordingWriter(tmp_path / "iq", 1e6, 2, 915e6) as writer:
        writer.write(CSI[:, :, 0], (5, 0.5))
    for name, expected in [("csi", CSI.ravel()), ("iq", CSI[:, :, 0])]:
        opened = sigmf.fromfile(tmp_path / f"{name}.sigmf-meta")
        opened.validate()
        np.testing.assert_array_equal(opened.read_samples(), expected)


def test_version_1_still_opens():
    csi, stream = open_csi(SAMPLES / "csi-v1"), read_recording(SAMPLES / "samples-v1")
    assert csi.read().tolist() == (1j * np.arange(12)).reshape(2, 2, 3).tolist()
    assert (csi.t.tolist(), csi.segments.tolist()) == ([8.5, 0.25], [0, 1])
    assert stream.read().tolist() == [[0, 1], [2, 3], [4, 5]]
    assert stream.times.tolist() == [(0, 5, 0.5), (2, 7, 0.25)]


@pytest.mark.parametrize("closed", [True, False])
def test_only_a_jump_in_time_starts_a_capture(tmp_path, closed):
    with RecordingWriter(tmp_path / "iq", 1e7) as writer:
        for time in [(1_700_000_000, 0.5), (1_700_000_000, 0.500001), None, (1_700_000_000, 0.5000031)]:
            writer.write(np.ones(10), time)
        if closed:
            writer.close()
        assert read_recording(tmp_path / "iq").times["start"].tolist() == [0, 30]


@given(size=st.integers(0, CSI.nbytes))
def test_a_cut_at_any_byte_leaves_whole_rows_and_resumes(tmp_path, size):
    record(tmp_path / "a", "overwrite")
    os.truncate(recording_paths(tmp_path / "a").data, size)
    whole = size // CSI[0].nbytes
    assert read_recording(tmp_path / "a").length == whole
    record(tmp_path / "a", "resume", slice(whole, None))
    source = open_csi(tmp_path / "a")
    np.testing.assert_array_equal(source.read(), CSI)
    np.testing.assert_array_equal(source.t, T)
    assert source.segments.tolist() == [0] * whole + [int(whole > 0)] * (6 - whole)


def test_a_recording_is_not_lost_by_mistake(tmp_path):
    with CsiWriter(tmp_path / "a", 2, 3) as writer:
        writer.write(CSI, T)
        for shape, existing, message in [
            ((2, 3), "refuse", "already exists"),
            ((3, 2), "resume", "holds CSI of 2 antennas"),
            ((2, 3), "overwrite", "another recorder"),
        ]:
            with pytest.raises(UserError, match=message):
                CsiWriter(tmp_path / "a", *shape, existing)
    np.testing.assert_array_equal(open_csi(tmp_path / "a").read(), CSI)


def test_a_full_disk_is_named_and_keeps_the_whole_rows(tmp_path):
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    with CsiWriter(tmp_path / "a", 2, 3) as writer, pytest.raises(OSError, match=r"a\.sigmf-data"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(3.5 * CSI[0].nbytes), limit[1]))
        try:
            writer.write(CSI, T)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    np.testing.assert_array_equal(open_csi(tmp_path / "a").read(), CSI[:3])


def test_csi_without_its_times_file_says_so(tmp_path):
    record(tmp_path / "a")
    (tmp_path / "a.times").unlink()
    with pytest.raises(UserError, match=r"--rate.*a\.times"):
        open_csi(tmp_path / "a").times()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"relaychart:version": 2}, "upgrade"),
        ({"core:datatype": "ri16_le"}, "I and Q are needed"),
        ({"relaychart:csi_shape": [10**6, 10**6]}, "the limit is"),
        ({"relaychart:csi_shape": [0, 3]}, "cannot hold"),
        ({"relaychart:csi_shape": "wide"}, "damaged"),
    ],
)
def test_bad_metadata_is_refused_by_name(tmp_path, fields, message):
    record(tmp_path / "a")
    path = tmp_path / "a.sigmf-meta"
    meta = json.loads(path.read_text())
    path.write_text(json.dumps(meta | {"global": meta["global"] | fields}))
    with pytest.raises(UserError, match=rf"a\.sigmf-meta.*{message}"):
        read_recording(path)
