"""The time of each CSI vector, from `rx_time` tags where there are any and from the rate between them."""

from collections.abc import Container

import numpy as np

from relaychart.chart.csi.timeline import check_rate

RESTART_STEPS = 32  # A time further back than this many vectors is a restarted clock, not disorder.


class VectorClock:
    def __init__(self, rate: float) -> None:
        self._period = 1 / check_rate(rate)
        self.segment = -1
        self.restart()

    def restart(self) -> None:
        """Begin a new segment at time 0."""
        self.segment += 1
        self._anchor, self._since_anchor = 0.0, 0
        self._told = self._latest = -np.inf

    def advance(
        self, count: int, told: list[tuple[int, float]], shared: Container[int] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """Times and segments [count] of the next vectors, given the (index, seconds) of their tags.

        The vectors whose indices are `shared` are of another sender than the last, and may have its time.
        """
        starts, anchors = [-self._since_anchor], [self._anchor]
        for index, seconds in told:
            # A source that repeats one value has no clock, and its rate is the better guide.
            if (seconds != self._told or index in shared) and np.isfinite(seconds):
                starts.append(index)
                anchors.append(seconds)
                self._told = seconds
        rows = np.arange(count)
        latest = np.searchsorted(starts, rows, "right") - 1
        t = np.take(anchors, latest) + (rows - np.take(starts, latest)) * self._period
        segment = self.segment + np.cumsum(np.diff(t, prepend=self._latest) < -RESTART_STEPS * self._period)
        if count:
            self._anchor, self._since_anchor = anchors[-1], count - starts[-1]
            self._latest, self.segment = t[-1], int(segment[-1])
        return t, segment
