"""Which files hold named arrays, by their first bytes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from relaychart.files import limits
from relaychart.files.damage import refusing_damage
from relaychart.files.formats.numpy_files import npy_variables, npz_variables
from relaychart.files.variables import Index, Variable, fields

_Reader = Callable[[Path], Iterator[tuple[str, Variable]]]


def read_variables(path: Path) -> dict[str, Variable] | None:
    """The file's arrays by name, or None if it is no container."""
    if not (container := _container(path)):
        return None
    expected, reader = container

    def guarded(read: Callable[[Index], np.ndarray], index: Index) -> np.ndarray:
        with refusing_damage(str(path), expected):
            return read(index)

    found: dict[str, Variable] = {}
    with refusing_damage(str(path), expected):
        for name, stored in reader(path):
            for field, variable in fields(name, stored).items():
                found[field] = replace(variable, read=partial(guarded, variable.read))
            limits.check_size(str(path), len(found), limits.MAX_VARIABLES, "variables")
    return found


def _container(path: Path) -> tuple[str, _Reader] | None:
    """What it should be, and its reader. A library is imported only for a file that needs it."""
    with path.open("rb") as file:
        start = file.read(520)
    if start.startswith(b"\x93NUMPY"):
        return "a .npy file", npy_variables
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "an .npz file", npz_variables
    if b"\x89HDF\r\n\x1a\n" in (start[:8], start[512:]):
        from relaychart.files.formats.hdf5 import hdf5_variables

        return "an HDF5 file", hdf5_variables
    if start.startswith((b"CDF\x01", b"CDF\x02", b"CDF\x05")):
        from relaychart.files.formats.netcdf import netcdf_variables

        return "a NetCDF file", netcdf_variables
    # Version 4 has no mark, but begins with a small number in either byte order.
    if start.startswith(b"MATLAB") or (path.suffix.lower() == ".mat" and b"\0\0" in start[:4]):
        from relaychart.files.formats.matlab import matlab_variables

        return "a MATLAB file", matlab_variables
    return None
