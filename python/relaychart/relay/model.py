"""The relay's signal model, x = gA·sA + gB·sB + w, and the layout of a burst.

The paper's equation (1) has BPSK, gA = 1 and gB = h. A carrier frequency offset (CFO) of f cycles a symbol
makes a gain turn: g[n] = g[0]·exp(2πj f n).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from relaychart.dsp.phasors import from_turns, wrapped
from relaychart.errors import UserError
from relaychart.relay.constellation import BPSK, Constellation

MAX_LIKELIHOODS = 2**24  # Of one burst: its symbols times the pairs that each may be.


class Channel(NamedTuple):
    """Complex gains, both scalars or both one a symbol, and the total complex noise power."""

    gain_a: Any
    gain_b: Any
    noise: float

    @classmethod
    def of_paper(cls, h: complex, snr_db: float) -> "Channel":
        return cls(1 + 0j, complex(h), 10 ** (-snr_db / 10))

    @classmethod
    def of(cls, gains: np.ndarray, noise: float) -> "Channel":
        """The inverse of `gains`."""
        gain_a, gain_b = map(complex, gains[:, 0]) if gains.shape[1] == 1 else gains
        return cls(gain_a, gain_b, float(noise))

    @property
    def gains(self) -> np.ndarray:
        """complex64 [2, n], or [2, 1] if they are constant."""
        return np.array(self[:2], np.complex64).reshape(2, -1)

    @property
    def moves(self) -> bool:
        """Whether the gains change from symbol to symbol."""
        return isinstance(self.gain_a, np.ndarray)

    def at(self, symbols: int | slice | np.ndarray) -> "Channel":
        """The channel of some of the symbols."""
        return Channel(self.gain_a[symbols], self.gain_b[symbols], self.noise) if self.moves else self

    def turning(self, cfo_a: float, cfo_b: float, length: int) -> "Channel":
        """This constant channel, as the start of `length` symbols with these CFOs."""
        if not (cfo_a or cfo_b):
            return self
        return Channel.of(self.gains * carriers(np.array([cfo_a, cfo_b]), np.arange(length)), self.noise)

    def points(self, constellation: Constellation) -> np.ndarray:
        """complex64 [pairs, n or 1]: where x would lie without noise."""
        (a, b), gains = constellation.points[constellation.pairs, None], self.gains
        return a * gains[0] + b * gains[1]


def carriers(cfo: np.ndarray, time: np.ndarray) -> np.ndarray:
    """exp(2πj f n) as complex64 [..., n], for `cfo` [...] in cycles a symbol."""
    return from_turns(wrapped(cfo[..., None] * time))


def make_pilots(count: int, modulation: str = "bpsk") -> tuple[np.ndarray, np.ndarray]:
    """Symbol numbers for sources A and B, which for BPSK are bits, in a fixed, irregular order.

    Each source sends every symbol equally often, and so does their XOR.
    """
    size = Constellation.named(modulation).size
    if not 0 < count < MAX_LIKELIHOODS // size**2:
        raise UserError(
            f"the number of pilots must be above 0 and below {MAX_LIKELIHOODS // size**2:,}, not {count:,}"
        )
    order = np.argsort(np.sin(np.arange(count, dtype=np.float64) ** 2), kind="stable")
    # Pairs are taken at a stride that is odd, so all come in turn, and near the golden section of them.
    stride = 1 if size == 2 else int(size**2 * 0.618) | 1
    a, b = np.divmod(order * stride % size**2, size)
    return a.astype(np.uint8), b.astype(np.uint8)


def check_burst(
    pilots_a: ArrayLike, pilots_b: ArrayLike, payload_len: int, constellation: Constellation = BPSK
) -> np.ndarray:
    """Refuses a burst layout that makes no sense, and returns the pilots' numbers [2, pilots]."""
    a, b, longest = np.asarray(pilots_a), np.asarray(pilots_b), MAX_LIKELIHOODS // constellation.size**2
    if a.ndim != 1 or a.shape != b.shape or not len(a):
        raise UserError(f"the pilots must be two equally long lists, not {a.shape} and {b.shape}")
    if not (1 <= payload_len <= longest - len(a) and payload_len == int(payload_len)):
        raise UserError(
            f"a {constellation.name} burst has at least 1 payload symbol and at most {longest:,} symbols "
            f"in all, not {len(a):,} pilots and {payload_len:,}"
        )
    if not np.isin([a, b], np.arange(constellation.size)).all():
        raise UserError(
            f"the pilots of {constellation.name} must be numbers from 0 to {constellation.size - 1}, "
            "and not symbols"
        )
    return np.array([a.real, b.real]).astype(np.uint8)
