"""Chart points in a file, and which row of CSI each belongs to."""

import re
import struct
from pathlib import Path

import numpy as np
from numpy.lib import format as npy_format

from relaychart.errors import UserError
from relaychart.files import limits
from relaychart.files.containers import read_variables
from relaychart.files.outputs import Output, StrPath, atomic_write
from relaychart.files.table import read_table

SUFFIXES = (".npy", ".csv")
_CSV_HEADER = re.compile(r"time,x,y(,z)?,match(,radius)?(,transmitter)?")
# Anything else in a name could split its cell, or start a spreadsheet's formula.
_NOT_PLAIN = re.compile(r"^[^\w]|[^\w .:-]")
_TIME_DIGITS = 6
# A .npy has no place for a mark, but its header may be padded to any multiple of 64 bytes. Ours is padded to
# 320 where numpy's has 128, which tells our points from a user's true positions.
_NPY_HEADER_BYTES = 310
_NPY_START = npy_format.magic(1, 0) + struct.pack("<H", _NPY_HEADER_BYTES)


def claim_points(path: StrPath, overwrite: bool = False) -> Output:
    """Check at the start that points can go to `path`. Our older points may be replaced, other files not."""
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(f"points are written as .npy or .csv, and {path} is neither")
    output = Output(path, "overwrite" if overwrite else "resume")
    if output.resumes and path.stat().st_size and not _written_by_us(path):
        raise UserError(
            f"{path} exists and holds something other than points from `chart encode`: "
            "pass --overwrite to replace it"
        )
    return output


def write_points(
    path: StrPath,
    points: np.ndarray,
    t: np.ndarray | None,
    match: np.ndarray,
    radius: np.ndarray,
    transmitters: np.ndarray | None = None,
) -> None:
    """Write `points` [N, dims]. A .npy holds them alone, as float32; a .csv adds the other columns [N]."""
    with atomic_write(path) as file:
        if Path(path).suffix.lower() == ".npy":
            values = np.ascontiguousarray(points, np.float32)
            header = repr(npy_format.header_data_from_array_1_0(values)).ljust(_NPY_HEADER_BYTES - 1)
            file.write(_NPY_START + f"{header}\n".encode() + values.tobytes())
            return
        dims = points.shape[1]
        columns = {
            "time": np.full(len(points), np.nan) if t is None else t,
            **dict(zip("xyz", points.T, strict=False)),
            "match": match,
            "radius": radius,
        }
        formats = [f"%.{_TIME_DIGITS}f", *["%.9g"] * dims, "%.4f", "%.3g"]
        if transmitters is not None:
            names, which = np.unique(transmitters, return_inverse=True)
            columns["transmitter"] = np.array([_NOT_PLAIN.sub("_", name) for name in names], object)[which]
            formats.append("%s")
        table = np.column_stack(list(columns.values()))
        np.savetxt(file, table, formats, ",", header=",".join(columns), comments="", encoding="utf-8")


def read_points(path: StrPath) -> tuple[np.ndarray, np.ndarray | None]:
    """Points [N, dims] from a CSV or any .npy of that shape, and their times [N] if they have any."""
    path = Path(path)
    if path.suffix.lower() == ".npy":
        found = (read_variables(path) or {}).get("csi")
        if found is None or found.dtype.kind != "f" or found.shape[1:] not in ((2,), (3,)):
            raise UserError(f"{path} holds no points: expected real [N, 2] or [N, 3]")
        return found.read(()), None
    _, table = read_table(path, allow_nan=True, most_bytes=limits.MAX_LOADED_BYTES)
    return table[:, 1:], table[:, 0] if np.isfinite(table[:, 0]).any() else None


def points_by_row(path: StrPath, rows: int, t: np.ndarray | None) -> np.ndarray:
    """[rows, dims] the file's point for each row of CSI at the times `t`; NaN for a row that has none.

    Times say which row a point belongs to, so the file may have been sorted or thinned.
    """
    points, times = read_points(path)
    if times is not None and t is not None:
        if len(points) == rows and np.allclose(times, t, 0, 10.0**-_TIME_DIGITS, equal_nan=True):
            return points
        timed = np.isfinite(times)
        if (matched := _rows_at(times[timed], t)) is not None:
            by_row = np.full((rows, points.shape[1]), np.nan)
            by_row[matched] = points[timed]
            return by_row
    if len(points) == rows and times is not None and _counts_rows(times):
        return points[np.argsort(times)]
    if times is not None and (t is not None or (np.diff(times) < 0).any()):
        raise UserError(
            f"the times in {path} don't each name one row of the CSI: keep the file's rows in the order that "
            "`chart encode` wrote, and give the same CSI files and time options"
        )
    if len(points) != rows:
        raise UserError(f"{path} has {len(points):,} points, but the CSI has {rows:,} rows")
    return points


def _rows_at(times: np.ndarray, t: np.ndarray) -> np.ndarray | None:
    """The row of `t` that has each of `times`, to a quarter of a step; None unless each has its own."""
    order = np.flatnonzero(np.isfinite(t))
    order = order[np.argsort(t[order])]
    steps = np.diff(t[order])
    if not steps.any():
        return None
    nearest = np.searchsorted((t[order][1:] + t[order][:-1]) / 2, times)
    shared = np.r_[False, steps == 0] | np.r_[steps == 0, False]
    close = np.abs(t[order][nearest] - times) < np.median(steps[steps > 0]) / 4
    unique = len(np.unique(nearest)) == len(times) and not shared[nearest].any()
    return order[nearest] if unique and close.all() else None


def _counts_rows(times: np.ndarray) -> bool:
    """Whether these times, once sorted, are those that `--rate` gives."""
    even = np.linspace(0, times.max(), len(times))
    return bool(len(times) > 1 and times.max() > 0 and np.allclose(np.sort(times), even, 0, even[1] / 4))


def _written_by_us(path: Path) -> bool:
    if path.suffix.lower() == ".csv":
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return bool(_CSV_HEADER.fullmatch(file.readline(100).strip()))
    with path.open("rb") as binary:
        return binary.read(len(_NPY_START)) == _NPY_START
