"""Robust smoothing along a walk."""

import numpy as np
from scipy.ndimage import percentile_filter


def running_percentile(values: np.ndarray, size: int, percent: float = 50) -> np.ndarray:
    """Of `values` [n] or [n, m], over `size` rows around each, mirrored at the ends."""
    # Always in two dimensions: scipy 1.15's path for one corrupts the heap when n is under half the size.
    columns = values[:, None] if values.ndim == 1 else values
    return percentile_filter(columns, percent, (size, 1), mode="mirror").reshape(values.shape)
