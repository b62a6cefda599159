"""Evidence from received power, where the arrays' levels can be compared.

    log power at an array = its log_gain - exponent * log |x - array| + the transmitter's level

The transmitter's level cancels between two arrays. `exponent` is 2 in free space, and is fitted.
"""

import numpy as np

from relaychart.chart.trajectory.arrays import Heard, distance, measurement
from relaychart.chart.trajectory.solver import Factor, State

FREE_SPACE = 2.0


def nearest_place(points: np.ndarray, log_power: np.ndarray) -> np.ndarray:
    """A row of `arrays` to start from: where on the walk `points` one array's `log_power` [n] is highest."""
    loudest = log_power >= np.quantile(log_power, 0.9)
    return np.r_[points[loudest, :2].mean(axis=0), np.sqrt(points.var(axis=0).sum()) / 4]


def fitted_gains(log_power: np.ndarray, state: State) -> np.ndarray:
    """[arrays, 1]."""
    loss = state["exponent"][0] * np.log(distance(state["points"][:, None], state["arrays"]))
    return (log_power + loss).mean(axis=0)[:, None]


def power_factors(heard: Heard, log_power: np.ndarray, state: State) -> list[Factor]:
    first, second = heard.pairs
    louder = log_power[:, first] - log_power[:, second]

    def model(
        points: np.ndarray, one: np.ndarray, other: np.ndarray, gain: np.ndarray, exponent: np.ndarray
    ) -> np.ndarray:
        return gain[:, 0] - exponent[:, 0] * np.log(distance(points, one) / distance(points, other))

    arguments = heard.of_pairs("log_gains", "exponent")
    return [
        measurement(
            "power", model, arguments, louder, np.ones(louder.shape), state, heard.pair_weight, in_turns=False
        )
    ]
