"""Who sends soundings from a radio that also receives. Each is fed its radio's samples, and returns bursts.

A USRP keeps every burst that it is given, and sends them even after its host has stopped. The received
samples tell the time, so a burst is handed over only shortly before it is due.
"""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from relaychart.dsp.bursts import TimedBurst, padded
from relaychart.dsp.radio_time import DeviceTime, from_device_time
from relaychart.dsp.remote_clock import RemoteClock
from relaychart.dsp.resampling import delayed
from relaychart.sounding.burst import BEACON, PROBE, Sounding
from relaychart.sounding.listener import Listener
from relaychart.sounding.ranging import strongest_path
from relaychart.sounding.schedule import SLOTS, Schedule, check_schedule

_ANOTHER_PATH = 0.25  # samples: a beacon further from its time than noise or an oscillator would put it
_BEACONS_TO_LOCK = 4
_WORST_RATE = 2e-4  # of two oscillators 100 ppm off; more means that the array has another period
_PROBES_HEARD, _PROBES_TRIED = 3, 16


class ScheduledSender:
    """Sends on its own radio's clock, between one and two `lead`s (seconds) ahead."""

    def __init__(self, sounding: Sounding, clock: str, sample_rate: float, rate: float, lead: float) -> None:
        check_schedule(clock, sounding, sample_rate, rate)
        self.sample_rate, self.counts = sample_rate, Counter[str]()
        self._sounding, self._lead = sounding, round(lead * sample_rate)
        self._schedule = Schedule.of(clock, sounding, sample_rate, rate)
        self._now = 0
        self._next: int | None = None

    def feed(self, samples: np.ndarray, time: DeviceTime | None = None) -> list[TimedBurst]:
        if time is not None:
            before, (self._now, _) = self._now, from_device_time(time, self.sample_rate)
            if self._now < before - 1:  # The radio's clock was set back.
                self._next = None
        self._now += len(samples)
        first = max(self._schedule.first_after(self._now + self._lead), self._next or 0)
        self._next = max(first, self._schedule.first_after(self._now + 2 * self._lead))
        self.counts["sent"] += self._next - first
        starts = map(self._schedule.start, range(first, self._next))
        return [padded(self._sounding.burst, start, self.sample_rate) for start in starts]


class Responder:
    """The walker of a round trip: it answers each beacon that it hears, in its own slot.

        answer sent = beacon heard + clock rate * turnaround - loop latency

    The turnaround is in the array's samples, and at least `lead` seconds. The loop latency is what the
    radio's filters hide from its time stamps, out and in. The first answers are probes, which the array
    ignores: the walker hears them leak into its own receiver, that much late.
    """

    def __init__(self, sounding: Sounding, sample_rate: float, rate: float, lead: float) -> None:
        check_schedule("round-trip", sounding, sample_rate, rate)
        self.sample_rate, self.counts = sample_rate, Counter[str]()
        self._sounding, self._probe = sounding, replace(sounding, identity=PROBE)
        self._listener = Listener(1, sounding.subcarriers, sample_rate)
        self._period = int(Schedule.of("round-trip", sounding, sample_rate, rate).period)
        to_own_slot = (sounding.identity - BEACON) % SLOTS * self._period // SLOTS
        self._turnaround = to_own_slot + self._period * math.ceil(
            (lead * sample_rate - to_own_slot) / self._period
        )
        self._clock: RemoteClock | None = None
        self._origin = 0  # Own times count from here, as a radio's own may be too large for a float.
        self._probes_sent: list[float] = []
        self._loops: list[float] = []
        self.loop_latency: float | None = None  # samples

    def feed(self, samples: np.ndarray, time: DeviceTime | None = None) -> list[TimedBurst]:
        bursts = []
        for heard, fraction in self._listener.feed((samples,), time):
            self._origin = self._origin or heard.start
            own_time = heard.start - self._origin + fraction + strongest_path(self._sounding, heard.csi[0])
            if heard.identity == PROBE:
                self._hear_probe(own_time)
            elif heard.identity == BEACON and (rate := self._hear_beacon(own_time)):
                bursts += self._answer(own_time, rate)
        return bursts

    def _hear_beacon(self, own_time: float) -> float | None:
        """Own samples in one of the array's, once that is known."""
        self.counts["beacons"] += 1
        last_sent, last_heard = self._clock.beacons[-1] if self._clock else (0.0, own_time)
        periods = round((own_time - last_heard) / self._period)
        if not self._clock or periods < 1:
            self._clock = RemoteClock(0.0, own_time, _ANOTHER_PATH)
            return None
        self._clock.add_beacon(last_sent + periods * self._period, own_time)
        locked = len(self._clock.beacons) >= _BEACONS_TO_LOCK and abs(self._clock.rate - 1) < _WORST_RATE
        return self._clock.rate if locked else None

    def _hear_probe(self, own_time: float) -> None:
        loops = (own_time - sent for sent in self._probes_sent)
        self._loops += [loop for loop in loops if abs(loop) < self._period / SLOTS / 2]

    def _answer(self, heard: float, rate: float) -> list[TimedBurst]:
        tried = sum(sent < heard for sent in self._probes_sent)
        if self.loop_latency is None and (len(self._loops) >= _PROBES_HEARD or tried >= _PROBES_TRIED):
            # If it can't hear itself, the latency stays in the range as an offset, which the chart fits.
            self.loop_latency, self._probes_sent = float(np.median(self._loops or 0.0)), []
        leaves = heard + rate * self._turnaround - (self.loop_latency or 0.0)
        start = self._origin + math.floor(leaves)
        if start <= self._listener.now:  # Its time went by in an overflow.
            return []
        if self.loop_latency is None:
            self._probes_sent.append(leaves)
        self.counts["probes" if self.loop_latency is None else "sent"] += 1
        sounding = self._probe if self.loop_latency is None else self._sounding
        # A radio starts a burst on one of its own samples, so the fraction goes into the waveform.
        time, samples = padded(sounding.burst, start, self.sample_rate)
        return [TimedBurst(time, delayed(samples, leaves % 1))]
