"""An end node's receiver: the search for the relay, and then its slots, on its clock and carrier."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from relaychart.link.mac.beacon import Beacon
from relaychart.link.mac.cycle import BEACON, CYCLE_SAMPLES, LAYOUT, Placed
from relaychart.link.mac.timing import RelayClock
from relaychart.link.phy.acquisition import CFO_STEP, MARGIN, Arrival, find
from relaychart.link.phy.estimation import SlotChannel
from relaychart.link.phy.receiver import Check, Reception, receive
from relaychart.link.phy.slot import PREAMBLE, Slot
from relaychart.link.phy.waveform import SPS, matched_filter, shifted
from relaychart.link.station import Window
from relaychart.relay.gaussian import energy

_TRACKED = 32  # samples within which an expected beacon is looked for
_EDGE = MARGIN + 2 * _TRACKED  # samples around a window: for that, and for a clock error over the slot
SEARCH = CYCLE_SAMPLES + BEACON.length * SPS + 2 * _EDGE  # samples that are sure to hold a whole beacon
# Each search tries the band of CFOs around zero, and one of the others in turn. All are in cycles a symbol.
_BAND = 1 / 8
_OUTER_BANDS = (_BAND, -_BAND, 2 * _BAND, -2 * _BAND)
MAX_CFO = 2.5 * _BAND  # The signal then reaches the edge of what two samples a symbol hold.
_RELAY_SLOTS = 3  # in a cycle, at most: the beacon, and a frame for each end node
_CFO_MEMORY = 8  # beacons
_BURST_SIGMAS = 8.0  # by which a stretch of samples must be stronger than most, to be more than noise


class HeardBeacon(NamedTuple):
    beacon: Beacon
    channel: SlotChannel
    cfo: float  # cycles a symbol


def search(window: Window, attempt: int) -> list[Arrival]:
    """The relay's preambles in SEARCH samples: the beacon's, and those of its frames, which are the same.

    Now and then noise or data looks like one.
    """
    found = []
    for centre in (0.0, _OUTER_BANDS[attempt % len(_OUTER_BANDS)]):
        arrivals = islice(_preambles(shifted(window.samples, -centre)), _RELAY_SLOTS)
        found += [replace(arrival, cfo=arrival.cfo + centre) for arrival in arrivals]
    return found


def _preambles(samples: np.ndarray) -> Iterator[Arrival]:
    """The best match, and then the best on either side of it."""
    spans = deque([(_EDGE, _EDGE + CYCLE_SAMPLES)])
    while spans:
        first, last = spans.popleft()
        if first <= last and (
            arrival := find("relay", LAYOUT, samples, first, last, (-_BAND / 2, _BAND / 2))
        ):
            yield arrival
            start = round(arrival.position)
            spans += [(first, start - PREAMBLE * SPS), (start + PREAMBLE * SPS, last)]


def holds_a_burst(samples: np.ndarray) -> bool:
    """Whether someone sends, at whatever frequency."""
    length = 4 * PREAMBLE * SPS
    powers = energy(samples[: len(samples) // length * length]).reshape(-1, length).mean(axis=1)
    return bool(powers.max() > np.median(powers) * (1 + _BURST_SIGMAS / length**0.5))


def receive_beacon(samples: np.ndarray, first: float, cfo: float) -> HeardBeacon | None:
    reception = _receive(samples, first, BEACON, cfo, 1.0, lambda _, frame: bool(Beacon.unpack(frame)))
    if not (reception.frames and (beacon := Beacon.unpack(reception.frames["relay",]))):
        return None
    return HeardBeacon(beacon, reception.channel, cfo + reception.channel.signals["relay"].cfo)


class RelayLock:
    """The relay's clock and carrier, from the beacon `heard` at `position` in a search's `window` onwards.

    Own times count from `origin`, as a radio's own may be too large for a float.
    """

    def __init__(self, window: Window, position: float, heard: HeardBeacon) -> None:
        self.origin, self._first_cycle = window.start, heard.beacon.cycle
        self.clock = RelayClock(position + window.fraction)
        self._cfos = deque([heard.cfo], _CFO_MEMORY)

    @property
    def cfo(self) -> float:
        return float(np.median(self._cfos))

    def relay_time(self, cycle: int, symbol: float = 0) -> float:
        return float((cycle - self._first_cycle) * CYCLE_SAMPLES + symbol * SPS)

    def span(self, cycle: int, placed: Placed) -> tuple[int, int]:
        """The start and length of the window that holds one of the relay's slots."""
        start = self.origin + round(self.clock.heard_at(self.relay_time(cycle, placed.start)))
        return start - _EDGE, placed.slot.length * SPS + 2 * _EDGE

    def beacon(self, window: Window, cycle: int) -> tuple[HeardBeacon | None, float]:
        """Corrects the clock and the CFO too. Also gives the samples by which it is late, or NaN."""
        expected, cfos = self._expected(window, cycle, 0), (self.cfo - CFO_STEP, self.cfo + CFO_STEP)
        found = find("relay", LAYOUT, window.samples, _EDGE - _TRACKED, _EDGE + _TRACKED, cfos)
        late = found.position - expected if found else math.nan
        # A pulse or a fade may hide the preamble and leave the beacon.
        if heard := receive_beacon(window.samples, found.position if found else expected, self.cfo):
            self._cfos.append(heard.cfo)
        if heard and found:
            relay_time = self.relay_time(cycle)
            self.clock.add_beacon(relay_time, self.clock.heard_at(relay_time) + late)
        return heard, late

    def slot(self, window: Window, cycle: int, placed: Placed, check: Check) -> Reception:
        half = placed.slot.length / 2  # The matched filter stretches about the middle.
        first = self._expected(window, cycle, placed.start + half) - half * SPS
        return _receive(window.samples, first, placed.slot, self.cfo, self.clock.rate, check)

    def _expected(self, window: Window, cycle: int, symbol: float) -> float:
        """Where in the `window` that symbol should peak."""
        return self.clock.heard_at(self.relay_time(cycle, symbol)) - (
            window.start - self.origin + window.fraction
        )


def _receive(
    samples: np.ndarray, first: float, slot: Slot, cfo: float, rate: float, check: Check
) -> Reception:
    return receive(
        matched_filter(shifted(samples, -cfo), first, slot.length, rate), slot, {"relay": 0.0}, check
    )
