"""Time stamps in seconds, from a clock that counts in another unit."""

import numpy as np

UNITS = (1.0, 1e-3, 1e-6, 1e-9)
STEPS = (1e-5, 60.0)  # seconds from one row of CSI to the next, at the least and at the most
DATES = (1e9, 4.1e9)  # seconds since 1970 in the years 2001 and 2099


def in_seconds(t: np.ndarray) -> np.ndarray:
    """`t` [n] as float64, converted from ms, µs or ns if it can't be seconds and only one of those fits."""
    t = t.astype(float)
    ticks = np.unique(t[np.isfinite(t)])
    if len(ticks) < 2:
        return t
    step = np.median(np.diff(ticks))
    possible = [unit for unit in UNITS if STEPS[0] <= step * unit <= STEPS[1] and ticks[-1] * unit < DATES[1]]
    likely = [unit for unit in possible if ticks[0] * unit > DATES[0]] or possible
    return t * likely[0] if len(likely) == 1 else t
