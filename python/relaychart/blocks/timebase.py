"""The time of each item of a stream, from UHD's tags."""

import math

import pmt

from relaychart.blocks.messages import Pmt, from_time_tag


class Timebase:
    """Whole and fractional seconds stay apart, as a float64 can't resolve a sample of GPS time."""

    def __init__(self, rate: float = 0.0) -> None:
        """`rate` is in items a second, or 0 until an `rx_rate` tag gives it."""
        self.rate = rate
        self._anchor: tuple[int, int, float] | None = None  # item, whole seconds, fraction

    def update(self, item: int, time: Pmt | None, rate: Pmt | None = None) -> bool:
        """Takes the `rx_time` and `rx_rate` tags on an item. Returns whether items were lost before it.

        UHD repeats its time without any loss, so only a time off by over half an item shows one.
        """
        expected = self.at(item)
        told = expected if time is None else from_time_tag(time)
        lost = False
        if told and (time is not None or rate is not None):
            lost = (
                expected is not None and abs(told[0] - expected[0] + told[1] - expected[1]) * self.rate > 0.5
            )
            self._anchor = item, *told
        if rate is not None:
            self.rate = pmt.to_double(rate)
        return lost

    def forget(self) -> None:
        """An unknown number of items was lost, so no time is known until the next tag."""
        self._anchor = None

    def at(self, item: float) -> tuple[int, float] | None:
        """Whole and fractional seconds, or None until both a time and a rate are known."""
        if self._anchor is None or self.rate <= 0:
            return None
        first, whole, fraction = self._anchor
        fraction += (item - first) / self.rate
        return whole + math.floor(fraction), fraction - math.floor(fraction)

    def seconds(self, item: float) -> float | None:
        time = self.at(item)
        return None if time is None else time[0] + time[1]
