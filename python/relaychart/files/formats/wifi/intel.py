"""The Linux 802.11n CSI Tool's log (Halperin, Hu, Sheth and Wetherall), from an Intel 5300.

A record is its length, a code and a body. In monitor mode, the frame's own record comes before its CSI's.
The card reports 30 groups of subcarriers, and the log doesn't say on which channel.
"""

import math
import struct

import numpy as np

from relaychart.files.csi import Band
from relaychart.files.formats.wifi import packets
from relaychart.files.time_units import unwrapped

NAME = "an Intel 5300"
_CSI, _FRAME = 0xBB, 0xC1
_HEADER = struct.Struct(
    "<8xBB5xBHH"
)  # chains, streams, each chain's antenna, the CSI's bytes, the rate's flags
_GROUPS = 30
_FORTY_MHZ = 0x800  # in the rate's flags
_SUBCARRIERS = {False: np.r_[-28:-1:2, -1, 1:28:2, 28], True: np.r_[-58:0:4, 2:59:4]}


def recognises(start: bytes) -> bool:
    return any(_is_wide(record) is not None for record in _records(start)[:16])


def read(data: bytes) -> packets.Packets:
    import csiread

    found = _records(data)
    wide, kept, others = packets.usual_form([_is_wide(record) for record in found])
    csi, ticks = [], []
    for name, count in packets.batches([found[number] for number in kept]):
        log = csiread.Intel(name, nrxnum=3, ntxnum=3, if_report=False, bufsize=count)
        log.read()
        log.csi[~log.csi.any(axis=(1, 2, 3))] = np.nan  # Scaling would divide by its power.
        # To the SNR, and without the mixing of the sender's antennas that comes with several streams.
        csi.append(packets.by_antenna(log.get_scaled_csi_sm()))
        ticks.append(log.timestamp_low)
    frames = [before[3:] if before[2] == _FRAME else b"" for before in [bytes(3), *found[:-1]]]
    return packets.Packets(
        packets.heard_antennas(np.concatenate(csi)),
        1e-6 * unwrapped(np.concatenate(ticks)),
        *packets.senders_of([frames[number] for number in kept]),
        Band(None, packets.SPACING * _SUBCARRIERS[wide]),
        notes=(others, packets.unread(data, 0, found)),
    )


def _records(data: bytes) -> list[bytes]:
    return packets.records(data, 0, 3, lambda head: 2 + int.from_bytes(head[:2], "big"))


def _is_wide(record: bytes) -> bool | None:
    """None unless it is sound CSI."""
    code, body = record[2], record[3:]
    if code != _CSI or len(body) < _HEADER.size:
        return None
    chains, streams, wiring, size, flags = _HEADER.unpack_from(body)
    if not (1 <= chains <= 3 and 1 <= streams <= 3):
        return None
    antennas = [wiring >> 2 * chain & 3 for chain in range(chains)]  # two bits for each chain
    bits = _GROUPS * (3 + 16 * chains * streams)  # Each group has three spare bits, and then 8-bit I and Q.
    sound = size == math.ceil(bits / 8) == len(body) - _HEADER.size and max(antennas) < 3
    return bool(flags & _FORTY_MHZ) if sound else None
