"""An end node: it follows the relay's beacon, sends in the uplink slot, and XORs its own frame away."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

from relaychart.errors import UserError
from relaychart.link import frames, layout
from relaychart.link.acquisition import MARGIN, Arrival, find
from relaychart.link.coding import Code
from relaychart.link.downlink import DownlinkReceiver
from relaychart.link.frames import CYCLE_NUMBERS, FRAME_BYTES, Beacon
from relaychart.link.profile import Profile
from relaychart.link.station import CYCLE_SAMPLES, Station, Window
from relaychart.link.steering import RelayClock, back_off_db
from relaychart.link.waveform import SPS

_COAST = 8  # beacons that may be missed in a row before the node falls silent and searches
_REACH = 32  # samples within which an expected beacon is looked for
_EDGE = MARGIN + 2 * _REACH  # allows for that, and for a clock error over the burst
_SEARCH = CYCLE_SAMPLES + (layout.PREAMBLE + layout.BEACON) * SPS + 2 * _EDGE
_LONGEST_LAG = 255  # cycles; the most that a beacon can say


class Traffic(Protocol):
    """What an end node carries: bodies of `frames.BODY_BYTES`, some of which get lost."""

    def next_body(self, cycle: int) -> bytes: ...

    def receive(self, body: bytes) -> None: ...


class SeededTraffic:
    """Test mode: frames that a relay with the same seed knows."""

    def __init__(self, source: str, seed: int) -> None:
        self._source, self._seed = source, seed

    def next_body(self, cycle: int) -> bytes:
        return frames.seeded_body(self._seed, self._source, cycle)

    def receive(self, body: bytes) -> None:
        """The station has counted it, and there is nothing in it."""


class _Sent(NamedTuple):
    relay_time: float  # at which its preamble was meant to arrive
    own_time: float  # at which its preamble left
    frame: bytes | None  # None for a ranging burst


class EndStation(Station):
    """Source "a" or "b". It never transmits unless it has just heard the relay."""

    def __init__(self, source: str, profile: Profile, traffic: Traffic) -> None:
        if source not in layout.SOURCES:
            raise UserError(f"an end node is 'a' or 'b', not {source!r}")
        super().__init__(profile)
        self.source, self.other = source, "b" if source == "a" else "a"
        self.traffic = traffic
        self._receiver, self._code = DownlinkReceiver(), Code(FRAME_BYTES)
        # From the beacon just heard to the first uplink slot that the radio can still get in time.
        self._ahead = math.ceil((self.lead + layout.RANGING_REACH * SPS) / CYCLE_SAMPLES)
        self.restart()

    def restart(self) -> None:
        self._clock: RelayClock | None = None
        self._search_at = self.now + _SEARCH
        self._sent: dict[int, _Sent] = {}

    def next_task(self) -> tuple[int, Callable[[], None]]:
        if self._clock is None:
            return self._search_at, self._search
        return self._expected() + layout.DOWNLINK * SPS + _EDGE, self._end_downlink

    def _search(self) -> None:
        window = self.window(self._search_at - _SEARCH, _SEARCH)
        self._search_at += CYCLE_SAMPLES
        if window and (heard := self._find_beacon(window, _EDGE, _EDGE + CYCLE_SAMPLES)):
            arrival, self._beacon = heard
            # Times are kept relative to this beacon: a radio's own may be too large for a float.
            self._origin, self._first_cycle = window.start, self._beacon.cycle
            self._clock = RelayClock(arrival.position + window.fraction)
            self._cycle, self._missed = self._first_cycle + 1, 0
            self.count(locks=1)
        elif window:
            self.count(searches=1)
            self.tell({"state": "searching", "clipped": window.clipped})

    def _end_downlink(self) -> None:
        window = self.window(self._expected() - _EDGE, layout.DOWNLINK * SPS + 2 * _EDGE)
        heard = self._find_beacon(window, _EDGE - _REACH, _EDGE + _REACH) if window else None
        if window and heard:
            arrival, beacon = heard
            if (beacon.epoch, beacon.cycle) != (self._beacon.epoch, self._cycle % CYCLE_NUMBERS):
                return self.restart()
            self._beacon, self._missed = beacon, 0
            self._follow(window, arrival, beacon)
        else:
            self._missed += 1
            self.count(missed_beacons=1)
            self._count_frame(self._cycle - self._beacon.lag, forwarded=False, good=False)
            if self._missed > _COAST:
                return self.restart()
        self._send(self._cycle + self._ahead)
        self._sent.pop(self._cycle - _LONGEST_LAG, None)
        self._cycle += 1

    def _find_beacon(self, window: Window, earliest: int, latest: int) -> tuple[Arrival, Beacon] | None:
        arrival = find("relay", window.samples, earliest, latest)
        beacon = self._receiver.beacon(window.samples, arrival) if arrival else None
        self.count(beacons=beacon is not None, bad_beacons=bool(arrival and not beacon))
        return (arrival, beacon) if arrival and beacon else None

    def _follow(self, window: Window, arrival: Arrival, beacon: Beacon) -> None:
        assert self._clock
        relay_time = self._relay_time(self._cycle)
        own_time = window.start - self._origin + window.fraction + arrival.position
        report = self.describe("relay", arrival, own_time - self._clock.heard_at(relay_time))
        self._clock.add_beacon(relay_time, own_time)
        cycle = self._cycle - beacon.lag
        sent = self._sent.get(cycle)
        if sent and abs(beacon.delay.get(self.source, math.inf)) <= layout.RANGING_REACH + 1:
            self._clock.add_report(sent.relay_time, sent.own_time, beacon.delay[self.source] * SPS)
        elif sent:
            self._clock.add_miss()
        self.count(heard_self=self.source in beacon.delay, heard_other=self.other in beacon.delay)

        state = "linked" if beacon.go and self._clock.ranged else "ranging"
        forwarded = beacon.forwards and self.other in beacon.delay
        if forwarded:
            frame = self._receiver.frame(window.samples, arrival, self._clock.rate)
            if self.source in beacon.delay and sent and sent.frame:
                frame = frames.xor(frame, sent.frame)
            body = frames.unseal(self.other, cycle, frame)
            state = "bad" if body is None else "good"
            if body is not None:
                self.traffic.receive(body)
        self._count_frame(cycle, forwarded, good=state == "good")
        report |= {"cycle": beacon.cycle, "state": state, "clipped": window.clipped}
        report |= {f"snr_db_{source}": float(snr) for source, snr in beacon.snr_db.items()}
        self.tell(report | {"heard": "".join(beacon.delay)})

    def _count_frame(self, cycle: int, forwarded: bool, good: bool) -> None:
        """Both ends send frames in the same slots, so one is due for each of ours, wherever it got lost."""
        due = forwarded or (cycle in self._sent and self._sent[cycle].frame is not None)
        self.count(frames=due, bad_frames=due and not good)

    def _send(self, cycle: int) -> None:
        assert self._clock
        slot = self._relay_time(cycle) + layout.UPLINK_START * SPS
        if self._beacon.go and self._clock.ranged:
            frame = frames.seal(self.source, cycle, self.traffic.next_body(cycle))
            scale = 10 ** (-back_off_db(self.source, self._beacon.imbalance_db) / 20)
            symbols = scale * layout.uplink_symbols(self.source, self._code.encode(frame))
            preamble = layout.PREAMBLE_AT[self.source] * SPS
        else:
            frame, symbols, preamble = None, layout.PREAMBLES[self.source], 0
            slot += layout.RANGING_AT[self.source] * SPS
        # The clocks drift apart within a burst too. Aiming its middle halves the error at its ends.
        half = len(symbols) * SPS / 2
        start = self._clock.send_at(slot + half) - half
        self._sent[cycle] = _Sent(slot + preamble, start + preamble, frame)
        self.transmit(layout.AMPLITUDE * symbols, self._origin, start)

    def _relay_time(self, cycle: int) -> float:
        return float((cycle - self._first_cycle) * CYCLE_SAMPLES)

    def _expected(self) -> int:
        """The sample at which the next beacon should begin."""
        assert self._clock
        return self._origin + round(self._clock.heard_at(self._relay_time(self._cycle)))
