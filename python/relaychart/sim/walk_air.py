"""One burst's way from a transmitter on a walk to the samples of a receiving array."""

import math

import numpy as np
from scipy import fft

from relaychart.dsp import phasors
from relaychart.errors import UserError
from relaychart.sim.air_path import carrier
from relaychart.sim.walk import Walk, check_array, frequency_response

MARGIN = 256  # samples of noise that are kept before and after each burst
_LEVEL = 0.1  # rms at the receiver: the transmitter's power is controlled
_DC_OFFSET = 0.01
_TONE_CYCLES = 0.13  # a sample, from the carrier
_SILENCE = 0.05  # of the peak; what is below it is no part of a burst
_LINEWIDTH = 1.0  # Hz of phase noise


class WalkAir:
    """The walk's rays, and a transmitter's carrier offset and phase.

    `snr_db` is a sample's, over the whole sampled band. The antennas share one oscillator. Without a
    `shared_clock`, each burst also arrives a random fraction of a sample off its time. `tone` is the
    amplitude of a steady interferer in the band, over the rms of a burst. A `gain` raises bursts alone.
    """

    def __init__(
        self,
        walk: Walk,
        rows: int,
        columns: int,
        sample_rate: float,
        snr_db: float,
        offset_hz: float,
        rng: np.random.Generator,
        shared_clock: bool = True,
        tone: float = 0.0,
        gain: float = 1.0,
    ) -> None:
        check_array(rows, columns, 1, sample_rate)
        if not (abs(snr_db) <= 200 and math.isfinite(offset_hz)):
            raise UserError(f"cannot simulate an SNR of {snr_db:g} dB with an offset of {offset_hz:g} Hz")
        if not 0 <= tone <= 100:
            raise UserError(f"tone must be from 0 to 100, not {tone:g}")
        self._walk, self._array, self._rng = walk, (rows, columns), rng
        self._sample_rate, self._offset = sample_rate, offset_hz
        self._sigma = np.float32(_LEVEL * 10 ** (-snr_db / 20) / math.sqrt(2))
        self._timing_error = 0.0 if shared_clock else 0.5
        self._tone, self._level = _LEVEL * tone, _LEVEL * gain
        self._spread = math.ceil(float(walk.delay.max()) * sample_rate)
        self._dc = (_DC_OFFSET * np.exp(2j * np.pi * rng.random((rows * columns, 1)))).astype(np.complex64)

    def propagate(
        self, burst: np.ndarray, step: int, late: float = 0.0, offset_hz: float = 0.0
    ) -> np.ndarray:
        """What the array hears, [antennas, n], of `burst` sent at the walk's `step`, MARGIN samples in.

        This burst alone is a further `late` samples off its time, and `offset_hz` off its carrier.
        """
        size = fft.next_fast_len(len(burst) + 2 * MARGIN + self._spread)
        offset = (self._offset + offset_hz) / self._sample_rate
        sent = burst * carrier(len(burst), offset, _LINEWIDTH / self._sample_rate, self._rng)
        lead = (MARGIN + late + self._timing_error * self._rng.uniform(-1, 1)) / self._sample_rate
        place = self._walk.there_and_back(np.array([step]))
        (response,) = frequency_response(place, *self._array, fft.fftfreq(size, 1 / self._sample_rate), lead)
        heard = fft.ifft(response * fft.fft(sent, size)).astype(np.complex64, copy=False)
        if norm := float(np.linalg.norm(heard)):
            length = np.count_nonzero(np.abs(burst) > _SILENCE * np.abs(burst).max())
            heard *= np.float32(self._level * math.sqrt(len(heard) * length) / norm)
        if self._tone:
            heard += (
                self._tone
                * phasors.from_turns(self._rng.random((len(heard), 1)))
                * phasors.tone(_TONE_CYCLES, size)
            )
        noise = self._rng.standard_normal((len(heard), 2 * size), np.float32).view(np.complex64)
        return heard + self._sigma * noise + self._dc
