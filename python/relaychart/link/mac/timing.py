"""Timing advance: bringing two sources to the relay at the same time, with no shared clock.

The relay reports how late a given burst was. A node remembers when it sent that burst, so it knows when it
should have, whatever it has changed since. That leaves no feedback loop for a long latency to upset, and
a lost beacon only loses one measurement.
"""

from collections import deque

import numpy as np

from relaychart.link.phy.estimation import ECHO_SPAN
from relaychart.link.phy.waveform import SPS

_MEMORY = 24  # measurements; short enough to follow an oscillator that is warming up
_STEP = ECHO_SPAN * SPS  # samples: a measurement further from the others is no echo, but a change
_MISSES = 8  # bursts in a row


class RelayClock:
    """An end node's model of the relay's time.

    Relay times count samples from the start of the cycle of the first beacon heard, and own times from
    any origin that the caller keeps to.
    """

    def __init__(self, own_time: float) -> None:
        self._beacons = deque([(0.0, own_time)], maxlen=_MEMORY)
        self._ideal_bursts: deque[tuple[float, float]] = deque(maxlen=_MEMORY)
        self._intercept, self._misses = own_time, 0
        self.rate = 1.0  # own samples in one of the relay's
        self.advance = 0.0  # samples by which to send early: four radio latencies and the round trip

    @property
    def ranged(self) -> bool:
        """Whether the relay has reported on any burst yet."""
        return bool(self._ideal_bursts)

    def heard_at(self, relay_time: float) -> float:
        """Own time at which what the relay sends at `relay_time` arrives."""
        return self._intercept + self.rate * relay_time

    def send_at(self, relay_time: float) -> float:
        """Own time at which to send what must reach the relay at `relay_time`."""
        return self.heard_at(relay_time) - self.advance

    def add_beacon(self, relay_time: float, own_time: float) -> None:
        if len(self._beacons) > 2 and abs(own_time - self.heard_at(relay_time)) > _STEP:
            self._beacons.clear()
            self._ideal_bursts.clear()
        self._beacons.append((relay_time, own_time))
        relay, own = np.array(self._beacons).T
        if len(relay) > 1:
            centred = relay - relay.mean()
            self.rate = float(centred @ (own - own.mean()) / (centred @ centred))
        self._intercept = float(own.mean() - self.rate * relay.mean())

    def add_miss(self) -> None:
        """The relay didn't hear a burst. If that goes on, a false report may have steered it out of reach."""
        self._misses += 1
        if self._misses > _MISSES:
            self._ideal_bursts.clear()
            self.advance = 0.0

    def add_report(self, relay_time: float, sent_at: float, late: float) -> None:
        """The burst meant for `relay_time`, sent at own time `sent_at`, arrived `late` samples late."""
        ideal, self._misses = sent_at - late, 0
        if abs(ideal - self.send_at(relay_time)) > _STEP:
            self._ideal_bursts.clear()
        self._ideal_bursts.append((relay_time, ideal))
        self.advance = float(np.mean([self.heard_at(relay) - own for relay, own in self._ideal_bursts]))
