"""Nodes of the relay link, each between a radio's source and its sink."""

import time
from collections.abc import Callable
from typing import Any

from gnuradio import gr

from relaychart.blocks.station import StationBlock
from relaychart.files.outputs import StrPath
from relaychart.files.profile import Profile
from relaychart.flowgraphs.running import run_to_end
from relaychart.radio import radio_sink, radio_source, sample_recorder, simulated_air


class LinkGraph(gr.top_block):
    """`nodes` maps "a", "b" or "relay" to its block: all three for "sim", one for "uhd" or "recording"."""

    def __init__(
        self,
        nodes: dict[str, StationBlock],
        radio: str,
        profile: Profile,
        air: simulated_air | None = None,
        recording: StrPath = "",
    ) -> None:
        super().__init__("relay link", catch_exceptions=True)
        self.nodes, self.air = nodes, air
        self._profile = profile
        self._radios: dict[str, tuple[Any, Any]] = {}
        for name, node in nodes.items():
            source = radio_source(radio, name, profile, air=air, recording=recording)
            sink = radio_sink(radio, name, profile, air=air)
            self.connect(source, node, sink)
            self.msg_connect(sink, "async_msgs", node, "async_msgs")
            self._radios[name] = source, sink

    def record(self, name: str, path: StrPath, existing: str = "refuse") -> None:
        """Also write what node `name` receives, as SigMF."""
        frequency = self.air.air.frequency if self.air else self._profile.frequency
        recorder = sample_recorder(path, self.nodes[name].station.sample_rate, frequency, existing)
        self.connect(self._radios[name][0], recorder)

    def run_until(self, done: Callable[[float], bool], on_poll: Callable[[], None] = lambda: None) -> None:
        """Run until `done(seconds)` or the end of a recording, and stop cleanly on any exception.

        The seconds are air time in simulation, which then ends at the same step in every run.
        """
        began = time.monotonic()
        if air := self.air:
            air.until = lambda: done(air.air.time)

        def tick() -> None:
            on_poll()
            if not self.air and done(time.monotonic() - began):
                self.stop()

        run_to_end(self, tick)
        on_poll()
