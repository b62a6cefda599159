"""What the offline fit and the online learner share: samples go in, and keyframes are what remains."""

from dataclasses import dataclass, replace

import numpy as np

from relaychart.chart.cleanup import Cleaned, Cleanup, energy
from relaychart.chart.keyframes import Keyframes

BATCH = 2048


@dataclass(frozen=True, eq=False)
class Memory:
    cleanup: Cleanup
    keyframes: Keyframes
    rows: int = 0
    unusable_rows: int = 0
    last: tuple[float, float] = (np.nan, np.nan)  # Time and segment of the newest usable row.

    @classmethod
    def empty(cls, cleanup: Cleanup) -> "Memory":
        return cls(cleanup, Keyframes.empty(cleanup.shape[0] * cleanup.shape[1]))

    def recleaned(self, cleanup: Cleanup) -> "Memory":
        """The memory under a revised `cleanup`. Subcarriers that were masked before stay zero in it."""
        old = self.keyframes
        rows, usable, slope = cleanup.apply(self.cleanup.as_csi(old.rows))
        facts = old.facts.copy()
        facts["slope"] *= np.exp(1j * slope)
        keyframes = Keyframes(rows * np.sqrt(energy(old.rows))[:, None], facts, old.resolution)
        return replace(self, cleanup=cleanup, keyframes=keyframes.select(usable))

    def after(self, samples: Cleaned, t: np.ndarray, segment: np.ndarray) -> "Memory":
        """The memory with further `samples`, in the order of their `segment` and their time `t`."""
        usable = samples.usable
        counted = replace(
            self, rows=self.rows + len(t), unusable_rows=self.unusable_rows + int(np.sum(~usable))
        )
        if not usable.any():
            return counted
        if not usable.all():
            samples, t, segment = Cleaned(*(each[usable] for each in samples)), t[usable], segment[usable]
        follows = np.diff(segment, prepend=self.last[1]) == 0
        step = np.where(follows, np.diff(t, prepend=self.last[0]), np.nan)
        keyframes = self.keyframes.extended(samples, t, step, self.cleanup.columns)
        return replace(counted, keyframes=keyframes, last=(t[-1], segment[-1]))
