"""The walk cut into nodes: short stretches of consecutive rows, each of which gets one unknown position.

Lengths in this package are in steps, the distance that the transmitter usually covers from node to node.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from relaychart.chart.trajectory.filters import running_percentile
from relaychart.chart.trajectory.solver import Mix

NODES = 1024  # Several steps of the fit are quadratic in their number.
FEWEST_NODES = 16
GAP = 20.0  # A pause of this many usual row spacings is a gap in the recording.


class Edges(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    length: np.ndarray

    @classmethod
    def joined(cls, several: list["Edges"]) -> "Edges":
        return cls(*(np.concatenate(each) for each in zip(*several, strict=True)))

    def where(self, keep: np.ndarray | slice) -> "Edges":
        return Edges(*(each[keep] for each in self))

    def vectors(self) -> Mix:
        return Mix.of("points", self.second).minus(Mix.of("points", self.first))

    def velocities(self) -> Mix:
        return self.vectors().over(self.length)


def runs(t: np.ndarray, segment: np.ndarray) -> np.ndarray:
    """[rows] a number for each stretch that was heard throughout. Only the longest gaps count, if many."""
    if len(t) < 2:
        return np.zeros(len(t), int)
    restarts = np.diff(segment) != 0
    seconds = np.where(restarts, 0, np.diff(t))
    pause = seconds / (running_percentile(seconds, 2 * int(GAP) + 1, 75) + 1e-300)
    longest = np.sort(pause)[-min(NODES // 4, len(pause))]
    return np.r_[0, np.cumsum(restarts | (pause > max(GAP, longest)))]


@dataclass(frozen=True, eq=False)
class Track:
    bounds: np.ndarray  # [n + 1] node i has the rows from bounds[i] up to bounds[i + 1]
    row_clock: np.ndarray  # [rows] seconds spent moving so far
    run: np.ndarray  # [n] equal within a stretch that was heard throughout
    segment: np.ndarray  # [n] equal where the clock still bounds the distance

    def __len__(self) -> int:
        return len(self.run)

    @classmethod
    def of(cls, t: np.ndarray, segment: np.ndarray, least_rows: int, pace: np.ndarray) -> "Track":
        """Nodes of `least_rows` rows or more, if there are enough. `pace` [rows] is near 0 in a halt."""
        run = runs(t, segment)
        rows = max(min(least_rows, pace.sum() / FEWEST_NODES), pace.sum() / NODES, 1)
        starts = []
        for part in np.split(np.arange(len(t)), np.flatnonzero(np.diff(run)) + 1):
            share = (pace[part].cumsum() - pace[part] / 2) / pace[part].sum()
            node = (share * max(1, round(pace[part].sum() / rows))).astype(int)
            starts.append(part[np.diff(node, prepend=-1) > 0])
        first = np.concatenate(starts)
        seconds = np.where(np.diff(segment) == 0, np.diff(t), 0)
        usual = np.median(seconds[seconds > 0]) if seconds.any() else 1.0
        moving = np.where(np.diff(run) == 0, pace[1:], 1) * seconds.clip(min=1e-3 * usual)
        return cls(np.r_[first, len(t)], np.r_[0, moving.cumsum()], run[first], segment[first])

    def part(self, nodes: slice) -> tuple["Track", slice]:
        """Those nodes as a track of their own, and the rows that they have."""
        rows = slice(self.bounds[nodes.start], self.bounds[nodes.stop])
        bounds = self.bounds[nodes.start : nodes.stop + 1] - rows.start
        return Track(bounds, self.row_clock[rows], self.run[nodes], self.segment[nodes]), rows

    def at_speed(self, speed: np.ndarray) -> "Track":
        """With a clock that runs in proportion to the `speed` [n], so that the walk is steady by it."""
        ticks = np.diff(self.row_clock, prepend=0) * speed[self.node_of_row] / np.median(speed)
        return replace(self, row_clock=ticks.cumsum())

    @cached_property
    def node_of_row(self) -> np.ndarray:
        return np.arange(len(self)).repeat(np.diff(self.bounds))

    @cached_property
    def middle_rows(self) -> np.ndarray:
        return (self.bounds[:-1] + self.bounds[1:]) // 2

    @cached_property
    def clock(self) -> np.ndarray:
        """[n] seconds spent moving so far."""
        return self.means(self.row_clock)

    @cached_property
    def seconds(self) -> float:
        """The usual time from one node to the next."""
        steps = np.diff(self.clock)[np.diff(self.run) == 0]
        return float(np.median(steps)) if len(steps) else 1.0

    def sums(self, values: np.ndarray) -> np.ndarray:
        """[n, ...] over each node's rows of `values` [rows, ...]."""
        return np.array(
            [
                values[start:stop].sum(axis=0)
                for start, stop in zip(self.bounds, self.bounds[1:], strict=False)
            ]
        )

    def means(self, values: np.ndarray) -> np.ndarray:
        return (self.sums(values).T / np.diff(self.bounds).astype(np.float32)).T

    def smoothed(self, values: np.ndarray, width: float) -> np.ndarray:
        """`values` [n, ...] averaged along each run, over a Gaussian window of `width` nodes."""
        total, weight = values.copy(), np.ones(len(self), np.float32)
        for lag in range(1, min(round(3 * width) + 1, len(self))):
            near = np.float32(np.exp(-(lag**2) / (2 * width**2))) * (self.run[lag:] == self.run[:-lag])
            for here, there in ((np.s_[lag:], np.s_[:-lag]), (np.s_[:-lag], np.s_[lag:])):
                total[here] += (values[there].T * near).T
                weight[here] += near
        return (total.T / weight).T

    def pairs(self, lag: int) -> Edges:
        """Nodes that are `lag` apart within a run, with the steps that the clock says were walked between."""
        first = np.flatnonzero(self.run[lag:] == self.run[: max(len(self) - lag, 0)])
        return Edges(first, first + lag, (self.clock[first + lag] - self.clock[first]) / self.seconds)

    def gaps(self) -> Edges:
        """The nodes on either side of each gap, with the steps that could have been walked in it."""
        first = np.flatnonzero((np.diff(self.run) != 0) & (np.diff(self.segment) == 0))
        return Edges(first, first + 1, np.diff(self.clock)[first] / self.seconds)

    def at(self, rows: np.ndarray) -> Mix:
        """The places of these rows, on the line through the two nearest nodes of their run."""
        node = self.node_of_row[rows]
        run_start, run_end = (np.searchsorted(self.run, self.run[node], side) for side in ("left", "right"))
        before = np.maximum(
            np.minimum(node - (self.row_clock[rows] < self.clock[node]), run_end - 2), run_start
        )
        after = np.minimum(before + 1, run_end - 1)
        span = np.where(after > before, self.clock[after] - self.clock[before], np.inf)
        share = (self.row_clock[rows] - self.clock[before]) / span
        return Mix("points", np.c_[before, after], np.c_[1 - share, share])
