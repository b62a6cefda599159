"""Another radio's clock, from the times at which its beacons are heard.

    own time heard = intercept + rate * remote time sent

Both are in samples. The line is a least-squares fit to the latest beacons, once any jump between two of
them has been taken out. A jump is no fault of the oscillator, but another path or a restarted radio.
"""

from collections import deque

import numpy as np

MEMORY = 24  # beacons; short enough to follow an oscillator that is warming up


class RemoteClock:
    """Times count from any origins that the caller keeps to. `jump` is the least that noise can't explain."""

    def __init__(self, remote_time: float, own_time: float, jump: float) -> None:
        self.beacons = deque([(remote_time, own_time)], maxlen=MEMORY)
        self.rate = 1.0  # own samples in one of the remote's
        self._intercept, self._jump = own_time - remote_time, jump

    def heard_at(self, remote_time: float) -> float:
        """Own time at which what the other sends at `remote_time` arrives."""
        return self._intercept + self.rate * remote_time

    def add_beacon(self, remote_time: float, own_time: float) -> None:
        self.beacons.append((remote_time, own_time))
        remote, own = np.array(self.beacons).T
        if len(remote) > 3:  # so that the other intervals outvote one
            surprise = np.diff(own) - np.median(np.diff(own) / np.diff(remote)) * np.diff(remote)
            jumps = np.where(np.abs(surprise) > self._jump, surprise, 0)
            own[:-1] += np.cumsum(jumps[::-1])[::-1]
        centred = remote - remote.mean()
        self.rate = float(centred @ (own - own.mean()) / (centred @ centred))
        self._intercept = float(own.mean() - self.rate * remote.mean())
