"""Which subcarriers hold a channel, and in what order a row has them.

Both rest on one fact: a channel of limited delay spread is smooth in frequency, while noise and junk are not.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import binary_opening, uniform_filter1d

CONTRAST = 16.0  # A subcarrier 12 dB above the signal holds junk, and one 12 dB below it may be empty.
DEAD_SHARE = 0.25  # A subcarrier is dead if it holds junk, or nothing, in this share of the rows.
WINDOW = 8  # Subcarriers over which smoothness is averaged.
FINE = 32  # Steps a tap at which the strongest path is found, so that it leaks into no other tap.
MIN_GUARD = 4  # Fewer weak subcarriers in a row may be a fade of the channel itself.
# The mean of 2ab / (a² + b²) for a = |n₁|² and b = |n₂ n₃|: without phases, noise looks this smooth.
NOISE_SMOOTHNESS_OF_AMPLITUDES = 0.614


def dead_subcarriers(csi: np.ndarray) -> np.ndarray:
    """[subcarriers] True where `csi` [n, antennas, subcarriers] often holds junk, zero, NaN or only noise."""
    csi = _scaled_rows(csi)
    if not len(csi):
        return np.zeros(csi.shape[2], bool)
    power, smooth = _power(csi).mean(axis=1), smoothness(csi)
    # The signal's level is the median power of the smooth subcarriers, however few those are.
    weight = uniform_filter1d(smooth, WINDOW, axis=1).clip(min=1e-3) ** 2 * (power > 0)
    signal = _weighted_median(power, weight)[:, None]
    junk = ((power == 0) | (power > CONTRAST * signal)).mean(axis=0) > DEAD_SHARE
    weak = (power < signal / CONTRAST).mean(axis=0) > 1 - DEAD_SHARE
    return junk | binary_opening(weak & (smooth.mean(axis=0) < 0.5), np.ones(MIN_GUARD))


def live_subcarriers(csi: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """[subcarriers] those of the `mask` that don't prove dead in `csi`, or all of it if all do."""
    live = np.ones(csi.shape[2], bool) if mask is None else np.array(mask, bool)
    dead = dead_subcarriers(csi[:, :, live])
    live[live] = ~dead | dead.all()
    return live


def smoothness(csi: np.ndarray) -> np.ndarray:
    """[n, subcarriers] near 1 for a channel, and 0 on average for noise.

    One path has H[k]² = H[k-1] H[k+1] whatever its delay, and a few paths of like delay nearly so. This is
    the correlation of the two sides. The outermost subcarriers take their neighbour's.
    """
    if csi.shape[2] < 3:
        return np.zeros((len(csi), csi.shape[2]))
    centre, sides = csi[:, :, 1:-1] ** 2, csi[:, :, :-2] * csi[:, :, 2:]
    agreement = 2 * (centre * sides.conj()).real / (_power(centre) + _power(sides) + 1e-300)
    chance = 0 if csi.imag.any() else NOISE_SMOOTHNESS_OF_AMPLITUDES
    return np.pad((agreement.mean(axis=1) - chance) / (1 - chance), ((0, 0), (1, 1)), "edge")


