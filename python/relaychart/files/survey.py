"""Surveyed points: a CSV of time, x and y, matched to the rows of a recording."""

from dataclasses import dataclass

import numpy as np

from relaychart.errors import UserError
from relaychart.files.outputs import StrPath
from relaychart.files.table import read_table

MAX_DEGREES = 0.1  # about 10 km, and as metres less than any walk


@dataclass(frozen=True)
class Survey:
    name: str
    lines: np.ndarray  # [n] where each point stands in the file
    t: np.ndarray  # [n] seconds, on the clock of the CSI
    pos: np.ndarray  # [n, 2 or 3] metres

    def known(self, t: np.ndarray, usable: np.ndarray, segments: np.ndarray | None = None) -> np.ndarray:
        """`known` for `Chart.fit`: each point on the usable row that is nearest in time, NaN elsewhere."""
        segments = np.zeros(len(t), int) if segments is None else segments
        rows = np.flatnonzero(usable & np.isfinite(t))
        if not len(rows):
            raise UserError(f"no usable row of CSI has a time, so {self.name} can't be matched")
        rows = rows[np.argsort(t[rows], kind="stable")]
        times = t[rows]
        steps = np.diff(np.unique(times))
        reach = max(1.0, 3 * float(np.median(steps))) if len(steps) else 1.0
        known = np.full((len(t), self.pos.shape[1]), np.nan)
        for line, time, position in zip(self.lines, self.t, self.pos, strict=True):
            where = f"{self.name}, line {line}"
            near = rows[np.searchsorted(times, time - reach) : np.searchsorted(times, time + reach, "right")]
            if not len(near):
                raise UserError(
                    f"{where}: no usable CSI lies within {reach:.3g} s of the time {time:.13g}; "
                    f"the CSI's clock runs from {times[0]:.13g} to {times[-1]:.13g} s"
                )
            if np.ptp(segments[near]):
                raise UserError(
                    f"{where}: more than one recording or transmitter has the time {time:.13g}; "
                    "give --rate to count time on through all of them"
                )
            row = near[np.argmin(np.abs(t[near] - time))]
            if np.isfinite(known[row]).all() and not np.allclose(known[row], position):
                raise UserError(f"{where}: an earlier line gives the row at {t[row]:.13g} s another position")
            known[row] = position
        return known

    def lines_of(self, positions: np.ndarray) -> list[int]:
        """The lines that give any of these `positions` [n, dims]."""
        given = {tuple(position) for position in positions}
        own = self.pos[:, : positions.shape[1]]
        return [int(line) for line, position in zip(self.lines, own, strict=True) if tuple(position) in given]


def read_survey(path: StrPath) -> Survey:
    """Read time, x, y and perhaps z. A header may reorder them, give units, and add other columns."""
    lines, values = read_table(path)
    check_metres(str(path), values[:, 1:])
    return Survey(str(path), lines, values[:, 0], values[:, 1:])


def check_metres(name: str, positions: np.ndarray) -> None:
    """Refuse `positions` [n, 2 or 3], NaN where unknown, that are longitudes and latitudes."""
    plane = positions[np.isfinite(positions).all(axis=1), :2]
    if len(plane) < 3:
        return
    centre = np.median(plane, axis=0)
    spread = np.quantile(np.linalg.norm(plane - centre, axis=1), 0.75)
    if 0 < spread < MAX_DEGREES and np.abs(centre).min() <= 90 and 1 < np.abs(centre).max() <= 360:
        raise UserError(
            f"{name} has positions within {spread:.2g} of ({centre[0]:.4f}, {centre[1]:.4f}), which look "
            "like degrees of longitude and latitude: convert them to metres, as in UTM"
        )
