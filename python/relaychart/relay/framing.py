"""Cuts a stream of symbols into bursts, whatever the chunks that it arrives in."""

from typing import Any, NamedTuple

import numpy as np


class Frame(NamedTuple):
    symbols: np.ndarray  # fewer than a whole burst if it was cut short
    label: Any


class Framer:
    """Each call returns the burst that it ended, if any, as a list."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._open: Frame | None = None
        self._filled = 0
        self.skipped_symbols = 0  # that were in no burst

    def begin(self, label: Any) -> list[Frame]:
        """The next symbol is a burst's first."""
        ended = self.cut()
        self._open = Frame(np.empty(self._length, np.complex64), label)
        return ended

    def push(self, symbols: np.ndarray) -> list[Frame]:
        taken = min(len(symbols), self._length - self._filled) if self._open else 0
        self.skipped_symbols += len(symbols) - taken
        if self._open:
            self._open.symbols[self._filled : self._filled + taken] = symbols[:taken]
            self._filled += taken
        return self.cut() if self._filled == self._length else []

    def cut(self) -> list[Frame]:
        """No more symbols of the present burst will come."""
        frame, filled = self._open, self._filled
        self._open, self._filled = None, 0
        return [Frame(frame.symbols[:filled], frame.label)] if frame and filled else []
