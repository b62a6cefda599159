"""The relay's uplinks in a recording that doesn't have the relay's clock, as from another radio or recorder.

The beacons give the cycles, as they do at an end node. An uplink comes earlier than that by the latencies of
the relay's radio, which nothing in a recording tells, so the sources' preambles give the rest.
"""

from collections import deque
from functools import partial

import numpy as np

from relaychart.link import downlink
from relaychart.link.mac import frames
from relaychart.link.mac.beacon import Beacon
from relaychart.link.mac.cycle import BEACON, GUARD, LAYOUT, SILENT, Placed, Uplink
from relaychart.link.phy.acquisition import CFO_STEP
from relaychart.link.phy.waveform import SPS, shifted
from relaychart.link.relay_station import RelayStation
from relaychart.link.station import Window
from relaychart.link.uplink import EDGE, find_preambles

LOOP = 2 * GUARD * SPS  # samples within which a relay hears its own beacon
_COAST = 2  # beacons that may be missed in a row
_MEMORY = 9  # preambles


class Follower:
    """From the beacon `heard` at `position` in a search's `window`, for as long as it is `locked`."""

    def __init__(
        self, relay: RelayStation, window: Window, position: float, heard: downlink.HeardBeacon
    ) -> None:
        self._relay, self._lock = relay, downlink.RelayLock(window, position, heard)
        self._epoch, self._missed = heard.beacon.epoch, 0
        self._earlier: deque[float] = deque(maxlen=_MEMORY)  # samples by which uplinks lead the beacons' time
        self._follow(heard.beacon.cycle, heard.beacon)

    @property
    def locked(self) -> bool:
        return self._missed <= _COAST

    def _follow(self, cycle: int, beacon: Beacon | None) -> None:
        self._missed = 0 if beacon else self._missed + 1
        if beacon and beacon.uplink.scheme != SILENT:
            due = self._time_of(cycle + beacon.ahead, beacon.uplink.end) + EDGE + 2 * LOOP
            self._relay.schedule(round(due), partial(self._hear_uplink, cycle + beacon.ahead, beacon.uplink))
        if self.locked:
            span = self._lock.span(cycle + 1, Placed(0, BEACON, ()))
            self._relay.schedule(sum(span), partial(self._hear_beacon, cycle + 1, span))

    def _hear_beacon(self, cycle: int, span: tuple[int, int]) -> None:
        window = self._relay.window(*span)
        heard = self._lock.beacon(window, cycle)[0] if window else None
        expected = heard and (heard.beacon.epoch, heard.beacon.cycle) == (
            self._epoch,
            cycle % frames.CYCLE_NUMBERS,
        )
        self._follow(cycle, heard.beacon if heard and expected else None)

    def _hear_uplink(self, cycle: int, uplink: Uplink) -> None:
        start, length = (
            round(self._time_of(cycle, uplink.start)) - EDGE,
            (uplink.end - uplink.start) * SPS + 2 * EDGE,
        )
        if not (wide := self._relay.window(start - LOOP, length + 2 * LOOP)):
            return
        samples = shifted(wide.samples, -self._lock.cfo)
        samples = samples - samples.mean()  # The relay's LO leakage is now where a receiver's DC was.
        places = {
            source: LOOP // SPS + placed.start - uplink.start + placed.slot.preamble_at(source)
            for placed in uplink.slots
            for source in placed.sources
        }
        rounding = self._time_of(cycle, uplink.start) - (start + EDGE)
        found = find_preambles(Window(samples, 0, 0.0, 0.0), LAYOUT, places, LOOP, (-CFO_STEP, CFO_STEP))
        self._earlier += [rounding - arrival.position for arrival in found.values()]
        late = float(np.clip(rounding - np.median(self._earlier or 0.0), -LOOP, LOOP))
        aligned = samples[LOOP + round(late) :][:length]
        self._relay.hear(
            Window(aligned, start + round(late), round(late) - late, wide.clipped), cycle, uplink
        )

    def _time_of(self, cycle: int, symbol: int) -> float:
        return self._lock.origin + self._lock.clock.heard_at(self._lock.relay_time(cycle, symbol))
