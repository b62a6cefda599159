"""The array's half of a round trip: from an answer to the CSI that a shared clock would have given.

The walker times its answer from the beacon's strongest path, of delay τ. That path of the answer then comes
2 τ after its slot begins, and every path is τ later than it should be. So the array finds that path, halves
its delay, and takes the half out of the CSI. The array's own latency is how late it hears its own beacon.

Where two paths are about as strong, fading may show the walker one and the array the other. The array
therefore tries each strong path, and prefers the one that leaves the channel as the last answers left it.
"""

from collections import defaultdict, deque
from dataclasses import replace

import numpy as np
from scipy import fft

from relaychart.dsp.remote_clock import MEMORY
from relaychart.sounding.burst import Sounding
from relaychart.sounding.estimation import Estimate
from relaychart.sounding.schedule import SLOTS, Schedule

_OVERSAMPLING = 16  # of the power delay profile
_STRONG = 0.1  # of the highest peak's power, which is twice that of its sidelobes
_HALF_AMPLITUDE = 0.6034  # of a main lobe before its peak: sinc(0.6034) = 1/2
_LAST_ANSWERS = 4


def strongest_path(sounding: Sounding, csi: np.ndarray) -> float:
    """Its delay in samples, from one antenna's `csi` [subcarriers]."""
    profile = _delay_profile(sounding, csi)
    return _delay_of(sounding, profile, int(np.argmax(profile)))


class Ranger:
    """It goes by the first antenna, so the beacon's must be beside that one."""

    def __init__(self, sounding: Sounding, sample_rate: float, rate: float) -> None:
        self._sounding = sounding
        self._schedule = Schedule.of("round-trip", replace(sounding, identity=0), sample_rate, rate)
        self._loops: deque[float] = deque(maxlen=MEMORY)
        self._profiles: dict[int, deque[np.ndarray]] = defaultdict(lambda: deque(maxlen=_LAST_ANSWERS))

    def hear_beacon(self, beacon: Estimate, fraction: float) -> None:
        """Its first sample was received at `beacon.start + fraction`."""
        if (late := self._lateness(beacon)) is not None:
            self._loops.append(late + fraction + strongest_path(self._sounding, beacon.csi[0]))

    def one_way(self, answer: Estimate, fraction: float) -> np.ndarray | None:
        """The CSI with each path at its one-way delay; None for a sounding outside its slot."""
        if (late := self._lateness(answer)) is None:
            return None
        flight = late + fraction - float(np.median(self._loops or 0.0))
        profile = _delay_profile(self._sounding, answer.csi[0])
        is_peak = (profile > np.roll(profile, 1)) & (profile >= np.roll(profile, -1))
        peaks = np.flatnonzero(is_peak & (profile >= _STRONG * profile.max()))
        if not len(peaks):  # The first antenna is dead.
            return None
        # A path at d in the CSI came flight + d after its slot began, so it belongs at half of that.
        shifts = [(flight - _delay_of(self._sounding, profile, peak)) / 2 for peak in peaks.tolist()]
        shifted = np.array([np.roll(profile, round(_OVERSAMPLING * shift)) for shift in shifts])
        earlier = self._profiles[answer.identity]
        similarity = (shifted * np.sum(earlier, axis=0)).sum(axis=1) if earlier else 1.0
        best = int(np.argmax(similarity * np.sqrt(profile[peaks])))
        earlier.append(shifted[best] / np.linalg.norm(profile))
        return self._sounding.delayed(answer.csi, shifts[best])

    def _lateness(self, heard: Estimate) -> int | None:
        late = self._schedule._replace(slot=heard.identity).lateness(heard.start)
        return late if abs(late) < self._schedule.period / SLOTS / 2 else None


def _delay_profile(sounding: Sounding, csi: np.ndarray) -> np.ndarray:
    return np.abs(fft.ifft(csi.astype(np.complex128), _OVERSAMPLING * sounding.fft_size)) ** 2


def _delay_of(sounding: Sounding, profile: np.ndarray, peak: int) -> float:
    """In samples, within half a symbol of zero.

    Echoes come after a path, so they move its leading edge less than its peak. The edge is where the
    amplitude has risen to a half, if that is within the main lobe.
    """
    lobe = _OVERSAMPLING / sounding.band_share  # from a lone path's peak to its first null
    rising = np.sqrt(profile.take(peak - np.arange(round(lobe) + 1), mode="wrap") / profile[peak])
    below = int(np.argmax(rising < 0.5))
    before_peak = np.interp(0.5, rising[[below, below - 1]], [below, below - 1]) if below else lobe
    place = peak - float(before_peak) + _HALF_AMPLITUDE * lobe
    return ((place + len(profile) / 2) % len(profile) - len(profile) / 2) / _OVERSAMPLING
