"""Cards that turn single antennas from packet to packet, as an Intel 5300 does by quarter turns at 2.4 GHz.

    H[antenna, k] = exp(j θ[antenna]) channel[antenna, k],    with a new θ in each row

The phases between antennas are then noise, and would drown all else. Turning each antenna into phase with
the one before it gives a row that doesn't depend on θ. That loses the angle of arrival, but keeps each tap's
power, and its angle relative to the others'.
"""

import numpy as np
from scipy import fft

from relaychart.chart.csi.subcarriers import WINDOW, phase_slope, without_slope
from relaychart.dsp.phasors import phasor


def in_phase(csi: np.ndarray) -> np.ndarray:
    """One array's `csi` [n, antennas, subcarriers], each antenna in phase with the last one heard."""
    csi = csi.copy()
    reference = csi[:, 0]
    for antenna in np.moveaxis(csi, 1, 0)[1:]:
        antenna *= phasor(np.angle(np.einsum("ns,ns->n", reference, antenna.conj())))[:, None]
        reference = np.where(antenna.any(axis=1, keepdims=True), antenna, reference)
    return csi


def are_random(arrays: list[np.ndarray]) -> bool:
    """Whether the phases within these arrays [n, antennas, subcarriers], in time order, are new in each row.

    They are if most of what one row tells of the next shows only once the antennas are in phase.
    """
    arrays = [csi[:, :WINDOW] for csi in arrays if csi.shape[1] > 1 and csi.shape[2] >= WINDOW]
    if not arrays:
        return False
    as_given, aligned = (_persistence([change(csi) for csi in arrays]) for change in (np.asarray, in_phase))
    chance = 1 / np.sqrt(len(arrays[0]))
    return bool(aligned - 2 * max(as_given, 0) > chance)


def _persistence(arrays: list[np.ndarray]) -> float:
    """By what share the products of neighbouring antennas' taps change less over one row than over many."""
    taps = [fft.ifft(without_slope(csi, phase_slope(csi))) for csi in arrays]
    taps = [each / np.sqrt(np.abs(each) + 1e-12) for each in taps]
    products = np.hstack([(each[:, 1:] * each[:, :-1].conj()).reshape(len(each), -1) for each in taps])
    near, far = (
        np.mean(np.abs(products - np.roll(products, lag, axis=0)) ** 2) for lag in (1, len(products) // 2)
    )
    return float(1 - near / (far + 1e-30))
