"""Small CSI files in other people's formats."""

import json
import struct
import zipfile

import h5py
import numpy as np
from numpy.lib import format as npy_format
from scipy.io import savemat

from relaychart.files.formats.dichasus import masked_crc


def random_csi(shape, seed=0):
    return np.random.default_rng(seed).standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


def save_matlab_73(path, **arrays):
    """As MATLAB does: a 512-byte banner, reversed axes, at least two of them, and a real/imag compound."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            stored = np.ascontiguousarray(np.atleast_2d(array).T)
            if np.iscomplexobj(stored):
                stored = stored.astype(complex).view([("real", "<f8"), ("imag", "<f8")])
            file.create_dataset(name, data=stored, compression="gzip").attrs["MATLAB_class"] = b"double"
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _field(number, payload):
    return _varint(number << 3 | 2) + _varint(len(payload)) + payload


def _tensor_feature(array):
    shape = b"".join(_field(2, b"\x08" + _varint(size)) for size in array.shape)
    tensor = bytes([8, array.itemsize // 4]) + _field(2, shape) + _field(4, array.tobytes())
    return _field(1, _field(1, tensor))


def tfrecord(payload, length=None):
    header = struct.pack("<Q", len(payload) if length is None else length)
    return b"".join(part + struct.pack("<I", masked_crc(part)) for part in (header, payload))


def save_dichasus(path, rows, t, pos, sto, cpo):
    """Encoded by hand from protobuf's wire format, so that it shares no schema with the reader."""
    path.with_name(f"reftx-offsets-{path.stem}.json").write_text(json.dumps({"sto": sto, "cpo": cpo}))
    with path.open("wb") as file:
        for row, time, position in zip(rows, t, pos, strict=True):
            k = np.arange(row.shape[1]) / row.shape[1]
            raw = np.fft.ifftshift(row * np.exp(-1j * (2 * np.pi * np.outer(sto, k) + np.c_[cpo])), axes=1)
            features = {
                b"csi": _tensor_feature(np.stack([raw.real, raw.imag], axis=-1).astype("<f4")),
                b"pos-tachy": _tensor_feature(np.asarray(position, "<f8")),
                b"time": _field(2, _field(1, struct.pack("<f", time))),
            }
            entries = (_field(1, _field(1, key) + _field(2, value)) for key, value in features.items())
            file.write(tfrecord(_field(1, b"".join(entries))))


def save_false_claims(folder):
    """Tiny files whose headers claim gigabytes or more. Returns their paths."""
    with (folder / "a.npy").open("wb") as file:
        npy_format.write_array_header_1_0(
            file, {"descr": "<c8", "fortran_order": False, "shape": (10**7, 64, 64)}
        )
    with zipfile.ZipFile(folder / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(folder / "a.npy", "csi.npy")
    with zipfile.ZipFile(folder / "a.chart", "w") as archive:
        archive.writestr(
            "relaychart.json", '{"kind": "chart", "version": 1, "meta": {}, "arrays": ["atoms"]}'
        )
        archive.write(folder / "a.npy", "atoms.npy")
    for name, shape in [("rows.h5", (10**12, 8, 8)), ("hollow.h5", (10**7, 64, 64))]:
        with h5py.File(folder / name, "w") as file:
            file.create_dataset("csi", shape, np.complex64, chunks=(1, 8, 8))
    savemat(folder / "a.mat", {"csi": random_csi((7, 6, 5))})
    honest = (folder / "a.mat").read_bytes()
    (folder / "a.mat").write_bytes(
        honest.replace(struct.pack("<3i", 7, 6, 5), struct.pack("<3i", *[9999] * 3))
    )
    (folder / "a.tfrecords").write_bytes(tfrecord(b"", length=1 << 50))
    meta = {"global": {"core:datatype": "cf32_le", "relaychart:csi_shape": [10**6] * 2}, "captures": []}
    (folder / "a.sigmf-meta").write_text(json.dumps(meta))
    paths = sorted(folder.iterdir())
    (folder / "reftx-offsets-a.json").write_text("{}")
    return paths


def site_description(site):
    """What a user would type for a simulated site whose arrays have one row."""
    arrays = [
        {
            "location": mount[:3],
            "azimuth": mount[3],
            "assignments": np.flatnonzero(site.groups == group).tolist(),
        }
        for group, mount in enumerate(site.mounts)
    ]
    return {"frequency": site.carrier, "bandwidth": site.bandwidth, "height": site.height, "antennas": arrays}
