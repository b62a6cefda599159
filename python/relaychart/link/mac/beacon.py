"""What the relay says at the start of each cycle, and the byte with which an end node answers."""

import math
import struct
from dataclasses import dataclass

from relaychart.link import SCHEMES, SOURCES
from relaychart.link.mac import frames
from relaychart.link.mac.cycle import LAST_SYMBOL, LAYOUT, OVERLAPPING, RANGING, SILENT, Downlink, Uplink
from relaychart.link.phy.mode import MODES, Mode

SMALLEST_FRAME = 64  # bytes: the headers, and as much again
LONGEST_LAG = 255  # cycles; the most that a beacon can say
_KINDS = (*SCHEMES, RANGING, SILENT)
_BROADCAST, _BUSY = 0x80, 0x80  # flags, each above a small number in its byte
_FIELDS = struct.Struct(
    "<HHB"  # epoch, cycle, ahead
    "BBBBHHb"  # uplink: scheme, start in blocks, modes, sizes, back-off
    "BBBHH"  # downlink: lag, modes (the first with the flag), sizes
    "Beebb"  # measurements: lag, delays, SNRs
)
_UNHEARD = -128  # in place of an SNR


@dataclass(frozen=True)
class Measured:
    """The latest uplink that the relay has heard."""

    lag: int  # It is that of so many cycles ago.
    snr_db: dict[str, float]  # of each source that was heard
    delay: dict[str, float]  # symbols late, for each of those whose preamble was found


@dataclass(frozen=True)
class Beacon:
    epoch: int  # drawn anew whenever the relay starts
    cycle: int
    ahead: int  # `uplink` is the plan for so many cycles on
    uplink: Uplink
    downlink: Downlink  # follows at once
    measured: Measured

    def pack(self) -> bytes:
        up, down, measured = self.uplink, self.downlink, self.measured
        snrs = [measured.snr_db.get(source) for source in SOURCES]
        content = _FIELDS.pack(
            *(self.epoch, self.cycle % frames.CYCLE_NUMBERS, self.ahead),
            *(_KINDS.index(up.scheme), up.start // LAYOUT.block, *map(MODES.index, up.modes)),
            *(*up.sizes, up.back_off_db),
            *(down.lag, MODES.index(down.modes[0]) | _BROADCAST * down.broadcast, MODES.index(down.modes[1])),
            *down.sizes,
            *(measured.lag, *(measured.delay.get(source, math.nan) for source in SOURCES)),
            *(_UNHEARD if snr is None else round(max(-99, min(snr, 99))) for snr in snrs),
        )
        return frames.protected("relay", content)

    @classmethod
    def unpack(cls, sealed: bytes) -> "Beacon | None":
        """None unless this is a beacon, with slots that a node could send or receive."""
        if (content := frames.checked("relay", sealed)) is None:
            return None
        values = _FIELDS.unpack(content)
        kind, start, up_a, up_b, size_a, size_b, back_off_db = values[3:10]
        lag, down_a, down_b, forwarded_a, forwarded_b = values[10:15]
        broadcast, down_a = divmod(down_a, _BROADCAST)
        if kind >= len(_KINDS) or max(up_a, up_b, down_a, down_b) >= len(MODES):
            return None
        uplink = Uplink(
            _KINDS[kind], start * LAYOUT.block, (MODES[up_a], MODES[up_b]), (size_a, size_b), back_off_db
        )
        downlink = Downlink(lag, bool(broadcast), (MODES[down_a], MODES[down_b]), (forwarded_a, forwarded_b))
        snr_db = {name: snr for name, snr in zip(SOURCES, values[18:], strict=True) if snr != _UNHEARD}
        delay = {name: late for name, late in zip(SOURCES, values[16:18], strict=True) if math.isfinite(late)}
        beacon = cls(values[0], values[1], values[2], uplink, downlink, Measured(values[15], snr_db, delay))
        return beacon if beacon._is_possible() else None

    def _is_possible(self) -> bool:
        up, down = self.uplink, self.downlink
        sizes = [placed.slot.size for placed in up.slots] + [size for size in down.sizes if size]
        return (
            max(up.end, down.end) <= LAST_SYMBOL
            and min(sizes, default=SMALLEST_FRAME) >= SMALLEST_FRAME
            and (up.scheme not in OVERLAPPING or up.modes[0].can_overlap)
        )


@dataclass(frozen=True)
class Feedback:
    """From an end node, in each frame."""

    mode: Mode  # in which it would best like its downlink
    busy: bool  # whether it has more to send than an idle link carries

    def pack(self) -> int:
        return MODES.index(self.mode) | _BUSY * self.busy

    @classmethod
    def unpack(cls, byte: int) -> "Feedback":
        busy, mode = divmod(byte, _BUSY)
        return cls(MODES[mode % len(MODES)], bool(busy))
