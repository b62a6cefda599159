"""The transmitter of the OFDM soundings."""

import numpy as np

from relaychart.blocks.base import Block
from relaychart.blocks.radio_node import burst_tags
from relaychart.dsp.bursts import padded
from relaychart.errors import UserError
from relaychart.sounding.burst import Sounding
from relaychart.sounding.schedule import Schedule, check_schedule, check_transmitter


class sounding_source(Block):
    """`rate` soundings a second as number `transmitter`, `count` times or for ever if that is 0.

    The stream has zeros between them, and suits any radio sink. With `timed`, it holds only the bursts,
    tagged tx_time and packet_len as UHD wants them. They leave at multiples of 1 / `rate` on the radio's
    clock, from the one nearest to `start_time`. They come as fast as they are taken, and a USRP would
    queue seconds of them: `walker_node` keeps pace with its radio.
    """

    def __init__(
        self,
        subcarriers: int = 64,
        sample_rate: float = 10e6,
        rate: float = 7.0,
        count: int = 0,
        timed: bool = False,
        start_time: float = 1.0,
        transmitter: int = 0,
    ) -> None:
        super().__init__("sounding_source", out_sig=[np.complex64])
        sounding, clock = Sounding(subcarriers, check_transmitter(transmitter)), "shared" if timed else "free"
        check_schedule(clock, sounding, sample_rate, rate)
        if count < 0 or not 0 <= start_time < np.inf:
            raise UserError(f"count and start_time can't be negative, and are {count} and {start_time:g}")
        self._burst, self._sample_rate, self._count, self._timed = sounding.burst, sample_rate, count, timed
        self._schedule = Schedule.of(clock, sounding, sample_rate, rate)
        self._first = max(self._schedule.nearest(round(start_time * sample_rate)), 0)
        self.soundings = 0

    def on_start(self) -> None:
        self.soundings = 0

    def generate(self, wanted: int) -> bool:
        if self._timed:
            burst = padded(self._burst, self._schedule.start(self._first + self.soundings), self._sample_rate)
            self.emit(burst.samples, tags=burst_tags(burst))
        else:
            self.emit(self._burst)
            silence = self._schedule.start(self.soundings + 1) - self.emitted
            self.emit(np.broadcast_to(np.complex64(0), max(silence, 0)))
        self.soundings += 1
        return self.soundings != self._count
