"""Evidence from the carrier phase between arrays that share a clock: an odometer of centimetres.

The transmitter's own phase is new in each row, but cancels between two arrays. So from one row to the next,

    step of their phase difference = -wavenumber * step of (|x - one| - |x - other|),  in turns,

where the unknown `wavenumber` is one over the wavelength. Steps are summed over each node. They wrap unless
rows are under about a quarter of a wavelength apart, and then they explain nothing and weigh nothing.
"""

from typing import NamedTuple

import numpy as np

from relaychart.chart.trajectory.arrays import Heard, distance, measurement
from relaychart.chart.trajectory.solver import Factor, Mix, State
from relaychart.dsp.phasors import turns_of

CLEANEST = 0.05  # Radians by which steps scatter within a node even in free space, as the speed changes.


class PhaseSteps(NamedTuple):
    start: Mix  # [n] where each node's first row is
    end: Mix  # [n] and its last
    turns: np.ndarray  # [n, pairs] from the one to the other
    doubt: np.ndarray  # [n, pairs]


def phase_steps(heard: Heard) -> PhaseSteps:
    track, (first, second) = heard.track, heard.pairs
    gain = np.column_stack([path.gain for path in heard.paths])
    between = gain[:, first] * gain[:, second].conj()
    steps = between * np.roll(between, 1, axis=0).conj()
    steps[track.bounds[:-1]] = 0  # Each node has a signature of its own, so no step leads into one.
    total, count = track.sums(steps), np.diff(track.bounds)[:, None] - 1
    # Measured from their mean, the steps don't wrap until that does.
    turns = count * turns_of(total) + track.sums(turns_of(steps * total.conj()[track.node_of_row] + 1e-30))
    agreement = np.abs(total) / (track.sums(np.abs(steps)) + 1e-30)
    circular_spread = np.sqrt(-2 * np.log(agreement.clip(1e-2, 1)))
    return PhaseSteps(
        track.at(track.bounds[:-1]), track.at(track.bounds[1:] - 1), turns, circular_spread + CLEANEST
    )


def phase_step_factors(heard: Heard, steps: PhaseSteps, state: State) -> list[Factor]:
    first, second = heard.pairs

    def model(
        start: np.ndarray, end: np.ndarray, one: np.ndarray, other: np.ndarray, wavenumber: np.ndarray
    ) -> np.ndarray:
        moved = distance(end, one) - distance(end, other) - distance(start, one) + distance(start, other)
        return -wavenumber[:, 0] * moved

    ends = [Mix("points", *(part.repeat(len(first), axis=0) for part in each[1:])) for each in steps[:2]]
    arrays = [heard.of_columns("arrays", each) for each in (first, second)]
    arguments = [*ends, *arrays, heard.of_columns("wavenumber", 0 * first)]
    return [
        measurement(
            "phase steps",
            model,
            arguments,
            steps.turns,
            steps.doubt,
            state,
            heard.pair_weight,
            in_turns=False,
        )
    ]
