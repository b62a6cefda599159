"""Where a peak lies between samples."""

import numpy as np
from scipy import fft


def peak_between(values: np.ndarray) -> float:
    """Fractional index of the largest value, from a parabola through it and its neighbours."""
    index = int(np.argmax(values[1:-1])) + 1
    before, at, after = (float(value) for value in values[index - 1 : index + 2])
    curvature = before - 2 * at + after
    return index + (float(np.clip((before - after) / (2 * curvature), -1, 1)) if curvature < 0 else 0.0)


def tone_offset(values: np.ndarray, reach: float) -> float:
    """Frequency, in cycles a value, of the strongest tone within `reach` of zero (a periodogram's peak)."""
    size = fft.next_fast_len(8 * len(values))
    bins = int(reach * size) + 1
    spectrum = fft.fft(values, size)[np.arange(-bins, bins + 1)]
    return (peak_between(np.abs(spectrum)) - bins) / size
