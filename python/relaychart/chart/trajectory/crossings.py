"""Evidence from crossings: loop closures that are exact.

Fading makes a row a fingerprint of its spot, to a fraction of a wavelength. Where two visits are near each
other, their rows are compared one by one. A pair that stands out from what merely near visits reach gives

    x(one row) - x(the other) = 0 ± SPREAD.
"""

from typing import NamedTuple

import numpy as np

from relaychart.chart.csi.cleanup import coherence
from relaychart.chart.trajectory.motion import in_steps
from relaychart.chart.trajectory.solver import Factor
from relaychart.chart.trajectory.track import Edges, Track

SPREAD = 0.2  # Steps. Rows are spaced, and the walk between two nodes is not quite straight.
SIGNIFICANCE = 2.0  # Standard deviations. Heavy tails deal with the few false ones that this lets in.
MAX_ROWS = 16  # Of a node, that are compared.


class Crossings(NamedTuple):
    first: np.ndarray  # rows
    second: np.ndarray

    def factor(self, track: Track) -> Factor:
        return in_steps(
            "crossings", lambda between: between / SPREAD, track.at(self.first).minus(track.at(self.second))
        )


NO_CROSSINGS = Crossings(np.zeros(0, int), np.zeros(0, int))


def find_crossings(taps: np.ndarray, groups: np.ndarray, closures: Edges, track: Track) -> Crossings:
    """From `taps` [rows, antennas, taps] whose antennas are in ascending `groups`."""
    if len(closures.first) < len(track):
        return NO_CROSSINGS
    prints = _fingerprints(taps, groups)
    size = min(int(np.median(np.diff(track.bounds))) + 1, MAX_ROWS)
    own, around = np.arange(size) - size // 2, np.arange(2 * size) - size
    found = []
    nodes, starts = np.unique(closures.first, return_index=True)
    for node, others in zip(nodes, np.split(closures.second, starts[1:]), strict=True):
        mine = (track.middle_rows[node] + own).clip(0, len(taps) - 1)
        theirs = (track.middle_rows[others, None] + around).clip(0, len(taps) - 1)
        alike = sum(np.abs(part[theirs.ravel()] @ part[mine].conj().T) for part in prints)
        alike = np.reshape(alike, (len(others), -1))
        there, here = np.divmod(alike.argmax(axis=1), size)
        found.append((mine[here], theirs[np.arange(len(others)), there], alike.max(axis=1)))
    first, second, best = map(np.concatenate, zip(*found, strict=True))
    # Most near visits don't cross, so the lower half of their scores shows the spread of chance.
    score = -np.log((1 - best).clip(min=1e-6))
    low, middle = np.quantile(score, [0.16, 0.5])
    crossed = (score > middle + SIGNIFICANCE * (middle - low)) & (np.abs(first - second) > size)
    return Crossings(first[crossed], second[crossed])


def _fingerprints(taps: np.ndarray, groups: np.ndarray) -> list[np.ndarray]:
    """[rows, values] for each set of antennas with one phase. A row's products with itself sum to 1."""
    parts = [taps[:, groups == group].reshape(len(taps), -1) for group in np.unique(groups)]
    parts = [
        part / (np.linalg.norm(part, axis=1, keepdims=True) * np.float32(len(parts) ** 0.5) + 1e-30)
        for part in parts
    ]
    whole = np.hstack(parts)
    # Groups share a phase if it holds between them where the transmitter is slowest.
    apart, together = sum(coherence(part, 1, [np.s_[:]]) for part in parts), coherence(whole, 1, [np.s_[:]])
    slowest = apart >= np.quantile(apart, 0.95)
    return [whole] if np.quantile((together / (apart + 1e-30))[slowest], 0.25) > 0.9 else parts
