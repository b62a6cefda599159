"""Evidence from delays: range where the transmitter shares the receiver's clock, and else its differences.

    delay at an array = delay_scale * |x - array| + its delay_offset,  in turns a subcarrier

`delay_scale` is the subcarrier spacing over the speed of light. The offsets are the cables' and the radios'.
"""

import numpy as np

from relaychart.chart.trajectory.arrays import Heard, distance, measurement, scatter
from relaychart.chart.trajectory.solver import Factor, State
from relaychart.dsp.phasors import wrapped


def delays(heard: Heard) -> np.ndarray:
    """[n, arrays]."""
    return np.column_stack([path.delay for path in heard.paths])


def delay_differences(heard: Heard) -> np.ndarray:
    """[n, pairs]."""
    first, second = heard.pairs
    return wrapped(delays(heard)[:, first] - delays(heard)[:, second])


def range_differences(heard: Heard, points: np.ndarray, arrays: np.ndarray) -> np.ndarray:
    """[n, pairs]."""
    first, second = heard.pairs
    ranges = distance(points[:, None], arrays)
    return ranges[:, first] - ranges[:, second]


def fitted_offsets(heard: Heard, state: State) -> np.ndarray:
    """[arrays, 1] the offsets that most nodes agree on, relative to the first array's."""
    excess = delays(heard) - state["delay_scale"][0] * distance(state["points"][:, None], state["arrays"])
    return np.median(wrapped(excess - excess[:, :1]), axis=0)[:, None]


def range_errors(heard: Heard, state: State) -> np.ndarray:
    """[n, arrays] by how much each path is longer than the direct one would be."""
    scale, ranges = state["delay_scale"].item(), distance(state["points"][:, None], state["arrays"])
    return wrapped(heard.steady_delays - state["delay_offsets"].T - scale * ranges) / scale


def range_factors(heard: Heard, state: State, weight: np.ndarray) -> list[Factor]:
    """`weight` [n, arrays] is 0 where an array is out of sight."""
    delay, every = heard.steady_delays, np.arange(heard.count)

    def model(points: np.ndarray, array: np.ndarray, offset: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return scale[:, 0] * distance(points, array) + offset[:, 0]

    arguments = [
        heard.at_nodes(heard.count),
        heard.of_columns("arrays", every),
        heard.of_columns("delay_offsets", every),
        heard.of_columns("delay_scale", 0 * every),
    ]
    doubt = np.column_stack([heard.doubt(array) for array in every])
    return [
        measurement(
            "ranges",
            model,
            arguments,
            delay,
            doubt,
            state,
            weight,
            least_noise=scatter(delay[:: 1 + heard.blur]),
        )
    ]


def delay_difference_factors(heard: Heard, state: State) -> list[Factor]:
    (first, second), difference = heard.pairs, delay_differences(heard)

    def model(
        points: np.ndarray, one: np.ndarray, other: np.ndarray, offset: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        return scale[:, 0] * (distance(points, one) - distance(points, other)) + offset[:, 0]

    arguments = heard.of_pairs("delay_offsets", "delay_scale")
    doubt = np.column_stack(
        [np.hypot(heard.doubt(a), heard.doubt(b)) for a, b in zip(first, second, strict=True)]
    )
    return [measurement("delay differences", model, arguments, difference, doubt, state, heard.pair_weight)]
