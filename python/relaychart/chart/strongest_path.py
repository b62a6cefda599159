"""Delay and bearing of each keyframe's strongest path, with no knowledge of the array.

The phase between two antennas is their spacing times the direction cosine, plus a constant. Pairs with the
same spacing therefore move together, which reveals them whatever the antennas' order and fixed phases.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from relaychart.chart.subcarriers import without_slope

OVERSAMPLING = 4
MAX_ANTENNAS = 64  # Searching for pairs is cubic in the antennas, and more add little.
SEARCHED_KEYFRAMES = 256


class StrongestPath(NamedTuple):
    """Both are phases in turns, so known only modulo 1 and up to a constant."""

    delay: np.ndarray  # [n] from one subcarrier to the next
    bearing: np.ndarray  # [n] from one antenna to the next


def strongest_path(csi: np.ndarray) -> StrongestPath:
    """For keyframes `csi` [n, antennas, subcarriers]."""
    csi = csi[:, :MAX_ANTENNAS]
    delay = peak_delay(csi)
    signature = without_slope(csi, -2 * np.pi * delay).sum(axis=2)
    signature /= np.linalg.norm(signature, axis=1, keepdims=True) + 1e-20
    first, second = neighbouring_antennas(signature[:: 1 + len(csi) // SEARCHED_KEYFRAMES])
    across = signature[:, second] * signature[:, first].conj()
    # The principal vector lines up the pairs' fixed phases; its own phase is that of the array as wired.
    weights = np.linalg.eigh(across.conj().T @ across)[1][:, -1]
    weights = weights * np.exp(-1j * np.angle(weights.sum()))
    return StrongestPath(delay % 1, np.angle(across @ weights) / (2 * np.pi))


def peak_delay(csi: np.ndarray) -> np.ndarray:
    """[n] the peak of the power delay profile, in turns a subcarrier, refined by a parabola."""
    taps = fft.ifft(csi, 2 * csi.shape[2])
    lags = fft.fftshift(fft.fft((taps.real**2 + taps.imag**2).sum(axis=1)), axes=1)
    profile = np.abs(fft.ifft(lags, 2 * OVERSAMPLING * csi.shape[2]))
    peak = profile.argmax(axis=1)
    early, top, late = np.take_along_axis(profile, (peak[:, None] + [-1, 0, 1]) % profile.shape[1], axis=1).T
    return (peak + (late - early) / (2 * (2 * top - early - late) + 1e-20)) / profile.shape[1]


def echo_lag(csi: np.ndarray) -> float:
    """From -1 to 1: (late - early) / (late + early) of the power on either side of each row's strongest path.

    Echoes come after the direct path, so this is positive for CSI. It is negative if the CSI is conjugated or
    its subcarriers descend, either of which turns delay round.
    """
    side = csi.shape[2] // 4
    if not (side and len(csi)):
        return 0.0
    csi = csi[:: 1 + len(csi) // SEARCHED_KEYFRAMES, :MAX_ANTENNAS]
    profile = (np.abs(fft.ifft(without_slope(csi, -2 * np.pi * peak_delay(csi)))) ** 2).sum(axis=1)
    late, early = profile[:, 1 : side + 1].sum(axis=1), profile[:, -side:].sum(axis=1)
    return float(np.mean((late - early) / (late + early + 1e-20)))


def neighbouring_antennas(signature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of antennas that lie side by side, from signatures [n, antennas].

    Of the spacings across which the walk turns the phase much (which rules out the vertical ones), the
    shortest is the one that most pairs share.
    """
    n, antennas = signature.shape
    pairs = signature[:, None, :] * signature[:, :, None].conj()
    pairs /= np.linalg.norm(pairs, axis=0) + 1e-20
    spacings = pairs[:, np.abs(signature).mean(axis=0).argmax()]
    together = np.abs(spacings.conj().T @ pairs.reshape(n, -1)).reshape(antennas, antennas, antennas)
    turning = 1 - np.abs(spacings.sum(axis=0)) / (np.abs(spacings).sum(axis=0) + 1e-20)
    shared = (together.max(axis=2) ** 4).sum(axis=1)
    shared[turning < 1e-6] = 0  # An antenna and itself.
    eligible, shortest = turning >= 0.3 * turning.max(), shared.argmax()
    if not eligible[shortest]:  # Its multiples turn more, but are just as vertical.
        multiples = np.exp(1j * np.angle(spacings[:, shortest, None]) * np.arange(-16, 17))
        eligible &= np.abs(spacings.conj().T @ multiples).max(axis=1) < 0.8 * np.abs(spacings).sum(axis=0)
    # A square array has as many pairs above each other as side by side.
    merit = eligible * shared * np.where(turning > 1.5 * turning[shortest], 1.1, 1)
    best = together[merit.argmax() if eligible.any() else shortest]
    first = np.flatnonzero(best.max(axis=1) >= 0.9 * np.median(best.max(axis=1)))
    second = best[first].argmax(axis=1)
    # One handedness for every fit, so that charts of the same array aren't each other's mirror images.
    return (first, second) if np.median(second - first) > 0 else (second, first)
