"""The relay: it keeps the time, hears both sources at once, and broadcasts the XOR with its beacon."""

import math
import time
from collections.abc import Callable

import numpy as np

from relaychart.link import layout, uplink
from relaychart.link.coding import Code
from relaychart.link.frames import BEACON_BYTES, Beacon
from relaychart.link.layout import SOURCES
from relaychart.link.profile import Profile
from relaychart.link.station import CYCLE_SAMPLES, Report, Station
from relaychart.link.steering import Balance
from relaychart.link.waveform import SPS, TAIL
from relaychart.relay.demappers import Demapper

PATIENCE = 8  # slots for which a source may be missing before both are sent back to ranging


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
    ) -> None:
        super().__init__(profile)
        self.receiver = uplink.UplinkReceiver(demapper, np.random.default_rng(rng.integers(2**63)))
        self._rng, self._test_seed = rng, test_seed
        self.last_slot = uplink.Slot()
        self._beacon_code = Code(BEACON_BYTES)
        # From the slot just heard to the first broadcast that the radio can still get in time.
        self._lag = 1 + math.ceil((self.lead + TAIL * SPS) / CYCLE_SAMPLES)
        self.restart()

    def restart(self) -> None:
        self._epoch = int(self._rng.integers(2**16))
        self._first_cycle = self._cycle = self.now // CYCLE_SAMPLES
        self._last_heard = dict.fromkeys(SOURCES, -math.inf)
        self._balance = Balance(self.lead)

    def next_task(self) -> tuple[int, Callable[[], None]]:
        return (self._cycle + 1) * CYCLE_SAMPLES, self._end_cycle

    def _end_cycle(self) -> None:
        began = time.perf_counter()
        cycle, self._cycle = self._cycle, self._cycle + 1
        start = cycle * CYCLE_SAMPLES + layout.UPLINK_START * SPS - uplink.LEAD_IN
        window = self.window(start, uplink.WINDOW) if cycle > self._first_cycle else None
        slot = self.receiver.receive(window, cycle) if window else uplink.Slot()
        self.last_slot = slot
        self._last_heard.update(dict.fromkeys(slot.arrivals, cycle))
        self._balance.add({source: each.level_db for source, each in slot.arrivals.items()}, slot.ranging)
        self._broadcast(slot, cycle)
        if window:
            latency = time.perf_counter() - began
            self.tell(self._report(slot, cycle) | {"clipped": window.clipped, "latency": latency})

    def _broadcast(self, slot: uplink.Slot, cycle: int) -> None:
        beacon = Beacon(
            self._epoch,
            cycle + self._lag,
            self._lag,
            go=cycle - min(self._last_heard.values()) <= PATIENCE,
            forwards=slot.frame is not None,
            delay={source: arrival.position / SPS for source, arrival in slot.arrivals.items()},
            snr_db={source: arrival.snr_db for source, arrival in slot.arrivals.items()},
            imbalance_db=self._balance.imbalance_db,
        )
        symbols = layout.downlink_symbols(self._beacon_code.encode(beacon.pack()), slot.codeword)
        self.transmit(layout.AMPLITUDE * symbols, beacon.cycle * CYCLE_SAMPLES)

    def _report(self, slot: uplink.Slot, cycle: int) -> Report:
        state = (
            "silent" if not slot.arrivals else "ranging" if slot.ranging else "good" if slot.frame else "bad"
        )
        self.count(slots=1, frames=state in ("good", "bad"), bad_frames=state == "bad")
        report: Report = {"cycle": cycle, "state": state}
        report |= {"heard": "".join(slot.arrivals), "imbalance_db": self._balance.imbalance_db}
        report["used_network"] = int(slot.used_network)
        for source, arrival in slot.arrivals.items():
            report |= self.describe(source, arrival, arrival.position)
        if self._test_seed is not None and slot.llr is not None:
            errors = self.receiver.uncoded_errors(slot, cycle, self._test_seed)
            report |= {"bits": len(slot.llr), "errors": errors}
        return report
