"""The correlation kernel: steps 2 to 4 of the charting paper's Algorithm 1."""

import numpy as np

from relaychart import _kernel
from relaychart.errors import UserError

MAX_LENGTH = 2**20
MAX_ATOMS = 2**20
MAX_VALUES = 2**30


def instruction_sets() -> list[str]:
    """The kernel's instruction sets that this processor runs, fastest first."""
    return _kernel.instruction_sets()


class Dictionary:
    """Atoms `[n, M]`, complex64, copied and packed for search. Threads may share one."""

    def __init__(self, atoms: np.ndarray, instruction_set: str | None = None) -> None:
        _check_matrix("atoms", atoms)
        count, self._length = atoms.shape
        if not (0 < count <= MAX_ATOMS and 0 < self._length <= MAX_LENGTH and atoms.size <= MAX_VALUES):
            raise UserError(
                f"a dictionary holds 1 to {MAX_ATOMS:,} atoms of 1 to {MAX_LENGTH:,} values, "
                f"{MAX_VALUES:,} values in all, not {count:,} of {self._length:,}"
            )
        if not np.isfinite(atoms).all():
            raise UserError(f"atom {np.isfinite(atoms).all(axis=1).argmin()} holds NaN or infinity")
        available = instruction_sets()
        self.instruction_set = instruction_set or available[0]
        if self.instruction_set not in available:
            raise UserError(f"this processor runs {', '.join(available)}, not {instruction_set}")
        self._count = count
        self._packed = _kernel.Dictionary(atoms, self.instruction_set)

    def __len__(self) -> int:
        return self._count

    def top_k(self, queries: np.ndarray, k: int, threads: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The `k` atoms with the largest |aᴴq| for each row of `queries` (`[q, M]`, complex64).

        Returns `index` (int64) and `score` (float32), both `[q, min(k, n)]`, best first, the lower index
        first in a tie. A query that holds NaN or infinity gets the first atoms, with NaN scores.
        """
        _check_matrix("queries", queries)
        if queries.shape[1] != self._length:
            raise UserError(f"queries have {queries.shape[1]} values each, but atoms have {self._length}")
        if k < 1 or threads < 1:
            raise UserError(f"k and threads must be at least 1, not {k} and {threads}")
        return self._packed.top_k(queries, min(k, self._count), threads)


def _check_matrix(name: str, matrix: np.ndarray) -> None:
    if not isinstance(matrix, np.ndarray) or matrix.dtype != np.complex64:
        found = getattr(matrix, "dtype", type(matrix).__name__)
        raise UserError(f"{name} must be a complex64 numpy array, not {found}")
    if matrix.ndim != 2:
        raise UserError(f"{name} must have the shape [count, values], not {matrix.shape}")
