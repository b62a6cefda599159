"""The relay's signal model, x = gA·sA + gB·sB + w, with BPSK sources and the XOR of their bits wanted.

The paper's equation (1) has gA = 1 and gB = h. Bit 0 is +1 and bit 1 is -1.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from relaychart.errors import UserError
from relaychart.sim.distortion import complex_noise

MAX_BURST = 2**22  # symbols


class Channel(NamedTuple):
    """Complex gains, as scalars or one a symbol, and the total complex noise power."""

    gain_a: Any
    gain_b: Any
    noise: float

    @classmethod
    def of_paper(cls, h: complex, snr_db: float) -> "Channel":
        return cls(1 + 0j, complex(h), 10 ** (-snr_db / 10))

    @classmethod
    def from_points(cls, equal: complex, unequal: complex, noise: float) -> "Channel":
        return cls(complex(equal + unequal) / 2, complex(equal - unequal) / 2, float(noise))

    @property
    def points(self) -> tuple[Any, Any]:
        """Where x lies, up to its sign, when the bits are equal (XOR 0) and when they differ (XOR 1)."""
        return self.gain_a + self.gain_b, self.gain_a - self.gain_b

    @property
    def tracked(self) -> bool:
        """Whether the gains change from symbol to symbol."""
        return isinstance(self.gain_a, np.ndarray) or isinstance(self.gain_b, np.ndarray)

    def at(self, symbols: slice | np.ndarray) -> "Channel":
        """The channel of some of the symbols."""
        gain_a, gain_b = (g[symbols] if isinstance(g, np.ndarray) else g for g in self[:2])
        return Channel(gain_a, gain_b, self.noise)


def bpsk(bits: np.ndarray) -> np.ndarray:
    return 1 - 2 * np.asarray(bits, np.float32)


def make_pilots(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Bits for sources A and B that send the four pairs equally often, in a fixed, irregular order."""
    if not 0 < count < MAX_BURST:
        raise UserError(f"the number of pilots must be above 0 and below {MAX_BURST:,}, not {count:,}")
    order = np.argsort(np.sin(np.arange(count, dtype=np.float64) ** 2), kind="stable")
    pair = (np.arange(count) % 4).astype(np.uint8)[order]
    return pair >> 1, pair & 1


def check_burst(pilots_a: ArrayLike, pilots_b: ArrayLike, payload_len: int) -> tuple[np.ndarray, np.ndarray]:
    """Refuses a burst layout that makes no sense, and returns the pilots as uint8 bits."""
    bits_a, bits_b = np.asarray(pilots_a), np.asarray(pilots_b)
    if bits_a.ndim != 1 or bits_a.shape != bits_b.shape or not len(bits_a):
        raise UserError(
            f"the pilots must be two equally long lists of bits, not {bits_a.shape} and {bits_b.shape}"
        )
    if not (1 <= payload_len <= MAX_BURST - len(bits_a) and payload_len == int(payload_len)):
        raise UserError(
            f"a burst has at least 1 payload symbol and at most {MAX_BURST:,} symbols in all, "
            f"not {len(bits_a):,} pilots and {payload_len:,}"
        )
    if not np.isin([bits_a, bits_b], (0, 1)).all():
        raise UserError("the pilots must be bits, 0 or 1, and not symbols")
    return bits_a.astype(np.uint8), bits_b.astype(np.uint8)


def superpose(
    bits_a: np.ndarray, bits_b: np.ndarray, channel: Channel, rng: np.random.Generator
) -> np.ndarray:
    """Equation (1): the complex64 symbols that the relay receives."""
    clean = channel.gain_a * bpsk(bits_a) + channel.gain_b * bpsk(bits_b)
    return (clean + complex_noise(len(bits_a), channel.noise, rng)).astype(np.complex64, copy=False)
