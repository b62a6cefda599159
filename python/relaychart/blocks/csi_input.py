"""CSI as the chart's blocks take it, from a stream or from PDUs: each vector with its time and its sender."""

import time
from typing import NamedTuple

import numpy as np
import pmt

from relaychart.blocks import keys
from relaychart.blocks.base import Block
from relaychart.blocks.messages import BadMessage, Pmt, field, from_pmt, from_time
from relaychart.blocks.vector_clock import VectorClock

USUAL_RATE = 7.0  # Vectors a second, of a stream with no times: the charting paper's.
SENDER_ADDRESS = slice(10, 16)  # Of an IEEE 802.11 frame. An ACK or a CTS has none, and is shorter.


class Vectors(NamedTuple):
    csi: np.ndarray  # [n, antennas, subcarriers]
    t: np.ndarray  # [n] seconds
    segment: np.ndarray  # [n] counts the restarts of the clock
    transmitter: list[str]  # "" where nothing names one

    @property
    def walks(self) -> list[tuple[int, str]]:
        return list(zip(self.segment.tolist(), self.transmitter, strict=True))


class CsiInput:
    """A `rate` above zero times the vectors that have no rx_time. With 0, PDUs are timed as they arrive."""

    def __init__(self, antennas: int, subcarriers: int, rate: float) -> None:
        self._shape, self._has_rate = (antennas, subcarriers), bool(rate)
        self.clock, self._sender = VectorClock(rate or USUAL_RATE), ""
        self.timed_by_arrival = False  # Whether any PDU has been.
        self._stamp: tuple[float, float] | None = None  # The last PDU's time, and the host's when it came.

    def of_stream(self, block: Block, vectors: np.ndarray) -> Vectors:
        """Within the `block`'s `process`."""
        told = [(index, from_time(value)) for index, value in block.tags(keys.RX_TIME)]
        named = {index: sender_name(value) for index, value in block.tags(keys.TRANSMITTER)}
        senders, changes = [], set()
        for index in range(len(vectors)):
            if named.get(index, self._sender) != self._sender:
                self._sender = named[index]
                changes.add(index)
            senders.append(self._sender)
        return Vectors(
            vectors.reshape(-1, *self._shape), *self.clock.advance(len(vectors), told, changes), senders
        )

    def of_pdu(self, message: Pmt) -> Vectors:
        if not pmt.is_pair(message):
            raise BadMessage("not a PDU")
        meta, data = pmt.car(message), pmt.cdr(message)
        beside = field(meta, "csi")  # gr-ieee802-11 puts it beside the frame's bytes.
        payload = data if beside is None else beside
        if not (pmt.is_c32vector(payload) or pmt.is_c64vector(payload)):
            raise BadMessage("a PDU needs complex CSI, as its vector or under the key 'csi'")
        if pmt.length(payload) != self._shape[0] * self._shape[1]:
            raise BadMessage(f"{pmt.length(payload)} values are not {self._shape[0]} x {self._shape[1]}")
        sender = ""
        if (named := field(meta, keys.TRANSMITTER)) is not None:
            sender = sender_name(named)
        elif pmt.is_u8vector(data) and pmt.length(data) >= SENDER_ADDRESS.stop:
            sender = from_pmt(data)[SENDER_ADDRESS].tobytes().hex(":")
        t, segment = self.clock.advance(
            1, self._told(field(meta, keys.RX_TIME)), [0] * (sender != self._sender)
        )
        self._sender = sender
        return Vectors(from_pmt(payload).reshape(1, *self._shape), t, segment, [sender])

    def _told(self, rx_time: Pmt | None) -> list[tuple[int, float]]:
        """A PDU with no time gets the last one's, plus the time that has passed on the host since."""
        if rx_time is None and self._has_rate:
            return []
        self.timed_by_arrival |= rx_time is None
        now = time.monotonic()
        last, then = self._stamp or (0.0, now)
        seconds = last + now - then if rx_time is None else from_time(rx_time)
        if np.isfinite(seconds):
            self._stamp = seconds, now
        return [(0, seconds)]


def sender_name(value: Pmt) -> str:
    return from_pmt(value).tobytes().hex(":") if pmt.is_u8vector(value) else str(value)
