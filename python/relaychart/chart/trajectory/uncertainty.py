"""How far the fitted walk may be from the true one.

Near its minimum the fit is linear, so errors ε in the measurements move the unknowns by

    δ = (JᵀJ)⁻¹ Jᵀ ε.

Errors are drawn, and the spread of δ is the answer. They are not independent: an echo that bends an angle
does so at every visit. So each kind of measurement, at each array, gets one smooth random wave over the
floor.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from relaychart.chart.metrics import affine_fit
from relaychart.chart.trajectory.radio_map import SMOOTH
from relaychart.chart.trajectory.solver import Factor, State, block_starts, factorised

DRAWS = 32
LASTING = 0.7  # The share of an array's squared error that belongs to the place. The rest is fading.


class Uncertainty(NamedTuple):
    """Each is [nodes], an rms distance."""

    place: np.ndarray  # In the frame that a geometry or a survey fixes.
    shape: np.ndarray  # What an affine fit would leave of that.
    guessed: np.ndarray  # The part of `shape` that rests only on a guess of how sharply the walker turns.

    def scaled(self, factor: float) -> "Uncertainty":
        return Uncertainty(*(factor * each for each in self))


def uncertainty(factors: Sequence[Factor], state: State, rng: np.random.Generator) -> Uncertainty:
    points, (starts, size) = state["points"], block_starts(state)
    in_steps = points / np.exp(state["log_stride"].item())
    jacobians, pushes = [sparse.csr_matrix((1, size))], np.zeros((2, size, DRAWS))
    for factor in (each for each in factors if each.counts):
        jacobian, residuals = factor.linearised(state, starts, size)
        jacobians.append(jacobian)
        push = jacobian.T @ _errors(factor, len(residuals), in_steps, rng)
        pushes[0] += push
        pushes[1] += push * (factor.name == "turns")
    jacobian = sparse.vstack(jacobians, "csr")
    curvature = jacobian.T @ jacobian
    # What nothing measures, such as the frame of an unsurveyed chart, gets no push either.
    solver = factorised(curvature + sparse.diags(1e-8 * curvature.diagonal() + 1e-9))
    moved, by_turns = (solver.solve(push)[: points.size].reshape(len(points), -1) for push in pushes)
    bent = (each - affine_fit(points, each) for each in (moved, by_turns))
    return Uncertainty(*(np.sqrt(np.square(each).sum(axis=1) / DRAWS) for each in (moved, *bent)))


def _errors(factor: Factor, residuals: int, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[residuals, DRAWS] as the factor's weighted residuals would have them."""
    first, count = factor.arguments[0], len(factor.arguments[0].rows)
    place = points[first.rows[:, 0]] if first.block == "points" else np.zeros((count, points.shape[1]))
    # Measurements share a wave if they involve the same arrays. Crossings and surveyed points are exact, each
    # to within an error of its own.
    others = [each.rows for each in factor.arguments if each.block != "points"]
    wave = np.arange(count)
    if others and factor.name != "crossings":
        wave = np.unique(np.hstack(others), axis=0, return_inverse=True)[1].ravel()
    shape = wave.max() + 1, residuals // count, DRAWS
    wavenumber, phase = rng.normal(0, 1 / SMOOTH, (*shape, place.shape[1])), rng.uniform(0, 2 * np.pi, shape)
    angle = np.einsum("md,mrkd->mrk", place, wavenumber[wave]) + phase[wave]
    errors = np.sqrt(2) * np.cos(angle.astype(np.float32))
    if any(each.block == "arrays" for each in factor.arguments[1:]):
        errors = np.sqrt(LASTING) * errors + np.sqrt(1 - LASTING) * rng.standard_normal(
            errors.shape, np.float32
        )
    return (np.sqrt(np.broadcast_to(factor.weight, count))[:, None, None] * errors).reshape(residuals, DRAWS)
