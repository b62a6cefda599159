"""The relay's receiver on a recording.

The recorded relay chose each cycle's modes, and this one must follow them. A relay hears its own beacon while
it sends, so they are in the recording. Release 0.1.0 had one fixed mode and another layout, which its
sources' preambles give away. Until either shows, both are looked for. Beacons that are not where the
recording's clock puts them are searched for, and followed.
"""

import math
import time
from functools import partial

from relaychart.link import SOURCES, downlink
from relaychart.link.foreign_clock import LOOP, Follower
from relaychart.link.mac import frames
from relaychart.link.mac.cycle import (
    BEACON,
    CYCLE_SAMPLES,
    LAYOUT,
    RANGING,
    RANGING_REACH,
    Placed,
    Uplink,
)
from relaychart.link.phy.acquisition import MARGIN, find
from relaychart.link.phy.mode import Layout, Mode
from relaychart.link.phy.slot import Slot
from relaychart.link.phy.waveform import SPS
from relaychart.link.relay_station import RelayStation
from relaychart.link.uplink import EDGE, Heard, find_preambles, find_senders, uncoded_errors
from relaychart.relay.constellation import BPSK

_V1_MODE = Mode(BPSK, "1/2", Layout(prefix="", block=32, interleaved=False, spin=0.0))
_V1_SLOT = Slot(SOURCES, _V1_MODE, size=512, one_code=True)
_V1_UPLINK = Uplink("xor", modes=(_V1_MODE, _V1_MODE), sizes=(_V1_SLOT.size, _V1_SLOT.size))
_V1_CYCLE_SAMPLES, _V1_UPLINK_START = 18_560 * SPS, 9_504 * SPS
_V1_RANGING_AT = {"a": _V1_SLOT.length // 4, "b": 3 * _V1_SLOT.length // 4}
_V1_CFOS = (-1 / 16, 1 / 16)  # Its sources sent on their own carriers.
_V1_CYCLE_NUMBERS = 2**32


class Replay:
    """Takes over the `relay`'s agenda, so that it only listens."""

    def __init__(self, relay: RelayStation) -> None:
        self._relay = relay
        self._version: int | None = None
        relay.begin = self._begin
        relay.restart()

    def _begin(self) -> None:
        self._follower: Follower | None = None
        self._on_time_at = -math.inf  # when a beacon last was
        self._relay.schedule(self._relay.now + downlink.SEARCH, self._search)
        self._await_beacon(self._relay.now // CYCLE_SAMPLES + 1)
        self._await_version_1((self._relay.now - _V1_UPLINK_START + EDGE) // _V1_CYCLE_SAMPLES + 1)

    def _await_beacon(self, cycle: int) -> None:
        due = cycle * CYCLE_SAMPLES + LOOP + BEACON.length * SPS + MARGIN
        if self._version != 1:
            self._relay.schedule(due, partial(self._read_beacon, cycle))

    def _read_beacon(self, cycle: int) -> None:
        self._await_beacon(cycle + 1)
        window = self._relay.window(cycle * CYCLE_SAMPLES - MARGIN, LOOP + BEACON.length * SPS + 2 * MARGIN)
        found = window and find("relay", LAYOUT, window.samples, MARGIN, MARGIN + LOOP, (0, 0))
        heard = window and found and downlink.receive_beacon(window.samples, found.position, 0.0)
        if heard and heard.beacon.cycle == cycle % frames.CYCLE_NUMBERS and not self._following:
            self._version, self._on_time_at = 2, self._relay.now
            self._relay.expect(cycle + heard.beacon.ahead, heard.beacon.uplink)

    @property
    def _following(self) -> bool:
        return bool(self._follower and self._follower.locked)

    def _search(self) -> None:
        relay = self._relay
        if self._version == 1:
            return
        relay.schedule(relay.now + CYCLE_SAMPLES, self._search)
        if self._following or relay.now - self._on_time_at < 2 * downlink.SEARCH:
            return
        relay.count(searches=1)
        if window := relay.window(relay.now - downlink.SEARCH, downlink.SEARCH):
            for arrival in downlink.search(window, relay.counts["searches"]):
                if heard := downlink.receive_beacon(window.samples, arrival.position, arrival.cfo):
                    self._version, self._follower = 2, Follower(relay, window, arrival.position, heard)
                    return

    def _await_version_1(self, cycle: int) -> None:
        if self._version != 2:
            self._relay.schedule((cycle + 1) * _V1_CYCLE_SAMPLES, partial(self._hear_version_1, cycle))

    def _hear_version_1(self, cycle: int) -> None:
        began = time.perf_counter()
        self._await_version_1(cycle + 1)
        relay, placed, heard, uplink = self._relay, Placed(0, _V1_SLOT, SOURCES), Heard(), _V1_UPLINK
        start = cycle * _V1_CYCLE_SAMPLES + _V1_UPLINK_START - EDGE
        if self._version == 2 or not (window := relay.window(start, _V1_SLOT.length * SPS + 2 * EDGE)):
            return
        if found := find_senders(window, placed, _V1_CFOS):
            cfos = {source: arrival.cfo for source, arrival in found.items()}
            relay.receiver.decode(window, placed, cycle, cfos, found, heard)
        else:
            uplink = Uplink(RANGING)
            heard.arrivals = find_preambles(
                window, _V1_MODE.layout, _V1_RANGING_AT, RANGING_REACH * SPS, _V1_CFOS
            )
        # Today's data may look like one old preamble, but not like both.
        if len(heard.arrivals) == 2 or heard.frames:
            self._version = 1
        if self._version == 1:
            report = relay.take(heard, cycle, uplink) | uncoded_errors(heard, self._test_frames(cycle))
            relay.tell(report | {"clipped": window.clipped, "latency": time.perf_counter() - began})

    def _test_frames(self, cycle: int) -> dict[str, bytes]:
        seed, size, number = (
            self._relay.test_seed,
            _V1_SLOT.size - frames.SEAL_BYTES,
            cycle % _V1_CYCLE_NUMBERS,
        )
        if seed is None:
            return {}
        return {
            name: frames.seal(name, cycle, frames.seeded_bytes(seed, name, number, size)) for name in SOURCES
        }
