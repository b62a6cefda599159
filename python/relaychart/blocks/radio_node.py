"""A node between a radio's source and its sink: UHD's tags and messages around a plain state machine."""

import math
from collections import Counter
from itertools import pairwise
from typing import Protocol

import numpy as np
import pmt

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.messages import BadMessage, Pmt, field, from_time_tag, to_time_tag
from relaychart.dsp.bursts import TimedBurst, faults
from relaychart.dsp.radio_time import DeviceTime
from relaychart.errors import UserError
from relaychart.sim.air import STEP

# Most USRPs report each packet of a late burst, as fast as the packets reach them.
_SAME_BURST = 2e-3  # seconds


class Node(Protocol):
    sample_rate: float
    counts: Counter[str]

    def feed(self, samples: np.ndarray, time: DeviceTime | None = None) -> list[TimedBurst]: ...


def burst_tags(burst: TimedBurst) -> list[tuple[int, str, Pmt]]:
    return [(0, keys.TX_TIME, to_time_tag(burst.time)), (0, keys.BURST_LENGTH, len(burst.samples))]


class RadioNode(Block):
    """Received samples in, timed bursts out, and `async_msgs` from the radio in."""

    def __init__(self, name: str, node: Node) -> None:
        super().__init__(name, [np.complex64], [np.complex64])
        self._node, self._last_late = node, math.nan
        # The simulated radio drops these zeros. They push a burst through any filter on its way there.
        self._silent_step = np.zeros(round(STEP * node.sample_rate), np.complex64)
        self.listen("async_msgs", self._count_events)

    def process(self, samples: np.ndarray) -> None:
        for _, rate in self.tags(keys.RX_RATE):
            if not math.isclose(pmt.to_double(rate), self._node.sample_rate, rel_tol=1e-6):
                raise UserError(
                    f"the radio runs at {pmt.to_double(rate):g} samples a second, "
                    f"and {self.name()} needs {self._node.sample_rate:g}"
                )
        times = {index: from_time_tag(value) for index, value in self.tags(keys.RX_TIME)}
        steps = {index + 1: step for index, step in self.tags(keys.AIR_STEP)}
        for first, last in pairwise(sorted({0, *times, *steps, len(samples)})):
            for burst in self._node.feed(samples[first:last], times.get(first)):
                self.emit(burst.samples, tags=burst_tags(burst))
            if last in steps:
                self.emit(self._silent_step, tags=[(0, keys.AIR_STEP, steps[last])])

    def _count_events(self, message: Pmt) -> None:
        events = field(pmt.cdr(message), "event_code") if pmt.is_pair(message) else None
        if events is None or not pmt.is_pair(events):
            raise BadMessage("not one of UHD's asynchronous messages")
        totals = faults(str(pmt.nth(index, events)) for index in range(pmt.length(events)))
        if "late" in totals and (time := field(pmt.cdr(message), "time_spec")) is not None:
            seconds = pmt.to_long(pmt.car(time)) + pmt.to_double(pmt.cdr(time))
            if abs(seconds - self._last_late) < _SAME_BURST:
                totals.remove("late")
            self._last_late = seconds
        self._node.counts.update(totals)
