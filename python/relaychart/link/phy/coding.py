"""The K = 7 convolutional code, punctured and interleaved.

The mother code has rate 1/3, as in LTE. Its first two outputs are gr-fec's rate 1/2 code, and rates 2/3, 3/4
and 5/6 puncture those as IEEE 802.11 does. The others came from a search of all patterns. The code is linear,
so the XOR of two codewords is the codeword of the XOR.
"""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from relaychart import _kernel

MEMORY = 6  # zeros that follow the frame and empty the register
# For each rate, which steps send each of the mother code's three outputs.
PUNCTURING = {
    "1/3": ("1", "1", "1"),
    "2/5": ("11", "11", "10"),
    "4/9": ("1111", "1111", "1000"),
    "1/2": ("1", "1", "0"),
    "5/9": ("11111", "11110", "00000"),
    "3/5": ("111", "110", "000"),
    "2/3": ("11", "10", "00"),
    "5/7": ("11111", "11000", "00000"),
    "3/4": ("110", "101", "000"),
    "4/5": ("1111", "1000", "0000"),
    "5/6": ("11010", "10101", "00000"),
}
_SENT = {rate: np.array([list(row) for row in rows]).T == "1" for rate, rows in PUNCTURING.items()}
_OUTPUTS = len(_kernel.POLYNOMIALS)
_SCALES = np.linspace(0.1, 1, 10, dtype=np.float32)[:, None]
_SCALED_ON = 2048  # bits


def pseudo_random(name: str, count: int, dtype: str = "u1") -> np.ndarray:
    """Numbers from a hash, which unlike a generator's are the same on every host, whatever its numpy."""
    return np.frombuffer(hashlib.shake_128(name.encode()).digest(count * np.dtype(dtype).itemsize), dtype)


def coded_bits(size: int, rate: str) -> int:
    """Length of the codeword of `size` bytes."""
    periods, rest = divmod(8 * size + MEMORY, len(_SENT[rate]))
    return periods * np.count_nonzero(_SENT[rate]) + np.count_nonzero(_SENT[rate][:rest])


class Decoded(NamedTuple):
    frame: bytes  # the likeliest
    extrinsic: Callable[[], np.ndarray]  # for each bit sent, the LLR that all the other bits give it


class Code:
    """Frames of `size` bytes to `length` bits and back. Spare places repeat the codeword's first bits.

    Each name of an `interleaver` gives another random order, and "" leaves the bits as they are.
    """

    def __init__(self, size: int, rate: str, length: int, interleaver: str) -> None:
        self._size, self._steps = size, 8 * size + MEMORY
        sent = np.flatnonzero(np.resize(_SENT[rate], (self._steps, _OUTPUTS)))
        if interleaver:
            sent = sent[np.argsort(pseudo_random(f"interleaver {interleaver}", len(sent), "<u8"))]
        self._places = np.resize(sent, length)  # of each bit sent, in the mother codeword
        self._places_in_output = self._places + self._places // _OUTPUTS  # which has one more column

    def encode(self, frame: bytes) -> np.ndarray:
        """uint8 [length]."""
        bits = np.zeros(MEMORY + self._steps, np.uint8)
        bits[MEMORY:-MEMORY] = np.unpackbits(np.frombuffer(frame, np.uint8))
        mother = np.zeros((_OUTPUTS, self._steps), np.uint8)
        for output, polynomial in zip(mother, _kernel.POLYNOMIALS, strict=True):
            for age in range(MEMORY + 1):
                if polynomial >> age & 1:
                    output ^= bits[MEMORY - age :][: self._steps]
        return mother.T.ravel()[self._places]

    def decode(self, llr: np.ndarray) -> Decoded:
        """From one LLR for each bit sent. A positive LLR means 1."""
        mother = np.bincount(self._places, llr, _OUTPUTS * self._steps).astype(np.float32)
        output = _kernel.bcjr(mother.reshape(-1, _OUTPUTS))
        frame = np.packbits(output[: 8 * self._size, -1] > 0).tobytes()
        return Decoded(frame, lambda: _calibrated(output.ravel()[self._places_in_output], llr))


def _calibrated(extrinsic: np.ndarray, llr: np.ndarray) -> np.ndarray:
    """Max-log decoding is too sure of itself, and the more so the further it is from the frame.

    A bit's `llr` is independent evidence, whose likelihood is proportional to 1 + tanh(llr / 2) tanh(s L / 2)
    if the decoder's L needs the scale s. This takes the likeliest scale.
    """
    agreement = np.tanh(llr[:_SCALED_ON] / 2) * np.tanh(_SCALES * (extrinsic[:_SCALED_ON] / 2))
    return extrinsic * _SCALES[np.log(agreement + np.float32(1.001)).sum(axis=1).argmax()]


shared_code = lru_cache(maxsize=64)(Code)
