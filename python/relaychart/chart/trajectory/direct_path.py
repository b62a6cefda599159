"""What one array hears of the direct path, node by node.

    H[antenna, k] = gain * signature[antenna] * exp(-2πj delay k) + echoes

Echoes come later, so the direct path is the first strong peak of the power delay profile. Averaging over a
node's rows fades the echoes out of its signature. Phases are in turns throughout this package.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from relaychart.chart.csi.subcarriers import delay_profile
from relaychart.chart.trajectory.track import Track
from relaychart.dsp.phasors import from_turns

MAX_ANTENNAS = 64  # More add little.
PROFILE_ANTENNAS = 8
OVERSAMPLING = 4
STRONG = 0.5  # Of the highest peak's power. That is well above the sidelobes, at 0.05.
EARLIEST = 7  # Taps by which the direct path may lead the highest peak.


class DirectPath(NamedTuple):
    delay: np.ndarray  # [n] turns a subcarrier, so known only modulo 1
    signature: np.ndarray  # [n, antennas] of unit norm
    purity: np.ndarray  # [n] the share of the tap's power that has that signature
    gain: np.ndarray  # [rows] complex
    log_power: np.ndarray  # [n] as received
    loudest_delay: np.ndarray  # [n] of the highest peak, which may be an echo
    loudest_power: np.ndarray  # [n]

    def later(self, turns: np.ndarray | float) -> "DirectPath":
        return self._replace(delay=(self.delay + turns) % 1, loudest_delay=self.loudest_delay + turns)


def direct_path(csi: np.ndarray, level: np.ndarray, track: Track) -> DirectPath:
    """Of one array's `csi` [rows, antennas, subcarriers] in one timing. `level` is each row's log power."""
    csi = csi[:, :MAX_ANTENNAS]
    profile = track.sums(delay_profile(csi[:, :: -(-csi.shape[1] // PROFILE_ANTENNAS)]))
    profile = fft.irfft(fft.rfft(profile), OVERSAMPLING * csi.shape[2])
    delay = _first_peak(profile)
    tap = (csi @ from_turns(delay[:, None] * np.arange(csi.shape[2]))[track.node_of_row, :, None])[:, :, 0]
    # The principal vector of each node's taps, by power iteration.
    signature = tap[track.middle_rows]
    for _ in range(3):
        gain = np.einsum("ra,ra->r", tap, signature.conj()[track.node_of_row])
        signature = track.sums(tap * gain.conj()[:, None])
        signature /= np.linalg.norm(signature, axis=1, keepdims=True) + np.float32(1e-30)
    gain = np.einsum("ra,ra->r", tap, signature.conj()[track.node_of_row])
    purity = track.sums(np.abs(gain) ** 2) / (track.sums(np.abs(tap) ** 2).sum(axis=1) + 1e-30)
    log_power = np.log(track.means(np.abs(gain) ** 2) + 1e-30) + track.means(level)
    return DirectPath(
        delay,
        signature,
        purity,
        gain,
        log_power,
        profile.argmax(axis=1) / profile.shape[1],
        profile.max(axis=1),
    )


def _first_peak(profile: np.ndarray) -> np.ndarray:
    """[n] in turns, from `profile` [n, delays], refined by a parabola."""
    size = profile.shape[1]
    window = profile.argmax(axis=1)[:, None] + np.arange(-min(EARLIEST * OVERSAMPLING, size // 4) - 1, 2)
    around = np.take_along_axis(profile, window % size, axis=1)
    early, here, late = around[:, :-2], around[:, 1:-1], around[:, 2:]
    first = ((here >= early) & (here >= late) & (here >= STRONG * here[:, -1:])).argmax(axis=1)[:, None]
    early, here, late, peak = (
        np.take_along_axis(each, first, 1)[:, 0] for each in (early, here, late, window[:, 1:])
    )
    return (peak + (late - early) / (2 * (2 * here - early - late) + 1e-30)) / size % 1
