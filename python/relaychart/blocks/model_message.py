"""A chart as a message: its file's bytes in a u8 vector."""

import struct

import pmt

from relaychart.blocks.messages import BadMessage, Pmt
from relaychart.chart import Chart

# PMT's wire format for a u8 vector: two type bytes, the length, one byte of padding. Going through it is
# several times as fast as through a Python list of megabytes.
_HEADER = struct.Struct(">BBIBB")


def to_message(chart: Chart) -> Pmt:
    data = chart.to_bytes()
    return pmt.deserialize_str(_HEADER.pack(0x0A, 0, len(data), 1, 0) + data)


def from_message(message: Pmt) -> Chart:
    if not pmt.is_u8vector(message):
        raise BadMessage("a model is a u8 vector, as csi_sink sends it")
    return Chart.from_bytes(pmt.serialize_str(message)[_HEADER.size :])
