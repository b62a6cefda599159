"""The relay's plan for each cycle: the scheme, the modes, and how long each frame is.

Busy sources share the whole cycle, with frames of equal size. An idle link has short slots at the cycle's
start. They are over a lead before the next cycle, which can then forward them: that halves the round trip.
"""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from relaychart.errors import UserError
from relaychart.link import SCHEMES, SOURCES
from relaychart.link.mac.adaptation import Forecast, Quality, margins_alone, margins_overlapping
from relaychart.link.mac.beacon import SMALLEST_FRAME, Feedback
from relaychart.link.mac.cycle import (
    CYCLE,
    GUARD,
    LAST_SYMBOL,
    OVERLAPPING,
    RANGING,
    SILENT,
    Downlink,
    Uplink,
)
from relaychart.link.mac.power import PowerControl
from relaychart.link.phy.mode import MODES, Mode
from relaychart.relay.constellation import QAM64

_LARGEST_IDLE_FRAME = 256  # bytes
_SIZES = range(SMALLEST_FRAME, math.ceil(CYCLE * MODES[-1].bits / 8))
# Each source's 16-QAM on top of the other's gains nothing on three slots, for 16 times the work of QPSK.
_MOST_BITS_IN_AUTO = 2


@dataclass(frozen=True)
class Policy:
    """What the user has fixed. The rest is "auto"."""

    scheme: str = "auto"
    mode: str = "auto"  # of the sources
    downlink_mode: str = "auto"

    def __post_init__(self) -> None:
        if self.scheme not in ("auto", *SCHEMES):
            raise UserError(f"the scheme must be auto or one of {', '.join(SCHEMES)}, not {self.scheme!r}")
        mode, _ = _fixed(self.mode), _fixed(self.downlink_mode)
        if mode and self.scheme in OVERLAPPING and not mode.can_overlap:
            raise UserError(
                f"two sources at once go up to 16qam: {mode.name} needs the scheme 3-slot or 4-slot"
            )


def _fixed(name: str) -> Mode | None:
    return None if name == "auto" else Mode.named(name)


@dataclass(frozen=True)
class _Option:
    """One scheme at its best modes."""

    uplink: Uplink
    downlink: Downlink
    chances: tuple[float, float] = field(compare=False)  # of each source's frame, on the uplink

    def sized(self, sizes: tuple[int, int]) -> "_Option":
        if self.uplink.scheme in OVERLAPPING:
            sizes = (max(sizes), max(sizes))
        return replace(
            self, uplink=replace(self.uplink, sizes=sizes), downlink=replace(self.downlink, sizes=sizes)
        )

    @property
    def end(self) -> int:
        """Of the uplink, in a cycle that also forwards one like it."""
        return self.downlink.end + GUARD + self.uplink.end


