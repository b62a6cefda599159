"""What all the arrays heard, and what the factors that use it have in common.

The unknown block `arrays` [groups, 3] holds each array's x, y and height above the transmitter.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from relaychart.chart.trajectory.baselines import Baseline
from relaychart.chart.trajectory.direct_path import DirectPath
from relaychart.chart.trajectory.solver import CAUCHY, Factor, Mix, State
from relaychart.chart.trajectory.track import Track
from relaychart.dsp.phasors import from_turns, turns_of, wrapped

# An array's errors belong to the place, so each visit repeats them, and a thousand nodes hold only some ten
# independent ones. What is known of an array beforehand therefore weighs this many times more.
PRIOR_WEIGHT = 100.0
WHITE_SHARE = 1 / 3  # Of a measurement's error.
UNEXPLAINED = 0.9  # A model is believed if its errors are at most this share of those by chance.
MIN_SUBCARRIERS = 4  # For a delay.
LEAST_RANGE = 0.4  # Taps by which a delay must usually differ from its mean. Rounding to a tap leaves 0.25.


@dataclass(frozen=True, eq=False)
class Heard:
    track: Track
    antennas: list[np.ndarray]  # Of each array, in the user's numbers.
    baselines: list[list[Baseline]]  # For each array.
    log_power: np.ndarray | None  # [n, arrays] if the arrays' levels can be compared.
    # CSI without phases has none of the rest.
    paths: Sequence[DirectPath] = ()  # For each array.
    subcarriers: int = 1
    shared_clock: bool = False
    # [n, arrays] without the timing's jitter
    steady_delays: np.ndarray = field(default_factory=lambda: np.zeros(0))
    blur: int = 0  # Nodes either side over which those were averaged.

    @property
    def count(self) -> int:
        return len(self.antennas)

    @property
    def has_delays(self) -> bool:
        return bool(self.paths) and self.subcarriers >= MIN_SUBCARRIERS

    @cached_property
    def has_range(self) -> bool:
        """A receiver that times each packet by its arrival keeps the loudest path of all at one delay."""
        if not (self.has_delays and self.steady_delays.any()):
            return False
        loudest = np.argmax([path.loudest_power for path in self.paths], axis=0)
        delay = np.array([path.loudest_delay for path in self.paths])[loudest, np.arange(len(loudest))]
        return bool(np.median(np.abs(variation(delay))) * self.subcarriers > LEAST_RANGE)

    @property
    def compares_delays(self) -> bool:
        return self.has_delays and self.shared_clock and self.count > 1

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Each array with the next two, round a ring, so that all count alike in what compares them."""
        first, second = np.triu_indices(self.count, 1)
        near = np.minimum(second - first, self.count - second + first) <= 2
        return first[near], second[near]

    @property
    def pair_weight(self) -> float:
        """The pairs hold only count - 1 independent differences."""
        return (self.count - 1) / max(len(self.pairs[0]), 1)

    def doubt(self, array: int) -> np.ndarray:
        """[n] proportional to the noise of what one array measures: small where it hears one plane wave."""
        return self.baselines[array][0].doubt if self.baselines[array] else np.ones(len(self.track))

    def at_nodes(self, columns: int) -> Mix:
        """The nodes' points, for measurements [n, columns] that are taken row by row."""
        return Mix.of("points", np.arange(len(self.track)).repeat(columns))

    def of_pairs(self, offsets: str, common: str) -> list[Mix]:
        """For each pair at each node: the node, both arrays, the difference of `offsets`, and `common`."""
        first, second = self.pairs
        return [
            self.at_nodes(len(first)),
            self.of_columns("arrays", first),
            self.of_columns("arrays", second),
            self.of_columns(offsets, first).minus(self.of_columns(offsets, second)),
            self.of_columns(common, 0 * first),
        ]

    def of_columns(self, block: str, rows: np.ndarray) -> Mix:
        """One row of a block for each column of such measurements."""
        return Mix.of(block, np.tile(rows, len(self.track)))


def distance(points: np.ndarray, arrays: np.ndarray) -> np.ndarray:
    """From `points` [..., 2 or 3], taken to lie on the floor, to `arrays` [..., 3]."""
    x, y = points[..., 0] - arrays[..., 0], points[..., 1] - arrays[..., 1]
    return np.sqrt(x * x + y * y + arrays[..., 2] ** 2 + 1e-12)


def measurement(
    name: str,
    model: Callable[..., np.ndarray],
    arguments: Sequence[Mix],
    measured: np.ndarray,
    doubt: np.ndarray,
    state: State,
    weight: float | np.ndarray = 1.0,
    in_turns: bool = True,
    least_noise: float | np.ndarray = 0.0,
) -> Factor:
    """The factor `model(*arguments)` = `measured` [n, columns], with noise taken from its errors at `state`.

    Each column's noise is `doubt` [n, columns] times a level of its own. A column weighs nothing unless the
    model predicts its own node's measurement clearly better than another node's.
    """
    difference = wrapped if in_turns else np.asarray
    weight = np.broadcast_to(weight, doubt.shape)
    counted = weight.any(axis=1) | ~weight.any()
    predicted = model(*(argument.value(state) for argument in arguments)).reshape(doubt.shape)[counted]
    shuffled = np.random.default_rng(0).permutation(predicted)
    left, by_chance = (
        np.median(np.abs(difference(each - measured[counted])) / doubt[counted], axis=0)
        for each in (predicted, shuffled)
    )
    noise = doubt * np.maximum(
        left, least_noise / np.median(doubt[counted], axis=0) + 1e-4 * by_chance + 1e-12
    )

    def residual(*values: np.ndarray) -> np.ndarray:
        return (difference(model(*values) - measured.ravel()) / noise.ravel())[:, None]

    return Factor(name, residual, arguments, (weight * (left < UNEXPLAINED * by_chance)).ravel(), CAUCHY)


def variation(turns: np.ndarray) -> np.ndarray:
    """`turns` [n, ...] less their circular mean."""
    return wrapped(turns - turns_of(from_turns(turns).sum(axis=0)))


def scatter(values: np.ndarray) -> np.ndarray:
    """The least noise of smooth `values` [n, columns] in turns, from their second differences.

    Those show only its white part. Most of an echo's error lasts for several nodes.
    """
    bends = np.diff(values, 2, axis=0)
    return (
        np.median(np.abs(wrapped(bends)), axis=0) / np.sqrt(6) / WHITE_SHARE
        if len(bends)
        else np.zeros(values.shape[1])
    )
