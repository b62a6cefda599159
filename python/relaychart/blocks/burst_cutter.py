"""Cuts a stream into the bursts that its tags mark, where a tag can be early, late or false."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from relaychart.blocks.framing import Frame


class BurstCutter:
    """A burst begins `offset` items after each mark, and has `length` items unless the next cuts it short.

    A correlator also fires on payload now and then. So a mark within a burst counts only if its `head` items
    `match` at least half as well as those of the burst that it would cut.
    """

    def __init__(self, length: int, head: int, offset: int, match: Callable[[np.ndarray], float]) -> None:
        self._length, self._head, self._offset, self._match = length, head, offset, match
        self._starts: deque[tuple[int, Any]] = deque()
        self._parts: list[np.ndarray] = []
        self._first = self._end = 0  # The numbers of the first item that is held, and of the next to come.
        self._cut_out = 0
        self.false_marks = 0

    @property
    def skipped(self) -> int:
        """Items that are in no burst, or not yet."""
        return self._end - self._cut_out

    def mark(self, label: Any) -> None:
        """The next item has a tag."""
        start = self._end + self._offset
        if not (self._starts and self._starts[-1][0] == start):
            self._starts.append((start, label))

    def push(self, items: np.ndarray) -> list[Frame]:
        """Returns the bursts that these items complete."""
        self._parts.append(items.copy())
        self._end += len(items)
        bursts = self._take(ended=False)
        needed = min(self._starts[0][0] if self._starts else self._end, self._end + self._offset)
        while self._parts and self._first + len(self._parts[0]) <= needed:
            self._first += len(self._parts.pop(0))
        return bursts

    def cut(self) -> list[Frame]:
        """What comes next doesn't follow on from what came before."""
        bursts = self._take(ended=True)
        self._parts, self._first = [], self._end
        return bursts

    def _take(self, ended: bool) -> list[Frame]:
        bursts = []
        while self._starts:
            start, label = self._starts[0]
            stop = start + self._length
            interrupted = len(self._starts) > 1 and self._starts[1][0] < stop
            if interrupted:
                stop = self._starts[1][0]
            if self._end < stop + self._head * interrupted and not ended:
                break
            if interrupted and self._match_at(stop) < self._match_at(start) / 2:
                del self._starts[1]
                self.false_marks += 1
                continue
            self._starts.popleft()
            if start < self._end:
                bursts.append(Frame(self._items(start, stop), label))
                self._cut_out += len(bursts[-1].items)
        return bursts

    def _match_at(self, start: int) -> float:
        return self._match(self._items(start, start + self._head))

    def _items(self, start: int, stop: int) -> np.ndarray:
        """Those before the stream began are NaN."""
        if len(self._parts) != 1:
            self._parts = [np.concatenate([np.zeros(0, np.complex64), *self._parts])]
        held = self._parts[0][max(start - self._first, 0) : max(stop - self._first, 0)]
        missing = min(self._first, stop) - start
        return np.concatenate([np.full(missing, np.nan, held.dtype), held]) if missing > 0 else held
