"""Files as people's tools and scripts really save them."""

import json
import os
import struct
import subprocess
import sys
import tarfile

import h5py
import numpy as np
import pytest
from gnuradio import blocks, gr
from hypothesis import given
from hypothesis import strategies as st
from scipy import io

from relaychart.errors import UserError
from relaychart.files.damage import in_a_child
from relaychart.files.readers import ReadOptions, open_csi
from relaychart.files.recording import RecordingWriter
from relaychart.files.sigmf_reading import read_recording
from relaychart.files.time_units import in_seconds
from support.csi_files import random_csi, save_matlab_73

CSI, T = random_csi((40, 3, 8)), np.arange(40) / 7
PAIRS = np.rint(30 * CSI.view(np.float32)).astype(np.int8)
WHOLE = PAIRS.astype(np.float32).view(np.complex64)
SHAPE = {"antennas": 3, "subcarriers": 8}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(path, csi=CSI, t=None, **options):
    source = open_csi(path, ReadOptions(**options))
    np.testing.assert_allclose(source.read(), csi, atol=1e-5)
    np.testing.assert_allclose(source[np.array([33, 7, 8])], csi[[33, 7, 8]], atol=1e-5)
    if t is not None:
        np.testing.assert_allclose(source.t, t, atol=1e-6)
    return source


@pytest.mark.parametrize("step", [1, 8, 15])
def test_a_npy_that_a_logger_appended_to(step):
    with open("a.npy", "wb") as file:  # noqa: PTH123
        for start in range(0, 40, step):
            rows = start if step == 1 else slice(start, start + step)
            np.save(file, CSI[rows])
            np.save(file, T[rows])
        file.write(b"\x93NUM")
    assert "last 4 bytes" in check("a.npy", t=T, time_var="array2").notes[0]


def test_a_structured_array():
    records = np.zeros(40, [("timestamp", "f8"), ("csi", [("re", "f4"), ("im", "f4")], (3, 8))])
    records["timestamp"], records["csi"]["re"], records["csi"]["im"] = T, CSI.real, CSI.imag
    np.save("a.npy", records)
    check("a.npy", t=T)


@pytest.mark.parametrize(
    ("arrays", "options"),
    [
        ({"csi_real": CSI.real, "csi_imag": CSI.imag}, {}),
        ({"RealH": CSI.real, "ImagH": CSI.imag}, {"csi_var": "RealH", "axes": "t,a,s"}),
        ({"I": CSI.real, "Q": CSI.imag}, {}),
        ({"csi_amp": np.abs(CSI), "csi_phase": np.angle(CSI)}, {}),
        ({"csi": CSI.reshape(40, 24).T}, SHAPE),
        ({"csi": CSI.reshape(40, 24), "group": [0, 0, 1]}, {}),
        ({"csi": CSI.transpose(1, 0, 2)[None, None, :, None, None]}, {}),  # Sionna's seven axes
        ({"csi": CSI[:, None, :, None, None, None]}, {}),  # ... with a batch of positions
        ({"csi": CSI.transpose(1, 2, 0)[None, :, None]}, {}),  # DeepMIMO 4: one user, who moves
        ({"csi": CSI[:, :, None, :, None]}, {}),
    ],
)
def test_parts_and_axes(arrays, options):
    np.savez("a.npz", **arrays)
    check("a.npz", **options)


@pytest.mark.parametrize(
    ("stored", "options"), [(PAIRS, {"axes": "time,antenna,pairs"}), (PAIRS.reshape(40, 48), SHAPE)]
)
def test_interleaved_integers(stored, options):
    np.save("a.npy", stored)
    check("a.npy", WHOLE, **options)


@pytest.mark.parametrize(
    ("stored", "options", "message"),
    [
        (PAIRS, {"axes": "t,a,s"}, "no amplitudes.*pairs"),
        (np.abs(CSI).transpose(0, 2, 1)[..., :2], {}, "for amplitudes"),
        (np.abs(CSI).reshape(40, 24), {"subcarriers": 12}, "for amplitudes"),
        (random_csi((1, 40, 1, 6, 8)), {}, "ambiguous"),
        (random_csi((40, 1, 1, 8, 5)), {}, "ambiguous"),  # DeepMIMO 4: users, and times too
        (random_csi((40, 1, 3, 1, 1, 5, 8)), {}, "ambiguous"),
    ],
)
def test_what_could_be_misread_is_refused(stored, options, message):
    np.save("a.npy", stored)
    with pytest.raises(UserError, match=message):
        open_csi("a.npy", ReadOptions(**options))


def test_amplitudes_are_called_so():
    np.save("a.npy", np.abs(CSI))
    assert "amplitudes with no phase" in check("a.npy", np.abs(CSI), axes="t,a,s").notes[0]


