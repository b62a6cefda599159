"""A reliable byte stream each way over lossy frames: selective repeat, with no timer.

Both ends send a frame in every cycle, and frames are never reordered. Each says which of the other's frames
it heard last, so whatever was sent up to then and isn't acknowledged is lost, whatever the latency.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass

from relaychart.link.frames import BODY_BYTES

# Own and peer's session, frame count, last count heard, sequence number, next one expected, bitmap of those
# received after that, length.
_HEADER = struct.Struct("<IIHHHHQH")
SEGMENT_BYTES = BODY_BYTES - _HEADER.size
WINDOW = 64  # segments; the bitmap's size
_WRAP = 2**16
_NOBODY = 0


@dataclass
class _Segment:
    data: bytes
    sent_in: int = 0  # the frame that last carried it
    acknowledged: bool = False


class Arq:
    """One end. `session` is a random nonzero 32-bit number, which tells the peer when this end restarts.

    `read(n)` gives up to n bytes to send, and `deliver` takes those received, in order. When the peer has
    restarted, `on_reset` is called, and both streams begin again.
    """

    def __init__(
        self,
        session: int,
        read: Callable[[int], bytes],
        deliver: Callable[[bytes], None],
        on_reset: Callable[[], None],
    ) -> None:
        self._session, self._peer = session, _NOBODY
        self._read, self._deliver, self._on_reset = read, deliver, on_reset
        self._count = self._last_heard = self._echoed = 0
        self.retransmissions = 0
        self._begin_streams()

    def _begin_streams(self) -> None:
        self.acknowledged_bytes = 0  # with no gap before them
        self._in_flight: dict[int, _Segment] = {}
        self._next_sequence = self._expected = 0
        self._early: dict[int, bytes] = {}

    def next_body(self) -> bytes:
        self._count += 1
        sequence, data = self._choose(), b""
        if sequence is not None:
            self._in_flight[sequence].sent_in = self._count
            data = self._in_flight[sequence].data
        bitmap = sum(1 << (early - self._expected) for early in self._early)
        numbers = (
            number % _WRAP for number in (self._count, self._last_heard, sequence or 0, self._expected)
        )
        header = _HEADER.pack(self._session, self._peer, *numbers, bitmap, len(data))
        return (header + data).ljust(BODY_BYTES, b"\0")

    def receive(self, body: bytes) -> None:
        session, peer, count, echo, sequence, expected, bitmap, length = _HEADER.unpack_from(body)
        if session != self._peer and self._peer != _NOBODY:
            self._begin_streams()
            self._on_reset()
        self._peer, self._last_heard = session, count
        if peer == self._session:
            self._echoed = self._count - (self._count - echo) % _WRAP
            self._acknowledge(expected, bitmap)
        # A peer that hasn't heard anyone yet is at the start of its stream. One that addresses our
        # predecessor is not.
        ahead = (sequence - self._expected) % _WRAP
        if peer in (self._session, _NOBODY) and 0 < length <= SEGMENT_BYTES and ahead < WINDOW:
            self._early[self._expected + ahead] = body[_HEADER.size :][:length]
            while self._expected in self._early:
                self._expected += 1
                self._deliver(self._early.pop(self._expected - 1))

    def _choose(self) -> int | None:
        """A lost segment, else a new one, else a spare copy: the frame goes out anyway."""
        waiting = {number: each.sent_in for number, each in self._in_flight.items() if not each.acknowledged}
        stalest = min(waiting, key=waiting.__getitem__, default=None)
        if stalest is not None and waiting[stalest] <= self._echoed:
            self.retransmissions += 1
        elif len(self._in_flight) < WINDOW and (data := self._read(SEGMENT_BYTES)):
            self._in_flight[self._next_sequence] = _Segment(data)
            self._next_sequence += 1
            return self._next_sequence - 1
        return stalest

    def _acknowledge(self, expected: int, bitmap: int) -> None:
        oldest = self._next_sequence - len(self._in_flight)
        done = (expected - oldest) % _WRAP
        if done > len(self._in_flight):
            return
        for sequence in range(oldest, oldest + done):
            self.acknowledged_bytes += len(self._in_flight.pop(sequence).data)
        for place, segment in enumerate(self._in_flight.values()):
            segment.acknowledged = bool(bitmap >> place & 1)
