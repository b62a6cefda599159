"""Evidence from surveyed points: x(row) = its known position, to within a small part of a step."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import orthogonal_procrustes

from relaychart.chart.trajectory.solver import GAUSSIAN, Factor, State
from relaychart.chart.trajectory.track import Track

MAX_SURVEYED = 4096
SPREAD = 0.1  # Steps. The walk between two nodes is not quite straight.


class Survey(NamedTuple):
    rows: np.ndarray  # [n] ascending
    t: np.ndarray  # [n] seconds
    segment: np.ndarray  # [n]
    positions: np.ndarray  # [n, dims] in metres

    @classmethod
    def of(cls, known: np.ndarray, t: np.ndarray, segment: np.ndarray) -> "Survey":
        """From `known` [rows, dims], NaN where not surveyed. Of very many, an even sample is enough."""
        rows = np.flatnonzero(np.isfinite(known).all(axis=1))
        rows = rows[:: 1 + len(rows) // MAX_SURVEYED]
        return cls(rows, t[rows], segment[rows], known[rows])

    def where(self, keep: np.ndarray) -> "Survey":
        return Survey(*(each[keep] for each in self))


def survey_factor(rows: np.ndarray, places: np.ndarray, track: Track, state: State) -> Factor:
    """For `rows` whose `places` [n, dims] are in the frame of `state`."""
    spread = SPREAD * np.exp(state["log_stride"].item())
    return Factor(
        "surveyed points", lambda point: (point - places) / spread, [track.at(rows)], tails=GAUSSIAN
    )


def bent_through(rows: np.ndarray, places: np.ndarray, track: Track, state: State) -> np.ndarray:
    """The points of `state`, moved onto the survey by offsets that change evenly between its rows."""
    offsets = places - track.at(rows).value(state)
    return state["points"] + np.column_stack(
        [np.interp(track.clock, track.row_clock[rows], axis) for axis in offsets.T]
    )


class Similarity(NamedTuple):
    """A turn or reflection, a scale and a shift."""

    centre: np.ndarray
    rotation: np.ndarray
    scale: float
    origin: np.ndarray

    @classmethod
    def fit(cls, source: np.ndarray, target: np.ndarray, weight: np.ndarray) -> "Similarity":
        """The one that brings `source` [n, dims] closest to `target`, by weighted least squares."""
        centre, origin = np.average(source, 0, weight), np.average(target, 0, weight)
        rotation, agreement = orthogonal_procrustes((source - centre) * weight[:, None], target - origin)
        return cls(
            centre, rotation, agreement / (weight @ np.square(source - centre).sum(axis=1) + 1e-300), origin
        )

    @classmethod
    def robust_fit(cls, source: np.ndarray, target: np.ndarray) -> "Similarity":
        """With the least sum of distances, from weights that already discount points far from all others."""
        miss = np.linalg.norm(target - np.median(target, axis=0), axis=1)
        for _ in range(20):
            found = cls.fit(source, target, 1 / np.maximum(miss, np.median(miss) + 1e-12))
            miss = np.linalg.norm(target - found.apply(source), axis=1)
        return found

    def apply(self, points: np.ndarray) -> np.ndarray:
        return self.scale * (points - self.centre) @ self.rotation + self.origin

    def undo(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ self.rotation.T / self.scale + self.centre


def chords(points: np.ndarray) -> np.ndarray:
    """[n - 1] the distance from each of `points` [n, dims] to the next."""
    return np.linalg.norm(np.diff(points, axis=0), axis=1)
