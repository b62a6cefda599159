"""Phase differences across an array, from which its angles of arrival follow.

A baseline is a set of antenna pairs with the same spacing and direction. `Geometry` names them. Without it
they show in the data: the phases of such pairs move together, whatever the antennas' order and fixed phases.
"""

from typing import NamedTuple

import numpy as np

from relaychart.chart.trajectory.direct_path import DirectPath
from relaychart.dsp.phasors import turns_of

SEARCHED_NODES = 256
ALIKE = 0.05  # Wavelengths within which two pairs have the same baseline.
LONGEST = 2.0  # Wavelengths. Beyond this the phase wraps too often to give an angle.
MAX_BASELINES = 4
SAME_SPACING = 0.9  # The correlation above which two pairs' phases move together.
HORIZONTAL = 0.3  # A walk turns a vertical baseline's phase by less than this share of the most.
CLEANEST = 0.1  # The `doubt` of a perfect plane wave, as no antenna is quite as it is modelled.


class Baseline(NamedTuple):
    phase: np.ndarray  # [n] turns from the first antenna of a pair to the second
    doubt: np.ndarray  # [n] proportional to that phase's noise
    vector: np.ndarray | None  # [3] from the first to the second, in wavelengths, if that is known


def found_baselines(path: DirectPath) -> list[Baseline]:
    """The horizontal baseline of an array whose layout is unknown."""
    if path.signature.shape[1] < 2:
        return []
    first, second = neighbouring_antennas(path.signature[:: 1 + len(path.delay) // SEARCHED_NODES])
    return [_measured(path, first, second, None)]


def known_baselines(path: DirectPath, places: np.ndarray) -> list[Baseline]:
    """The shortest baseline in each horizontal direction. `places` is [antennas, 3] in wavelengths."""
    first, second = np.nonzero(~np.eye(path.signature.shape[1], dtype=bool))
    vectors = places[second] - places[first]
    length, flat = np.linalg.norm(vectors, axis=1), vectors[:, 0] + 1j * vectors[:, 1]
    left = (np.abs(flat) > 2 * ALIKE) & (length < LONGEST)
    baselines: list[Baseline] = []
    while left.any() and len(baselines) < MAX_BASELINES:
        shortest = np.flatnonzero(left)[length[left].argmin()]
        same = np.linalg.norm(vectors - vectors[shortest], axis=1) < ALIKE
        baselines.append(_measured(path, first[same], second[same], vectors[same].mean(axis=0)))
        left &= np.abs((flat * flat[shortest].conj()).imag) > 2 * ALIKE * abs(flat[shortest])
    return baselines


def _measured(path: DirectPath, first: np.ndarray, second: np.ndarray, vector: np.ndarray | None) -> Baseline:
    one, other = path.signature[:, first], path.signature[:, second]
    pairs = other * one.conj()
    # The principal vector lines up the pairs' fixed phases. Its own phase is that of the array as wired.
    lined_up = np.linalg.eigh(pairs.conj().T @ pairs)[1][:, -1]
    across = pairs @ np.exp(1j * (np.angle(lined_up) - np.angle(lined_up.sum())))
    # The share of the tap's power that is one plane wave. The rest disturbs its phase as noise would.
    share = path.purity * 2 * np.abs(across) / ((np.abs(one) ** 2 + np.abs(other) ** 2).sum(axis=1) + 1e-30)
    return Baseline(turns_of(across), np.sqrt((1 - share).clip(min=0) / (share + 1e-6)) + CLEANEST, vector)


def neighbouring_antennas(signature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of antennas that lie side by side, from signatures [n, antennas].

    Of the spacings across which the walk turns the phase much (which rules out the vertical ones), the
    shortest is the one that most pairs share.
    """
    n, antennas = signature.shape
    pairs = signature[:, None, :] * signature[:, :, None].conj()
    pairs /= np.linalg.norm(pairs, axis=0) + 1e-20
    # Each spacing occurs between the strongest antenna and some other one.
    spacings = pairs[:, np.abs(signature).mean(axis=0).argmax()]
    together = np.abs(spacings.conj().T @ pairs.reshape(n, -1)).reshape(antennas, antennas, antennas)
    best = together[_side_by_side(spacings, (together.max(axis=2) ** 4).sum(axis=1))]
    first = np.flatnonzero(best.max(axis=1) >= SAME_SPACING * np.median(best.max(axis=1)))
    second = best[first].argmax(axis=1)
    # One handedness for every fit, so that charts of the same array aren't each other's mirror images.
    return (first, second) if np.median(second - first) > 0 else (second, first)


def _side_by_side(spacings: np.ndarray, shared: np.ndarray) -> int:
    """Which of `spacings` [n, antennas] is the shortest horizontal one. So many pairs have `shared` each."""
    size = np.abs(spacings).sum(axis=0)
    turning = 1 - np.abs(spacings.sum(axis=0)) / (size + 1e-20)
    shared = np.where(turning < 1e-6, 0, shared)  # An antenna and itself.
    horizontal, shortest = turning >= HORIZONTAL * turning.max(), shared.argmax()
    if not horizontal[shortest]:  # Its multiples turn more, but are just as vertical.
        multiples = np.exp(1j * np.angle(spacings[:, shortest, None]) * np.arange(-16, 17))
        horizontal &= np.abs(spacings.conj().T @ multiples).max(axis=1) < SAME_SPACING**2 * size
    # A square array has as many pairs above each other as side by side, so the turning breaks that tie.
    merit = horizontal * shared * np.where(turning > 1.5 * turning[shortest], 1 / SAME_SPACING, 1)
    return int(merit.argmax() if horizontal.any() else shortest)
