"""Where the keyframes start on the chart: at their sightings, or else as their geodesics suggest."""

from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist

from relaychart.chart.graph import Edges, Pins, Track, geodesics

PIVOTS = 200


def classical_scaling(distance: np.ndarray, dims: int) -> np.ndarray:
    """[n, dims] points whose inner products best match those that `distance` [n, n] implies."""
    squared = distance**2
    gram = -(squared - squared.mean(axis=0) - squared.mean(axis=1, keepdims=True) + squared.mean()) / 2
    value, vector = np.linalg.eigh(gram)
    points = (vector * np.sqrt(value.clip(min=0)))[:, ::-1][:, :dims]
    return np.pad(points, ((0, 0), (0, dims - points.shape[1])))


def geodesic_start(track: Track, meetings: Edges, dims: int) -> np.ndarray:
    """[n, dims] points whose distances match the shortest paths through time and CSI."""
    pivots = np.unique(np.linspace(0, len(track) - 1, PIVOTS).astype(int))
    target = geodesics(len(track), [track.pairs(1, across_gaps=True), meetings], pivots).T
    weight = 1 / (target + 0.05 * target.mean() + 1e-12)
    points = classical_scaling(target[pivots], dims)
    for _ in range(100):
        points = _majorised(points, points, target[pivots], weight[pivots])
    fixed, points = points, points[target.argmin(axis=1)]
    for _ in range(10):
        points = _majorised(points, fixed, target, weight)
    return points


def _majorised(points: np.ndarray, others: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """One step that lowers the weighted stress between `points` and `others`."""
    push = weight * target / cdist(points, others).clip(min=1e-9 * target.max() + 1e-30)
    push[target == 0] = 0
    return ((weight - push) @ others + push.sum(axis=1)[:, None] * points) / weight.sum(axis=1)[:, None]


def pinned_start(track: Track, meetings: Edges, pins: Pins) -> np.ndarray:
    """[n, dims] a start from the pins. A segment that has none goes where it meets those that have."""
    points, placed = pins.points.copy(), np.isin(track.segment, track.segment[pins.weight > 0])
    centre = np.average(pins.points, 0, pins.weight)
    for segment in np.unique(track.segment[placed]):
        part = slice(*np.searchsorted(track.segment, [segment, segment + 1]))
        points[part] = _joined_by_arcs(track.part(part), Pins(pins.points[part], pins.weight[part]), centre)
    if not placed.all():
        apart = geodesics(len(track), [track.pairs(1, across_gaps=True), meetings], np.flatnonzero(~placed))
        points[~placed] = points[placed][apart[:, placed].argmin(axis=1)]
    return points


def _joined_by_arcs(track: Track, pins: Pins, centre: np.ndarray) -> np.ndarray:
    """[n, dims] the pinned points of one segment, joined by arcs as long as the time between them.

    An arc could bend either way. It carries on the way that the walk was heading, and leans away from the
    `centre` of the pinned places, since it would be in sight there.
    """
    at, seconds = np.flatnonzero(pins.weight > 0), track.walked
    points = np.column_stack([np.interp(seconds, seconds[at], axis) for axis in pins.points[at].T])

    def heading(end: int, side: int) -> np.ndarray:
        """The direction in which the sighted stretch on one `side` of `end` leads into it."""
        stretch = at[(side * (at - end) >= 0) & (np.abs(at - end) <= 12)]
        return (pins.points[end] - pins.points[stretch].mean(axis=0)) / (6 * track.step)

    for start, stop in pairwise(at):
        if stop - start > 8:
            chord, taken = points[stop] - points[start], seconds[start : stop + 1] - seconds[start]
            outward = points[start : stop + 1].mean(axis=0) - centre
            outward = _unit(outward) + 2 * (heading(start, -1) + heading(stop, 1))
            outward -= chord * (outward @ chord) / (chord @ chord + 1e-12)
            depth = 0.4 * np.sqrt(max(taken[-1] ** 2 - chord @ chord, 0))
            bend = np.sin(np.pi * taken / taken[-1])[:, None]
            points[start : stop + 1] += depth * bend * _unit(outward)
    for end, side, loose in ((at[0], 1, slice(at[0])), (at[-1], -1, slice(at[-1], None))):
        outward = _unit(_unit(points[end] - centre) + 2 * heading(end, side))
        points[loose] += np.abs(seconds[loose] - seconds[end])[:, None] * outward
    return points


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) + 1e-12)
