"""Frames, whose check survives XOR.

A frame is (cycle number, body, CRC-32) XORed with its sender's whitener. The whitener covers the CRC, so
its last four bytes are also that sender's CRC constant, and silence, which decodes to zeros, never passes.

A source's body is a byte of feedback for the relay from each source, and then the payload. Each leaves the
other's byte at zero, so the relay reads both even when it decodes only the XOR.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from relaychart.link import SOURCES
from relaychart.link.phy.coding import pseudo_random

_CYCLE_BYTES = 2
CRC_BYTES = 4
CYCLE_NUMBERS = 256**_CYCLE_BYTES
SEAL_BYTES = _CYCLE_BYTES + CRC_BYTES
OVERHEAD = SEAL_BYTES + len(SOURCES)  # bytes of a frame that aren't payload


def xor(first: bytes, second: bytes) -> bytes:
    """As long as the longer one."""
    size = max(len(first), len(second))
    return np.bitwise_xor(
        *(np.frombuffer(each.ljust(size, b"\0"), np.uint8) for each in (first, second))
    ).tobytes()


def protected(sender: str, content: bytes) -> bytes:
    return _whitened(sender, _with_crc(content))


def checked(sender: str, sealed: bytes) -> bytes | None:
    """The inverse of `protected`, or None if the check fails."""
    plain = _whitened(sender, sealed)
    return plain[:-CRC_BYTES] if _with_crc(plain[:-CRC_BYTES]) == plain else None


def seal(source: str, cycle: int, body: bytes) -> bytes:
    """The frame that `source` sends in `cycle`."""
    return protected(source, _stamp(cycle) + body)


def unseal(source: str, cycle: int, frame: bytes) -> bytes | None:
    """The body, if this is a frame that `source` sent in `cycle`.

    The cycle number matters: the XOR of any three frames has a good CRC, so without it a node that took
    the wrong one of its own frames out of a broadcast would deliver rubbish.
    """
    content = checked(source, frame)
    if content is None or not content.startswith(_stamp(cycle)):
        return None
    return content[_CYCLE_BYTES:]


def body_of_sum(sources: Sequence[str], cycle: int, frame: bytes) -> bytes | None:
    """The XOR of the bodies, if `frame` is the XOR of one frame from each of `sources`, sent in one cycle.

    Two equal cycle numbers cancel, so only a lone frame is held to `cycle`.
    """
    # CRC-32 is affine, so two frames together fail the plain check, while three pass it. Adding a blank
    # frame from the second source removes its whitener and cycle number as well.
    first, *others = sources
    for source in others:
        frame = xor(frame, seal(source, cycle, bytes(len(frame) - SEAL_BYTES)))
    return unseal(first, cycle, frame)


def with_feedback(source: str, feedback: int, payload: bytes) -> bytes:
    """A source's body."""
    return bytes(feedback * (each == source) for each in SOURCES) + payload


def seeded_bytes(seed: int, source: str, cycle: int, size: int) -> bytes:
    """Test mode's payload, which the relay can work out too."""
    return pseudo_random(f"test {seed} {source} {cycle}", size).tobytes()


def _whitened(sender: str, data: bytes) -> bytes:
    return xor(data, pseudo_random(f"whitener {sender}", len(data)).tobytes())


def _with_crc(content: bytes) -> bytes:
    return content + zlib.crc32(content).to_bytes(CRC_BYTES, "little")


def _stamp(cycle: int) -> bytes:
    return (cycle % CYCLE_NUMBERS).to_bytes(_CYCLE_BYTES, "little")
