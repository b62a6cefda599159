"""NumPy's .npy and .npz."""

import struct
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from relaychart.errors import UserError
from relaychart.files import limits, npy
from relaychart.files.variables import Variable, joined, mapped, stacked

_PICKLED = "pickled objects, which could run code: save plain arrays instead"


def npy_variables(path: Path) -> Iterator[tuple[str, Variable]]:
    """A logger may call `np.save` many times on one open file. Arrays of one kind are then joined."""
    arrays, size = list[Variable](), path.stat().st_size
    with path.open("rb") as file:
        while (start := file.tell()) < size:
            try:
                header = npy.read_header(file, size)
            except (ValueError, EOFError):
                if not arrays:
                    raise
                break
            if header.dtype.hasobject:
                raise UserError(f"{path} holds {_PICKLED}")
            arrays.append(mapped(path, header, file.tell()))
            limits.check_size(str(path), len(arrays), limits.MAX_APPENDED, "arrays")
            file.seek(header.nbytes, 1)
    rest = f"the last {size - start:,} bytes of {path} are no whole array, and were not read" * (start < size)
    kinds = defaultdict(list)
    for array in arrays:
        kinds[array.dtype, len(array.shape), array.shape[1:]].append(array)
    for number, parts in enumerate(kinds.values(), 1):
        appended = f"{len(parts):,} arrays that were appended to {path} are read as one" * (len(parts) > 1)
        whole = replace(_appended(parts), note="; ".join(filter(None, [appended, rest])))
        yield "csi" if len(kinds) == 1 else f"array{number}", whole


def _appended(parts: list[Variable]) -> Variable:
    if len(parts) == 1:
        return parts[0]
    each_is_one_row = len(parts[0].shape) < 3 and len({part.shape for part in parts}) == 1
    return stacked(parts) if each_is_one_row else joined(parts)


def npz_variables(path: Path) -> Iterator[tuple[str, Variable]]:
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
            if header.dtype.hasobject:
                yield name, Variable.unreadable(_PICKLED)
            elif member.compress_type == zipfile.ZIP_STORED:
                file.seek(member.header_offset + 26)  # a zip member's name and extra lengths
                file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
                npy.read_header(file, path.stat().st_size)
                yield name, mapped(path, header, file.tell())
            else:
                yield name, _loaded_on_demand(header, partial(load, member))


def _loaded_on_demand(header: npy.Header, load: Callable[[], np.ndarray]) -> Variable:
    whole = cache(load)
    return Variable(header.shape, header.dtype, lambda index: whole()[index])
