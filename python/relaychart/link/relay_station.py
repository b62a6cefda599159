"""The relay: it keeps the time, plans each cycle, hears the sources, and forwards their frames."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from relaychart.files.profile import Profile
from relaychart.link import SOURCES
from relaychart.link.mac import frames
from relaychart.link.mac.beacon import LONGEST_LAG, Beacon, Feedback, Measured
from relaychart.link.mac.cycle import BEACON, CYCLE_SAMPLES, RANGING, RANGING_REACH, SILENT, Downlink, Uplink
from relaychart.link.mac.planner import Planner, Policy
from relaychart.link.phy.receiver import Senders
from relaychart.link.phy.waveform import SPS, TAIL
from relaychart.link.station import Report, Station, Window
from relaychart.link.uplink import EDGE, Heard, UplinkReceiver, uncoded_errors
from relaychart.relay.demappers import Demapper

PATIENCE = 8  # cycles for which a source may be missing before both are sent back to ranging


class RelayStation(Station):
    """Cycle k begins at sample k * CYCLE_SAMPLES of the radio's clock, so a recording replays as it ran.

    With a `test_seed`, each report also counts uncoded errors against the sources' seeded frames.
    """

    def __init__(
        self,
        profile: Profile,
        rng: np.random.Generator,
        demapper: str | Demapper = "ann",
        test_seed: int | None = None,
        policy: Policy | None = None,
    ) -> None:
        super().__init__(profile)
        self.receiver = UplinkReceiver(demapper, np.random.default_rng(rng.integers(2**63)))
        self._rng, self.test_seed, self._policy = rng, test_seed, policy or Policy()
        self.symbols: np.ndarray | None = None  # some of the latest slot's, for a display
        # From a beacon to the first uplink that an end node's radio can still get in time.
        self._ahead = math.ceil((self.lead + 2 * RANGING_REACH * SPS) / CYCLE_SAMPLES)
        self.begin: Callable[[], None] = self._begin_broadcasting  # A replay has its own.
        self.restart()

    def restart(self) -> None:
        super().restart()
        self._epoch = int(self._rng.integers(2**16))
        self._planner = Planner(self._policy, (self.lead + EDGE) // SPS + TAIL + 1, self.receiver.most_bits)
        self._last_heard = dict.fromkeys(SOURCES, -math.inf)
        self._latest: tuple[int, Heard] = (0, Heard())  # by its cycle
        self._decoded: dict[int, dict[Senders, bytes]] = {}  # by cycle, until they are forwarded
        self.begin()

    def expect(self, cycle: int, uplink: Uplink) -> None:
        """Hear this uplink when it is over."""
        if uplink.scheme != SILENT:
            self.schedule(
                cycle * CYCLE_SAMPLES + uplink.end * SPS + EDGE, partial(self._hear_on_time, cycle, uplink)
            )

    def take(self, heard: Heard, cycle: int, uplink: Uplink) -> Report:
        """Counts an uplink's frames, notes its levels, and describes it."""
        for source, arrival in heard.arrivals.items():
            self._last_heard[source] = cycle
            self._planner.power.add(source, arrival.power, uplink.back_off_db_of(source))
        good = heard.decoded == set(heard.arrivals)
        ranging = uplink.scheme == RANGING
        state = "silent" if not heard.arrivals else RANGING if ranging else "good" if good else "bad"
        self.count(slots=1, frames=state in ("good", "bad"), bad_frames=state == "bad")
        report: Report = {"cycle": cycle, "state": state, "heard": "".join(heard.arrivals)}
        report["imbalance_db"] = self._planner.power.imbalance_db
        report["used_network"] = int(any(reception.used_network for _, reception in heard.receptions))
        for source, arrival in heard.arrivals.items():
            report |= self.describe(source, arrival)
        self.symbols = heard.receptions[0][1].symbols if heard.receptions else None
        return report | self.describe_modes(uplink)

    def _begin_broadcasting(self) -> None:
        self._schedule_beacon((self.now + self.lead + TAIL * SPS) // CYCLE_SAMPLES + 1)

    def _schedule_beacon(self, cycle: int) -> None:
        self.schedule(cycle * CYCLE_SAMPLES - TAIL * SPS - self.lead, partial(self._broadcast, cycle))

    def _broadcast(self, cycle: int) -> None:
        self._schedule_beacon(cycle + 1)
        downlink, forwarded = self._forwarded(cycle)
        latest_cycle, latest = self._latest
        linked = latest_cycle - min(self._last_heard.values()) <= PATIENCE
        uplink = (self._planner.uplink if linked else self._planner.ranging)(cycle + self._ahead)
        self.expect(cycle + self._ahead, uplink)
        delays = {source: each.position / SPS for source, each in latest.arrivals.items()}
        snrs = {source: each.snr_db for source, each in latest.arrivals.items()}
        measured = Measured(min(cycle - latest_cycle, LONGEST_LAG) if snrs else 0, snrs, delays)
        beacon = Beacon(self._epoch, cycle, self._ahead, uplink, downlink, measured)
        self.transmit(
            np.concatenate([BEACON.symbols("relay", beacon.pack()), *forwarded]), cycle * CYCLE_SAMPLES
        )

    def _forwarded(self, cycle: int) -> tuple[Downlink, list[np.ndarray]]:
        """The downlink that was booked, less the frames that didn't arrive, and its slots' symbols."""
        downlink = self._planner.downlink(cycle)
        decoded = self._decoded.pop(cycle - downlink.lag, {})
        self._decoded = {at: each for at, each in self._decoded.items() if at > cycle - LONGEST_LAG}
        arrived = {source for sources in decoded for source in sources}
        size_a, size_b = (
            size * (name in arrived) for name, size in zip(SOURCES, downlink.sizes, strict=True)
        )
        downlink = replace(downlink, sizes=(size_a, size_b))
        symbols = []
        for _, slot, sources in downlink.slots:
            parts = [frame for senders, frame in decoded.items() if senders[0] in sources]
            symbols.append(slot.symbols("relay", reduce(frames.xor, parts)))
        return downlink, symbols

    def _hear_on_time(self, cycle: int, uplink: Uplink) -> None:
        start = cycle * CYCLE_SAMPLES + uplink.start * SPS - EDGE
        if window := self.window(start, (uplink.end - uplink.start) * SPS + 2 * EDGE):
            self.hear(window, cycle, uplink)

    def hear(self, window: Window, cycle: int, uplink: Uplink) -> None:
        """`window` reaches EDGE beyond both ends of the uplink."""
        began = time.perf_counter()
        heard = self.receiver.receive(window, uplink, cycle)
        self._latest, self._decoded[cycle] = (cycle, heard), heard.frames
        self._learn(heard, cycle, uplink)
        report = self.take(heard, cycle, uplink) | uncoded_errors(heard, self._test_frames(cycle, uplink))
        self.tell(report | {"clipped": window.clipped, "latency": time.perf_counter() - began})

    def _learn(self, heard: Heard, cycle: int, uplink: Uplink) -> None:
        self._planner.learn(uplink, heard.qualities, heard.decoded)
        for sources, frame in heard.frames.items():
            body = frames.body_of_sum(sources, cycle, frame)
            assert body
            self._planner.feedback |= {name: Feedback.unpack(body[SOURCES.index(name)]) for name in sources}

    def _test_frames(self, cycle: int, uplink: Uplink) -> dict[str, bytes]:
        """The feedback of a frame that failed is taken to be that of the last one."""
        if self.test_seed is None or not uplink.slots:
            return {}
        sent = {}
        for source, size in zip(SOURCES, uplink.sizes, strict=True):
            feedback = self._planner.feedback.get(source)
            payload = frames.seeded_bytes(
                self.test_seed, source, cycle % frames.CYCLE_NUMBERS, size - frames.OVERHEAD
            )
            body = frames.with_feedback(source, feedback.pack() if feedback else 0, payload)
            sent[source] = frames.seal(source, cycle, body)
        return sent
