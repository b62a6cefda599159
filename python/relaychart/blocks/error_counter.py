"""Counts the demapper's errors against the true bits."""

import numpy as np

from relaychart.blocks.base import Block
from relaychart.errors import UserError
from relaychart.relay.tally import Tally


class error_counter(Block):
    """LLRs and the true bits in. `tally` has the totals, and `errors` messages have each chunk's counts.

    It ignores the first `skip` bits. With `max_errors`, it ends at the end of the burst that reaches them,
    so the result doesn't depend on how the stream was chunked.
    """

    def __init__(self, payload_len: int, skip: int = 0, max_errors: int = 0) -> None:
        if payload_len < 1 or skip < 0 or max_errors < 0:
            raise UserError("payload_len must be at least 1, and skip and max_errors can't be negative")
        super().__init__("error_counter", [np.float32, np.uint8])
        self.tally = Tally()
        self._payload_len, self._skip, self._max_errors = payload_len, skip, max_errors
        self.offer("errors")

    def on_start(self) -> None:
        self.tally = Tally()
        self._pending: list[tuple[np.ndarray, np.ndarray]] = []
        self._pending_bits = 0

    def process(self, llr: np.ndarray, bits: np.ndarray) -> None:
        first = min(len(llr), max(0, self._skip - self.offset))
        self._pending.append((llr[first:].copy(), bits[first:].copy()))
        self._pending_bits += len(llr) - first
        if self._pending_bits >= self._payload_len:
            self._count(self._pending_bits - self._pending_bits % self._payload_len)

    def on_gap(self) -> None:
        self.finish()

    def finish(self) -> None:
        if self._pending_bits:
            self._count(self._pending_bits)

    def _count(self, size: int) -> None:
        llr, bits = map(np.concatenate, zip(*self._pending, strict=True))
        self._pending, self._pending_bits = [(llr[size:], bits[size:])], len(llr) - size
        before = self.tally.errors, self.tally.bits
        for first in range(0, size, self._payload_len):
            burst = slice(first, first + self._payload_len)
            self.tally.add(llr[burst], bits[burst])
            if 0 < self._max_errors <= self.tally.errors:
                self._pending_bits = 0
                self.end()
                break
        self.publish("errors", {"errors": self.tally.errors - before[0], "bits": self.tally.bits - before[1]})
