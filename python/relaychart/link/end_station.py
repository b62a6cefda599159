"""An end node: it follows the relay's beacon, sends as that plans, and XORs its own frame away."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from relaychart.errors import UserError
from relaychart.files.profile import Profile
from relaychart.link import SOURCES, downlink
from relaychart.link.mac import frames
from relaychart.link.mac.adaptation import Forecast, Quality, margins_alone
from relaychart.link.mac.beacon import LONGEST_LAG, Beacon, Feedback
from relaychart.link.mac.cycle import (
    BEACON,
    CYCLE_SAMPLES,
    LAYOUT,
    RANGING,
    RANGING_AT,
    RANGING_REACH,
    Placed,
    Uplink,
)
from relaychart.link.phy.acquisition import Arrival
from relaychart.link.phy.slot import preamble
from relaychart.link.phy.waveform import SPS, TAIL
from relaychart.link.station import Report, Station
from relaychart.link.transport.traffic import Traffic

_COAST = 8  # beacons that may be missed in a row before the node searches again
_BEACON = Placed(0, BEACON, ())


class _Sent(NamedTuple):
    relay_time: float  # at which its preamble was meant to arrive
    own_time: float  # at which its preamble left
    frame: bytes  # empty for a ranging burst


class EndStation(Station):
    """Source "a" or "b". It transmits only where a beacon that it has heard tells it to."""

    def __init__(self, source: str, profile: Profile, traffic: Traffic) -> None:
        if source not in SOURCES:
            raise UserError(f"an end node is 'a' or 'b', not {source!r}")
        super().__init__(profile)
        self.source, self.other = source, "b" if source == "a" else "a"
        self.traffic = traffic
        self.restart()

    def restart(self) -> None:
        super().restart()
        self._sent: dict[int, _Sent] = {}
        self._forecast = Forecast()
        self.schedule(self.now + downlink.SEARCH, self._search)

    def _search(self) -> None:
        if window := self.window(self.now - downlink.SEARCH, downlink.SEARCH):
            found = downlink.search(window, self.counts["searches"])
            for arrival in found:
                if heard := downlink.receive_beacon(window.samples, arrival.position, arrival.cfo):
                    self._lock = downlink.RelayLock(window, arrival.position, heard)
                    self._beacon, self._missed = heard.beacon, 0
                    self.count(locks=1, beacons=1)
                    return self._await_beacon(heard.beacon.cycle + 1)
            self.count(
                searches=1, bad_beacons=bool(found), strange_bursts=downlink.holds_a_burst(window.samples)
            )
            self.tell({"state": "searching", "clipped": window.clipped})
        self.schedule(self.now + CYCLE_SAMPLES, self._search)

    def _await_beacon(self, cycle: int) -> None:
        span = self._lock.span(cycle, _BEACON)
        self.schedule(sum(span), partial(self._hear_beacon, cycle, span))

    def _hear_beacon(self, cycle: int, span: tuple[int, int]) -> None:
        self._sent.pop(cycle - LONGEST_LAG - 1, None)
        window = self.window(*span)
        heard, late = self._lock.beacon(window, cycle) if window else (None, math.nan)
        self._missed = 0 if heard else self._missed + 1
        expected = self._beacon.epoch, cycle % frames.CYCLE_NUMBERS
        if self._missed > _COAST or (heard and (heard.beacon.epoch, heard.beacon.cycle) != expected):
            return self.restart()
        self._await_beacon(cycle + 1)
        if window and heard:
            arrival = Arrival(late, heard.cfo, heard.channel.signals["relay"].power, heard.channel.noise)
            self._follow(cycle, heard, self.describe("relay", arrival) | {"clipped": window.clipped})
        else:
            self.count(missed_beacons=1, bad_beacons=not math.isnan(late))
            self._count_a_frame_that_never_came()

    def _follow(self, cycle: int, heard: downlink.HeardBeacon, report: Report) -> None:
        self._beacon = beacon = heard.beacon
        self._take_timing_advance(cycle, beacon)
        self._plan_sending(cycle + beacon.ahead, beacon.uplink)
        snrs = beacon.measured.snr_db
        self.count(beacons=1, heard_self=self.source in snrs, heard_other=self.other in snrs)
        report |= {f"snr_db_{source}": float(snr) for source, snr in snrs.items()}
        report |= {"cycle": beacon.cycle, "heard": "".join(snrs)} | self.describe_modes(beacon.uplink)
        for placed in beacon.downlink.slots:
            if self.other in placed.sources:
                span = self._lock.span(cycle, placed)
                return self.schedule(sum(span), partial(self._hear_frame, cycle, span, placed, report))
        self._forecast.add(margins_alone(Quality.of(heard.channel, "relay")))
        self._count_a_frame_that_never_came()
        linked = beacon.uplink.scheme != RANGING and self._lock.clock.ranged
        self.tell(report | {"state": "linked" if linked else RANGING})

    def _count_a_frame_that_never_came(self) -> None:
        """Both ends send in every uplink, so a frame is due whenever the relay has a downlink booked."""
        due = bool(self._beacon.downlink.lag)
        self.count(frames=due, bad_frames=due)

    def _take_timing_advance(self, cycle: int, beacon: Beacon) -> None:
        if not (sent := self._sent.get(cycle - beacon.measured.lag)):
            return
        if abs(late := beacon.measured.delay.get(self.source, math.inf)) <= RANGING_REACH + 1:
            self._lock.clock.add_report(sent.relay_time, sent.own_time, late * SPS)
        else:
            self._lock.clock.add_miss()

    def _hear_frame(self, cycle: int, span: tuple[int, int], placed: Placed, report: Report) -> None:
        payload, unpack = None, partial(self._payload_of, cycle, placed)
        if window := self.window(*span):
            reception = self._lock.slot(window, cycle, placed, lambda _, frame: bool(unpack(frame)))
            payload = unpack(reception.frames["relay",]) if reception.frames else None
            if reception.channel.signals:
                margins = margins_alone(Quality.of(reception.channel, "relay"))
                self._forecast.add(margins, placed.slot.mode, arrived=bool(payload))
        self.count(frames=1, bad_frames=not payload)
        if payload:
            self.traffic.receive(payload)
        report |= {"mode_relay": placed.slot.mode.name, "payload": len(payload or b"")}
        self.tell(report | {"state": "good" if payload else "bad"})

    def _payload_of(self, cycle: int, placed: Placed, forwarded: bytes) -> bytes | None:
        """The other's, if `forwarded` passes its check once our own frame is taken away."""
        plan = self._beacon.downlink
        if self.source in placed.sources and (sent := self._sent.get(cycle - plan.lag)):
            forwarded = frames.xor(forwarded, sent.frame)
        body = frames.unseal(self.other, cycle - plan.lag, forwarded[: plan.sizes[SOURCES.index(self.other)]])
        return body and body[len(SOURCES) :]

    def _plan_sending(self, cycle: int, uplink: Uplink) -> None:
        """A burst is made at the last moment, so that it carries the latest PDUs and acknowledgements."""

        def before(start: int, send: Callable[[], None]) -> None:
            leaves = self._lock.origin + round(self._lock.clock.send_at(self._lock.relay_time(cycle, start)))
            self.schedule(leaves - TAIL * SPS - self.lead, send)

        if uplink.scheme == RANGING:
            start = RANGING_AT[self.source]
            before(start, partial(self._send, cycle, start, preamble(self.source, LAYOUT)))
        for placed in uplink.slots:
            if self.source in placed.sources and self._lock.clock.ranged:
                before(
                    placed.start, partial(self._send_frame, cycle, placed, uplink.back_off_db_of(self.source))
                )

    def _send_frame(self, cycle: int, placed: Placed, back_off_db: int) -> None:
        slot = placed.slot
        payload = self.traffic.next_payload(cycle % frames.CYCLE_NUMBERS, slot.size - frames.OVERHEAD)
        feedback = Feedback(self._forecast.best()[0], self.traffic.busy)
        frame = frames.seal(self.source, cycle, frames.with_feedback(self.source, feedback.pack(), payload))
        symbols = slot.symbols(self.source, frame) * np.float32(10 ** (-back_off_db / 20))
        self._send(cycle, placed.start, symbols, slot.preamble_at(self.source), frame)

    def _send(
        self, cycle: int, start: int, symbols: np.ndarray, preamble_at: int = 0, frame: bytes = b""
    ) -> None:
        """On the relay's clock and carrier: a radio sends with the oscillator that it receives with."""
        lock, half = self._lock, len(symbols) / 2  # The pulse shaper stretches about the middle.
        relay_time = lock.relay_time(cycle, start + preamble_at)
        self._sent[cycle] = _Sent(relay_time, lock.clock.send_at(relay_time), frame)
        leaves = lock.clock.send_at(lock.relay_time(cycle, start + half)) - half * SPS
        self.transmit(symbols, lock.origin, leaves, lock.clock.rate, lock.cfo)
