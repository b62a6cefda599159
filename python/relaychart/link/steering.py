"""Bringing two sources to the relay at the same time and level, with no shared clock.

The relay reports how late a given burst was. A node remembers when it sent that burst, so it knows when it
should have, whatever it has changed since. That leaves no feedback loop for a long latency to upset, and
a lost beacon only loses one measurement.
"""

from collections import deque

import numpy as np

from relaychart.link.station import CYCLE_SAMPLES

_MEMORY = 24  # measurements; short enough to follow an oscillator that is warming up
_STEP = 2.0  # samples: a measurement this far from the others means that something changed
_MISSES = 8  # bursts in a row
MAX_BACK_OFF_DB = 30.0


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


class Balance:
    """The relay's estimate of how much stronger A is than B when both send at full power, in dB."""

    def __init__(self, lead: int) -> None:
        self.imbalance_db = 0.0
        self._full_power_db: dict[str, float] = {}
        # Frames show only what is left after a command some cycles old, so that loop must be slow.
        self._loop_gain = 0.4 / (4 + 2 * lead / CYCLE_SAMPLES)

    def add(self, levels_db: dict[str, float], ranging: bool) -> None:
        if ranging:  # these bursts are never backed off
            self._full_power_db.update(levels_db)
            if len(self._full_power_db) == 2:
                self.imbalance_db = self._full_power_db["a"] - self._full_power_db["b"]
        elif len(levels_db) == 2:
            self.imbalance_db += self._loop_gain * (levels_db["a"] - levels_db["b"])
        self.imbalance_db = max(-MAX_BACK_OFF_DB, min(self.imbalance_db, MAX_BACK_OFF_DB))


def back_off_db(source: str, imbalance_db: float) -> float:
    """How far below full power `source` sends its frames. The weaker one keeps all it has."""
    return max(0.0, imbalance_db if source == "a" else -imbalance_db)
