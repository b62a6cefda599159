"""MATLAB files of versions 4 to 7, which scipy reads whole. Version 7.3 is HDF5."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io

from relaychart.files import limits
from relaychart.files.damage import in_a_child
from relaychart.files.variables import Variable

UNLIKE_CELLS = (
    "a cell or structure array of matrices that differ in size: keep those of one size, or cat them"
)
OBJECT = "a MATLAB object: convert it to numbers, as with posixtime or table2array"


def matlab_variables(path: Path) -> Iterator[tuple[str, Variable]]:
    """A structure's fields are named structure/field. The elements of a cell or structure array are rows."""
    for name, value in in_a_child(str(path), "a MATLAB file", lambda: _arrays(path)).items():
        yield name, Variable.unreadable(value) if isinstance(value, str) else Variable.of(value)


def _arrays(path: Path) -> dict[str, np.ndarray | str]:
    size = claimed = path.stat().st_size
    with suppress(TypeError):  # scipy can't list a file that holds an object, though it reads one.
        claimed = sum(
            8 * math.prod(map(int, shape)) for _, shape, kind in io.whosmat(path) if kind != "sparse"
        )
    limits.check_size(f"{path} (save it with -v7.3 to have it streamed)", claimed, limits.MAX_LOADED_BYTES)
    if claimed > 8 * limits.MAX_DEFLATE_RATIO * size:
        raise ValueError(f"it claims {claimed:,} bytes")
    contents = {name: value for name, value in io.loadmat(path).items() if not name.startswith("__")}
    return {name: value for top, stored in contents.items() for name, value in _flattened(top, [stored])}


def _flattened(name: str, values: list[Any]) -> Iterator[tuple[str, np.ndarray | str]]:
    """From one array, or from one for each row."""
    first = values[0]
    if type(first) is not np.ndarray:
        yield name, OBJECT if isinstance(first, np.ndarray) else "a sparse matrix"
    elif any(type(value) is not np.ndarray or value.dtype.names != first.dtype.names for value in values):
        yield name, UNLIKE_CELLS
    elif first.dtype.hasobject:
        for field in first.dtype.names or [None]:
            inner = [each for value in values for each in (value[field] if field else value).ravel("F")]
            while inner and not np.size(inner[-1]):  # A script that preallocates leaves the last cells empty.
                inner.pop()
            if inner:
                yield from _flattened(f"{name}/{field}" if field else name, inner)
    elif len({value.shape for value in values}) > 1:
        yield name, UNLIKE_CELLS
    else:
        yield name, np.stack([value.squeeze() for value in values]) if len(values) > 1 else first
