"""The named arrays of a file, left on the disk wherever the format allows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from relaychart.files.npy import Header

Index = tuple[slice, ...]
_PART_NAMES = (("real", "imag"), ("r", "i"), ("re", "im"))


@dataclass(frozen=True)
class Variable:
    """An array in a file. `read` takes one slice an axis, or () for all of it."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Index], np.ndarray]
    unit: str = ""  # as the file gives it
    note: str = ""  # what the user should know if this array is used; or what it is, if it is no array

    @classmethod
    def of(cls, values: np.ndarray) -> "Variable":
        return cls(values.shape, values.dtype, values.__getitem__)

    @classmethod
    def unreadable(cls, what: str) -> "Variable":
        """Something that only a message can name."""
        return replace(cls.of(np.empty(0, object)), note=what)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def then(self, change: Callable[[np.ndarray], np.ndarray], dtype: np.dtype | type) -> "Variable":
        """With a `change` to each value."""
        return replace(self, dtype=np.dtype(dtype), read=lambda index: change(self.read(index)))

    def sample(self) -> np.ndarray:
        """Some thousand values, from all along the longest axis."""
        longest = int(np.argmax(self.shape))
        step = slice(None, None, max(1, self.shape[longest] // 64))
        return self.read(tuple(step if axis == longest else slice(None) for axis in range(len(self.shape))))

    def __str__(self) -> str:
        return f"({self.note})" if self.dtype.hasobject else f"{list(self.shape)} {self.dtype.name}"


def mapped(path: Path, header: Header, offset: int = 0) -> Variable:
    """An array that lies in `path` as it does in memory."""

    def read(index: Index) -> np.ndarray:
        if not header.nbytes:
            return np.empty(header.shape, header.dtype)
        # Mapped anew each time: pages of a mapping that is kept would count as the process's memory.
        order: Any = "F" if header.fortran_order else "C"
        return np.array(np.memmap(path, header.dtype, "r", offset, header.shape or (1,), order)[index])

    return Variable(header.shape, header.dtype, read)


def joined(parts: Sequence[Variable]) -> Variable:
    """End to end along their first axis."""
    starts = np.cumsum([0, *(part.shape[0] for part in parts)])

    def read(index: Index) -> np.ndarray:
        start, stop, step = (index or (slice(None),))[0].indices(starts[-1])
        rows = np.arange(start, stop, step)
        owners = np.searchsorted(starts, rows, "right") - 1
        pieces = [parts[0].read((slice(0), *index[1:]))] if not len(rows) else []
        for owner, first, count in zip(
            *np.unique(owners, return_index=True, return_counts=True), strict=True
        ):
            own = rows[first] - starts[owner]
            pieces.append(parts[owner].read((slice(own, own + step * count, step), *index[1:])))
        return np.concatenate(pieces)

    dtype = np.result_type(*{part.dtype for part in parts})
    return Variable((int(starts[-1]), *parts[0].shape[1:]), dtype, read)


def stacked(parts: Sequence[Variable]) -> Variable:
    """Arrays of one shape, along a new first axis."""

    def read(part: Variable, index: Index) -> np.ndarray:
        return part.read(()).reshape(1, *part.shape)[index]

    return joined([Variable((1, *part.shape), part.dtype, partial(read, part)) for part in parts])


def fields(name: str, variable: Variable) -> dict[str, Variable]:
    """A structured array's fields as name/field. Those of a real and an imaginary part make one array."""
    names = variable.dtype.names
    if not names:
        return {name: variable}
    for real, imaginary in _PART_NAMES:
        if set(names) == {real, imaginary}:
            dtype = np.result_type(variable.dtype[real], np.complex64)
            return {name: variable.then(partial(_complex, real, imaginary), dtype)}

    def read(field: str, index: Index) -> np.ndarray:
        return variable.read(index[: len(variable.shape)])[field][(..., *index[len(variable.shape) :])]

    found: dict[str, Variable] = {}
    for field in names:
        kind = variable.dtype[field]
        found |= fields(
            f"{name}/{field}", Variable(variable.shape + kind.shape, kind.base, partial(read, field))
        )
    return found


def with_attributes(variable: Variable, attributes: Mapping[str, Any]) -> Variable:
    """As the CF conventions of NetCDF and HDF5 have them: a unit, a mark for missing values, and a scale."""
    unit = np.ravel(attributes.get("units", attributes.get("unit", "")))[0]
    variable = replace(variable, unit=unit.decode(errors="replace") if isinstance(unit, bytes) else str(unit))
    missing = [np.ravel(attributes[key])[0] for key in ("_FillValue", "missing_value") if key in attributes]
    scale, offset = (
        np.ravel(attributes.get(key, usual))[0] for key, usual in (("scale_factor", 1), ("add_offset", 0))
    )
    if variable.dtype.kind not in "iufc" or not (missing or scale != 1 or offset):
        return variable
    marks, dtype = np.array(missing).astype(variable.dtype), np.result_type(variable.dtype, np.float32)
    return variable.then(
        lambda values: np.where(np.isin(values, marks), np.nan, values * scale + offset), dtype
    )


def _complex(real: str, imaginary: str, values: np.ndarray) -> np.ndarray:
    return values[real] + np.complex64(1j) * values[imaginary]