@pytest.mark.parametrize(
    "strays",
    [
        {"group": 2.0},
        {"pos": [10, 10, 560]},
        {"pos": np.ones((8, 3)), "groups": T},
        {"t": 3, "segment": "x", "j": 1j},
    ],
)
def test_a_workspaces_other_variables_change_nothing(strays):
    io.savemat("a.mat", {"H": CSI, "time": T} | strays)
    source = check("a.mat", t=T)
    assert source.pos is source.groups is source.segments is None and "is not used" in source.notes[0]


@given(
    rate=st.floats(0.3, 4000), unit=st.sampled_from([1, 1e3, 1e6, 1e9]), origin=st.sampled_from([0, 1.7e9])
)
def test_a_unit_of_time_is_right_or_asked_for(rate, unit, origin):
    t = origin + np.arange(400) / rate
    try:
        found = in_seconds(np.rint(unit * t).astype(np.int64))
    except UserError as error:
        assert "may be" in str(error) and not origin and not 5 <= rate <= 250
    else:
        # Counts that step by a few could be seconds, and are taken as such.
        assert found == pytest.approx(t, abs=1 / unit + 1e-6, rel=0) or (not origin and unit / rate < 4.5)


def test_times_in_doubt_are_settled_by_a_name_a_type_or_an_option():
    ticks = 2**32 - 9000 + 1000 * np.arange(40)
    for name, stored, options in [
        ("t_us", ticks, {}),
        ("t", ticks.astype(np.uint32), {}),
        ("t", ticks, {"time_unit": "us"}),
    ]:
        np.savez("a.npz", csi=CSI, **{name: stored})
        check("a.npz", t=1e-6 * ticks, **options)
    np.savez("a.npz", csi=CSI, t=1000 * np.arange(40))
    with pytest.raises(UserError, match=r"--time-unit.*ms or us"):
        open_csi("a.npz").times()


def test_units_and_missing_values_in_hdf5_and_netcdf():
    pos = np.where(np.arange(40)[:, None] % 10, 150, -999).repeat(2, axis=1).astype(np.int16)
    with h5py.File("a.h5", "w") as hdf5, io.netcdf_file("a.nc", "w") as netcdf:
        for name, values, attributes in [
            ("csi_re", CSI.real, {}),
            ("csi_im", CSI.imag, {}),
            ("time", 1e3 * np.arange(40), {"units": "milliseconds since 2024-05-17"}),
            ("pos", pos, {"units": "cm", "_FillValue": np.int16(-999), "scale_factor": 2.0}),
        ]:
            hdf5.create_dataset(name, data=values).attrs.update(attributes)
            for size in set(map(str, values.shape)) - netcdf.dimensions.keys():
                netcdf.createDimension(size, int(size))
            stored = netcdf.createVariable(name, values.dtype, list(map(str, values.shape)))
            stored[:] = values
            for key, value in attributes.items():
                setattr(stored, key, value)
    for path in ("a.h5", "a.nc"):
        np.testing.assert_allclose(check(path, t=np.arange(40)).pos, np.where(pos > 0, 3, np.nan))


def test_an_hdf5_file_that_its_writer_still_has_open():
    np.save("a.npy", CSI)
    script = "import h5py, numpy; f = h5py.File('a.h5', 'w'); f['csi'] = numpy.load('a.npy')"
    script += "; f.flush(); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        writer.stdout.readline()
        assert "still open" in check("a.h5").notes[0]
        writer.communicate(b"\n")


def cells(values):
    array = np.empty((len(values), 1), object)
    for row, value in enumerate(values):
        array[row, 0] = value
    return array


def test_matlabs_cells_structures_objects_and_old_version():
    trace = [{"timestamp_low": 1000 * n, "csi": row[None]} for n, row in enumerate(CSI)]
    io.savemat("trace.mat", {"csi_trace": cells([*trace, np.zeros((0, 0))])})
    check("trace.mat", t=np.arange(40) / 1000)
    io.savemat("v4.mat", {"csi": CSI.reshape(40, 24), "t": T}, format="4")
    check("v4.mat", t=T, antennas=3)

    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    io.savemat("object.mat", {"csi": cells(list(CSI))})
    handle = (
        element(6, struct.pack("<II", 13, 0))
        + element(5, struct.pack("<ii", 1, 1))
        + element(1, b"")
        + element(6, bytes(4))
    )
    names = b"".join(element(1, text) for text in (b"label", b"MCOS", b"string"))
    with open("object.mat", "ab") as file:  # noqa: PTH123
        file.write(element(14, element(6, struct.pack("<II", 17, 0)) + names + element(14, handle)))
    check("object.mat")
    io.savemat("ragged.mat", {"csi": cells([CSI[0], CSI[1, :2]])})
    with pytest.raises(UserError, match=r"cell.*differ in size"):
        open_csi("ragged.mat")


