"""A user's CSI, checked, and read a few rows at a time."""

import numpy as np

from relaychart.chart.reduction import MAX_UNREDUCED, Reduction, chosen_reduction
from relaychart.errors import UserError
from relaychart.files.csi import sample_of


def checked_csi(csi: np.ndarray) -> np.ndarray:
    csi = csi if hasattr(csi, "dtype") else np.asarray(csi)
    if len(csi.shape) != 3 or csi.dtype.kind not in "cfi":
        raise UserError(
            f"CSI must be complex [rows, antennas, subcarriers], not {csi.dtype} {list(csi.shape)}"
        )
    return csi


def usual_reduction(csi: np.ndarray, mask: np.ndarray | None) -> tuple[Reduction | None, np.ndarray | None]:
    """The reduction of a wide band, and the `mask` of what is left."""
    is_wide = csi.shape[2] > MAX_UNREDUCED and (
        mask is None or (np.shape(mask) == csi.shape[2:] and np.any(mask))
    )
    reduction = chosen_reduction(sample_of(csi), mask) if is_wide else None
    return reduction, reduction.mask if reduction else mask


def read_rows(
    csi: np.ndarray, reduction: Reduction | None, rows: np.ndarray | slice, turns: np.ndarray | None = None
) -> np.ndarray:
    """Those `rows`, reduced, and without the antennas' `turns`."""
    if turns is not None:
        with np.errstate(invalid="ignore", over="ignore"):
            return read_rows(csi, reduction, rows) * turns.conj()[:, None]
    if reduction is None or csi.shape[2] != reduction.subcarriers_in:
        return np.asarray(csi[rows])
    # Piece by piece, since rows of the full width may be a hundred times the size.
    index = np.arange(*rows.indices(len(csi))) if isinstance(rows, slice) else rows
    return np.concatenate(
        [reduction.apply(csi[part]) for part in np.array_split(index, 1 + len(index) // 128)]
    )
