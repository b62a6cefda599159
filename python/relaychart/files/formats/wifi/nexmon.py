"""Nexmon CSI (Gringoli, Schulz, Link and Hollick): UDP packets in a pcap file, one for each core and stream.

Every bin of the FFT is there, from the carrier on, and the null bins hold junk that is far stronger than the
signal. Newer firmware puts the RSSI in the second half of the packet's magic number.
"""

import struct
from typing import Any, Literal

import numpy as np

from relaychart.files.csi import Band, mac_addresses
from relaychart.files.formats.wifi import packets

NAME = "Nexmon"
_ORDERS: dict[bytes, tuple[Literal["little", "big"], float]] = {
    b"\xd4\xc3\xb2\xa1": ("little", 1e-6),
    b"\xa1\xb2\xc3\xd4": ("big", 1e-6),
    b"\x4d\x3c\xb2\xa1": ("little", 1e-9),
    b"\xa1\xb2\x3c\x4d": ("big", 1e-9),
}
_PCAPNG = b"\x0a\x0d\x0d\x0a"
_FILE_HEAD, _RECORD_HEAD = 24, 16
_PAYLOAD = _RECORD_HEAD + 42  # after the Ethernet, IP and UDP headers
# After the magic number, address and sequence number: core and stream, the channel, and the chip.
_HEADER = struct.Struct("<12xBBBxH")
_CSI = _PAYLOAD + _HEADER.size
_BYTES_A_BIN, _FEWEST_BINS = 4, 64
_USED = {64: 56, 128: 114, 256: 242}  # subcarriers, by the FFT's size
_DC_JUNK = 3  # It spills over so many bins.
# The numbers by which the chips call themselves, as CSIKit has collected them, and their own names.
_CHIPS = {
    "4339": (0x0001, 0x4339),
    "43455c0": (0x0065, 0xA6DC, 0x4345),
    "4358": (0x0003, 0xDEAD, 0x4358),
    "4366c0": (0x006A, 0xE834, 0x4366),
}
_NO_RSSI = 0x11


def recognises(start: bytes) -> bool:
    return start[:4] in (*_ORDERS, _PCAPNG)


def read(data: bytes) -> packets.Packets:
    if data.startswith(_PCAPNG):
        raise ValueError("it is pcapng: convert it with editcap -F pcap, or save it from Wireshark as pcap")
    order, tick = _ORDERS[data[:4]]
    found = packets.records(
        data, _FILE_HEAD, _RECORD_HEAD, lambda head: _RECORD_HEAD + int.from_bytes(head[8:12], order)
    )
    (bins, channel, chip), kept, others = packets.usual_form([_form(record) for record in found])
    log = _decoded([found[number] for number in kept], data[:_FILE_HEAD], chip, bins)
    numbers = np.arange(bins) - bins // 2
    mask = np.isin(numbers, packets.ht_subcarriers(_USED[bins]))
    csi = np.fft.fftshift(log["csi"], axes=1)[:, None] * mask
    if (log["rssi"] != _NO_RSSI).any():
        csi = packets.at_level(csi, log["rssi"], mask & (np.abs(numbers) > _DC_JUNK))
    row, cores = _rows(log), np.unique(log["core"], return_inverse=True)[1]
    first = np.unique(row, return_index=True)[1]
    rows = np.full((len(first), cores.max() + 1, bins), np.nan, np.complex64)
    rows[row, cores] = csi[:, 0]
    sequence = log["seq"][first]
    return packets.Packets(
        rows,
        (log["sec"] + tick * log["usec"])[first],
        mac_addresses(log["src_addr"][first]),
        sequence if (sequence & 15).any() else sequence >> 4,  # Some firmware leaves the fragment number in.
        Band(packets.carrier_of(channel), packets.SPACING * numbers),
        mask,
        (others, packets.unread(data, _FILE_HEAD, found)),
    )


def _form(record: bytes) -> tuple[int, int, int] | None:
    """The FFT's size, the channel and the chip, of a first stream's CSI."""
    bins = (len(record) - _CSI) // _BYTES_A_BIN // _FEWEST_BINS * _FEWEST_BINS  # without any trailing bytes
    ethernet_source = record[_RECORD_HEAD + 6 : _RECORD_HEAD + 12]
    if ethernet_source != b"NEXMON" or bins not in _USED:
        return None
    first_byte, second_byte, channel, chip = _HEADER.unpack_from(record, _PAYLOAD)
    stream = (first_byte | second_byte) >> 3 & 7  # Three bits of core and three of stream, in either byte.
    return None if stream else (bins, channel, chip)


def _decoded(chosen: list[bytes], header: bytes, chip: int, bins: int) -> dict[str, Any]:
    import csiread

    name = next((name for name, numbers in _CHIPS.items() if chip in numbers), None)
    if name is None:
        raise ValueError(f"its chip calls itself {chip:#06x}, which is none of {', '.join(_CHIPS)}")
    parts = []
    for file, count in packets.batches(chosen, header):
        log = csiread.NexmonPull46(file, name, bins * 20 // 64, if_report=False, bufsize=count)
        log._autoscale = 1  # Its floating-point chips' values would overflow without.
        log.read()
        fields = {key: getattr(log, key) for key in ("sec", "usec", "rssi", "src_addr", "seq", "core")}
        parts.append(fields | {"csi": log.csi.astype(np.complex64)})
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def _rows(log: dict[str, Any]) -> np.ndarray:
    """[packets] the frame that each is of: another sender or number begins one, as does a core again."""
    rows, row, frame, cores = [], -1, None, set[int]()
    for sender, number, core in zip(
        log["src_addr"].tolist(), log["seq"].tolist(), log["core"].tolist(), strict=True
    ):
        if (sender, number) != frame or core in cores:
            row, frame, cores = row + 1, (sender, number), set()
        cores.add(core)
        rows.append(row)
    return np.array(rows)
