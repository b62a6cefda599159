"""From the sample streams of an array to timed CSI."""

import copy
import itertools
import math

import numpy as np

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.messages import to_time, to_time_tag
from relaychart.blocks.timebase import Timebase
from relaychart.chart.sounding import Schedule
from relaychart.chart.sounding_receiver import Estimate, SoundingReceiver
from relaychart.dsp.radio_time import DeviceTime, from_device_time
from relaychart.errors import UserError

# Over all inputs. In GNU Radio's usual 8,191 samples, the cost of a call would be most of the work.
_BUFFER_SAMPLES = 1 << 21


class csi_estimator(Block):
    """One input an antenna; one vector of antennas * subcarriers out for each sounding received.

    Each vector's rx_time tag is the time of its burst's first sample, from the first input's rx_time tags
    (or from zero) and `sample_rate`, which an rx_rate tag replaces. `status` has a dict for each sounding.

    Delays in the CSI count from that first sample, so they say nothing of range. If the transmitter sends
    timed bursts on a clock that it shares with this radio, give its rate as `schedule_rate`: they then
    count from when the burst was sent.
    """

    def __init__(
        self, antennas: int = 4, subcarriers: int = 64, sample_rate: float = 10e6, schedule_rate: float = 0.0
    ) -> None:
        self._receiver = SoundingReceiver(antennas, subcarriers)
        super().__init__(
            "csi_estimator", [np.complex64] * antennas, [(np.complex64, (antennas * subcarriers,))]
        )
        if not 0 < sample_rate < math.inf:
            raise UserError(f"the sample rate must be a positive number, not {sample_rate:g}")
        if not 0 <= schedule_rate < math.inf:
            raise UserError(f"schedule_rate must be soundings a second or 0, not {schedule_rate:g}")
        self._sample_rate, self._schedule_rate = sample_rate, schedule_rate
        for inlet in self.inlets:
            inlet.set_min_output_buffer(0, _BUFFER_SAMPLES // antennas)
        self.soundings = self.gaps = 0
        self.offer("status")

    @property
    def rejected(self) -> int:
        """Soundings that were seen, but cut by a gap, too weak, or of another format."""
        return self._receiver.rejected

    def on_start(self) -> None:
        self._receiver.reset()
        self._clock = Timebase(self._sample_rate)
        self._clock.update(0, to_time(0))
        self._run_start = 0  # the item from which the receiver counts

    def process(self, *streams: np.ndarray) -> None:
        times, rates = dict(self.tags(keys.RX_TIME)), dict(self.tags(keys.RX_RATE))
        for start, stop in itertools.pairwise(sorted({0, *times, *rates, len(streams[0])})):
            item, before = self.offset + start, copy.copy(self._clock)
            lost = self._clock.update(item, times.get(start), rates.get(start))
            if item and (lost or self._clock.rate != before.rate):
                self._send(self._receiver.flush(), before)
                self._run_start = item
                self.gaps += 1
            self._send(self._receiver.push(tuple(stream[start:stop] for stream in streams)), self._clock)

    def finish(self) -> None:
        self._send(self._receiver.flush(), self._clock)

    def _flight(self, arrival: DeviceTime, sample_rate: float) -> float:
        """Samples from a burst's scheduled start to its `arrival`."""
        schedule = Schedule(sample_rate, self._schedule_rate)
        sample, fraction = from_device_time(arrival, sample_rate)
        return sample - schedule.start(schedule.nearest(sample)) + fraction

    def _send(self, estimates: list[Estimate], clock: Timebase) -> None:
        for estimate in estimates:
            time = clock.at(self._run_start + estimate.start)
            if time is None:
                raise UserError(f"an rx_rate tag gave the sample rate {clock.rate:g}")
            csi = estimate.csi
            if self._schedule_rate:
                csi = self._receiver.sounding.delayed(csi, self._flight(time, clock.rate))
            self.emit(csi.reshape(1, -1), tags=[(0, keys.RX_TIME, to_time_tag(time))])
            self.soundings += 1
            status = {
                "time": time[0] + time[1],
                "snr_db": 10 * math.log10(estimate.snr),
                "offset_hz": estimate.offset * clock.rate,
                "soundings": self.soundings,
                "rejected": self.rejected,
                "gaps": self.gaps,
            }
            self.publish("status", status)
