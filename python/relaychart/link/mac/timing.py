"""Timing advance: bringing two sources to the relay at the same time, with no shared clock.

The relay reports how late a given burst was. A node remembers when it sent that burst, so it knows when it
should have, whatever it has changed since. That leaves no feedback loop for a long latency to upset, and
a lost beacon only loses one measurement.
"""

from collections import deque

import numpy as np

from relaychart.dsp.remote_clock import MEMORY, RemoteClock
from relaychart.link.phy.estimation import ECHO_SPAN
from relaychart.link.phy.waveform import SPS

_STEP = ECHO_SPAN * SPS  # samples: a measurement further from the others is no echo, but a change
_MISSES = 8  # bursts in a row


class RelayClock(RemoteClock):
    """An end node's model of the relay's time, and of how early to send.

    Relay times count samples from the start of the cycle of the first beacon heard, and own times from
    any origin that the caller keeps to.
    """

    def __init__(self, own_time: float) -> None:
        super().__init__(0.0, own_time, _STEP)
        self._ideal_bursts: deque[tuple[float, float]] = deque(maxlen=MEMORY)
        self._misses = 0
        self.advance = 0.0  # samples by which to send early: four radio latencies and the round trip

    @property
    def ranged(self) -> bool:
        """Whether the relay has reported on any burst yet."""
        return bool(self._ideal_bursts)

    def send_at(self, relay_time: float) -> float:
        """Own time at which to send what must reach the relay at `relay_time`."""
        return self.heard_at(relay_time) - self.advance

    def add_beacon(self, remote_time: float, own_time: float) -> None:
        if len(self.beacons) > 2 and abs(own_time - self.heard_at(remote_time)) > _STEP:
            self._ideal_bursts.clear()
        super().add_beacon(remote_time, own_time)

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
