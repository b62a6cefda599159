"""A chart in metres, from a few rows whose positions are known."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import Akima1DInterpolator
from scipy.linalg import orthogonal_procrustes
from scipy.ndimage import uniform_filter1d

from relaychart.chart.graph import Pins, Track
from relaychart.errors import UserError

PIN_WEIGHT = 30.0


class Survey(NamedTuple):
    rows: np.ndarray  # [n, values] cleaned CSI
    t: np.ndarray  # [n] seconds
    positions: np.ndarray  # [n, dims] in metres
    segment: np.ndarray  # [n] by which, and then by time, they are sorted
    numbers: np.ndarray | None = None  # [n] of their rows; None if they come from a chart, not from a user

    def without(self, wrong: np.ndarray) -> tuple["Survey", tuple[int, ...]]:
        """The survey less the rows that are `wrong` [n], and the numbers of those."""
        assert self.numbers is not None
        kept = Survey(self.rows[~wrong], self.t[~wrong], self.positions[~wrong], self.segment[~wrong])
        return kept, tuple(self.numbers[wrong].tolist())


def rigid_fit(
    source: np.ndarray, target: np.ndarray, weight: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """The rotation or reflection, with a shift, that brings `source` [n, dims] closest to `target`."""
    centre, origin = np.average(source, 0, weight), np.average(target, 0, weight)
    rotation = orthogonal_procrustes((source - centre) * weight[:, None], target - origin)[0]
    return lambda points: (points - centre) @ rotation + origin


def surveyed_keyframes(survey: Survey, alike: np.ndarray, facts: np.ndarray) -> np.ndarray:
    """[rows] the keyframe that holds each of the survey's rows.

    `alike` is [rows, keyframes]. Time decides where it can, since far places may look alike.
    """
    at_the_time = np.abs(survey.t[:, None] - facts["time"]) <= facts["span"]
    return (alike + at_the_time * (alike > 0.5 * alike.max(axis=1, keepdims=True))).argmax(axis=1)


def surveyed_start(
    points: np.ndarray, sighted: np.ndarray, track: Track, at: np.ndarray, positions: np.ndarray
) -> tuple[Pins, float]:
    """The chart `points` bent through the `positions` of the keyframes `at`, and the speed in m/s.

    Between two surveyed points the chart keeps its shape if it has them the right distance and direction
    apart, or if the walk winds too much for anything else. Otherwise a spline replaces it. The result is in
    seconds, pinned firmly at the survey, and as `sighted` [n] where the shape was kept.
    """
    at, row = np.unique(at, return_inverse=True)
    positions = np.column_stack([np.bincount(row, axis) / np.bincount(row) for axis in positions.T])
    if len(at) < 2 or not np.ptp(positions, axis=0).any():
        raise UserError("the surveyed rows all hold the same channel, so they can't give the chart a scale")
    clock, joined = track.clock, np.diff(track.segment[at]) == 0
    trust = min(1.0, 2 * sighted.mean()) ** 4  # Where few sightings agree, many of them are reflections.
    direct = chords(positions) / np.diff(clock[at])
    speed = _scale(chords(points[at]), chords(positions))
    if trust < 0.5 and joined.any():
        speed = _speed_on_straights(direct[joined], speed)
    positions = positions / speed
    points = rigid_fit(points[at], positions, 0.05 + uniform_filter1d(sighted, 32)[at])(points)
    offset = positions - points[at]
    wrong = chords(offset) / np.diff(clock[at]) / (0.1 + 0.1 * trust)
    keep = np.where(joined & (direct > 0.6 * speed), 1 / (1 + wrong**4), 1)
    keep = np.r_[1, keep, 1][np.searchsorted(at, np.arange(len(clock)))]
    bent = points + np.column_stack([np.interp(clock, clock[at], axis) for axis in offset.T])
    spline = (
        Akima1DInterpolator(clock[at], positions)(clock.clip(clock[at[0]], clock[at[-1]]))
        if len(at) > 2
        else bent
    )
    weight = trust * keep * sighted
    weight[at] = PIN_WEIGHT
    return Pins(spline + keep[:, None] * (bent - spline), weight), speed


def chords(points: np.ndarray) -> np.ndarray:
    """[n - 1] the distance from each of `points` [n, dims] to the next."""
    return np.linalg.norm(np.diff(points, axis=0), axis=1)


def _scale(charted: np.ndarray, true: np.ndarray) -> float:
    """The median of true over charted length, weighted by the true one: short ones say little."""
    ratio = true / charted.clip(min=1e-9)
    order = np.argsort(ratio)
    return float(ratio[order][np.searchsorted(true[order].cumsum(), true.sum() / 2)])


def _speed_on_straights(direct: np.ndarray, estimate: float) -> float:
    """Distance over time between surveyed points is the speed itself wherever the walk went straight."""
    fast = float(np.quantile(direct, 0.75))
    straights = direct[np.abs(direct - fast) < 0.03 * fast]
    return (
        float(np.median(straights)) if len(straights) >= 4 and fast > 0.8 * estimate else max(estimate, fast)
    )
