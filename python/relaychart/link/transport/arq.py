"""A reliable byte stream each way over lossy frames of any size: selective repeat, with no timer.

Both ends keep sending frames, which are never reordered. Each says which of the other's latest frames it has
heard, so whatever was sent up to then and isn't acknowledged is lost, whatever the latency. A frame carries
pieces of the stream, each with its offset, so what is sent again can be cut to fit another mode.
"""

import heapq
import struct
from collections.abc import Callable
from dataclasses import dataclass, field

# Own and peer's session, frame count, last count heard, and a bitmap of that frame and those before it.
_HEADER = struct.Struct("<IIHHH")
_PIECE = struct.Struct("<IH")  # offset, length
OVERHEAD = _HEADER.size + _PIECE.size  # of a frame with one piece
WINDOW = 1 << 20  # bytes that may be in flight
_COUNTS, _OFFSETS, _BITMAP = 2**16, 2**32, 16
_NOBODY = 0


@dataclass
class _Piece:
    offset: int
    data: bytes
    sent_in: list[int] = field(default_factory=list)  # the latest frames that carried it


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
        self._count = self._echoed = 0
        self.retransmissions = 0
        self._begin_streams()

    def _begin_streams(self) -> None:
        self._in_flight: list[_Piece] = []  # by offset
        self._read_bytes = self._expected = self._last_heard = self._heard = 0
        self._early: list[tuple[int, bytes]] = []  # a heap

    @property
    def acknowledged_bytes(self) -> int:
        """With no gap before them."""
        return self._in_flight[0].offset if self._in_flight else self._read_bytes

    def next_payload(self, size: int) -> bytes:
        """What was lost, then what is new, then spare copies of the rest: the frame goes out anyway."""
        self._count += 1
        payload = bytearray(
            _HEADER.pack(self._session, self._peer, self._count % _COUNTS, self._last_heard, self._heard)
        )
        for piece in [each for each in self._in_flight if each.sent_in[-1] <= self._echoed]:
            self.retransmissions += self._add(piece, payload, size)
        room = min(size - len(payload) - _PIECE.size, self.acknowledged_bytes + WINDOW - self._read_bytes)
        if room > 0 and (data := self._read(room)):
            self._in_flight.append(_Piece(self._read_bytes, data))
            self._read_bytes += len(data)
            self._add(self._in_flight[-1], payload, size)
        for piece in sorted(self._in_flight, key=lambda each: each.sent_in[-1]):
            if piece.sent_in[-1] == self._count or not self._add(piece, payload, size):
                break
        return bytes(payload.ljust(size, b"\0"))

    def receive(self, payload: bytes) -> None:
        session, peer, count, echo, bitmap = _HEADER.unpack_from(payload)
        if session != self._peer and self._peer != _NOBODY:
            self._begin_streams()
            self._on_reset()
        since = min((count - self._last_heard) % _COUNTS, _BITMAP)
        self._peer, self._last_heard, self._heard = session, count, (self._heard << since | 1) % 2**_BITMAP
        if peer == self._session:
            self._acknowledge(self._count - (self._count - echo) % _COUNTS, bitmap)
        # A peer that hasn't heard anyone yet is at the start of its stream. One that addresses our
        # predecessor is not.
        if peer in (self._session, _NOBODY):
            self._take_pieces(payload[_HEADER.size :])

    def _add(self, piece: _Piece, payload: bytearray, size: int) -> bool:
        """Puts in as much of `piece` as fits, and returns whether any did."""
        room = size - len(payload) - _PIECE.size
        if room <= 0:
            return False
        if len(piece.data) > room:
            rest = _Piece(piece.offset + room, piece.data[room:], piece.sent_in)
            self._in_flight.insert(self._in_flight.index(piece) + 1, rest)
            piece.data = piece.data[:room]
        piece.sent_in = [*piece.sent_in[-4 * _BITMAP :], self._count]
        payload += _PIECE.pack(piece.offset % _OFFSETS, len(piece.data)) + piece.data
        return True

    def _acknowledge(self, echo: int, bitmap: int) -> None:
        self._echoed = echo
        heard = {echo - age for age in range(_BITMAP) if bitmap >> age & 1}
        self._in_flight = [piece for piece in self._in_flight if heard.isdisjoint(piece.sent_in)]

    def _take_pieces(self, pieces: bytes) -> None:
        at = 0
        while at + _PIECE.size < len(pieces):
            offset, length = _PIECE.unpack_from(pieces, at)
            if not length:
                break
            at += _PIECE.size + length
            ahead = (offset - self._expected + WINDOW) % _OFFSETS - WINDOW
            if ahead < WINDOW:
                heapq.heappush(self._early, (self._expected + ahead, pieces[at - length : at]))
        while self._early and self._early[0][0] <= self._expected:
            offset, data = heapq.heappop(self._early)
            if new := data[self._expected - offset :]:
                self._expected += len(new)
                self._deliver(new)
