"""Evidence from loop closures: two visits whose features are alike were near each other.

The walk itself says how near. If a node resembles another visit as much as it resembles its own walk d steps
away, then

    |x[i] - x[j]| = d ± SPREAD * (d + 1).
"""

import numpy as np

from relaychart.chart.trajectory.filters import running_percentile
from relaychart.chart.trajectory.layout import geodesics
from relaychart.chart.trajectory.motion import in_steps, length
from relaychart.chart.trajectory.solver import Factor
from relaychart.chart.trajectory.track import Edges, Track

VISITS = 12  # The most alike other visits that each node is tied to.
FURTHEST = 8  # Steps. Likeness says nothing of longer distances.
OWN_VISIT = 2  # Nodes on either side that are no other visit.
BEAT = 24  # The same for coherent features: within so many, a few paths beat back into their old sum.
SURE = 1.0  # A closure of under one step is as alike as the node's own neighbours.
FADE = np.log(4)  # Two visits to one place differ in power by less than 6 dB.
SPREAD = 0.4
SHARED_NOISE = 0.2  # A node's closures all rest on its one set of features, so each counts for less than one.


def loop_closures(alike: np.ndarray, track: Track, coherent: bool) -> Edges:
    """From the similarity `alike` [n, n] of the nodes' features."""
    n = len(track)
    # Each visit passes a node once, at a peak of the similarity along the walk.
    beside = np.pad(alike, ((0, 0), (1, 1)))
    before, after = np.r_[False, np.diff(track.run) == 0], np.r_[np.diff(track.run) == 0, False]
    peaks = (alike >= beside[:, :-2] * before) & (alike >= beside[:, 2:] * after)
    own = (np.abs(np.arange(n)[:, None] - np.arange(n)) <= (BEAT if coherent else OWN_VISIT)) & (
        track.run[:, None] == track.run
    )
    candidates, count = np.where(peaks & ~own, alike, 0), min(VISITS, n)
    first, second = np.arange(n).repeat(count), np.argpartition(-candidates, count - 1)[:, :count].ravel()
    decay = _highest_decay(alike, track) if coherent else _mean_decay(alike, track)
    steps = _steps_until((decay[first] + decay[second]) / 2, candidates[first, second])
    return Edges(first, second, steps).where(np.isfinite(steps))


def without_look_alikes(closures: Edges, level: np.ndarray, track: Track) -> Edges:
    """Of closures between coherent features, those that are sure, and those that the sure ones bear out.

    Among a few paths, a reflection can give a far place the same delay and angle, but seldom as exactly, and
    seldom the same `level` [n] of log power. Levels count unless most closures disagree on them.
    """
    sure, louder = closures.length < SURE, np.abs(level[closures.first] - level[closures.second])
    if not sure.any():
        return closures.where(sure)
    sure &= (louder < FADE) | (np.median(louder[sure]) > FADE)
    sources, source = np.unique(closures.first, return_inverse=True)
    detour = geodesics(len(track), [track.pairs(1), closures.where(sure)], sources)[source, closures.second]
    return closures.where(detour < BEAT)


def closure_factor(closures: Edges) -> Factor:
    steps = closures.length[:, None]
    return in_steps(
        "loop closures",
        lambda between: (length(between) - steps) / (SPREAD * (steps + 1)),
        closures.vectors(),
        weight=SHARED_NOISE,
    )


def _mean_decay(alike: np.ndarray, track: Track) -> np.ndarray:
    """[n, FURTHEST + 1] the usual similarity, around each node, of two nodes 0, 1, ... steps apart."""
    own = _own_walk(alike, track, FURTHEST)
    total, count = (
        track.smoothed(each.sum(axis=2), FURTHEST) for each in (np.nan_to_num(own), 1.0 * np.isfinite(own))
    )
    return np.minimum.accumulate(np.divide(total, count, np.ones_like(total), where=count > 0), axis=1)


def _highest_decay(alike: np.ndarray, track: Track) -> np.ndarray:
    """The same for the highest similarity at that distance or beyond, and no less than is usual elsewhere."""
    own = np.nan_to_num(_own_walk(alike, track, BEAT)).max(axis=2)
    highest = np.maximum.accumulate(own[:, ::-1], axis=1)[:, ::-1][:, : FURTHEST + 1]
    return np.maximum(running_percentile(highest, 2 * FURTHEST + 1, 75), np.median(highest, axis=0))


def _own_walk(alike: np.ndarray, track: Track, lags: int) -> np.ndarray:
    """[n, lags + 1, 2] each node's similarity to those that follow and precede it; NaN beyond its run."""
    own = np.full((len(track), lags + 1, 2), np.nan)
    for lag in range(lags + 1):
        first, second, _ = track.pairs(lag)
        own[first, lag, 0] = own[second, lag, 1] = alike[first, second]
    return own


def _steps_until(decay: np.ndarray, level: np.ndarray) -> np.ndarray:
    """[m] where each curve of `decay` [m, lags] falls to its `level`; infinite if it never does."""
    lag = (decay > level[:, None]).sum(axis=1).clip(1, FURTHEST)
    above, below = np.take_along_axis(decay, lag[:, None] + [-1, 0], axis=1).T
    steps = lag - (level - below) / (above - below + 1e-12)
    return np.where((level >= below) & (level > 0), steps.clip(min=0), np.inf)
