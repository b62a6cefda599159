"""From the sample streams of an array to timed CSI."""

import itertools
import math

import numpy as np
import pmt

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.station import from_time_tag, to_time_tag
from relaychart.chart.sounding_receiver import Estimate, SoundingReceiver
from relaychart.errors import UserError
from relaychart.sim.air_radio import DeviceTime, from_device_time, to_device_time


class csi_estimator(Block):
    """One input an antenna; one vector of antennas * subcarriers out for each sounding received.

    Each vector's rx_time tag is the time of its burst's first sample, from the first input's rx_time tags
    (or from zero) and `sample_rate`, which an rx_rate tag replaces. `status` has a dict for each sounding.
    """

    def __init__(self, antennas: int = 4, subcarriers: int = 64, sample_rate: float = 10e6) -> None:
        self._receiver = SoundingReceiver(antennas, subcarriers)
        super().__init__(
            "csi_estimator", [np.complex64] * antennas, [(np.complex64, (antennas * subcarriers,))]
        )
        self._sample_rate = _checked_rate(sample_rate)
        self.soundings = self.gaps = 0
        self.offer("status")

    @property
    def rejected(self) -> int:
        """Soundings that were seen, but cut by a gap, too weak, or of another format."""
        return self._receiver.rejected

    def on_start(self) -> None:
        self._receiver.reset()
        self._origin: tuple[int, float] = (0, 0.0)  # of the unbroken run, in whole and fractional samples
        self._run_length = 0

    def process(self, *streams: np.ndarray) -> None:
        times, rates = dict(self.tags(keys.RX_TIME)), dict(self.tags(keys.RX_RATE))
        for start, stop in itertools.pairwise(sorted({0, *times, *rates, len(streams[0])})):
            if start in times or start in rates:
                time = from_time_tag(times[start]) if start in times else self._time_of(self._run_length)
                self._set_clock(time, pmt.to_double(rates[start]) if start in rates else self._sample_rate)
            self._send(self._receiver.push(tuple(stream[start:stop] for stream in streams)))
            self._run_length += stop - start

    def finish(self) -> None:
        self._send(self._receiver.flush())

    def _set_clock(self, time: DeviceTime, rate: float) -> None:
        """UHD also tags a retune, so only a time that the samples so far don't predict is a gap."""
        sample, fraction = origin = from_device_time(time, _checked_rate(rate))
        jump = sample - self._origin[0] - self._run_length + fraction - self._origin[1]
        if self._run_length:
            if rate == self._sample_rate and abs(jump) < 0.5:
                return
            self._send(self._receiver.flush())
            self.gaps += 1
        self._origin, self._run_length, self._sample_rate = origin, 0, rate

    def _time_of(self, sample: int) -> DeviceTime:
        return to_device_time(self._origin[0] + sample, self._sample_rate, self._origin[1])

    def _send(self, estimates: list[Estimate]) -> None:
        for estimate in estimates:
            time = self._time_of(estimate.start)
            self.emit(estimate.csi.reshape(1, -1), tags=[(0, keys.RX_TIME, to_time_tag(time))])
            self.soundings += 1
            status = {
                "time": time[0] + time[1],
                "snr_db": 10 * math.log10(estimate.snr),
                "offset_hz": estimate.offset * self._sample_rate,
                "soundings": self.soundings,
                "rejected": self.rejected,
                "gaps": self.gaps,
            }
            self.publish("status", status)


def _checked_rate(sample_rate: float) -> float:
    if not 0 < sample_rate < math.inf:
        raise UserError(f"the sample rate must be a positive number of samples a second, not {sample_rate:g}")
    return sample_rate
