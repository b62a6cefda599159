"""Cuts a stream into bursts, whatever the chunks that it arrives in."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pmt

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.messages import from_time_tag
from relaychart.errors import UserError


class Frame(NamedTuple):
    items: np.ndarray  # fewer than a whole burst if it was cut short
    label: Any


class Framer:
    """Each call returns the burst that it ended, if any, as a list."""

    def __init__(self) -> None:
        self._parts: list[np.ndarray] = []
        self._label: Any = None
        self._missing = 0
        self.skipped = 0  # items that were in no burst

    def begin(self, length: int, label: Any) -> list[Frame]:
        """The next item is a burst's first."""
        ended = self.cut()
        self._missing, self._label = max(length, 0), label
        return ended

    def push(self, items: np.ndarray) -> list[Frame]:
        taken = min(len(items), self._missing)
        self.skipped += len(items) - taken
        self._missing -= taken
        if taken:
            self._parts.append(items[:taken].copy())
        return [] if self._missing else self.cut()

    def cut(self) -> list[Frame]:
        """No more items of the present burst will come."""
        parts, self._parts, self._missing = self._parts, [], 0
        return [Frame(np.concatenate(parts), self._label)] if parts else []

    def timed_bursts(self, block: Block, samples: np.ndarray) -> list[tuple[int, Frame]]:
        """The whole bursts that end in the chunk that `block` is processing, each labelled with its tx_time.

        Each comes with the index at which it began, or 0 if that was in an earlier chunk. As a USRP with a
        length tag does, this drops the samples outside them.
        """
        times, lengths = dict(block.tags(keys.TX_TIME)), dict(block.tags(keys.BURST_LENGTH))
        if times.keys() != lengths.keys():
            raise UserError(f"{block.name()} takes timed bursts: each needs both tx_time and packet_len")
        whole = []
        for first, last in pairwise(sorted({0, *lengths, len(samples)})):
            if first in lengths:
                self.begin(pmt.to_long(lengths[first]), from_time_tag(times[first]))
            whole += [(first, burst) for burst in self.push(samples[first:last])]
        return whole
