"""Power control: the stronger source gives up only the power that does no good.

Equal levels are the worst case for two overlapping sources, as pairs of symbols then hide each other. The
hiding ends once the weaker's whole constellation fits between the stronger's points, at the amplitude ratio

    1 + 2 · (largest amplitude) / (least distance)

That is 6 dB for BPSK, 8 for QPSK, 14 for 16-QAM and 21 for 64-QAM. More than that only adds the stronger's
phase noise and echoes to the weaker's noise, and drives the relay's converter harder.
"""

from collections import deque

import numpy as np

from relaychart.link import SOURCES
from relaychart.relay.constellation import Constellation

MAX_BACK_OFF_DB = 30
_MEMORY = 16  # slots: a second at 250 kBd, so that it follows the mean level and not the fading


class PowerControl:
    def __init__(self) -> None:
        self._powers: dict[str, deque[float]] = {source: deque(maxlen=_MEMORY) for source in SOURCES}

    def add(self, source: str, power: float, back_off_db: float) -> None:
        """The relay knows what it had asked for, so there is no feedback loop to settle."""
        self._powers[source].append(power * 10 ** (back_off_db / 10))

    @property
    def imbalance_db(self) -> float:
        """A over B when both send at full power."""
        a, b = self._powers.values()
        return float(10 * np.log10(np.mean(a) / np.mean(b))) if a and b else 0.0

    def back_off_db(self, constellation: Constellation) -> int:
        """For A, or if negative for B."""
        useful_db = 20 * np.log10(1 + 2 * np.abs(constellation.points).max() / constellation.least_distance)
        excess_db = np.clip(abs(self.imbalance_db) - useful_db, 0, MAX_BACK_OFF_DB)
        return int(np.copysign(excess_db, self.imbalance_db))
