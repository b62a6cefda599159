"""From what the encoder found to what a user gets: a point, its error bar, or NaN off the map."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from relaychart.chart.accuracy import SQUARED_RADIUS, Accuracy
from relaychart.chart.encoder import Lookup
from relaychart.chart.tracking import Tracker
from relaychart.errors import UserError


class Estimate(NamedTuple):
    """A row with no usable measurement is NaN throughout."""

    points: np.ndarray  # [N, dims], NaN for a row that fits no known place
    radius: np.ndarray  # [N] of the circle that holds the truth nine times in ten; infinite for such a row
    match: np.ndarray  # [N] from 0 to 1


def each_alone(found: Lookup, accuracy: Accuracy | None) -> Estimate:
    if accuracy is None:
        return Estimate(found.points, np.full(len(found.match), np.nan), found.match)
    return _estimate(found, found.points, np.add(*accuracy.variances(found)), accuracy.off_the_map(found))


def tracked(
    found: Lookup, accuracy: Accuracy | None, tracker: Tracker, t: np.ndarray, names: Iterable[Hashable]
) -> Estimate:
    """At the times `t` [N], with a track for each of the `names`, which `tracker` keeps for the next rows."""
    accuracy = trackable(accuracy)
    points, noise, lost = tracker.follow(found, accuracy, t, names)
    return _estimate(found, points, noise + accuracy.variances(found)[1], lost)


def trackable(accuracy: Accuracy | None) -> Accuracy:
    if accuracy is None:
        raise UserError(
            "tracking needs a chart that knows its own noise, and one from version 0.1.0 or from the paper's "
            "recipe doesn't: fit it again"
        )
    return accuracy


def _estimate(found: Lookup, points: np.ndarray, variance: np.ndarray, lost: np.ndarray) -> Estimate:
    radius = np.where(lost, np.inf, np.sqrt(SQUARED_RADIUS * variance))
    return Estimate(np.where(lost[:, None], np.nan, points), radius, found.match)
