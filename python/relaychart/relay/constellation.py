"""The constellations that both sources send, with Gray labels and a mean power of 1.

A symbol's number is its bits, the first as the most significant. Bit 0 is +1 and bit 1 is -1: the first bit
is the sign of I, the second that of Q, and QAM's other bits choose the levels, as in 3GPP TS 38.211.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relaychart.errors import UserError


@dataclass(frozen=True, eq=False)
class Constellation:
    """Of M points. Pair k of the M² means that source A sent symbol k // M, and B symbol k % M."""

    name: str
    points: np.ndarray  # complex64 [M], by the symbol's number

    @classmethod
    def named(cls, name: str) -> "Constellation":
        if name not in _BY_NAME:
            raise UserError(f"the modulation must be one of {', '.join(_BY_NAME)}, not {name!r}")
        return _BY_NAME[name]

    @property
    def size(self) -> int:
        return len(self.points)

    @property
    def bits(self) -> int:
        """In one symbol."""
        return self.size.bit_length() - 1

    @property
    def symmetry(self) -> int:
        """The constellation looks the same after 1 / symmetry of a turn."""
        return min(self.size, 4)

    @cached_property
    def levels(self) -> np.ndarray:
        """What I can be, by the number that its own bits make. Beyond BPSK, Q is the same."""
        bits = self.bits_of(np.arange(self.size)).reshape(self.size, -1)
        return self.points.real[~bits[:, 1::2].any(axis=1)]

    @cached_property
    def least_distance(self) -> float:
        """Between two points."""
        return 2 * float(np.abs(self.levels).min())

    @cached_property
    def pairs(self) -> np.ndarray:
        """[2, pairs] the numbers of A's and B's symbols in each pair."""
        return np.array(np.divmod(np.arange(self.size**2), self.size))

    def pair(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.size * a.astype(int) + b

    def bits_of(self, numbers: np.ndarray) -> np.ndarray:
        """uint8 [n * bits] of the symbols `numbers` [n]."""
        return (numbers[:, None] >> np.arange(self.bits)[::-1] & 1).astype(np.uint8).ravel()

    def numbers_of(self, bits: np.ndarray) -> np.ndarray:
        """The inverse of `bits_of`."""
        return bits.reshape(-1, self.bits) @ (1 << np.arange(self.bits)[::-1])

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """The number of the point nearest to each of `values`."""
        return np.abs(values[:, None] - self.points).argmin(axis=1)


def bpsk(bits: np.ndarray) -> np.ndarray:
    return 1 - 2 * np.asarray(bits, np.float32)


def _gray_qam(name: str, bits: int) -> Constellation:
    signs = bpsk(np.arange(2**bits) >> np.arange(bits)[::-1, None] & 1)
    magnitudes = np.ones(1)
    for depth, first in enumerate(range(bits - 2, 0, -2), start=1):
        magnitudes = 2**depth - signs[first : first + 2] * magnitudes
    points = np.array([1, 1j])[:bits] @ (signs[:2] * magnitudes)
    return Constellation(name, (points / np.sqrt(np.mean(np.abs(points) ** 2))).astype(np.complex64))


BPSK, QPSK, QAM16 = _gray_qam("bpsk", 1), _gray_qam("qpsk", 2), _gray_qam("16qam", 4)
QAM64 = _gray_qam("64qam", 6)  # Only for one sender at a time: two would make 4,096 pairs.
_BY_NAME = {each.name: each for each in (BPSK, QPSK, QAM16)}
