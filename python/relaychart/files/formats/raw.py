"""Bare complex values, as from GNU Radio's File Sink, or with the File Meta Sink's headers between."""

import re
from pathlib import Path

import numpy as np

from relaychart.errors import UserError
from relaychart.files import limits
from relaychart.files.csi import CsiFile
from relaychart.files.npy import Header
from relaychart.files.options import ReadOptions
from relaychart.files.variables import Variable, joined, mapped

SAMPLE_TYPES = {"complex64": "<f4", "complex128": "<f8", "int16": "<i2", "int8": "i1"}  # of I and of Q
_DECADES = 12  # Most of a file's values lie within so many. Bytes of another type are spread over far more.
_META_HEADER_BYTES = 149  # a serialised PMT dict, which the sink's extra dict follows


def open_raw(path: Path, options: ReadOptions) -> CsiFile:
    if not (options.antennas and options.subcarriers):
        raise UserError(
            f"{path} is not a WiFi capture, or a NumPy, MATLAB, HDF5, NetCDF, SigMF or DICHASUS file. "
            "If it is raw complex64, or from a File Meta Sink, give --antennas and --subcarriers"
        )
    if options.sample_type not in (None, *SAMPLE_TYPES):
        raise UserError(f"the sample type is one of {', '.join(SAMPLE_TYPES)}, not {options.sample_type!r}")
    spans = _payloads(path)
    sample_type = options.sample_type or _sample_type(path, spans)
    parts, per_row = _parts(path, spans, sample_type), 2 * options.antennas * options.subcarriers
    rows, rest = divmod(parts.size, per_row)
    notes = [f"{path} is read as {sample_type}"] * (sample_type != (options.sample_type or "complex64"))
    if rest:
        notes.append(
            f"{path} ends {rest * parts.dtype.itemsize:,} bytes into a row: it was cut there, or its rows "
            f"are not of {options.antennas} antennas x {options.subcarriers} subcarriers"
        )

    def read_rows(start: int, stop: int) -> np.ndarray:
        values = parts.read((slice(start * per_row, stop * per_row),))
        return values.astype(np.result_type(values, np.float32)).view(np.result_type(values, np.complex64))

    return CsiFile(str(path), (rows, options.antennas, options.subcarriers), read_rows, notes=tuple(notes))


def _payloads(path: Path) -> list[tuple[int, int]]:
    """The (offset, bytes) of each stretch of values."""
    spans: list[tuple[int, int]] = []
    start, size = 0, path.stat().st_size
    with path.open("rb") as file:
        while start < size:
            file.seek(start)
            head = file.read(_META_HEADER_BYTES)
            # Two of the header's keys, each followed by a PMT's mark for an unsigned number of 64 bits.
            found = re.findall(rb"\x02\x00.(strt|bytes)\x0b(.{8})", head, re.DOTALL)
            header = {key: int.from_bytes(value, "big") for key, value in found}
            if len(header) < 2 or header[b"strt"] < _META_HEADER_BYTES:
                if spans and len(head) == _META_HEADER_BYTES:
                    raise UserError(
                        f"{path} is from a File Meta Sink, and its header at byte {start:,} is damaged"
                    )
                return spans or [(0, size)]
            if b"cplx\x01" in head:
                raise UserError(f"the File Meta Sink's header in {path} says that its values are not complex")
            start += header[b"strt"]
            # A sink that was not closed never wrote its last length.
            spans.append((start, max(min(header[b"bytes"] or size, size - start), 0)))
            limits.check_size(str(path), len(spans), limits.MAX_APPENDED, "segments")
            start += spans[-1][1]
    return spans or [(0, 0)]


def _parts(path: Path, spans: list[tuple[int, int]], sample_type: str) -> Variable:
    """I and Q in turn."""
    dtype = np.dtype(SAMPLE_TYPES[sample_type])
    return joined([mapped(path, Header((size // dtype.itemsize,), False, dtype), at) for at, size in spans])


def _sample_type(path: Path, spans: list[tuple[int, int]]) -> str:
    for name in ("complex64", "complex128"):
        parts = _parts(path, spans, name)
        starts = np.linspace(0, parts.size // 2, 16, endpoint=False).astype(int) * 2
        some = np.concatenate([parts.read((slice(at, at + 512),)) for at in starts])
        if _are_measurements(some):
            if len(some) and (some > 0).all():
                raise UserError(
                    f"every value in {path} is positive, as amplitudes are and I and Q are not: "
                    f"save amplitudes as a .npy, or insist with --sample-type {name}"
                )
            return name
    raise UserError(
        f"the values in {path} make no sense as complex64 or complex128. If they are integers, as USRP tools "
        "write by default, give --sample-type int16 or int8"
    )


def _are_measurements(parts: np.ndarray) -> bool:
    """A missing value is zero or the usual NaN. Integers show as other NaNs, or as tiny values."""
    kind = np.finfo(parts.dtype)
    with np.errstate(invalid="ignore"):
        size = np.abs(parts)
        missing = (size == 0) | (
            size.view(f"u{parts.itemsize}") == kind.dtype.type("nan").view(f"u{parts.itemsize}")
        )
        sound = (size > kind.tiny**0.9) & (size < kind.max**0.9)
    if missing.all():
        return True
    # Whole numbers in float64 have an empty lower half, which would be every real part.
    if missing[::2].all() or sound.sum() < 0.9 * np.count_nonzero(~missing):
        return False
    return bool(np.ptp(np.quantile(np.log10(size[sound]), [0.1, 0.9])) < _DECADES)
