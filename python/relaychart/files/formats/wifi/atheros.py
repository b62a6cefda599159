"""The Atheros CSI Tool's log (Xie, Li and Li).

A record is its length, a status, the CSI and the frame, in the byte order of the host that wrote it. Newer
logs begin with a byte that says which. Each chain has its own gain control, and its own RSSI.
"""

import struct
from typing import Literal

import numpy as np

from relaychart.files.csi import Band
from relaychart.files.formats.wifi import packets
from relaychart.files.time_units import unwrapped

NAME = "an Atheros card"
_HEAD = 2 + 25
_LONGEST_FRAME = 4096  # that csiread has room for
_NOISE_DBM = -95  # from which the card's RSSI counts
_NO_RSSI = 128
Order = Literal["little", "big"]


def recognises(start: bytes) -> bool:
    return _layout(start) is not None


def read(data: bytes) -> packets.Packets:
    import csiread

    start, order = _layout(data[: 1 << 16]) or (0, "little")
    found = _records(data, start, order)
    (tones, megahertz), kept, others = packets.usual_form([_form(record, order) for record in found])
    csi, ticks, frames = [], [], []
    for name, count in packets.batches([found[number] for number in kept]):
        log = csiread.Atheros(
            name, nrxnum=3, ntxnum=3, pl_size=24, tones=tones, if_report=False, bufsize=count
        )
        log.read(order)
        rssi = np.column_stack([log.rssi_1, log.rssi_2, log.rssi_3])
        rssi = np.where(rssi < _NO_RSSI, rssi, log.rssi[:, None])
        csi.append(packets.at_level(packets.by_antenna(log.csi), rssi + _NOISE_DBM))
        ticks.append(log.timestamp)
        frames += [
            frame.tobytes()[:length] for frame, length in zip(log.payload, log.payload_len, strict=True)
        ]
    return packets.Packets(
        packets.heard_antennas(np.concatenate(csi)),
        1e-6 * unwrapped(np.concatenate(ticks)),
        *packets.senders_of(frames),
        # Of 40 MHz, the log names only the control channel, which is 10 MHz off the middle.
        Band(1e6 * megahertz or None, packets.SPACING * packets.ht_subcarriers(tones)),
        notes=(others, packets.unread(data, start, found)),
    )


def _layout(start: bytes) -> tuple[int, Order] | None:
    """Where the first record is, and the byte order."""
    orders: tuple[Order, Order] = ("little", "big")
    layouts = ((first, order) for first in (0, 1) for order in orders)
    return next(
        (each for each in layouts if any(_form(one, each[1]) for one in _records(start, *each))), None
    )


def _records(data: bytes, start: int, order: Order) -> list[bytes]:
    return packets.records(data, start, _HEAD, lambda head: 2 + int.from_bytes(head[:2], order))


def _form(record: bytes, order: Order) -> tuple[int, int] | None:
    """The number of tones and the channel's MHz; None unless it holds sound CSI."""
    fields = struct.unpack_from(f"{'<' if order == 'little' else '>'}10xHH4xBBB4xH", record)
    size, megahertz, tones, antennas, streams, frame = fields
    sound = tones in (56, 114) and 1 <= antennas <= 3 and 1 <= streams <= 3 and frame <= _LONGEST_FRAME
    fits = 0 <= 8 * size - 20 * tones * antennas * streams < 32 and len(record) == _HEAD + size + frame
    return (tones, megahertz) if sound and fits else None
