"""Finds soundings in the sample streams of an array, and turns each into CSI."""

import numpy as np
from scipy import fft, special

from relaychart.dsp.phasors import tone
from relaychart.errors import UserError
from relaychart.sounding.burst import PERIOD, PERIODS, PREAMBLE, PREAMBLE_BINS, TRAILER, Sounding, chirp
from relaychart.sounding.estimation import QUIET, Estimate, estimate

MAX_ANTENNAS = 256
# so one whole window falls inside every preamble, and 6/7 of the samples are skipped
_HOP = PREAMBLE - PERIOD
_LEAD = PREAMBLE + PERIOD  # how long before a window that sees it a burst can have begun
_HELD = QUIET + _LEAD  # samples before the next window
_TIMING_LENGTH = 1024  # of the burst, in the matched filter; over more, a rough offset would lose coherence
_TIMING_ANTENNAS = 4
_SAMPLES_A_SCAN = 1 << 19  # over all antennas: few enough to stay in the cache
_NOISE_PASSES = 1e-4  # the chance that noise alone passes the first test at one lag
_MIN_PEAK = 25.0  # of the matched filter, over what noise gives
_MIN_SNR = 1.0
_LIMITED_BINS = len(PREAMBLE_BINS)  # so that the limit is no lower than the preamble's own lines


