"""HDF5, and with it NetCDF-4 and MATLAB's version 7.3."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from relaychart.errors import UserError
from relaychart.files import limits
from relaychart.files.variables import Index, Variable, fields, stacked, with_attributes

_CACHE_BYTES = 64 << 20
_BARE_DIMENSION = b"This is a netCDF dimension but not a netCDF variable"
_UNLIKE_CELLS = "a cell array of structures, or of matrices that differ in size: cat them, or save with -v7"


def hdf5_variables(path: Path) -> Iterator[tuple[str, Variable]]:
    file, note = _opened(path)  # for as long as a dataset is referred to
    names: list[str] = []
    file.visit(names.append)
    for name in names:
        if (
            name.startswith("#")
            or not isinstance(dataset := file[name], h5py.Dataset)
            or dataset.shape is None
        ):
            continue
        if dataset.external or dataset.is_virtual:
            raise UserError(f"{name} in {path} is stored in other files, which are not followed")
        if isinstance(label := dataset.attrs.get("NAME"), bytes) and label.startswith(_BARE_DIMENSION):
            continue
        variable = _cells(dataset) if h5py.check_ref_dtype(dataset.dtype) else _array(dataset)
        for field, values in fields(name, variable).items():
            yield field, replace(with_attributes(values, dataset.attrs), note=values.note or note)


def _opened(path: Path) -> tuple[h5py.File, str]:
    """Also gives a note, if a writer has it."""
    try:
        return h5py.File(path, "r", rdcc_nbytes=_CACHE_BYTES), ""
    except OSError as error:
        if not (isinstance(error, BlockingIOError) or "already open" in str(error)):
            raise
    try:
        file = h5py.File(path, "r", swmr=True, locking=False, rdcc_nbytes=_CACHE_BYTES)
    except OSError:
        raise UserError(
            f"{path} is still open in its writer: close that first, or if it was "
            "killed, run h5clear -s on the file"
        ) from None
    return file, f"{path} is still open in its writer, so only what that has flushed was read"


def _array(dataset: h5py.Dataset) -> Variable:
    flip = "MATLAB_class" in dataset.attrs  # MATLAB stores its axes in reverse
    if "MATLAB_object_decode" in dataset.attrs:
        return Variable.unreadable("a MATLAB object: convert it to numbers")
    dtype = np.dtype("S") if h5py.check_string_dtype(dataset.dtype) else dataset.dtype
    return Variable(dataset.shape[::-1] if flip else dataset.shape, dtype, partial(_read, dataset, flip))


def _read(dataset: h5py.Dataset, flip: bool, index: Index) -> np.ndarray:
    # A chunked dataset may claim any shape and store nothing.
    if dataset.nbytes > limits.MAX_TEXT_BYTES + limits.MAX_DEFLATE_RATIO * dataset.id.get_storage_size():
        raise ValueError(f"{dataset.name} claims {dataset.nbytes:,} bytes that it doesn't store")
    if flip:
        return np.asarray(dataset[(..., *index[::-1])]).T
    return np.asarray(dataset[index])


def _cells(references: h5py.Dataset) -> Variable:
    """MATLAB stores a cell array, and each field of a structure array, as references."""
    limits.check_size(references.name, references.size, limits.MAX_APPENDED, "cells")
    cells = [references.file[each] for each in np.ravel(references[()]) if each]
    while cells and "MATLAB_empty" in cells[-1].attrs:
        cells.pop()
    plain = [
        each for each in cells if isinstance(each, h5py.Dataset) and not (each.external or each.is_virtual)
    ]
    if len(plain) < len(cells) or len({(each.shape, each.dtype) for each in plain}) != 1:
        return Variable.unreadable(_UNLIKE_CELLS)
    return stacked([_array(each) for each in plain])
