"""A slot: the symbols of one frame from each of one or two senders. Positions count symbols.

    one sender    | preamble           | block | block | ...
    two senders   | preamble | silence | block | block | ...
                  | silence | preamble | block | block | ...

A block is data symbols around a pair of pilots. B's pairs are orthogonal to everyone else's.
"""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np

from relaychart.dsp.phasors import tone
from relaychart.link.phy.coding import Code, coded_bits, pseudo_random, shared_code
from relaychart.link.phy.mode import Layout, Mode
from relaychart.relay.constellation import Constellation, bpsk

PREAMBLE = 128
PILOTS = 2  # in a block


@cache
def preamble(node: str, layout: Layout) -> np.ndarray:
    return bpsk(pseudo_random(f"{layout.prefix}preamble {node}", PREAMBLE) & 1)


@dataclass(frozen=True)
class Slot:
    senders: tuple[str, ...]
    mode: Mode
    size: int  # bytes of each frame
    # With one interleaver for both, the XOR of their bits is a codeword. With one each, a decoder can tell
    # the senders apart.
    one_code: bool = False

    @cached_property
    def blocks(self) -> int:
        bits_a_block = (self.mode.layout.block - PILOTS) * self.mode.constellation.bits
        return -(-coded_bits(self.size, self.mode.rate) // bits_a_block)

    @property
    def length(self) -> int:
        return len(self.senders) * PREAMBLE + self.blocks * self.mode.layout.block

    @property
    def data(self) -> np.ndarray:
        """The positions of the data symbols."""
        return _positions(self)[0]

    @property
    def pilots(self) -> np.ndarray:
        return _positions(self)[1]

    def preamble_at(self, sender: str) -> int:
        return self.senders.index(sender) * PREAMBLE

    def spin(self, sender: str) -> float:
        """Cycles a symbol by which `sender` turns its symbols on purpose."""
        return self.mode.layout.spin * self.senders.index(sender)

    def code(self, sender: str) -> Code:
        owner = self.senders[0] if self.one_code else sender
        length = len(self.data) * self.mode.constellation.bits
        return shared_code(self.size, self.mode.rate, length, owner if self.mode.layout.interleaved else "")

    def known(self, sender: str) -> np.ndarray:
        """complex64 [length]: the preamble and the pilots, with zeros between."""
        return _known(self, sender).copy()

    def pilot_numbers(self, sender: str) -> np.ndarray:
        """The pilots as numbers of the mode's constellation, so that a demapper can learn from them."""
        signs = pseudo_random(f"{self.mode.layout.prefix}pilots {sender}", self.blocks) & 1
        first, opposite = _pilot_points(self.mode.constellation)
        return np.where(signs[:, None] ^ np.array([0, sender == "b"]), opposite, first).ravel()

    def numbers(self, sender: str, frame: bytes) -> np.ndarray:
        """The data symbols that carry `frame`, as numbers of the constellation."""
        return self.mode.constellation.numbers_of(self.code(sender).encode(frame))

    def symbols(self, sender: str, frame: bytes) -> np.ndarray:
        """All that `sender` sends: complex64 [length]."""
        symbols = self.known(sender)
        symbols[self.data] = self.mode.constellation.points[self.numbers(sender, frame)]
        spin = self.spin(sender)
        return symbols * tone(spin, self.length) if spin else symbols


@cache
def _pilot_points(constellation: Constellation) -> tuple[int, int]:
    """A point whose energy is near the mean, and the one opposite it."""
    first = int(np.abs(np.abs(constellation.points) - 1).round(3).argmin())
    return first, int(constellation.nearest(-constellation.points[[first]])[0])


@lru_cache(maxsize=64)
def _positions(slot: Slot) -> tuple[np.ndarray, np.ndarray]:
    block = slot.mode.layout.block
    blocks = np.arange(len(slot.senders) * PREAMBLE, slot.length).reshape(-1, block)
    middle = np.s_[(block - PILOTS) // 2 : (block + PILOTS) // 2]
    return np.delete(blocks, middle, axis=1).ravel(), blocks[:, middle].ravel()


@lru_cache(maxsize=64)
def _known(slot: Slot, sender: str) -> np.ndarray:
    symbols = np.zeros(slot.length, np.complex64)
    symbols[slot.preamble_at(sender) :][:PREAMBLE] = preamble(sender, slot.mode.layout)
    symbols[slot.pilots] = slot.mode.constellation.points[slot.pilot_numbers(sender)]
    return symbols
