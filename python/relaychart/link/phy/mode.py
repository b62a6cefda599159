"""A mode: how a frame's bytes become symbols."""

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from relaychart.errors import UserError
from relaychart.link.phy.coding import PUNCTURING
from relaychart.relay.constellation import BPSK, QAM16, QAM64, QPSK, Constellation

CONSTELLATIONS = (BPSK, QPSK, QAM16, QAM64)


@dataclass(frozen=True)
class Layout:
    """Where the pilots go, and whether the coded bits are interleaved."""

    prefix: str = "2 "  # of the names that seed the preambles and pilots, so that each layout has its own
    block: int = 64  # symbols, with a pair of pilots in their middle
    interleaved: bool = True
    # Cycles a symbol by which B turns against A. Some angles between them hide one pair of symbols behind
    # another, and no frame should stay at one. This passes QPSK's four in the shortest busy slot.
    spin: float = 1 / 1024


@dataclass(frozen=True)
class Mode:
    constellation: Constellation
    rate: str  # of the code: a key of `coding.PUNCTURING`
    layout: Layout = Layout()

    @classmethod
    def named(cls, name: str) -> "Mode":
        """From a name such as "qpsk-3/4" or "16-QAM 1/2"."""
        for mode in MODES:
            if re.sub(r"[-_\s]", "", name.lower()) == mode.name.replace("-", ""):
                return mode
        raise UserError(
            f"a mode is one of {', '.join(each.name for each in CONSTELLATIONS)} with a code rate of "
            f"{', '.join(PUNCTURING)}, such as qpsk-3/4, and not {name!r}"
        )

    @property
    def name(self) -> str:
        return f"{self.constellation.name}-{self.rate}"

    @property
    def can_overlap(self) -> bool:
        """Whether two sources may use it at once. With 64-QAM the relay would weigh 4,096 pairs a symbol."""
        return self.constellation is not QAM64

    @cached_property
    def bits(self) -> float:
        """Of the frame, in one data symbol."""
        return float(self.constellation.bits * Fraction(self.rate))


MODES = tuple(Mode(each, rate) for each in CONSTELLATIONS for rate in PUNCTURING)  # the beacon sends a place
