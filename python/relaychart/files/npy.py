"""NumPy's .npy and .npz, with each header checked against the bytes that are really there."""

import math
import zipfile
from typing import IO, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from relaychart.files import limits


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def read_header(file: IO[bytes], size: int) -> Header:
    """Read the header of a .npy stream of `size` bytes, and leave `file` at the first value."""
    major, _ = npy_format.read_magic(file)
    parse = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
    header = Header(*parse(file))
    if min(header.shape, default=0) < 0:
        raise ValueError(f"its header claims the shape {header.shape}")
    present = size - file.tell()
    if not header.dtype.hasobject and header.nbytes > present:
        raise ValueError(f"its header claims {header.nbytes:,} bytes and {present:,} follow")
    return header


def member_header(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Header:
    with archive.open(member) as file:
        return read_header(file, member.file_size)


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    """One whole array of an .npz. Pickled arrays are refused."""
    what = f"{member.filename} in {archive.filename}"
    limits.check_size(what, member.file_size, limits.MAX_LOADED_BYTES)
    if member.file_size > limits.MAX_DEFLATE_RATIO * member.compress_size:
        raise ValueError(f"{member.filename} claims more bytes than it can hold")
    member_header(archive, member)
    with archive.open(member) as file:
        return npy_format.read_array(file, allow_pickle=False)