class SoundingReceiver:
    """Push samples in chunks of any size; the estimates don't depend on the chunking.

    Their starts count from the last `reset`.

    Three tests, each dearer and rarer than the last: a cyclic correlation with the preamble, a matched
    filter for time and offset, and agreement between the OFDM symbols.
    """

    def __init__(self, antennas: int, subcarriers: int) -> None:
        if not 1 <= antennas <= MAX_ANTENNAS:
            raise UserError(f"the estimator takes 1 to {MAX_ANTENNAS} antennas, not {antennas}")
        self.sounding = Sounding(subcarriers)
        self.rejected = 0  # soundings that were seen, but cut short, too weak or of another format
        self._antennas = antennas
        self._threshold = special.gammainccinv(antennas, _NOISE_PASSES)
        self._preamble = np.zeros(PERIOD, np.complex64)
        self._preamble[PREAMBLE_BINS] = chirp(PREAMBLE_BINS).conj() / np.sqrt(len(PREAMBLE_BINS))
        reference = self.sounding.burst[:-TRAILER][:_TIMING_LENGTH]
        self._search_length = _LEAD + 2 * PERIOD + len(reference)
        # The preamble shows the offset only modulo 1 / PERIOD, so the filter also tries its neighbours.
        self._aliases = np.array([0, -1, 1]) / PERIOD
        references = [reference * tone(alias, len(reference)) for alias in self._aliases]
        size = fft.next_fast_len(self._search_length)
        self._filters = fft.fft(np.array(references) / np.linalg.norm(reference), size).conj()[:, None, :]
        self._reach = len(self.sounding) + 2 * PERIOD  # samples needed after a window's start
        self.reset()

    def reset(self) -> None:
        """Forget all samples, as after a gap in the stream."""
        self._buffer = np.zeros((self._antennas, _HELD), np.complex64)
        self._first = -_HELD  # the number of the buffer's first sample
        self._window = 0  # where the next window starts

    def push(self, streams: np.ndarray | tuple[np.ndarray, ...]) -> list[Estimate]:
        """Take the next samples, [antennas, n]. A burst comes out some hundred samples after its end."""
        estimates, step = [], _SAMPLES_A_SCAN // self._antennas
        for start in range(0, len(streams[0]), step):
            part = tuple(stream[start : start + step] for stream in streams)
            estimates += self._scan(part, self._first + self._buffer.shape[1] + len(part[0]))
        return estimates

    def flush(self) -> list[Estimate]:
        """Return the whole bursts that are still held back, and reset."""
        end = self._first + self._buffer.shape[1]
        estimates = self._scan(np.zeros((self._antennas, self._reach), np.complex64), end)
        self.reset()
        return estimates

    def _scan(self, streams: np.ndarray | tuple[np.ndarray, ...], end: int) -> list[Estimate]:
        held = self._buffer.shape[1]
        buffer = np.empty((self._antennas, held + len(streams[0])), np.complex64)
        buffer[:, :held] = self._buffer
        for row, stream in zip(buffer, streams, strict=True):
            row[held:] = stream
        windows = np.arange(self._window - self._first, buffer.shape[1] - self._reach + 1, _HOP)
        estimates = []
        with np.errstate(all="ignore"):  # NaN and infinity fail every test
            for window in self._candidates(buffer, windows).tolist():
                if window + self._first >= self._window and (found := self._receive(buffer, window, end)):
                    estimates.append(found)
        if len(windows):
            self._window = max(self._window, self._first + int(windows[-1]) + _HOP)
        spent = min(max(self._window - _HELD - self._first, 0), buffer.shape[1])
        self._buffer, self._first = buffer[:, spent:].copy(), self._first + spent
        return estimates

    def _correlate(self, buffer: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """Cyclic correlation of each window with the preamble: [antennas, windows, lags].

        Only each bin's phase counts, so noise gives unit power at any gain, and a tone spoils one bin.
        """
        spectra = fft.fft(np.lib.stride_tricks.sliding_window_view(buffer, PERIOD, axis=1)[:, windows])
        spectra *= self._preamble
        spectra /= np.maximum(np.abs(spectra), np.float32(1e-30))
        return fft.ifft(spectra, norm="forward") / np.float32(np.sqrt(len(PREAMBLE_BINS)))

    def _candidates(self, buffer: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """The windows that show the preamble, at the same lag as the window before or after them."""
        if not len(windows):
            return windows
        peaks = _power(self._correlate(buffer, windows)) > self._threshold
        windows, peaks = windows[peaks.any(axis=1)], peaks[peaks.any(axis=1)]
        if not len(windows):
            return windows
        before, after = (_power(self._correlate(buffer, windows + step)) for step in (-PERIOD, PERIOD))
        return windows[(peaks & (np.maximum(before, after) > self._threshold)).any(axis=1)]

    def _receive(self, buffer: np.ndarray, window: int, end: int) -> Estimate | None:
        periods = self._correlate(buffer, window + PERIOD * np.arange(1 - PERIODS, PERIODS))
        at_peak = periods[:, :, np.argmax(_power(periods[:, PERIODS - 1]))]
        offset = float(np.angle(np.vdot(at_peak[:, :-1], at_peak[:, 1:]))) / (2 * np.pi * PERIOD)
        clearest = np.argsort(-_power(at_peak.T), kind="stable")[:_TIMING_ANTENNAS]
        search = buffer[clearest, window - _LEAD :][:, : self._search_length]
        lag, alias, peak = self._matched_filter(search, offset)
        if not peak > _MIN_PEAK:
            return None
        place, length = window - _LEAD + lag, len(self.sounding)
        start = self._first + place
        # Search on from the first window of the grid whose neighbour could be in the next preamble.
        self._window = -(-(start + length - PERIOD) // _HOP) * _HOP
        if start >= 0 and start + length <= end:
            received = buffer[:, place - min(QUIET, start) : place + length]
            if (found := estimate(self.sounding, received, start, offset + alias)) and found.snr > _MIN_SNR:
                return found
        self.rejected += 1
        return None

    def _matched_filter(self, search: np.ndarray, offset: float) -> tuple[int, float, float]:
        """The best lag, the best alias of the offset, and their peak in units of the received power."""
        search = (search - search.mean(axis=1, keepdims=True)) * tone(-offset, search.shape[1])
        spectrum = fft.fft(search, self._filters.shape[2])
        # A tone has few bins, so limiting the highest takes most of it, and little of a sounding.
        levels = np.sqrt(_power(spectrum))
        limit = np.partition(levels, -_LIMITED_BINS)[-_LIMITED_BINS]
        spectrum *= limit / np.maximum(levels, limit)
        output = fft.ifft(spectrum * self._filters)[:, :, : _LEAD + 2 * PERIOD]
        power = _power(output.transpose(1, 0, 2))
        alias, lag = np.unravel_index(np.argmax(power), power.shape)
        received = _power(spectrum).mean() / search.shape[1]
        return int(lag), float(self._aliases[alias]), float(power[alias, lag] / received)


def _power(values: np.ndarray) -> np.ndarray:
    """Summed over the first axis."""
    return (values.real**2 + values.imag**2).sum(axis=0)
