"""Robust nonlinear least squares over a factor graph.

The unknowns are named blocks of rows, such as `points` [nodes, dims] and `arrays` [groups, 3]. A factor is m
measurements of one kind. Each has a residual r in standard deviations, with a Student-t cost

    weight * (tails + len(r)) * log(1 + |r|² / tails),

which is a square for small residuals, and lets go of a reflection or a false loop closure.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, SuperLU, cg, splu

State = dict[str, np.ndarray]

GAUSSIAN, HEAVY, CAUCHY = 100.0, 4.0, 1.0  # Degrees of freedom: the fewer, the heavier the tails.
NUDGE = 1e-6  # For derivatives by finite differences, so that a factor needs only its equation.
ACCURACY, CG_STEPS = 0.05, 12  # Of each linear solution. More steps would cost more than new factors.
CONVERGED = 1e-3  # The share of the cost that a step must still remove.


class Mix(NamedTuple):
    """For each of m measurements, a weighted sum of rows of one block: a place, a step or a parameter."""

    block: str
    rows: np.ndarray  # [m, k]
    weights: np.ndarray  # [m, k]

    @classmethod
    def of(cls, block: str, rows: np.ndarray) -> "Mix":
        return cls(block, rows[:, None], np.ones((len(rows), 1)))

    def minus(self, other: "Mix") -> "Mix":
        return Mix(self.block, np.c_[self.rows, other.rows], np.c_[self.weights, -other.weights])

    def over(self, divisor: np.ndarray) -> "Mix":
        return self._replace(weights=self.weights / divisor[:, None])

    def value(self, state: State) -> np.ndarray:
        """[m, the block's width]."""
        return np.einsum("mk,mkd->md", self.weights, state[self.block][self.rows])


@dataclass(frozen=True, eq=False)
class Factor:
    name: str
    residual: Callable[..., np.ndarray]  # From the values of the arguments to [m, r].
    arguments: Sequence[Mix]
    weight: float | np.ndarray = 1.0
    tails: float = HEAVY

    @property
    def counts(self) -> bool:
        return bool(len(self.arguments[0].rows) and np.any(self.weight))

    def residuals(self, state: State) -> np.ndarray:
        return self.residual(*(argument.value(state) for argument in self.arguments))

    def cost(self, state: State) -> float:
        r = self.residuals(state)
        return float(np.sum(self.weight * (self.tails + r.shape[1]) * np.log1p(_squares(r) / self.tails)))

    def linearised(
        self, state: State, starts: dict[str, int], size: int
    ) -> tuple[sparse.spmatrix, np.ndarray]:
        """The Jacobian and the residuals, reweighted so that their least squares lower the robust cost."""
        values = [argument.value(state) for argument in self.arguments]
        r = self.residual(*values)
        root = np.sqrt(self.weight * (self.tails + r.shape[1]) / (self.tails + _squares(r)))[:, None]
        columns, slopes = [], []
        for at, (argument, value) in enumerate(zip(self.arguments, values, strict=True)):
            for axis, nudge in enumerate(NUDGE * np.eye(value.shape[1])):
                slope = (self.residual(*values[:at], value + nudge, *values[at + 1 :]) - r) * (root / NUDGE)
                columns.append(starts[argument.block] + argument.rows * value.shape[1] + axis)
                slopes.append(slope[:, :, None] * argument.weights[:, None])
        data = np.concatenate(slopes, axis=2)
        index = np.broadcast_to(np.hstack(columns)[:, None], data.shape)
        ends = np.arange(r.size + 1) * data.shape[2]
        return sparse.csr_matrix((data.ravel(), index.ravel(), ends), (r.size, size)), (r * root).ravel()


def prior(
    name: str, block: str, mean: np.ndarray, spread: np.ndarray, weight: float = 1.0, tails: float = GAUSSIAN
) -> Factor:
    """Each row of a block is near its `mean`. An infinite `spread` leaves that column free."""
    rows = Mix.of(block, np.arange(len(mean)))
    return Factor(name, lambda value: (value - mean) / spread, [rows], weight, tails)


def block_starts(state: State) -> tuple[dict[str, int], int]:
    """Where each block begins in the vector of all unknowns, and that vector's length."""
    *starts, size = np.cumsum([0, *(block.size for block in state.values())]).tolist()
    return dict(zip(state, starts, strict=True)), size


def factorised(matrix: sparse.spmatrix) -> SuperLU:
    """Of a positive definite matrix."""
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})


def minimise(factors: Sequence[Factor], state: State, steps: int) -> State:
    """At most so many `steps` of Levenberg-Marquardt from `state`."""
    factors = [factor for factor in factors if factor.counts]
    if not factors:
        return state
    starts, size = block_starts(state)
    cost, damping = sum(factor.cost(state) for factor in factors), 1e-3
    solver = _LinearSolver()
    for _ in range(steps):
        jacobians, residuals = zip(*(each.linearised(state, starts, size) for each in factors), strict=True)
        jacobian = sparse.vstack(jacobians, "csr")
        curvature, gradient = jacobian.T @ jacobian, jacobian.T @ np.concatenate(residuals)
        # The floor keeps an unknown that nothing measures where it is.
        scale = sparse.diags(curvature.diagonal() + 1e-6 * np.median(curvature.diagonal()) + 1e-12)
        while True:
            moves = np.split(solver.solve(curvature + damping * scale, -gradient), list(starts.values())[1:])
            moved = {
                name: old + move.reshape(old.shape)
                for (name, old), move in zip(state.items(), moves, strict=True)
            }
            if (gain := cost - sum(factor.cost(moved) for factor in factors)) > 0:
                break
            if (damping := 10 * damping) > 1e3:
                return state
        state, cost, damping = moved, cost - gain, max(damping / 10, 1e-8)
        if gain < CONVERGED * cost:
            break
    return state


class _LinearSolver:
    """For similar, positive definite matrices in turn: the factors of one precondition the next."""

    def __init__(self) -> None:
        self._inverse: LinearOperator | None = None

    def solve(self, matrix: sparse.spmatrix, vector: np.ndarray) -> np.ndarray:
        if self._inverse:
            solution, failed = cg(
                matrix, vector, atol=ACCURACY * np.linalg.norm(vector), maxiter=CG_STEPS, M=self._inverse
            )
            if not failed:
                return solution
        factors = factorised(matrix)
        self._inverse = LinearOperator(matrix.shape, factors.solve, dtype=float)
        return factors.solve(vector)


def _squares(r: np.ndarray) -> np.ndarray:
    return np.einsum("mr,mr->m", r, r)
