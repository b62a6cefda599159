"""Captures from WiFi cards. Each card's module has `recognises(start)` and `read(data)`, of bytes."""

from pathlib import Path

from relaychart.files import limits
from relaychart.files.csi import CsiFile
from relaychart.files.damage import in_a_child
from relaychart.files.formats.wifi import atheros, esp32, intel, nexmon, picoscenes
from relaychart.files.formats.wifi.packets import Packets

_CARDS = (picoscenes, nexmon, intel, atheros, esp32)


def open_capture(path: Path, start: bytes) -> CsiFile | None:
    """None unless the bytes at its `start` are a capture's."""
    card = next((card for card in _CARDS if card.recognises(start)), None)
    if card is None:
        return None
    limits.check_size(str(path), path.stat().st_size, limits.MAX_LOADED_BYTES)
    packets: Packets = in_a_child(
        str(path), f"a capture from {card.NAME}", lambda: card.read(path.read_bytes())
    )
    rows, antennas, subcarriers = packets.csi.shape
    return CsiFile(
        str(path),
        (rows, antennas, subcarriers),
        lambda first, stop: packets.csi[first:stop].copy(),
        t=packets.t,
        mask=packets.mask,
        transmitters=packets.senders,
        sequence=packets.sequence,
        band=packets.band,
        capture=card.NAME,
        notes=tuple(f"{path}: {note}" for note in packets.notes if note),
    )
