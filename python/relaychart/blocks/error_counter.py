"""Counts the demapper's errors against the true bits."""

from itertools import pairwise

import numpy as np

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.errors import UserError
from relaychart.relay import maps
from relaychart.relay.constellation import Constellation
from relaychart.relay.tally import Tally


class error_counter(Block):
    """LLRs and the true bits in. `tally` has the totals, and `errors` messages have each chunk's counts.

    It ignores the first `skip` bits. With `max_errors`, it ends at the end of the burst that reaches them,
    so the result doesn't depend on how the stream was chunked. With an adaptive `network_map`, a third input
    takes the true bits under the rotated map, and the LLRs' tags say which to use.
    """

    def __init__(
        self,
        payload_len: int,
        skip: int = 0,
        max_errors: int = 0,
        modulation: str = "bpsk",
        network_map: str = "xor",
    ) -> None:
        if payload_len < 1 or skip < 0 or max_errors < 0:
            raise UserError("payload_len must be at least 1, and skip and max_errors can't be negative")
        constellation = Constellation.named(modulation)
        maps.choices(constellation, network_map)
        super().__init__("error_counter", [np.float32, np.uint8, *[np.uint8] * (network_map == "adaptive")])
        self.tally = Tally()
        self._burst_bits, self._skip, self._max_errors = payload_len * constellation.bits, skip, max_errors
        self.offer("errors")

    def on_start(self) -> None:
        self.tally = Tally()
        self._pending: list[tuple[np.ndarray, np.ndarray]] = []
        self._pending_bits = 0
        self._map = "xor"

    def process(self, llr: np.ndarray, *truths: np.ndarray) -> None:
        bits = self._as_mapped(truths)
        first = min(len(llr), max(0, self._skip - self.offset))
        self._pending.append((llr[first:].copy(), bits[first:]))
        self._pending_bits += len(llr) - first
        if self._pending_bits >= self._burst_bits:
            self._count(self._pending_bits - self._pending_bits % self._burst_bits)

    def on_gap(self) -> None:
        self.finish()

    def finish(self) -> None:
        if self._pending_bits:
            self._count(self._pending_bits)

    def _as_mapped(self, truths: tuple[np.ndarray, ...]) -> np.ndarray:
        """A copy of the true bits, each under the map that its burst was tagged with."""
        bits = truths[0].copy()
        names = {0: self._map} | {at: str(name) for at, name in self.tags(keys.NETWORK_MAP)}
        for first, last in pairwise([*names, len(bits)]):
            self._map = names[first]
            if self._map == "rotated":
                if len(truths) < 2:
                    raise UserError(
                        'these LLRs are of an adaptive map: give error_counter network_map="adaptive"'
                    )
                bits[first:last] = truths[1][first:last]
        return bits

    def _count(self, size: int) -> None:
        llr, bits = map(np.concatenate, zip(*self._pending, strict=True))
        self._pending, self._pending_bits = [(llr[size:], bits[size:])], len(llr) - size
        before = self.tally.errors, self.tally.bits
        for first in range(0, size, self._burst_bits):
            burst = slice(first, first + self._burst_bits)
            self.tally.add(llr[burst], bits[burst])
            if 0 < self._max_errors <= self.tally.errors:
                self._pending_bits = 0
                self.end()
                break
        self.publish("errors", {"errors": self.tally.errors - before[0], "bits": self.tally.bits - before[1]})
