"""Chart points in a file, row for row with the CSI that they came from."""

import io
from pathlib import Path

import numpy as np

from relaychart.errors import UserError
from relaychart.files import npy, variables
from relaychart.files.outputs import StrPath, atomic_write, claim

SUFFIXES = (".npy", ".csv")
_HEADERS = {2: "time,x,y,match", 3: "time,x,y,z,match"}


def claim_points(path: StrPath, overwrite: bool = False) -> None:
    """Check at the start that points can go to `path`. Older points may be replaced, other files not."""
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(f"points are written as .npy or .csv, and {path} is neither")
    claim(path, "overwrite")
    if not overwrite and path.exists() and path.stat().st_size and not _holds_points(path):
        raise UserError(
            f"{path} exists and holds something other than points: pass --overwrite to replace it"
        )


def write_points(path: StrPath, points: np.ndarray, t: np.ndarray | None, match: np.ndarray) -> None:
    """Write `points` [N, dims]. A .npy holds them alone, as float32; a .csv adds `t` and `match` [N]."""
    with atomic_write(path) as file:
        if Path(path).suffix.lower() == ".npy":
            np.save(file, np.asarray(points, np.float32))
            return
        table = np.column_stack([np.full(len(points), np.nan) if t is None else t, points, match])
        formats = ["%.6f", *["%.9g"] * points.shape[1], "%.4f"]
        np.savetxt(file, table, formats, ",", header=_HEADERS[points.shape[1]], comments="")


def read_points(path: StrPath) -> np.ndarray:
    """[N, dims] from a file that `write_points` wrote, or any .npy of that shape."""
    path = Path(path)
    if not _holds_points(path):
        raise UserError(
            f"{path} holds no points: expected real [N, 2] or [N, 3], or a CSV from `chart encode`"
        )
    with npy.refusing_damage(str(path), "a file of points"):
        if path.suffix.lower() == ".npy":
            return np.load(path)
        return np.loadtxt(io.BytesIO(path.read_bytes()), delimiter=",", skiprows=1, ndmin=2)[:, 1:-1]


def _holds_points(path: Path) -> bool:
    if path.suffix.lower() == ".csv":
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.readline(100).strip() in _HEADERS.values()
    try:
        found = (variables.read_variables(path) or {}).get("csi")
    except UserError:
        return False
    return found is not None and found.dtype.kind == "f" and found.shape[1:] in ((2,), (3,))
