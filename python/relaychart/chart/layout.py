"""Where the keyframes go on the chart: a start from sightings or geodesics, then relaxation."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial.distance import cdist

from relaychart.chart.graph import Edges, Track, geodesics, incidence

PIVOTS = 200
LAGS = (1, 2, 4, 8, 16)
P = dict(pin=1.0, tol=2.0, meet=0.1, gp=1.0, stol=0.1, rounds=12, bul=1.0, slack=2)


class Pins(NamedTuple):
    """Places that keyframes are drawn to."""

    points: np.ndarray  # [n, dims]
    weight: np.ndarray  # [n] 0 for a keyframe that is free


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
    weight = 1 / (target + 0.05 * target.mean() + 1e-12) ** P["gp"]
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


def pinned_start(track: Track, pins: Pins) -> np.ndarray:
    """[n, dims] the pinned points, joined by arcs as long as the time between them.

    An arc could bend either way. It bends away from the pinned places, since it would be in sight there.
    """
    at = np.flatnonzero(pins.weight > 0)
    points = np.column_stack([np.interp(track.clock, track.clock[at], axis) for axis in pins.points[at].T])
    centre = pins.points[at].mean(axis=0)
    for start, stop in zip(at[:-1], at[1:], strict=True):
        if stop - start > 8 and track.run[start] + 3 >= track.run[stop]:
            chord, seconds = points[stop] - points[start], track.clock[start : stop + 1] - track.clock[start]
            outward = points[start : stop + 1].mean(axis=0) - centre
            outward -= chord * (outward @ chord) / (chord @ chord + 1e-12)
            depth = P["bul"] * 0.4 * np.sqrt(max(seconds[-1] ** 2 - chord @ chord, 0))
            bend = np.sin(np.pi * seconds / seconds[-1])[:, None]
            points[start : stop + 1] += depth * bend * outward / (np.linalg.norm(outward) + 1e-12)
    for end, loose in ((at[0], slice(at[0])), (at[-1], slice(at[-1], None))):
        outward = (points[end] - centre) / (np.linalg.norm(points[end] - centre) + 1e-12)
        points[loose] += np.abs(track.clock[loose] - track.clock[end])[:, None] * outward
    return points


def relax(points: np.ndarray, track: Track, meetings: Edges, pins: Pins) -> np.ndarray:
    """Move `points` until the walk has a steady speed and few corners, meets itself, and follows the pins.

    Stress majorisation with Cauchy weights, so that a corner, a false meeting or a reflection taken for
    the direct path lets go instead of bending its surroundings.
    """
    n, step = len(track), track.step
    walked = [track.pairs(lag) for lag in LAGS]
    steps = track.pairs(1, across_gaps=True)
    gaps = Edges(*(each[track.run[steps.first] != track.run[steps.second]] for each in steps))
    meetings = meetings._replace(length=meetings.length * 1.5 + P["slack"] * step)
    first, second, length = (np.concatenate(each) for each in zip(*walked, gaps, meetings, strict=True))
    kind = np.repeat([0, 1, 2], [sum(len(each.first) for each in walked), len(gaps.first), len(meetings.first)])
    difference = incidence(n, first, second)
    stiffness = np.where(kind == 2, P["meet"], 1) * step / (length + step)
    for slack in np.geomspace(8, 1, P["rounds"]):
        apart = np.linalg.norm(difference @ points, axis=1)
        miss = np.where(kind == 0, apart - length, (apart - length).clip(min=0))
        tolerance = slack * np.where(kind == 0, P["stol"] * (length + step), length)
        weight = stiffness * np.where((kind > 0) & (miss == 0), 0.05, 1 / (1 + (miss / tolerance) ** 2))
        off = np.linalg.norm(points - pins.points, axis=1) / (slack * P["tol"] * step)
        hold = P["pin"] * pins.weight / (1 + off**2)
        weighted = difference.T @ sparse.diags(weight)
        solver = splu((weighted @ difference + sparse.diags(hold + 1e-7)).tocsc(), "MMD_AT_PLUS_A")
        for _ in range(15):
            edges = difference @ points
            stretch = length / np.sqrt(np.einsum("ij,ij->i", edges, edges)).clip(min=1e-9 * step)
            edges *= np.where(kind > 0, stretch.clip(max=1), stretch)[:, None]
            points = solver.solve(weighted @ edges + hold[:, None] * pins.points + 1e-7 * points)
    return points
