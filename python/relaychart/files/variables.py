"""The named arrays of a NumPy, MATLAB or HDF5 file, left on the disk wherever the format allows."""

import math
import struct
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from relaychart.errors import UserError
from relaychart.files import limits, npy

Index = tuple[slice, ...]
_PART_NAMES = (("real", "imag"), ("r", "i"), ("re", "im"))
_MATLAB_NUMBERS = {"double", "single", "logical"} | {f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)}


@dataclass(frozen=True)
class Variable:
    """An array in a file. `read` takes one slice an axis, or () for all of it."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Index], np.ndarray]

    def __str__(self) -> str:
        return f"{list(self.shape)} {self.dtype.name}"


def read_variables(path: Path) -> dict[str, Variable] | None:
    """The file's arrays of numbers or text by name, or None if its first bytes aren't a container's."""
    with path.open("rb") as file:
        start = file.read(520)
    if start.startswith(b"\x93NUMPY"):
        expected, reader = "a .npy file", _npy
    elif start.startswith(b"PK"):
        expected, reader = "an .npz file", _npz
    elif b"\x89HDF\r\n\x1a\n" in (start[:8], start[512:]):
        expected, reader = "an HDF5 file", _hdf5
    elif start.startswith(b"MATLAB"):
        expected, reader = "a MATLAB file", _matlab
    else:
        return None

    def guarded(read: Callable[[Index], np.ndarray], index: Index) -> np.ndarray:
        with npy.refusing_damage(str(path), expected):
            return read(index)

    found: dict[str, Variable] = {}
    with npy.refusing_damage(str(path), expected):
        for name, variable in reader(path):
            if variable.dtype.kind in "biufcmMSU":
                found[name] = Variable(variable.shape, variable.dtype, partial(guarded, variable.read))
            limits.check_size(str(path), len(found), limits.MAX_VARIABLES, "variables")
    return found


def mapped(path: Path, header: npy.Header, offset: int = 0) -> Variable:
    """An array that lies in `path` as it does in memory."""

    def read(index: Index) -> np.ndarray:
        if not header.nbytes:
            return np.empty(header.shape, header.dtype)
        # Mapped anew each time: pages of a mapping that is kept would count as the process's memory.
        order: Any = "F" if header.fortran_order else "C"
        return np.array(np.memmap(path, header.dtype, "r", offset, header.shape or (1,), order)[index])

    return Variable(header.shape, header.dtype, read)


def _loaded_on_demand(shape: tuple[int, ...], dtype: np.dtype, load: Callable[[], np.ndarray]) -> Variable:
    whole = cache(load)
    return Variable(shape, dtype, lambda index: whole()[index])


def _npy(path: Path) -> Iterator[tuple[str, Variable]]:
    with path.open("rb") as file:
        header = npy.read_header(file, path.stat().st_size)
        if header.dtype.hasobject:
            raise UserError(f"{path} holds pickled objects, which could run code: save plain arrays instead")
        yield "csi", mapped(path, header, file.tell())


def _npz(path: Path) -> Iterator[tuple[str, Variable]]:
    def load(member: zipfile.ZipInfo) -> np.ndarray:
        with zipfile.ZipFile(path) as archive:
            return npy.read_member(archive, member)

    with zipfile.ZipFile(path) as archive, path.open("rb") as file:
        if "relaychart.json" in archive.namelist():
            raise UserError(f"{path} is a learned model, not a CSI file")
        for member in archive.infolist():
            if not member.filename.endswith(".npy"):
                continue
            name = member.filename.removesuffix(".npy")
            header = npy.member_header(archive, member)
            if member.compress_type == zipfile.ZIP_STORED:
                file.seek(member.header_offset + 26)  # a zip member's name and extra lengths
                file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
                npy.read_header(file, path.stat().st_size)
                yield name, mapped(path, header, file.tell())
            else:
                yield name, _loaded_on_demand(header.shape, header.dtype, partial(load, member))


def _matlab(path: Path) -> Iterator[tuple[str, Variable]]:
    """Versions 5 to 7, which scipy reads whole. A structure's fields are named structure/field."""
    from scipy import io

    def flatten(name: str, value: Any) -> Iterator[tuple[str, Variable]]:
        if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
            for field in value.dtype.names:
                yield from flatten(f"{name}/{field}", value[field].item())
        elif isinstance(value, np.ndarray):
            yield name, Variable(value.shape, value.dtype, value.__getitem__)

    try:
        listed = [entry for entry in io.whosmat(path) if entry[2] in _MATLAB_NUMBERS | {"struct", "char"}]
        claimed = sum(8 * math.prod(map(int, shape)) for _, shape, _ in listed)
        limits.check_size(
            f"{path} (save it with -v7.3 to have it streamed)", claimed, limits.MAX_LOADED_BYTES
        )
        if claimed > 8 * limits.MAX_DEFLATE_RATIO * path.stat().st_size:
            raise ValueError(f"it claims {claimed:,} bytes")
        contents = io.loadmat(path, variable_names=[name for name, _, _ in listed])
    except io.matlab.MatReadError as error:
        raise ValueError(error) from error
    for name, value in contents.items():
        yield from flatten(name, value)


def _hdf5(path: Path) -> Iterator[tuple[str, Variable]]:
    import h5py

    def read(dataset: h5py.Dataset, parts: tuple[str, str] | None, flip: bool, index: Index) -> np.ndarray:
        # A chunked dataset may claim any shape and store nothing.
        if dataset.nbytes > limits.MAX_TEXT_BYTES + limits.MAX_DEFLATE_RATIO * dataset.id.get_storage_size():
            raise ValueError(f"{dataset.name} claims {dataset.nbytes:,} bytes that it doesn't store")
        values = np.asarray(dataset[index[::-1] if flip else index])
        if parts:
            values = values[parts[0]] + np.complex64(1j) * values[parts[1]]
        return values.T if flip else values

    file = h5py.File(path, "r", rdcc_nbytes=64 << 20)  # open for as long as a dataset is referred to
    names: list[str] = []
    file.visit(names.append)
    for name in names:
        dataset = file[name]
        if not isinstance(dataset, h5py.Dataset) or name.startswith("#") or dataset.shape is None:
            continue
        if dataset.external or dataset.is_virtual:
            raise UserError(f"{name} in {path} is stored in other files, which are not followed")
        if h5py.check_string_dtype(dataset.dtype):
            yield name, Variable(dataset.shape, np.dtype("S"), partial(read, dataset, None, False))
            continue
        parts = next((pair for pair in _PART_NAMES if set(dataset.dtype.names or ()) == set(pair)), None)
        dtype = np.result_type(dataset.dtype[0], np.complex64) if parts else dataset.dtype
        flip = "MATLAB_class" in dataset.attrs  # MATLAB stores its axes in reverse
        shape = dataset.shape[::-1] if flip else dataset.shape
        yield name, Variable(shape, dtype, partial(read, dataset, parts, flip))
