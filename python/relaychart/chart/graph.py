"""How far apart keyframes are, in seconds of walking: along the walk, and where it meets itself."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from relaychart.chart.filters import running_percentile
from relaychart.chart.keyframes import APART, WALKED

HALT = 5.0  # A keyframe that lasts this many times longer than those around it is a halt.
REACH = 24  # Keyframes either side over which the channel's rate of change is measured.
MEETINGS = 4  # Most links from one keyframe to other visits.
MAX_DETOUR = 30  # Steps, by way of sure meetings, within which a doubtful one is believed.
MIN_ALIKE = 0.6  # Share of a time neighbour's similarity below which a match says nothing of distance.


class Edges(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    length: np.ndarray

    @classmethod
    def joined(cls, several: list["Edges"]) -> "Edges":
        return cls(*(np.concatenate(each) for each in zip(*several, strict=True)))

    def where(self, keep: np.ndarray | slice) -> "Edges":
        return Edges(*(each[keep] for each in self))


class Pins(NamedTuple):
    """Places that keyframes are drawn to."""

    points: np.ndarray  # [n, dims]
    weight: np.ndarray  # [n] 1 for a sure sighting, 0 for a keyframe that is free
    range_doubt: float = 1.0  # How many times less sure their distance from the origin is than their bearing.


@dataclass(frozen=True, eq=False)
class Track:
    """The walk through n keyframes. Time stands for distance, as the speed is roughly constant."""

    clock: np.ndarray  # [n] seconds spent moving
    run: np.ndarray  # [n] equal within a stretch that was heard throughout
    segment: np.ndarray  # [n] equal where the clock still bounds the distance

    def __len__(self) -> int:
        return len(self.clock)

    @classmethod
    def of(cls, facts: np.ndarray) -> "Track":
        span = facts["span"]
        usual = running_percentile(span, 41, 75)
        halted = np.where(span > HALT * usual, span - usual, 0)
        step = np.diff(facts["time"]) - (halted[1:] + halted[:-1]) / 2
        least = 0.05 * (np.median(usual) or 1.0)
        step = np.where(facts["link"][1:] == APART, least, step.clip(min=least))
        clock = np.r_[0, step.cumsum()]
        return cls(clock, np.cumsum(facts["link"] != WALKED), np.cumsum(facts["link"] == APART))

    def part(self, keyframes: slice) -> "Track":
        return Track(self.clock[keyframes], self.run[keyframes], self.segment[keyframes])

    @cached_property
    def step(self) -> float:
        """The usual time from one keyframe to the next."""
        return float(np.median(np.diff(self.clock))) if len(self) > 1 else 1.0

    @cached_property
    def walked(self) -> np.ndarray:
        """[n] the clock with long gaps cut short: an hour of silence is no hour's walk."""
        return np.diff(self.clock, prepend=self.clock[0]).clip(max=REACH * self.step).cumsum()

    def pairs(self, lag: int, across_gaps: bool = False) -> Edges:
        """Keyframes that are `lag` apart along the walk."""
        stretch = self.segment if across_gaps else self.run
        first = np.flatnonzero(stretch[lag:] == stretch[:-lag])
        return Edges(first, first + lag, self.clock[first + lag] - self.clock[first])


def meetings(track: Track, alike: np.ndarray) -> Edges:
    """Pairs from different visits whose CSI is alike, from the similarity `alike` [n, n] of all keyframes.

    A pair's length is the time that the walk takes, around each of the two, to change the channel as much.
    """
    n = len(track)
    index = np.arange(n)
    around = (index[:, None, None] + np.arange(1, REACH + 1)[:, None] * [-1, 1]).clip(0, n - 1)
    heard = (track.run[around] == track.run[:, None, None]) & (around != index[:, None, None])
    # Either direction will do: a change of path on one side must not make the place look small.
    seen = np.where(heard, alike[index[:, None, None], around], 0)
    fading = np.maximum.accumulate(seen.max(axis=2)[:, ::-1], axis=1)[:, ::-1]
    taken = np.abs(track.clock[around] - track.clock[:, None, None]).max(axis=2)

    def seconds(at: np.ndarray, level: np.ndarray) -> np.ndarray:
        steps = (fading[at] > level[:, None]).sum(axis=1)
        return np.where(steps < REACH, taken[at, steps.clip(max=REACH - 1)], np.inf) - track.step / 2

    # Each visit passes a keyframe once: at a peak of the similarity along the walk.
    padded = np.pad(alike, ((0, 0), (1, 1)))
    peaks = (alike >= padded[:, 2:]) & (alike >= padded[:, :-2]) & (np.abs(index[:, None] - index) > 2)
    candidates = np.where(peaks, alike, 0)
    second = np.argpartition(-candidates, min(MEETINGS, n - 1), axis=1)[:, :MEETINGS].ravel()
    first = np.repeat(index, min(MEETINGS, n))
    level = candidates[first, second]
    length = np.maximum(seconds(first, level), seconds(second, level)).clip(min=track.step / 2)
    usual = np.median(fading[:, 0])
    possible = np.isfinite(length) & (level > MIN_ALIKE * usual)
    sure = possible & (length < 2.1 * track.step) & (level > usual)
    # Reflections make far places look alike, so the rest count only near a sure meeting.
    every = Edges(first, second, length)
    sources = np.arange(0, n, 4)
    detour = geodesics(n, [track.pairs(1, across_gaps=True), every.where(sure)], sources)[first // 4, second]
    return every.where(sure | possible & (detour < MAX_DETOUR * track.step))


def geodesics(n: int, edges: list[Edges], sources: np.ndarray) -> np.ndarray:
    """[sources, n] shortest paths. Pieces that nothing joins are set as far apart as the longest path."""
    first, second, length = Edges.joined(edges)
    order = np.argsort(length)
    shortest = order[np.unique((first * n + second)[order], return_index=True)[1]]
    graph = sparse.csr_matrix((length[shortest] + 1e-12, (first[shortest], second[shortest])), (n, n))
    distance = shortest_path(graph, "D", directed=False, indices=sources)
    joined = np.isfinite(distance)
    return np.where(joined, distance, distance[joined].max() or 1.0)