def test_cells_in_matlabs_version_73(tmp_path):
    save_matlab_73(tmp_path / "a.mat", **{f"#refs#/{n}": row for n, row in enumerate(CSI)})
    with h5py.File("a.mat", "r+") as file:
        file.create_dataset("csi", data=[[file[f"#refs#/{n}"].ref for n in range(40)]], dtype=h5py.ref_dtype)
    check("a.mat")


def test_a_parser_that_crashes_gives_a_message():
    with pytest.raises(
        UserError, match=r"a\.mat is truncated, damaged or not a MATLAB file \(its parser crashed"
    ):
        in_a_child("a.mat", "a MATLAB file", os.abort)


def test_octaves_text_is_named(tmp_path):
    (tmp_path / "a.mat").write_text("# Created by Octave 8.4.0\n# name: csi\n")
    with pytest.raises(UserError, match="save -v7"):
        open_csi("a.mat")


@pytest.mark.parametrize("scale", [1e-9, 1, 3e4])
def test_the_type_of_a_raw_file_is_found_or_asked_for(scale):
    for values in (CSI * np.float32(scale), CSI.astype(complex) * scale, WHOLE, WHOLE.astype(complex)):
        values.tofile("a.bin")
        np.testing.assert_allclose(open_csi("a.bin", ReadOptions(**SHAPE)).read(), values, rtol=1e-6)
    for kind, gain in (("int16", 1), ("int16", 200), ("int8", 1)):
        (PAIRS.astype(kind) * gain).tofile("a.bin")
        check("a.bin", gain * WHOLE, sample_type=kind, **SHAPE)
        with pytest.raises(UserError, match="--sample-type"):
            open_csi("a.bin", ReadOptions(**SHAPE))


def test_raw_amplitudes_are_not_taken_for_complex_values():
    np.abs(CSI).tofile("a.bin")
    with pytest.raises(UserError, match="as amplitudes are"):
        open_csi("a.bin", ReadOptions(**SHAPE))


def test_a_file_meta_sinks_output_in_several_segments():
    graph, sink = gr.top_block(), blocks.file_meta_sink(8, "a.dat", 7, 1, blocks.GR_FILE_FLOAT, True, 100)
    graph.connect(blocks.vector_source_c(CSI.ravel()), sink)
    graph.run()
    sink.close()
    assert not check("a.dat", **SHAPE).notes


def save_sigmf(folder, values, captures=({"sample_start": 0},), data="a.sigmf-data", **fields):
    def core(given):
        return {f"core:{key}": value for key, value in given.items()}

    values.tofile(folder / data)
    fields = {"version": "1.0.0", "datatype": "cf32_le", "sample_rate": 10} | fields
    meta = {"global": core(fields), "captures": list(map(core, captures)), "annotations": []}
    (folder / "a.sigmf-meta").write_text(json.dumps(meta))


@pytest.mark.parametrize(
    ("datatype", "stored"),
    [
        ("ci8", PAIRS),
        ("cu8", (PAIRS + np.int16(128)).astype("u1")),
        ("ci16_be", (PAIRS * np.int16(256)).astype(">i2")),
        ("cf64_le", PAIRS / 128),
    ],
)
def test_another_tools_sigmf_with_a_channel_for_each_value(tmp_path, datatype, stored):
    captures = [{"sample_start": 0, "global_index": 0}, {"sample_start": 30, "global_index": 50}]
    save_sigmf(tmp_path, stored, captures, datatype=datatype, num_channels=24)
    t = np.r_[0:30, 50:60] / 10
    check("a", WHOLE / 128, t, antennas=3)
    with tarfile.open("b.sigmf", "w") as archive:
        for suffix in ("meta", "data"):
            archive.add(f"a.sigmf-{suffix}", f"b/b.sigmf-{suffix}")
    check("b.sigmf", WHOLE / 128, t, **SHAPE)


def test_a_dataset_under_another_name_with_a_header(tmp_path):
    captures = [{"sample_start": 0, "header_bytes": 8}]
    save_sigmf(tmp_path, np.r_[np.complex64(9), CSI.ravel()], captures, "capture.bin", dataset="capture.bin")
    check("a.sigmf-meta", **SHAPE)


def test_our_gaps_show_to_a_tool_that_knows_only_the_core(tmp_path):
    with RecordingWriter("a", 100.0) as writer:
        for time in ((7, 0.5), (8, 0.0), (2, 0.0)):
            writer.write(CSI[:10, 0, 0], time)
    captures = json.loads((tmp_path / "a.sigmf-meta").read_text())["captures"]
    assert [each["core:global_index"] for each in captures] == [0, 50, 60]
    save_sigmf(
        tmp_path,
        CSI[:30, 0, 0],
        [
            {"sample_start": 0, "datetime": "2024-05-17T09:30:00Z"},
            {"sample_start": 10, "datetime": "2024-05-17T09:30:02.25Z"},
        ],
    )
    assert read_recording("a").times.tolist() == [(0, 1715938200, 0.0), (10, 1715938202, 0.25)]
