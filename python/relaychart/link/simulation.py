"""Stations on the simulated air, in a plain loop. A flowgraph with the same seeds gives the same result."""

from collections.abc import Callable, Mapping

import numpy as np

from relaychart.link.layout import AMPLITUDE
from relaychart.link.profile import Profile
from relaychart.link.station import Station
from relaychart.link.waveform import SPS
from relaychart.sim.air import Air, Conditions

SIMULATED_FREQUENCY = 915e6  # Hz, unless the profile names one


def make_air(profile: Profile, conditions: Conditions, rng: np.random.Generator) -> Air:
    frequency = profile.frequency or SIMULATED_FREQUENCY
    return Air(conditions, profile.symbol_rate * SPS, frequency, AMPLITUDE, SPS, rng)


def run(
    air: Air, stations: Mapping[str, Station], seconds: float, until: Callable[[], bool] = lambda: False
) -> None:
    """Let `seconds` of air time pass, or stop as soon as `until()`. A radio with no station only idles."""
    end = air.time + seconds
    while air.time < end and not until():
        for name, chunk in air.advance().items():
            if station := stations.get(name):
                for burst in station.feed(chunk.samples, chunk.time):
                    station.radio_event(air.transmit(name, burst.time, burst.samples))
