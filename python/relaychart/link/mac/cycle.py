"""Where everything sits in a cycle. Positions and lengths are in symbols, and pairs are (A's, B's).

    | beacon | downlink: one slot or two | guard | uplink: one slot or two | ... | guard |

Cycles are all equally long, and the slots are as long as their frames need. Until both sources are aligned,
the uplink holds only their preambles, far apart: ranging.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from relaychart.link import SOURCES
from relaychart.link.phy.mode import Layout, Mode
from relaychart.link.phy.slot import Slot
from relaychart.link.phy.waveform import SPS
from relaychart.relay.constellation import BPSK

LAYOUT = Layout()
# An end node must send early by the relay's loop latency and the round trip, so that guard is the long one.
GUARD, LAST_GUARD = 3 * LAYOUT.block, 32
LAST_SYMBOL = 243 * LAYOUT.block
# At 250 kBd that is 62 ms: the default lead, and room for the slots of an idle link. See `planner`.
CYCLE = LAST_SYMBOL + LAST_GUARD
CYCLE_SAMPLES = CYCLE * SPS

BEACON = Slot(("relay",), Mode(BPSK, "2/5"), size=32)
RANGING_AT = {"a": CYCLE // 4, "b": CYCLE // 2}
RANGING_REACH = 1000  # how far from its place a ranging burst is still found

OVERLAPPING = ("joint", "xor")  # the schemes in which both sources send at once
RANGING, SILENT = "ranging", "silent"  # in place of a scheme, for an uplink with no frames


class Placed(NamedTuple):
    start: int
    slot: Slot
    sources: tuple[str, ...]  # whose frames it carries

    @property
    def end(self) -> int:
        return self.start + self.slot.length


@dataclass(frozen=True)
class Uplink:
    scheme: str
    start: int = 0
    modes: tuple[Mode, Mode] = (BEACON.mode, BEACON.mode)  # equal where they overlap, as are the sizes
    sizes: tuple[int, int] = (0, 0)  # bytes
    back_off_db: int = 0  # how far below full power A sends; if negative, B

    @property
    def slots(self) -> list[Placed]:
        if self.scheme in OVERLAPPING:
            slot = Slot(SOURCES, self.modes[0], self.sizes[0], one_code=self.scheme == "xor")
            return [Placed(self.start, slot, SOURCES)]
        if self.scheme in (RANGING, SILENT):
            return []
        slots = zip(SOURCES, self.modes, self.sizes, strict=True)
        return _in_a_row(self.start, [(Slot((name,), mode, size), (name,)) for name, mode, size in slots])

    @property
    def end(self) -> int:
        if self.scheme == RANGING:
            return RANGING_AT["b"] + 2 * RANGING_REACH
        return max((placed.end for placed in self.slots), default=self.start)

    def back_off_db_of(self, source: str) -> int:
        return max(0, self.back_off_db if source == "a" else -self.back_off_db)


@dataclass(frozen=True)
class Downlink:
    lag: int = 0  # It forwards the uplink of so many cycles ago; 0 if none.
    broadcast: bool = True  # Whether the frames go as their XOR, in one slot. The modes are then equal.
    modes: tuple[Mode, Mode] = (BEACON.mode, BEACON.mode)
    sizes: tuple[int, int] = (0, 0)  # 0 for a frame that the relay didn't get

    @property
    def slots(self) -> list[Placed]:
        frames = [each for each in zip(SOURCES, self.modes, self.sizes, strict=True) if each[2]]
        if self.broadcast and frames:
            slots = [(Slot(("relay",), self.modes[0], max(self.sizes)), tuple(each[0] for each in frames))]
        else:
            slots = [(Slot(("relay",), mode, size), (source,)) for source, mode, size in frames]
        return _in_a_row(BEACON.length, slots)

    @property
    def end(self) -> int:
        return max((placed.end for placed in self.slots), default=BEACON.length)


def _in_a_row(start: int, slots: list[tuple[Slot, tuple[str, ...]]]) -> list[Placed]:
    starts = accumulate((slot.length for slot, _ in slots), initial=start)
    return [Placed(at, *each) for at, each in zip(starts, slots, strict=False)]