def in_fft_order(csi: np.ndarray) -> bool:
    """Whether `csi` [n, antennas, subcarriers], zero where dead, starts at the carrier.

    The band's two edges are then in the middle, so the channel breaks there, and runs on smoothly from the
    last subcarrier to the first.
    """
    csi = _scaled_rows(csi)
    width, live = csi.shape[2], np.flatnonzero(csi.any(axis=(0, 1)))
    first_half, second_half = live[live < (width + 1) // 2], live[live >= (width + 1) // 2]
    if min(len(first_half), len(second_half)) < MIN_GUARD:
        return False
    slope = phase_slope(csi)

    def error_across(before: int, after: int) -> float:
        """1 less the coherence of one subcarrier with its prediction from the other and the row's slope."""
        predicted = csi[:, :, before] * np.exp(1j * slope * ((after - before) % width))[:, None]
        found = csi[:, :, after]
        return 1 - abs(np.vdot(predicted, found)) / (np.linalg.norm(predicted) * np.linalg.norm(found))

    return error_across(second_half[-1], first_half[0]) < error_across(first_half[-1], second_half[0]) / 2


def phase_slope(csi: np.ndarray) -> np.ndarray:
    """[n] radians a subcarrier: -2 pi times the subcarrier spacing times the row's mean delay."""
    return np.angle((csi[:, :, 1:] * csi[:, :, :-1].conj()).sum(axis=(1, 2)))


def without_slope(csi: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """`csi` [n, antennas, subcarriers] with each row's phase `slope` [n] taken out."""
    return csi * np.exp(-1j * slope[:, None, None] * np.arange(csi.shape[2])).astype(np.complex64)


def delay_profile(csi: np.ndarray) -> np.ndarray:
    """[n, 2 * subcarriers] power by delay, in half taps, which is fine enough to interpolate."""
    parts = (fft.ifft(part, 2 * csi.shape[2]) for part in np.array_split(csi, 1 + csi.size // 2**17))
    return np.concatenate([_power(taps).sum(axis=1) for taps in parts])


def echo_lag(csi: np.ndarray) -> float:
    """From -1 to 1: (late - early) / (late + early) of the power on either side of each row's strongest path.

    Echoes come after the direct path, so this is positive for CSI. It is negative if the CSI is conjugated or
    its subcarriers descend, either of which turns delay round.
    """
    side = csi.shape[2] // 4
    if not (side and len(csi)):
        return 0.0
    profile = fft.irfft(fft.rfft(delay_profile(csi[:: 1 + len(csi) // 256, :64])), FINE * csi.shape[2])
    taps = profile.argmax(axis=1)[:, None] + FINE * np.arange(-side, side + 1)
    around = np.take_along_axis(profile, taps % profile.shape[1], axis=1)
    late, early = around[:, side + 1 :].sum(axis=1), around[:, :side].sum(axis=1)
    return float(np.mean((late - early) / (late + early + 1e-20)))


class Order(NamedTuple):
    """How rows differ from [antenna, subcarrier] with the band's lowest or highest subcarrier first."""

    swapped: bool = False  # The subcarriers are the first axis of a row.
    fft: bool = False  # They start at the carrier.

    @classmethod
    def of(cls, csi: np.ndarray, swapped: bool = False) -> "Order":
        return cls(swapped, bool(in_fft_order(cls(swapped).sort(csi))))

    def sort(self, csi: np.ndarray) -> np.ndarray:
        csi = csi.swapaxes(1, 2) if self.swapped else csi
        return fft.fftshift(csi, axes=2) if self.fft else csi

    def unsort(self, csi: np.ndarray) -> np.ndarray:
        csi = fft.ifftshift(csi, axes=2) if self.fft else csi
        return csi.swapaxes(1, 2) if self.swapped else csi


def _power(values: np.ndarray) -> np.ndarray:
    return values.real**2 + values.imag**2


def _scaled_rows(csi: np.ndarray) -> np.ndarray:
    """The rows that hold anything, with a mean modulus of 1, and zero in place of NaN and infinity."""
    csi = np.where(np.isfinite(csi), csi, 0).astype(complex)
    size = np.abs(csi).mean(axis=(1, 2))
    return csi[size > 0] / size[size > 0, None, None]


def _weighted_median(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """[n] of each row of `values` [n, m]."""
    order = values.argsort(axis=1)
    so_far = np.take_along_axis(weight, order, 1).cumsum(axis=1)
    middle = (so_far < so_far[:, -1:] / 2).sum(axis=1, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, middle, 1), 1)[:, 0]


def is_impulse_response(csi: np.ndarray) -> bool:
    """Whether the last axis of `csi` holds taps and not subcarriers.

    A channel is sparse in delay and spread over frequency. Junk subcarriers are sparse too, so what remains
    without them must not look like a spectrum either.
    """
    csi = _scaled_rows(csi[:: 1 + len(csi) // 128, :8])
    if csi.shape[2] < 2 * MIN_GUARD or not csi.imag.any() or _filled(csi) > 0.8 * _filled(fft.fft(csi)):
        return False
    live = csi * ~dead_subcarriers(csi)
    return not live.any() or _filled(fft.ifft(live)) > _filled(live) / 2


def _filled(csi: np.ndarray) -> float:
    """Over how many places of the last axis a row's power is usually spread."""
    power = _power(csi).sum(axis=1)
    return float(np.median(power.sum(axis=1) ** 2 / (np.square(power).sum(axis=1) + 1e-300)))
