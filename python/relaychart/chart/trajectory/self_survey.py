"""Without a `Geometry`: the arrays' places and constants, found from the walk as it is laid out so far."""

import numpy as np

from relaychart.chart.trajectory import angles, delays, power
from relaychart.chart.trajectory.arrays import PRIOR_WEIGHT
from relaychart.chart.trajectory.evidence import Evidence
from relaychart.chart.trajectory.solver import GAUSSIAN, Factor, Mix, State, prior

SPACING_SPREAD = 0.03  # Wavelengths by which a baseline may differ from the usual or the given length.
PLACE_SPREAD = np.array([2, 2, 0.3])  # Steps. These only keep an array that is hardly heard from running off.
EXACT = 1e-4  # The spread of a value that merely fixes the unit or the origin.


def located(evidence: Evidence, state: State) -> State:
    """`state` with first values for every unknown of the arrays."""
    heard, fixes, points = evidence.heard, evidence.fixes, state["points"]
    arrays, baselines = [], []
    for array, own in enumerate(heard.baselines):
        if fixes and array == fixes.array:
            place, first = fixes.array_row, [fixes.baseline_row]
        elif own:
            place, *first = angles.resect(points, own[0])
        else:
            level = np.zeros(len(points)) if heard.log_power is None else heard.log_power[:, array]
            place, first = power.nearest_place(points, level), []
        arrays.append(place)
        baselines += first + [angles.resect(points, other, place)[1] for other in own[1:]]
    state = state | {"arrays": np.array(arrays), "baselines": np.reshape(baselines, (-1, 3))}
    scales = {"delay_scale": np.exp(fixes.calibration.log_stride) if fixes else 0.0, "wavenumber": 0.0}
    if heard.compares_delays and not fixes:
        further = delays.range_differences(heard, points, state["arrays"])
        scales["delay_scale"] = _slope(
            *(each - np.median(each, axis=0) for each in (further, delays.delay_differences(heard)))
        )
    if steps := evidence.steps:
        start, end = (
            delays.range_differences(heard, each.value(state), state["arrays"]) for each in steps[:2]
        )
        scales["wavenumber"] = _slope(start - end, steps.turns)
    return with_offsets(evidence, state | {name: np.full((1, 1), value) for name, value in scales.items()})


def with_offsets(evidence: Evidence, state: State) -> State:
    """`state` with the delay offsets and the gains that fit its walk and its arrays."""
    heard, fixes = evidence.heard, evidence.fixes
    state = state | {"exponent": np.full((1, 1), power.FREE_SPACE)}
    if heard.paths:
        offsets = delays.fitted_offsets(heard, state)
        state["delay_offsets"] = (
            offsets - offsets[fixes.array] + fixes.calibration.delay_offset if fixes else offsets
        )
    if heard.log_power is not None:
        state["log_gains"] = power.fitted_gains(heard.log_power, state)
    return state


def priors(evidence: Evidence, state: State) -> list[Factor]:
    """What holds the unknowns that the measurements leave open."""
    spacings = np.array([angles.spacing(each) for own in evidence.heard.baselines for each in own])

    def spacing(baseline: np.ndarray) -> np.ndarray:
        return (np.hypot(baseline[:, 0], baseline[:, 1]) - spacings)[:, None] / SPACING_SPREAD

    held = [
        Factor(
            "spacing", spacing, [Mix.of("baselines", np.arange(len(spacings)))], PRIOR_WEIGHT, tails=GAUSSIAN
        ),
        prior("places", "arrays", state["arrays"], PLACE_SPREAD),
        prior("path loss", "exponent", np.full((1, 1), power.FREE_SPACE), np.ones(1)),
    ]
    if not evidence.fixes:
        return [*held, unit_of_length(state)]
    # Range and angle leave nothing to spare by which to check a calibration, so only the height is refined.
    exact = {"delay_scale": EXACT * state["delay_scale"]}
    if evidence.heard.count == 1:
        exact["delay_offsets"] = exact["delay_scale"]
    first = sum(map(len, evidence.heard.baselines[: evidence.fixes.array]))
    exact["baselines"] = np.where(np.arange(len(spacings))[:, None] == first, EXACT / 10, np.inf)
    return [
        *held,
        unit_of_length(state),
        *(prior("calibration", name, state[name], spread) for name, spread in exact.items()),
    ]


def unit_of_length(state: State) -> Factor:
    return prior("unit of length", "log_stride", state["log_stride"], np.array([EXACT]))


def _slope(x: np.ndarray, y: np.ndarray) -> float:
    """The median of y / x where x is large."""
    large = np.abs(x) > np.median(np.abs(x))
    return float(np.median(y[large] / x[large])) if large.any() else 0.0
