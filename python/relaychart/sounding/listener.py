"""The sounding receiver on a radio's clock."""

import numpy as np

from relaychart.dsp.radio_time import DeviceTime, from_device_time
from relaychart.sounding.estimation import Estimate
from relaychart.sounding.receiver import SoundingReceiver

# A sounding that starts at `estimate.start + fraction`, in samples of the radio's clock.
Arrival = tuple[Estimate, float]


class Listener:
    """The next sample is that of time `now + fraction`: from the radio's times, or else from zero."""

    def __init__(self, antennas: int, subcarriers: int, sample_rate: float) -> None:
        self.receiver = SoundingReceiver(antennas, subcarriers)
        self.sample_rate = sample_rate
        self.now = self._unbroken_since = self.gaps = 0
        self.fraction = 0.0

    def feed(self, streams: np.ndarray | tuple[np.ndarray, ...], time: DeviceTime | None) -> list[Arrival]:
        """Take the next samples [antennas, n], with the time of the first if the radio gave one."""
        arrivals = []
        if time is not None:
            whole, fraction = from_device_time(time, self.sample_rate)
            # UHD repeats its time without any loss, so only one that is off by over half a sample shows one.
            lost = abs(whole - self.now + fraction - self.fraction) > 0.5
            if lost or self.now == self._unbroken_since:
                self.gaps += self.now > self._unbroken_since
                arrivals = self.flush()
                self.set_time(time)
        self.now += len(streams[0])
        return arrivals + self._timed(self.receiver.push(streams))

    def flush(self) -> list[Arrival]:
        """The whole bursts that are still held back. What comes next is taken to follow a gap."""
        arrivals = self._timed(self.receiver.flush()) if self.now > self._unbroken_since else []
        self._unbroken_since = self.now
        return arrivals

    def set_time(self, time: DeviceTime) -> None:
        """That of the next sample, after a `flush`."""
        self.now, self.fraction = from_device_time(time, self.sample_rate)
        self._unbroken_since = self.now

    def _timed(self, estimates: list[Estimate]) -> list[Arrival]:
        return [(each._replace(start=self._unbroken_since + each.start), self.fraction) for each in estimates]
