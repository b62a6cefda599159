"""The container of every learned model: a versioned, uncompressed .npz with a JSON header and no pickle."""

import io
import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from relaychart.errors import UserError
from relaychart.files import limits, npy
from relaychart.files.damage import refusing_damage
from relaychart.files.outputs import StrPath, atomic_write

Contents = tuple[dict[str, Any], dict[str, np.ndarray]]

_HEADER = "relaychart.json"


def save_archive(
    path: StrPath, kind: str, version: int, meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Replace `path` atomically. `meta` is anything that JSON holds; `kind` names it, as in "chart"."""
    with atomic_write(path) as file:
        _write(file, kind, version, meta, arrays)


def load_archive(path: StrPath, kind: str, version: int) -> Contents:
    """Return (meta, arrays) of a `kind` archive of at most `version`, or raise UserError naming the file."""
    with Path(path).open("rb") as file:
        return _read(file, os.fspath(path), kind, version)


def archive_to_bytes(
    kind: str, version: int, meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> bytes:
    """The bytes that `save_archive` would write, for a message."""
    buffer = io.BytesIO()
    _write(buffer, kind, version, meta, arrays)
    return buffer.getvalue()


def archive_from_bytes(data: bytes, kind: str, version: int, name: str = "the message") -> Contents:
    """As `load_archive`; errors call the data `name`."""
    return _read(io.BytesIO(data), name, kind, version)


def _write(
    file: BinaryIO, kind: str, version: int, meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    header = json.dumps(
        {"kind": kind, "version": version, "meta": meta, "arrays": list(arrays)}, default=lambda x: x.tolist()
    )
    # What could not be loaded again must not replace what can.
    size = sum(np.asarray(array).nbytes for array in arrays.values())
    limits.check_size(f"this {kind}", size, limits.MAX_ARCHIVE_BYTES - limits.MAX_TEXT_BYTES)
    # A bare ZipInfo carries no time of day, so equal models are equal bytes.
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), header)
        for key, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True) as member:
                npy_format.write_array(member, np.asarray(array), allow_pickle=False)


def _read(file: BinaryIO, name: str, kind: str, version: int) -> Contents:
    size = file.seek(0, os.SEEK_END)
    limits.check_size(name, size, limits.MAX_ARCHIVE_BYTES)
    with refusing_damage(name, f"a relaychart {kind} file"), zipfile.ZipFile(file) as archive:
        if _HEADER not in archive.namelist():
            raise UserError(f"{name} is not a relaychart {kind} file: it has no {_HEADER}")
        members = archive.infolist()
        # Nothing is compressed, so loading never takes more memory than the file is long.
        claimed = sum(member.file_size for member in members)
        if claimed > size or any(member.compress_type != zipfile.ZIP_STORED for member in members):
            raise ValueError(f"it is compressed or claims {claimed:,} bytes in a file of {size:,}")
        limits.check_size(f"the header of {name}", archive.getinfo(_HEADER).file_size, limits.MAX_TEXT_BYTES)
        meta, keys = _check_header(json.loads(archive.read(_HEADER)), name, kind, version)
        # The header lists the arrays, because no checksum covers a zip file's own directory.
        return meta, {
            key: npy.read_member(archive, archive.getinfo(f"{key}.npy")) for key in dict.fromkeys(keys)
        }


def _check_header(header: Any, name: str, kind: str, version: int) -> tuple[dict[str, Any], list[str]]:
    match header:
        case {"kind": str(found), "version": int(written)} if written >= 1:
            if found != kind:
                raise UserError(f"{name} is a relaychart {found} file, not a {kind} file")
            if written > version:
                raise UserError(
                    f"{name} has format version {written} and this relaychart reads up to {version}: "
                    "upgrade relaychart"
                )
            if isinstance(header.get("meta"), dict):
                return header["meta"], header["arrays"]
    raise ValueError("its header lacks a kind, a version or the metadata")
