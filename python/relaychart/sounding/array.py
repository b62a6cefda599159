"""The array's receiver: samples in, and each walker's CSI out, with what range the clock allows."""

import math
from typing import NamedTuple

import numpy as np

from relaychart.dsp.radio_time import DeviceTime, check_sample_rate, to_device_time
from relaychart.errors import UserError
from relaychart.sounding.burst import BEACON, WALKERS, Sounding
from relaychart.sounding.estimation import Estimate
from relaychart.sounding.listener import Arrival, Listener
from relaychart.sounding.ranging import Ranger
from relaychart.sounding.schedule import Schedule, check_schedule


class Measurement(NamedTuple):
    time: DeviceTime  # of the burst's first sample
    csi: np.ndarray  # [antennas, subcarriers] complex64
    transmitter: int
    snr: float  # of the CSI, as a ratio
    offset_hz: float


class ArrayReceiver:
    """The walkers send `rate` times a second, on a shared clock or on a `round_trip`; at 0 they run free."""

    def __init__(
        self, antennas: int, subcarriers: int, sample_rate: float, rate: float = 0.0, round_trip: bool = False
    ) -> None:
        if not 0 <= rate < math.inf:
            raise UserError(f"schedule_rate must be soundings a second or 0, not {rate:g}")
        if round_trip and not rate:
            raise UserError("a round trip needs the beacon's rate as schedule_rate")
        self._listener = Listener(antennas, subcarriers, sample_rate)
        self._sounding, self._rate, self._round_trip = Sounding(subcarriers), rate, round_trip
        self._out_of_slot = 0
        self._plan(sample_rate)

    @property
    def rejected(self) -> int:
        return self._listener.receiver.rejected + self._out_of_slot

    @property
    def gaps(self) -> int:
        return self._listener.gaps

    def feed(
        self, streams: np.ndarray | tuple[np.ndarray, ...], time: DeviceTime | None
    ) -> list[Measurement]:
        """Take the next samples [antennas, n], with the time of the first if the radio gave one."""
        return self._measured(self._listener.feed(streams, time))

    def flush(self) -> list[Measurement]:
        return self._measured(self._listener.flush())

    def restart(self) -> None:
        """Forget the samples held, and count time from zero."""
        self._listener.flush()
        self._listener.set_time((0, 0.0))

    def set_sample_rate(self, sample_rate: float) -> list[Measurement]:
        """Time runs on at the new rate. Returns what was held back at the old one."""
        listener = self._listener
        if sample_rate == listener.sample_rate:
            return []
        held, now = self.flush(), to_device_time(listener.now, listener.sample_rate, listener.fraction)
        self._plan(sample_rate)
        listener.sample_rate = sample_rate
        listener.set_time(now)
        return held

    def _plan(self, sample_rate: float) -> None:
        check_sample_rate(sample_rate)
        self._ranger = self._shared = None
        if self._round_trip:
            check_schedule("round-trip", self._sounding, sample_rate, self._rate)
            self._ranger = Ranger(self._sounding, sample_rate, self._rate)
        elif self._rate:
            self._shared = Schedule.of("shared", self._sounding, sample_rate, self._rate)

    def _measured(self, arrivals: list[Arrival]) -> list[Measurement]:
        measurements, sample_rate = [], self._listener.sample_rate
        for heard, fraction in arrivals:
            if heard.identity == BEACON and self._ranger:
                self._ranger.hear_beacon(heard, fraction)
            elif heard.identity < WALKERS and (csi := self._with_range(heard, fraction)) is not None:
                time = to_device_time(heard.start, sample_rate, fraction)
                measurements.append(
                    Measurement(time, csi, heard.identity, heard.snr, heard.offset * sample_rate)
                )
        return measurements

    def _with_range(self, heard: Estimate, fraction: float) -> np.ndarray | None:
        if self._ranger:
            csi = self._ranger.one_way(heard, fraction)
            self._out_of_slot += csi is None
            return csi
        if self._shared:
            flight = self._shared._replace(slot=heard.identity).lateness(heard.start) + fraction
            return self._sounding.delayed(heard.csi, flight)
        return heard.csi
