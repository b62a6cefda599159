"""What the relay and end node blocks share: a `Station` between a radio's source and sink, and its status."""

from relaychart.blocks.radio_node import RadioNode
from relaychart.link.mac.cycle import CYCLE_SAMPLES
from relaychart.link.station import Report, Station

_TOTALS = ("frames", "bad_frames", "late", "underflows", "overflows")


class StationBlock(RadioNode):
    """Received samples in, timed bursts out, `async_msgs` from the radio in, and `status` out."""

    def __init__(self, name: str, station: Station) -> None:
        super().__init__(name, station)
        # A USRP takes a burst only when it is nearly due. Those that wait must not hold up the receiver.
        self.set_min_output_buffer(0, station.lead + 4 * CYCLE_SAMPLES)
        self.station = station
        self._state = "starting"
        station.listeners.append(self._publish_status)
        self.offer("status")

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
