"""`open_csi`: one way in for every format of CSI file."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from relaychart.errors import UserError
from relaychart.files.containers import read_variables
from relaychart.files.csi import CsiFile
from relaychart.files.formats.raw import open_raw
from relaychart.files.formats.sigmf_csi import open_sigmf
from relaychart.files.formats.wifi import open_capture
from relaychart.files.joining import concatenate
from relaychart.files.merging import merge
from relaychart.files.named_arrays import from_variables
from relaychart.files.options import ReadOptions
from relaychart.files.outputs import StrPath
from relaychart.files.sigmf_reading import is_recording
from relaychart.files.text import decoded

__all__ = ["ReadOptions", "open_csi"]

_START_BYTES, _TEXT_BYTES = 1 << 16, 1 << 10
_CONTAINER_SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5", ".nc")
# What a file is, by its first bytes, if we don't read it; and the way on.
_NOT_READ = {
    (b"# Created by Octave", b"# name: "): "Octave's text format: save it again with save -v7",
    (b"Octave-1-",): "Octave's own binary format: save it again with save -v7",
    (b"\x1f\x8b\x08", b"\xfd7zXZ", b"BZh9"): "compressed: unpack it first",
    (b"\x80\x04\x95", b"\x80\x05\x95"): "a pickle, which could run code: save its arrays with numpy.savez",
}


def open_csi(paths: StrPath | Sequence[StrPath], options: ReadOptions | None = None) -> CsiFile:
    """Open one file or several. Where the format allows, only headers, times and positions are read."""
    options = options or ReadOptions()
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not paths:
        raise UserError("no CSI file was given")
    if any(size is not None and size < 1 for size in (options.antennas, options.subcarriers)):
        raise UserError("the numbers of antennas and subcarriers must be positive")
    if options.merge and len(paths) > 1:
        each = replace(options, antennas=None, rate=None)  # The antennas given are those of all together.
        source = _checked(merge([_open_one(Path(path), each) for path in paths]), options)
    else:
        source = concatenate([_checked(_open_one(Path(path), options), options) for path in paths])
    return source if options.rate is None else source.at_rate(options.rate)


def _open_one(path: Path, options: ReadOptions) -> CsiFile:
    if is_recording(path):
        return open_sigmf(path, options)
    if not path.is_file():
        raise UserError(f"{path} is not a file" if path.exists() else f"there is no file {path}")
    if path.suffix.lower() in (".tfrecords", ".tfrecord"):
        from relaychart.files.formats.dichasus import open_dichasus  # only this format needs protobuf

        return open_dichasus(path, options.offsets)
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    for marks, what in _NOT_READ.items():
        if start.startswith(marks):
            raise UserError(f"{path} is {what}")
    if (variables := read_variables(path)) is not None:
        return from_variables(str(path), variables, options)
    if capture := open_capture(path, start):
        return capture
    if path.suffix.lower() in _CONTAINER_SUFFIXES or not start:
        raise UserError(f"{path} is empty, damaged or not a {path.suffix or 'CSI'} file")
    if _is_text(start):
        raise UserError(
            f"{path} is text, and no ESP32's log: load its numbers, and save them as a complex array "
            "[rows, antennas, subcarriers] with numpy.savez or MATLAB's save"
        )
    return open_raw(path, options)


def _is_text(start: bytes) -> bool:
    """Binary numbers are full of control characters."""
    return decoded(start[:_TEXT_BYTES]).translate(dict.fromkeys(map(ord, "\t\n\r"))).isprintable()


def _checked(source: CsiFile, options: ReadOptions) -> CsiFile:
    _, antennas, subcarriers = source.shape
    if options.antennas not in (None, antennas) or options.subcarriers not in (None, subcarriers):
        wanted = f"{options.antennas or antennas} antennas x {options.subcarriers or subcarriers} subcarriers"
        raise UserError(f"wrong shape in {source}, where {wanted} are expected")
    if options.groups is None:
        return source
    if len(options.groups) != antennas:
        raise UserError(f"--groups needs a number for each antenna and has {len(options.groups)}; {source}")
    return replace(source, groups=np.array(options.groups, np.int64))
