"""From the sample streams of an array to timed CSI."""

import itertools
import math

import numpy as np
import pmt

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.messages import from_time_tag, to_time_tag
from relaychart.dsp.radio_time import DeviceTime
from relaychart.sounding.array import ArrayReceiver, Measurement

# Over all inputs. In GNU Radio's usual 8,191 samples, the cost of a call would be most of the work.
_BUFFER_SAMPLES = 1 << 21


class csi_estimator(Block):
    """One input an antenna; one vector of antennas * subcarriers out for each sounding received.

    Each vector's rx_time tag is the time of its burst's first sample, from the first input's rx_time tags
    (or from zero) and `sample_rate`, which an rx_rate tag replaces. A transmitter tag gives its sender's
    number, unless that is 0. `status` has a dict for each sounding.

    Delays in the CSI count from that first sample, so they say nothing of range. If the transmitter sends
    timed bursts on a clock that it shares with this radio, give its rate as `schedule_rate`: they then
    count from when the burst was sent. If it answers this radio's beacon, set `round_trip` too.
    """

    def __init__(
        self,
        antennas: int = 4,
        subcarriers: int = 64,
        sample_rate: float = 10e6,
        schedule_rate: float = 0.0,
        round_trip: bool = False,
    ) -> None:
        self._receiver = ArrayReceiver(antennas, subcarriers, sample_rate, schedule_rate, round_trip)
        super().__init__(
            "csi_estimator", [np.complex64] * antennas, [(np.complex64, (antennas * subcarriers,))]
        )
        for inlet in self.inlets:
            inlet.set_min_output_buffer(0, _BUFFER_SAMPLES // antennas)
        self.soundings = self._transmitter = 0
        self.snr_db = math.nan  # of the latest
        self.offer("status")

    @property
    def rejected(self) -> int:
        """Soundings that were seen, but cut by a gap, too weak, of another format or outside their slot."""
        return self._receiver.rejected

    @property
    def gaps(self) -> int:
        return self._receiver.gaps

    def on_start(self) -> None:
        self._receiver.restart()

    def process(self, *streams: np.ndarray) -> None:
        times: dict[int, DeviceTime] = {index: from_time_tag(tag) for index, tag in self.tags(keys.RX_TIME)}
        rates = dict(self.tags(keys.RX_RATE))
        for start, stop in itertools.pairwise(sorted({0, *times, *rates, len(streams[0])})):
            if start in rates:
                self._send(self._receiver.set_sample_rate(pmt.to_double(rates[start])))
            self._send(self._receiver.feed(tuple(stream[start:stop] for stream in streams), times.get(start)))

    def finish(self) -> None:
        self._send(self._receiver.flush())

    def _send(self, measurements: list[Measurement]) -> None:
        for time, csi, transmitter, snr, offset_hz in measurements:
            tags = [(0, keys.RX_TIME, to_time_tag(time))]
            if transmitter or self._transmitter:
                tags.append((0, keys.TRANSMITTER, pmt.intern(str(transmitter or ""))))
            self.emit(csi.reshape(1, -1), tags=tags)
            self.soundings, self._transmitter = self.soundings + 1, transmitter
            self.snr_db = 10 * math.log10(snr)
            status = {
                "time": time[0] + time[1],
                "transmitter": transmitter,
                "snr_db": self.snr_db,
                "offset_hz": offset_hz,
                "soundings": self.soundings,
                "rejected": self.rejected,
                "gaps": self.gaps,
            }
            self.publish("status", status)
