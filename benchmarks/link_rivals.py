"""Classical receivers that are each built for one impairment, as the network's rivals on the link."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from relaychart.link.station import Station, Window
from relaychart.relay.demappers import Burst, Demapper

WINDOW = 32  # symbols


class LocalNoise(Demapper):
    """Gaussian noise whose power is the mean squared distance to the nearest point, in a sliding window.

    It is never taken to be less than its median, which is that of the quiet symbols.
    """

    def log_likelihoods(self, burst: Burst) -> np.ndarray:
        gaussian = burst.gaussian_log_likelihoods
        local = uniform_filter1d(-gaussian.max(axis=0), WINDOW)
        return gaussian / np.maximum(local, np.median(local))


def correct_iq(station: Station) -> None:
    """Blind IQ correction. The signal is circular, so E[x²] measures μ in x = y + μ conj(y)."""
    uncorrected = station.window

    def corrected(start: int, length: int) -> Window | None:
        if not (window := uncorrected(start, length)):
            return None
        x = window.samples
        power, square = np.mean(np.abs(x) ** 2), np.mean(x * x)
        image = np.complex64(square / (power + np.sqrt(power**2 - abs(square) ** 2)))
        return replace(window, samples=x - image * x.conj())

    station.window = corrected  # type: ignore[method-assign]
