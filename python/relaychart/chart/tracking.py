"""Follows transmitters from point to point, causally, with a Kalman filter for each.

The velocity is a Gauss-Markov process that forgets itself in a time τ:

    dv = -v dt / τ + white noise,  so that its rms stays the walker's usual speed
    point = x + Student-t noise, with the variance that the chart gives that row

Both axes have the same variance, so one 2 by 2 covariance serves them all. A track also averages how
familiar its rows look, which shows new ground where fading hides it in any one row.
"""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relaychart.chart.accuracy import MEAN_MARGIN, Accuracy
from relaychart.chart.encoder import Lookup

TURNING_SECONDS = 8.0  # τ
TAILS = 4.0  # Degrees of freedom. A row that looks like another place is then nearly ignored.
ROW_SHARE = 0.25  # Of a node, the most that one row counts for in that mean, however late it comes.
MAX_TRACKS = 4096  # Beyond so many, the longest silent is forgotten.


class Tracked(NamedTuple):
    points: np.ndarray  # [n, dims]
    variance: np.ndarray  # [n] without the map's
    lost: np.ndarray  # [n] True off the map


@dataclass(slots=True)
class _Track:
    time: float
    x: list[float]
    v: list[float]
    xx: float  # The covariance of place and velocity, summed over the axes.
    xv: float
    vv: float
    noise: float  # The variance of the recent rows.
    familiar: float  # Their mean likeness to a fingerprint.

    def predict(self, seconds: float, power: float) -> None:
        """The exact step of the model over dt = `seconds`. `power` is the usual speed, squared.

        The velocity keeps exp(-dt / τ) of itself, and the place coasts on it for τ (1 - exp(-dt / τ)). The
        terms in `power` are the covariance that the white noise adds meanwhile.
        """
        turned = seconds / TURNING_SECONDS
        lost = -math.expm1(-turned)
        kept, coasted = 1 - lost, TURNING_SECONDS * lost
        self.x = [x + coasted * v for x, v in zip(self.x, self.v, strict=True)]
        self.v = [kept * v for v in self.v]
        wandered = max(2 * (turned - lost) - lost * lost, 0) * TURNING_SECONDS**2
        self.xx += coasted * (2 * self.xv + coasted * self.vv) + power * wandered
        self.xv = kept * (self.xv + coasted * self.vv) + power * coasted * lost
        self.vv = kept * kept * self.vv + power * (1 - kept * kept)

    def correct(self, point: list[float], variance: float) -> None:
        """Kalman's update. For Student-t noise, the `variance` grows with the squared miss in sigmas."""
        miss = [measured - x for measured, x in zip(point, self.x, strict=True)]
        surprise = len(miss) * sum(each * each for each in miss) / (self.xx + variance)
        total = self.xx + variance * (TAILS + surprise) / (TAILS + len(miss))
        to_x, to_v = self.xx / total, self.xv / total
        self.x = [x + to_x * each for x, each in zip(self.x, miss, strict=True)]
        self.v = [v + to_v * each for v, each in zip(self.v, miss, strict=True)]
        self.xx, self.xv, self.vv = (1 - to_x) * self.xx, (1 - to_x) * self.xv, self.vv - to_v * self.xv
        self.noise += to_x * (variance - self.noise)


class Tracker:
    """Its results don't depend on how the rows are cut into chunks."""

    def __init__(self) -> None:
        self._tracks: dict[Hashable, _Track] = {}

    def follow(self, found: Lookup, accuracy: Accuracy, t: np.ndarray, names: Iterable[Hashable]) -> Tracked:
        """The rows that were `found` at times `t` [n], on a track for each of the `names`.

        A row without a point or a time stays as it is, and one from before its track's last begins a new
        track.
        """
        lost = accuracy.off_the_map(found)
        skipped = (lost | np.isnan(found.match + t)).tolist()
        # Lists, since the filter works on one row at a time.
        places, familiar = found.points.tolist(), found.familiar.tolist()
        variances = accuracy.variances(found)[0].tolist()
        power, lasting = accuracy.speed**2, accuracy.lasting
        for row, (time, name) in enumerate(zip(t.tolist(), names, strict=True)):
            if skipped[row]:
                continue
            track = self._tracks.pop(name, None)
            if track and time >= track.time:
                track.predict(time - track.time, power)
                track.correct(places[row], variances[row])
                # The mean reaches back over two nodes' time.
                renewed = min((time - track.time) / accuracy.node_seconds, ROW_SHARE) / 2
                track.familiar += renewed * (familiar[row] - track.familiar)
                # The filter takes the noise to be white, so its lasting share is added back.
                places[row], variances[row] = track.x, (1 - lasting) * track.xx + lasting * track.noise
                lost[row] = track.familiar < accuracy.lowest_mean
            else:
                still = [0.0] * len(places[row])
                # One row in a fade must not put a new track off the map.
                usual = max(familiar[row], accuracy.lowest_mean / MEAN_MARGIN)
                track = _Track(time, places[row], still, variances[row], 0.0, power, variances[row], usual)
            track.time, self._tracks[name] = time, track
            if len(self._tracks) > MAX_TRACKS:
                del self._tracks[next(iter(self._tracks))]
        return Tracked(np.reshape(places, found.points.shape), np.array(variances), lost)