class Planner:
    """`turnaround` is the symbols from an uplink's end to the earliest beacon that can follow from it.

    `most_bits` a symbol is what the relay's demapper can take from two sources at once.
    """

    def __init__(self, policy: Policy, turnaround: int, most_bits: int) -> None:
        self._turnaround = turnaround
        self._downlink_mode, mode = _fixed(policy.downlink_mode), _fixed(policy.mode)
        self._allowed = np.array([mode in (None, each) for each in MODES])
        if policy.scheme == "auto" and not mode:
            most_bits = min(most_bits, _MOST_BITS_IN_AUTO)
        self._may_overlap = self._allowed & [each.constellation.bits <= most_bits for each in MODES]
        if policy.scheme in OVERLAPPING and not self._may_overlap.any():
            raise UserError(f"this demapper takes only bpsk, and not {policy.mode}")
        # Joint decoding is never worse than decoding the XOR.
        in_auto = ["joint"] * bool(self._may_overlap.any()) + ["3-slot", "4-slot"]
        self._schemes = in_auto if policy.scheme == "auto" else [policy.scheme]
        self.power = PowerControl()
        self.feedback: dict[str, Feedback] = {}
        self._forecasts = {name: Forecast() for name in (*SOURCES, *OVERLAPPING)}
        self._booked: dict[int, Downlink] = {}  # by the cycle that will carry it

    def learn(self, uplink: Uplink, qualities: dict[str, Quality], arrived: set[str]) -> None:
        """From an uplink in which the sources in `qualities` were heard, and those in `arrived` decoded."""
        apart = bool(uplink.slots) and uplink.scheme not in OVERLAPPING
        for source, mode in zip(SOURCES, uplink.modes, strict=True):
            if source in qualities:
                margins = margins_alone(qualities[source])
                self._forecasts[source].add(margins, mode if apart else None, source in arrived)
        for scheme in OVERLAPPING if len(qualities) == 2 else ():
            margins = margins_overlapping(qualities["a"], qualities["b"], scheme)
            used = uplink.modes[0] if uplink.scheme == scheme else None
            self._forecasts[scheme].add(margins, used, len(arrived) / 2)

    def downlink(self, cycle: int) -> Downlink:
        """What was booked for `cycle`, with the sizes that the frames have if they arrive."""
        return self._booked.pop(cycle, Downlink())

    def ranging(self, cycle: int) -> Uplink:
        self._booked.pop(cycle, None)
        self.feedback.clear()
        return Uplink(RANGING)

    def uplink(self, cycle: int) -> Uplink:
        """Plans this cycle's uplink, and books the downlink that will forward it."""
        busy = tuple(source not in self.feedback or self.feedback[source].busy for source in SOURCES)
        start = self._booked.get(cycle, Downlink()).end + GUARD
        options = [self._option(scheme) for scheme in self._schemes]
        option = max(options, key=lambda each: _goodput(each, busy if any(busy) else (True, True)))
        option = _filled(option, busy, CYCLE - self._turnaround % CYCLE, LAST_SYMBOL - start)
        uplink = replace(option.uplink, start=start)
        lag = math.ceil((uplink.end + self._turnaround) / CYCLE)
        first_free = max(self._booked, default=cycle) + 1 - cycle
        # A link that falls idle lets one cycle go, so that its frames needn't queue behind the long ones.
        if uplink.end > LAST_SYMBOL or (lag < first_free and not any(busy)):
            return Uplink(SILENT)
        lag = max(lag, first_free)
        self._booked[cycle + lag] = replace(option.downlink, lag=lag)
        return uplink

    def _option(self, scheme: str) -> _Option:
        if scheme in OVERLAPPING:
            (mode_a, chance_a) = (mode_b, chance_b) = self._forecasts[scheme].best(self._may_overlap)
        else:
            (mode_a, chance_a), (mode_b, chance_b) = (self._forecasts[s].best(self._allowed) for s in SOURCES)
        back_off_db = self.power.back_off_db(mode_a.constellation if scheme in OVERLAPPING else QAM64)
        to_b, to_a = self._mode_towards("b"), self._mode_towards("a")
        if broadcast := scheme != "4-slot":
            to_a = to_b = min(to_a, to_b, key=lambda mode: mode.bits)
        uplink = Uplink(scheme, modes=(mode_a, mode_b), back_off_db=back_off_db)
        return _Option(uplink, Downlink(broadcast=broadcast, modes=(to_b, to_a)), (chance_a, chance_b))

    def _mode_towards(self, node: str) -> Mode:
        if self._downlink_mode:
            return self._downlink_mode
        if node in self.feedback:
            return self.feedback[node].mode
        return min((self._forecasts[source].best()[0] for source in SOURCES), key=lambda mode: mode.bits)


@lru_cache(maxsize=64)
def _filled(option: _Option, busy: tuple[bool, ...], idle_room: int, uplink_room: int) -> _Option:
    """With the largest frames that fit. Most cycles repeat the last one's question."""
    idle = min(_largest(lambda size: option.sized((size, size)).end > idle_room), _LARGEST_IDLE_FRAME)

    def at(size: int) -> _Option:
        a, b = (size if each else min(size, idle) for each in busy)
        return option.sized((a, b))

    return at(_largest(lambda size: (each := at(size)).end > LAST_SYMBOL or each.uplink.end > uplink_room))


def _largest(is_too_large: Callable[[int], bool]) -> int:
    """Of the frame sizes, or the smallest if all are too large."""
    return _SIZES[max(bisect_right(_SIZES, False, key=is_too_large) - 1, 0)]


def _goodput(option: _Option, busy: tuple[bool, ...]) -> float:
    """Bits a symbol that reach the relay from the busy sources, before overhead."""

    def symbols(modes: tuple[Mode, Mode], shared: bool) -> float:
        each = [sends / mode.bits for sends, mode in zip(busy, modes, strict=True)]
        return max(each) if shared else sum(each)

    up, down = option.uplink, option.downlink
    time = symbols(up.modes, up.scheme in OVERLAPPING) + symbols(down.modes, down.broadcast)
    return float(np.dot(busy, option.chances)) / time
