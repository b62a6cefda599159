"""The bytes on the air: frames, whose check survives XOR, and the relay's beacon.

A frame is (cycle number, body, CRC-32) XORed with its source's whitener. The whitener covers the CRC, so
its last four bytes are also that source's CRC constant, and silence, which decodes to zeros, never passes.
"""

import hashlib
import math
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

FRAME_BYTES = 512
_CYCLE_BYTES = 2
_CRC_BYTES = 4
BODY_BYTES = FRAME_BYTES - _CYCLE_BYTES - _CRC_BYTES
CYCLE_NUMBERS = 2**32

_BEACON = struct.Struct("<HIBBffebb")
BEACON_BYTES = _BEACON.size + _CRC_BYTES
_GO, _HEARD_A, _HEARD_B, _FORWARDS = 1, 2, 4, 8

_WHITENERS = {
    node: hashlib.shake_128(f"whitener {node}".encode()).digest(size)
    for node, size in (("a", FRAME_BYTES), ("b", FRAME_BYTES), ("relay", BEACON_BYTES))
}


def xor(first: bytes, second: bytes) -> bytes:
    return (np.frombuffer(first, np.uint8) ^ np.frombuffer(second, np.uint8)).tobytes()


def _with_crc(content: bytes) -> bytes:
    return content + zlib.crc32(content).to_bytes(_CRC_BYTES, "little")


def _checked(sealed: bytes) -> bytes | None:
    content = sealed[:-_CRC_BYTES]
    return content if _with_crc(content) == sealed else None


def _stamp(cycle: int) -> bytes:
    return (cycle % 256**_CYCLE_BYTES).to_bytes(_CYCLE_BYTES, "little")


def seal(source: str, cycle: int, body: bytes) -> bytes:
    """The frame that `source` sends in `cycle`, around a body of BODY_BYTES."""
    return xor(_with_crc(_stamp(cycle) + body), _WHITENERS[source])


def unseal(source: str, cycle: int, frame: bytes) -> bytes | None:
    """The body, if this is a frame that `source` sent in `cycle`.

    The cycle number matters: the XOR of any three frames has a good CRC, so without it a node that took
    the wrong one of its own frames out of a broadcast would deliver rubbish.
    """
    content = _checked(xor(frame, _WHITENERS[source]))
    if content is None or not content.startswith(_stamp(cycle)):
        return None
    return content[_CYCLE_BYTES:]


def is_sum_of(sources: Sequence[str], cycle: int, frame: bytes) -> bool:
    """Whether `frame` is the XOR of one frame from each of `sources` (one or both), sent in one cycle.

    Two equal cycle numbers cancel, so only a lone frame is held to `cycle`.
    """
    # CRC-32 is affine, so two frames together fail the plain check, while three pass it. Adding a blank
    # frame from the second source removes its whitener and cycle number as well.
    first, *others = sources
    for source in others:
        frame = xor(frame, seal(source, cycle, bytes(BODY_BYTES)))
    return unseal(first, cycle, frame) is not None


def seeded_body(seed: int, source: str, cycle: int) -> bytes:
    """Test mode's body, which the relay can work out too."""
    return hashlib.shake_128(f"test {seed} {source} {cycle % CYCLE_NUMBERS}".encode()).digest(BODY_BYTES)


@dataclass(frozen=True)
class Beacon:
    """What the relay says at the start of each cycle, mostly about an earlier uplink slot."""

    epoch: int  # drawn anew whenever the relay starts
    cycle: int
    lag: int  # the slot reported on is that of cycle - lag
    go: bool  # both sources are there: send frames, not ranging bursts
    forwards: bool  # the XOR of the frames of the sources in `delay` follows
    delay: dict[str, float]  # symbols late, for each source that was heard
    snr_db: dict[str, float]  # likewise
    imbalance_db: float  # A over B at full power: the stronger backs off by this much

    def pack(self) -> bytes:
        flags = _GO * self.go | _FORWARDS * self.forwards
        flags |= _HEARD_A * ("a" in self.delay) | _HEARD_B * ("b" in self.delay)
        delays = [self.delay.get(source, 0.0) for source in "ab"]
        snrs = [round(max(-99, min(self.snr_db.get(source, 0), 99))) for source in "ab"]
        cycle = self.cycle % CYCLE_NUMBERS
        content = _BEACON.pack(self.epoch, cycle, self.lag, flags, *delays, self.imbalance_db, *snrs)
        return xor(_with_crc(content), _WHITENERS["relay"])

    @classmethod
    def unpack(cls, sealed: bytes) -> "Beacon | None":
        """None unless these BEACON_BYTES are a beacon."""
        content = _checked(xor(sealed, _WHITENERS["relay"]))
        if content is None:
            return None
        epoch, cycle, lag, flags, delay_a, delay_b, imbalance_db, snr_a, snr_b = _BEACON.unpack(content)
        if not math.isfinite(delay_a + delay_b + imbalance_db):
            return None
        delay, snr_db = {}, {}
        if flags & _HEARD_A:
            delay["a"], snr_db["a"] = delay_a, snr_a
        if flags & _HEARD_B:
            delay["b"], snr_db["b"] = delay_b, snr_b
        forwards = bool(flags & _FORWARDS and delay)
        return cls(epoch, cycle, lag, bool(flags & _GO), forwards, delay, snr_db, imbalance_db)
