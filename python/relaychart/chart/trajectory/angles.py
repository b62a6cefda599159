"""Evidence from angles of arrival.

    phase across a baseline b = b · (x - array) / |x - array| + offset,  in turns, with b in wavelengths

The unknown block `baselines` holds b's x and y and the offset, which is the antennas' own phase difference.
"""

from functools import partial

import numpy as np

from relaychart.chart.trajectory.arrays import Heard, distance, measurement, scatter
from relaychart.chart.trajectory.baselines import Baseline
from relaychart.chart.trajectory.solver import Factor, State
from relaychart.dsp.phasors import from_turns, turns_of, wrapped

USUAL_SPACING = 0.5  # Wavelengths, for an array of which nothing is known.
SEARCHED_NODES = 256
RINGS = np.geomspace(0.6, 3, 7)  # Where an array may be, in rms radii of the walk from its middle.


def spacing(baseline: Baseline) -> float:
    """The baseline's horizontal length in wavelengths."""
    return USUAL_SPACING if baseline.vector is None else float(np.hypot(*baseline.vector[:2]))


def predicted_phase(
    points: np.ndarray, array: np.ndarray, baseline: np.ndarray, rise: np.ndarray
) -> np.ndarray:
    """`rise` is the baseline's z."""
    along = ((points[..., :2] - array[..., :2]) * baseline[..., :2]).sum(axis=-1) - rise * array[..., 2]
    return along / distance(points, array) + baseline[..., 2]


def listed(heard: Heard) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Of all baselines: their arrays [b], their rises [b], and their phases and doubts [n, b]."""
    owners = np.array([array for array, own in enumerate(heard.baselines) for _ in own], int)
    every = [baseline for own in heard.baselines for baseline in own]
    phase, doubt = (
        np.reshape([each[at] for each in every], (len(every), len(heard.track))).T for at in (0, 1)
    )
    return owners, np.array([0.0 if each.vector is None else each.vector[2] for each in every]), phase, doubt


def sideways_errors(heard: Heard, state: State) -> np.ndarray:
    """[n, arrays] about how far each node is from the cone on which the array heard it."""
    (owners, rise, phase, _), errors = listed(heard), np.zeros((len(heard.track), heard.count))
    points, arrays, baselines = state["points"][:, None], state["arrays"][owners], state["baselines"]
    turns = wrapped(predicted_phase(points, arrays, baselines, rise) - phase)
    errors[:, owners] = turns / np.hypot(*baselines[:, :2].T) * distance(points, arrays)
    return errors


def angle_factors(heard: Heard, state: State, weight: np.ndarray) -> list[Factor]:
    """`weight` [n, arrays] is 0 where an array is out of sight."""
    owners, rise, phase, doubt = listed(heard)
    if not len(owners):
        return []
    rise = np.tile(rise, len(phase))

    arguments = [
        heard.at_nodes(len(owners)),
        heard.of_columns("arrays", owners),
        heard.of_columns("baselines", np.arange(len(owners))),
    ]
    model = partial(predicted_phase, rise=rise)
    return [
        measurement(
            "angles", model, arguments, phase, doubt, state, weight[:, owners], least_noise=scatter(phase)
        )
    ]


def resect(
    points: np.ndarray, baseline: Baseline, place: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The row of `arrays` and of `baselines` that best explain one baseline's phases along the walk `points`.

    Directions are searched, and so are places unless the array's `place` [3] is given.
    """
    some = slice(None, None, 1 + len(points) // SEARCHED_NODES)
    points, middle = points[some, :2], points[:, :2].mean(axis=0)
    if place is None:
        radius = np.sqrt(points.var(axis=0).sum())
        around = (radius * RINGS[:, None, None] * _directions(32)).reshape(-1, 2)
        places = np.c_[middle + around, np.full(len(around), radius / 4)]
    else:
        places = place[None]
    vectors = spacing(baseline) * _directions(24)
    towards = (points - places[:, None, :2]) / distance(points, places[:, None])[:, :, None]
    heard = from_turns(baseline.phase[some]) / (1 + baseline.doubt[some] ** 2).astype(np.float32) ** 2
    agreement = from_turns(-vectors @ towards.swapaxes(1, 2)) @ heard
    where, which = np.unravel_index(np.abs(agreement).argmax(), agreement.shape)
    return places[where], np.r_[vectors[which], turns_of(agreement[where, which])]


def _directions(count: int) -> np.ndarray:
    angle = 2 * np.pi * np.arange(count) / count
    return np.c_[np.cos(angle), np.sin(angle)]
