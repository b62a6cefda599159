"""What the relay and the end nodes share: a radio's time line, and work scheduled on it.

Time is the count of samples on the node's own radio clock. Everything a node does falls due at a sample,
so its output doesn't depend on how its input is chunked.
"""

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from relaychart.dsp.bursts import TimedBurst, padded
from relaychart.dsp.radio_time import DeviceTime, from_device_time
from relaychart.files.profile import Profile
from relaychart.link import SOURCES
from relaychart.link.mac.cycle import CYCLE_SAMPLES, Uplink
from relaychart.link.phy.acquisition import Arrival
from relaychart.link.phy.waveform import AMPLITUDE, SPS, TAIL, shape, shifted

_KEPT = 2 * CYCLE_SAMPLES  # the longest window that a node may ask for
_LONGEST_GAP = 64 * CYCLE_SAMPLES  # after a longer one, nothing that was learned about timing holds
_CLIP_LEVEL = 0.99
_BADLY_CLIPPED = 0.1  # share of a window's values

Report = dict[str, Any]


@dataclass(frozen=True)
class Window:
    samples: np.ndarray  # complex64, without the receiver's DC
    start: int
    fraction: float  # sample i was taken at start + i + fraction
    clipped: float  # share of the I and Q values that are at full scale


class Station:
    """A node. `feed` it the radio's samples, and send the bursts that it returns.

    `counts` holds running totals, and each of `listeners` is called with a dict for each slot received.
    """

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.sample_rate = profile.symbol_rate * SPS
        self.lead = round(profile.lead * self.sample_rate)
        self.counts: Counter[str] = Counter()
        self.listeners: list[Callable[[Report], None]] = []
        self.now = 0  # time of the next sample
        self._elapsed = 0
        self._started = False
        self._fraction = 0.0
        self._unbroken_since = 0
        self._buffer = np.empty(4 * _KEPT, np.complex64)
        self._filled = 0
        self._bursts: list[TimedBurst] = []
        self._agenda: list[tuple[int, int, Callable[[], None]]] = []  # a heap, by time and then by order
        self._order = itertools.count()

    @property
    def seconds(self) -> float:
        """Air time since the first sample."""
        return self._elapsed / self.sample_rate

    @property
    def cycle_seconds(self) -> float:
        return CYCLE_SAMPLES / self.sample_rate

    def feed(self, samples: np.ndarray, time: DeviceTime | None = None) -> list[TimedBurst]:
        """Take the next samples, with the radio's time of the first if it gave one (an rx_time tag)."""
        if time is not None or not self._started:
            self._set_time(*from_device_time(time or (0, 0.0), self.sample_rate))
        while True:
            due = self._agenda[0][0]
            if due <= self.now:
                heapq.heappop(self._agenda)[-1]()
            elif len(samples):
                count = min(due - self.now, len(samples), _KEPT)
                self._append(samples[:count])
                samples = samples[count:]
            else:
                bursts, self._bursts = self._bursts, []
                return bursts

    def count(self, **events: int) -> None:
        for name, number in events.items():
            self.counts[name] += int(number)

    def tell(self, report: Report) -> None:
        for listener in self.listeners:
            listener({"seconds": self.seconds} | report)

    def describe(self, node: str, arrival: Arrival) -> Report:
        """A report's entries for a burst whose `position` counts from where it was expected, or is NaN."""
        return {
            f"level_db_{node}": arrival.level_db,
            f"snr_db_{node}": arrival.snr_db,
            f"offset_hz_{node}": arrival.cfo * self.profile.symbol_rate,
        } | ({} if math.isnan(arrival.position) else {f"delay_{node}": arrival.position / SPS})

    def describe_modes(self, uplink: Uplink) -> Report:
        modes = {f"mode_{source}": mode.name for source, mode in zip(SOURCES, uplink.modes, strict=True)}
        return {"scheme": uplink.scheme} | modes if uplink.slots else {}

    def schedule(self, due: int, task: Callable[[], None]) -> None:
        """Do `task` once the samples before `due` have come. A station always has one waiting."""
        heapq.heappush(self._agenda, (due, next(self._order), task))

    def restart(self) -> None:
        """Forget all timing, and begin at `self.now`."""
        self._agenda.clear()

    def window(self, start: int, length: int) -> Window | None:
        """Past samples, or None (counted as `cut`) if any of them was lost or isn't a number."""
        first = self._filled - (self.now - start)
        samples = self._buffer[max(first, 0) : first + length]
        parts = np.abs(samples.view(np.float32))
        if start < self._unbroken_since or first < 0 or not parts.max() < 1e6:
            self.count(cut=1)
            return None
        clipped = np.count_nonzero(parts >= _CLIP_LEVEL) / len(parts)
        self.count(clipped=clipped > _BADLY_CLIPPED)
        return Window(samples - samples.mean(), start, self._fraction, clipped)

    def transmit(
        self, symbols: np.ndarray, whole: int, fraction: float = 0.0, rate: float = 1.0, cfo: float = 0.0
    ) -> None:
        """Send a burst whose first symbol peaks at time `whole + fraction`, on another's clock and carrier.

        A radio starts a burst on one of its own samples, so the fraction goes into the waveform.
        """
        start = whole + math.floor(fraction) - TAIL * SPS
        if start <= self.now:  # its time went by in an overflow
            self.count(skipped=1)
            return
        self.count(sent=1)
        samples = shifted(shape(np.float32(AMPLITUDE) * symbols, fraction % 1, rate), cfo)
        self._bursts.append(padded(samples, start, self.sample_rate))

    def _set_time(self, whole: int, fraction: float) -> None:
        jump = whole - self.now + fraction - self._fraction
        if self._started and abs(jump) < 0.01:  # UHD repeats the time after a retune, for one
            return
        continues = self._started and -1 < jump <= _LONGEST_GAP
        if self._started:
            self.count(overflows=1)
        if continues:
            self._elapsed += whole - self.now
        self._started, self._filled = True, 0
        self.now, self._unbroken_since, self._fraction = whole, whole, fraction
        if not continues:
            self.restart()

    def _append(self, samples: np.ndarray) -> None:
        if self._filled + len(samples) > len(self._buffer):
            self._buffer[:_KEPT] = self._buffer[self._filled - _KEPT : self._filled]
            self._filled = _KEPT
        self._buffer[self._filled : self._filled + len(samples)] = samples
        self._filled += len(samples)
        self.now += len(samples)
        self._elapsed += len(samples)
