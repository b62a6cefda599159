"""Classic NetCDF, which scipy reads whole. NetCDF-4 is HDF5."""

from collections.abc import Iterator
from pathlib import Path

from scipy import io

from relaychart.errors import UserError
from relaychart.files import limits
from relaychart.files.variables import Variable, with_attributes


def netcdf_variables(path: Path) -> Iterator[tuple[str, Variable]]:
    limits.check_size(str(path), path.stat().st_size, limits.MAX_LOADED_BYTES)
    with path.open("rb") as file:
        if file.read(4) == b"CDF\x05":
            raise UserError(f"{path} is NetCDF's CDF-5, which is not read: convert it with nccopy -k nc4")
    with io.netcdf_file(path, mmap=False) as file:
        for name, stored in file.variables.items():
            yield name, with_attributes(Variable.of(stored.data), vars(stored))
