"""The transmitter of the OFDM soundings."""

import numpy as np

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.messages import to_time_tag
from relaychart.chart.sounding import Schedule, Sounding
from relaychart.dsp.radio_time import to_device_time
from relaychart.errors import UserError


class sounding_source(Block):
    """`rate` soundings a second, `count` times or for ever if that is 0.

    The stream has zeros between them, and suits any radio sink. With `timed`, it holds only the bursts,
    tagged tx_time and packet_len as UHD wants them. They leave at multiples of 1 / `rate` on the radio's
    clock, from the one nearest to `start_time`.
    """

    def __init__(
        self,
        subcarriers: int = 64,
        sample_rate: float = 10e6,
        rate: float = 7.0,
        count: int = 0,
        timed: bool = False,
        start_time: float = 1.0,
    ) -> None:
        super().__init__("sounding_source", out_sig=[np.complex64])
        self._burst = Sounding(subcarriers).burst
        if not (0 < sample_rate < np.inf and 0 < rate <= sample_rate / len(self._burst)):
            raise UserError(
                f"at {sample_rate:g} samples a second, the rate must be above 0 and at most "
                f"{sample_rate / len(self._burst):g} soundings a second, not {rate:g}"
            )
        if count < 0 or not 0 <= start_time < np.inf:
            raise UserError(f"count and start_time can't be negative, and are {count} and {start_time:g}")
        self._sample_rate, self._schedule = sample_rate, Schedule(sample_rate, rate)
        self._count, self._timed = count, timed
        self.soundings = 0
        self.set_start_time(start_time)

    def set_start_time(self, start_time: float) -> None:
        """Before the flowgraph starts: for when the radio's clock is known only once it is open."""
        self._first = self._schedule.nearest(round(start_time * self._sample_rate))

    def on_start(self) -> None:
        self.soundings = 0

    def generate(self, wanted: int) -> bool:
        if self._timed:
            time = to_device_time(self._schedule.start(self._first + self.soundings), self._sample_rate)
            tags = [(0, keys.TX_TIME, to_time_tag(time)), (0, keys.BURST_LENGTH, len(self._burst))]
            self.emit(self._burst, tags=tags)
        else:
            self.emit(self._burst)
            silence = self._schedule.start(self.soundings + 1) - self.emitted
            self.emit(np.broadcast_to(np.complex64(0), max(silence, 0)))
        self.soundings += 1
        return self.soundings != self._count
