"""`open_csi`: one way in for every format of CSI file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from relaychart.errors import UserError
from relaychart.files import npy, variables
from relaychart.files.csi import CsiFile, concatenate
from relaychart.files.named_arrays import from_variables
from relaychart.files.outputs import StrPath
from relaychart.files.recording import read_recording, recording_paths

_CONTAINER_SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What a file may leave open. Each is also an option of `relaychart chart`."""

    csi_var: str | None = None
    time_var: str | None = None
    pos_var: str | None = None
    transmitter_var: str | None = None
    axes: str | None = None  # as in "antenna,subcarrier,time"
    antennas: int | None = None
    subcarriers: int | None = None
    rate: float | None = None  # rows a second; replaces the file's times
    groups: Sequence[int] | None = None  # replaces the file's antenna groups
    offsets: str | None = None  # DICHASUS's offsets file, or "none"


def open_csi(paths: StrPath | Sequence[StrPath], options: ReadOptions | None = None) -> CsiFile:
    """Open one file or several, reading only their headers, times and positions."""
    options = options or ReadOptions()
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not paths:
        raise UserError("no CSI file was given")
    if any(size is not None and size < 1 for size in (options.antennas, options.subcarriers)):
        raise UserError("the numbers of antennas and subcarriers must be positive")
    source = concatenate([_checked(_open_one(Path(path), options), options) for path in paths])
    return source if options.rate is None else source.at_rate(options.rate)


def _open_one(path: Path, options: ReadOptions) -> CsiFile:
    if path.suffix in (".sigmf-meta", ".sigmf-data") or (
        not path.exists() and recording_paths(path).meta.exists()
    ):
        return _open_recording(path)
    if not path.is_file():
        raise UserError(f"{path} is not a file" if path.exists() else f"there is no file {path}")
    if path.suffix.lower() in (".tfrecords", ".tfrecord"):
        from relaychart.files.dichasus import open_dichasus  # only this format needs protobuf

        return open_dichasus(path, options.offsets)
    found = variables.read_variables(path)
    if found is not None:
        return from_variables(str(path), found, options)
    if path.suffix.lower() in _CONTAINER_SUFFIXES:
        raise UserError(f"{path} is empty, damaged or not a {path.suffix} file")
    return _open_raw(path, options)


def _open_recording(path: Path) -> CsiFile:
    recording, paths = read_recording(path), recording_paths(path)
    if not recording.description.is_csi:
        raise UserError(f"{paths.meta} holds {recording.description}, not CSI")
    source = _flat_file(paths.data, recording.samples.shape, str(paths.meta))
    if not len(recording.times):
        return replace(source, time_hint=f", or put {paths.times.name} back beside it")
    source = replace(
        source, t=np.array(recording.times["time"]), segments=np.array(recording.times["segment"])
    )
    if not (names := recording.description.transmitters):
        return source
    numbers, which = np.unique(recording.times["segment"], return_inverse=True)
    return replace(
        source, transmitters=np.array([names.get(number, "") for number in numbers.tolist()])[which]
    )


def _open_raw(path: Path, options: ReadOptions) -> CsiFile:
    if not (options.antennas and options.subcarriers):
        raise UserError(
            f"{path} is not a NumPy, MATLAB, HDF5, SigMF or DICHASUS file. "
            "If it is raw complex64, give --antennas and --subcarriers"
        )
    rows, rest = divmod(path.stat().st_size, 8 * options.antennas * options.subcarriers)
    if rest:
        raise UserError(
            f"{path} is truncated or not raw complex64 of {options.antennas} antennas x "
            f"{options.subcarriers} subcarriers: {rest:,} bytes are left after {rows:,} rows"
        )
    return _flat_file(path, (rows, options.antennas, options.subcarriers), str(path))


def _flat_file(path: Path, shape: tuple[int, ...], name: str) -> CsiFile:
    rows, antennas, subcarriers = shape
    variable = variables.mapped(path, npy.Header(shape, False, np.dtype("<c8")))
    return CsiFile(
        name, (rows, antennas, subcarriers), lambda start, stop: variable.read((slice(start, stop),))
    )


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
