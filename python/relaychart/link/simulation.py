"""All three stations on the simulated air, in a plain loop with no flowgraph."""

from collections.abc import Callable, Mapping

import numpy as np

from relaychart.dsp.bursts import faults
from relaychart.dsp.radio_time import DeviceTime
from relaychart.files.profile import Profile, ProfileLike, load_profile
from relaychart.link import NODES, SOURCES
from relaychart.link.end_station import EndStation
from relaychart.link.mac.planner import Policy
from relaychart.link.phy.waveform import AMPLITUDE, SPS
from relaychart.link.relay_station import RelayStation
from relaychart.link.station import Station
from relaychart.link.transport.traffic import SeededTraffic, Traffic
from relaychart.relay.demappers import Demapper
from relaychart.sim.air import Air, Conditions

SIMULATED_FREQUENCY = 915e6  # Hz, unless the profile names one


def make_air(profile: Profile, conditions: Conditions, seed: int) -> Air:
    frequency = profile.frequency or SIMULATED_FREQUENCY
    return Air(conditions, profile.symbol_rate * SPS, frequency, AMPLITUDE, SPS, np.random.default_rng(seed))


def node_seed(seed: int, node: str) -> int:
    """Each node's own seed, from the simulation's."""
    return len(NODES) * (seed + 1) + NODES.index(node)


class Simulation:
    """The link in test mode, or carrying the `traffic` of "a" and "b".

    Between runs, take a station out of `stations` or replace it, as if its process had ended or restarted.
    `taps[node](samples, time)` sees what a node receives before the node does.
    """

    def __init__(
        self,
        conditions: Conditions,
        seed: int = 1,
        demapper: str | Demapper = "ann",
        profile: ProfileLike = "",
        traffic: Mapping[str, Traffic] | None = None,
        scheme: str = "auto",
        mode: str = "auto",
        downlink_mode: str = "auto",
    ) -> None:
        policy = Policy(scheme, mode, downlink_mode)
        profile = load_profile(profile)
        self.air = make_air(profile, conditions, seed)
        self.taps: dict[str, Callable[[np.ndarray, DeviceTime | None], None]] = {}
        rng = np.random.default_rng(node_seed(seed, "relay"))
        self.stations: dict[str, Station] = {
            source: EndStation(source, profile, traffic[source] if traffic else SeededTraffic(source, seed))
            for source in SOURCES
        }
        self.stations["relay"] = RelayStation(profile, rng, demapper, None if traffic else seed, policy)

    def run(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        """Let `seconds` of air time pass, or stop as soon as `until()`."""
        end = self.air.time + seconds
        while self.air.time < end and not until():
            for name, chunk in self.air.advance().items():
                if tap := self.taps.get(name):
                    tap(chunk.samples, chunk.time)
                if station := self.stations.get(name):
                    for burst in station.feed(chunk.samples, chunk.time):
                        station.counts.update(faults(self.air.transmit(name, *burst)))
