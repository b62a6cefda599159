"""The radio side that the relay and end node blocks share: UHD's tags and messages around a `Station`."""

import math
from itertools import pairwise

import numpy as np
import pmt

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.messages import BadMessage, Pmt, field, from_time_tag, to_time_tag
from relaychart.errors import UserError
from relaychart.link.mac.cycle import CYCLE_SAMPLES
from relaychart.link.station import Report, Station
from relaychart.sim.air import STEP

_TOTALS = ("frames", "bad_frames", "late", "underflows", "overflows")


class StationBlock(Block):
    """Received samples in, timed bursts out, `async_msgs` from the radio in, and `status` out."""

    def __init__(self, name: str, station: Station) -> None:
        super().__init__(name, [np.complex64], [np.complex64])
        # A USRP takes a burst only when it is nearly due. Those that wait must not hold up the receiver.
        self.set_min_output_buffer(0, station.lead + 4 * CYCLE_SAMPLES)
        self.station = station
        self._state = "starting"
        # The simulated radio drops these zeros. They push a burst through any filter on its way there.
        self._silent_step = np.zeros(round(STEP * station.sample_rate), np.complex64)
        station.listeners.append(self._publish_status)
        self.listen("async_msgs", self._count_events)
        self.offer("status")

    def process(self, samples: np.ndarray) -> None:
        for _, rate in self.tags(keys.RX_RATE):
            if not math.isclose(pmt.to_double(rate), self.station.sample_rate, rel_tol=1e-6):
                raise UserError(
                    f"the radio runs at {pmt.to_double(rate):g} samples a second, "
                    f"and the profile's symbol rate needs {self.station.sample_rate:g}"
                )
        times = {index: from_time_tag(value) for index, value in self.tags(keys.RX_TIME)}
        steps = {index + 1: step for index, step in self.tags(keys.AIR_STEP)}
        for first, last in pairwise(sorted({0, *times, *steps, len(samples)})):
            for burst in self.station.feed(samples[first:last], times.get(first)):
                tags = [
                    (0, keys.TX_TIME, to_time_tag(burst.time)),
                    (0, keys.BURST_LENGTH, len(burst.samples)),
                ]
                self.emit(burst.samples, tags=tags)
            if last in steps:
                self.emit(self._silent_step, tags=[(0, keys.AIR_STEP, steps[last])])

    def totals(self) -> dict[str, int]:
        """The running counts that go into each `status` message."""
        return {total: self.station.counts[total] for total in _TOTALS}

    def status(self, report: Report) -> Report:
        return report | self.totals()

    def status_line(self) -> str:
        """The latest state and the totals that aren't zero, as text for a label."""
        totals = [f"{name.replace('_', ' ')} {count}" for name, count in self.totals().items() if count]
        return ", ".join([self._state, *totals])

    def _publish_status(self, report: Report) -> None:
        self._state = report["state"]
        self.publish("status", self.status(report))

    def _count_events(self, message: Pmt) -> None:
        events = field(pmt.cdr(message), "event_code") if pmt.is_pair(message) else None
        if events is None or not pmt.is_pair(events):
            raise BadMessage("not one of UHD's asynchronous messages")
        while pmt.is_pair(events):
            self.station.radio_event(str(pmt.car(events)))
            events = pmt.cdr(events)
