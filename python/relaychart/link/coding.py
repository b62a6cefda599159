"""gr-fec's K = 7, rate 1/2 convolutional code, called on arrays.

The code is linear, so the XOR of two codewords is the codeword of the XOR: the relay decodes it directly.
"""

import ctypes

import numpy as np
from gnuradio import fec

CONSTRAINT = 7
POLYNOMIALS = [109, 79]  # an inverted (negative) polynomial would make the code affine
_SOFT_STEPS_PER_LLR = 12

_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


def _pointer(array: np.ndarray) -> object:
    return _new_capsule(array.ctypes.data, None, None)


def coded_bits(size: int) -> int:
    """Length of the terminated codeword of `size` bytes."""
    return len(POLYNOMIALS) * (8 * size + CONSTRAINT - 1)


class Code:
    """Encoder and Viterbi decoder for messages of `size` bytes. One thread at a time.

    gr-fec takes bare pointers and checks no length, so both methods do.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        shape = (8 * size, CONSTRAINT, len(POLYNOMIALS), POLYNOMIALS)
        self._encoder = fec.cc_encoder_make(*shape, 0, fec.CC_TERMINATED, False)
        self._decoder = fec.cc_decoder_make(*shape, 0, -1, fec.CC_TERMINATED, False)

    def encode(self, message: bytes) -> np.ndarray:
        """The codeword, one uint8 a bit."""
        if len(message) != self.size:
            raise ValueError(f"this code takes {self.size} bytes, not {len(message)}")
        bits = np.unpackbits(np.frombuffer(message, np.uint8))
        codeword = np.empty(coded_bits(self.size), np.uint8)
        self._encoder.generic_work(_pointer(bits), _pointer(codeword))
        return codeword

    def decode(self, llr: np.ndarray) -> bytes:
        """The likeliest message, from one LLR a coded bit (positive means 1)."""
        if llr.shape != (coded_bits(self.size),):
            raise ValueError(f"this code takes {coded_bits(self.size)} LLRs, not {llr.shape}")
        soft = np.clip(np.rint(128 + _SOFT_STEPS_PER_LLR * llr), 0, 255).astype(np.uint8)
        bits = np.empty(8 * self.size, np.uint8)
        self._decoder.generic_work(_pointer(soft), _pointer(bits))
        return np.packbits(bits).tobytes()
