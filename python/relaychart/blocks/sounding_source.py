"""The transmitter of the OFDM soundings."""

import numpy as np

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.messages import to_time_tag
from relaychart.blocks.station import BURST_LENGTH
from relaychart.chart.sounding import Sounding
from relaychart.errors import UserError
from relaychart.sim.air_radio import to_device_time


class sounding_source(Block):
    """`rate` soundings a second, `count` times or for ever if that is 0.

    The stream has zeros between them, and suits any radio sink. With `timed`, it holds only the bursts,
    tagged tx_time and packet_len as UHD wants them, the first at `start_time` on the radio's clock.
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
        self._sample_rate, self._spacing = sample_rate, sample_rate / rate
        self._count, self._timed, self._first = count, timed, round(start_time * sample_rate)
        self.soundings = 0

    def on_start(self) -> None:
        self.soundings = 0

    def generate(self, wanted: int) -> bool:
        start = round(self.soundings * self._spacing)
        self.soundings += 1
        if self._timed:
            time = to_time_tag(to_device_time(self._first + start, self._sample_rate))
            self.emit(self._burst, tags=[(0, keys.TX_TIME, time), (0, BURST_LENGTH, len(self._burst))])
        else:
            self.emit(self._burst)
            silence = round(self.soundings * self._spacing) - self.emitted
            self.emit(np.broadcast_to(np.complex64(0), max(silence, 0)))
        return self.soundings != self._count
