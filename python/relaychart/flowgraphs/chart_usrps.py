"""The two ends of a sounded link on USRPs: the array, which feeds a chart, and a walker."""

from dataclasses import dataclass
from typing import Any

from gnuradio import gr

from relaychart.blocks.sounding_nodes import array_beacon, walker_node
from relaychart.errors import UserError
from relaychart.files.profile import Profile
from relaychart.flowgraphs.chart_feeds import Array, Feed
from relaychart.radio import radio_sink, radio_source
from relaychart.radio.usrp.clocks import has_outside_time


@dataclass(frozen=True)
class Usrp:
    """One end. On a "shared" clock, both ends have the same 10 MHz and PPS, or GPS."""

    node: str  # "array" or "walker"
    profile: Profile
    array: Array
    rate: float = 7.0  # soundings a second
    clock: str = "free"

    def __post_init__(self) -> None:
        if self.clock == "shared" and not has_outside_time(self.profile.radios[self.node]):
            raise UserError("a shared clock needs --clock-source and --time-source: external or gpsdo")
        if self.clock == "shared" and self.rate % 1:
            # The two ends agree on where seconds begin, but not on how many have passed.
            raise UserError(f"a shared clock needs a whole number of soundings a second, not {self.rate:g}")

    def open(self, graph: gr.top_block, sender: walker_node | array_beacon | None) -> Any:
        """Returns the radio's source. Its transmitter is opened only if there is a `sender` to connect."""
        channels = self.array.antennas if self.node == "array" else 1
        settings: dict[str, Any] = {"sample_rate": self.array.sample_rate, "channels": channels}
        source = radio_source("uhd", self.node, self.profile, **settings)
        if sender:
            sink = radio_sink("uhd", self.node, self.profile, **settings)
            graph.connect(source, sender, sink)
            graph.msg_connect(sink, "async_msgs", sender, "async_msgs")
        return source


class UsrpFeed(Feed):
    """Soundings from a synchronised USRP with a channel for each antenna."""

    live = True

    def __init__(self, radio: Usrp) -> None:
        self.array, self._radio, self.rate = radio.array, radio, radio.rate
        if radio.clock == "round-trip":
            self.beacon = array_beacon(
                self.array.subcarriers, self.array.sample_rate, self.rate, radio.profile.lead
            )

    def attach(self, graph: gr.top_block) -> Any:
        return self._estimate(graph, self._radio.open(graph, self.beacon), self._radio.clock)


class WalkerGraph(gr.top_block):
    """One USRP that sends soundings as number `transmitter`, until it is stopped."""

    def __init__(self, radio: Usrp, transmitter: int = 0) -> None:
        super().__init__("walker")
        array = radio.array
        self.walker = walker_node(
            array.subcarriers, array.sample_rate, radio.rate, radio.clock, transmitter, radio.profile.lead
        )
        self._source = radio.open(self, self.walker)
