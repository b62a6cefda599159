"""An ESP32's log, from the ESP32 CSI Tool or Espressif's esp-csi: a line a packet, among other messages.

    CSI_DATA,...,MAC,RSSI,...,[imaginary real imaginary real ...]

The first 64 pairs are of the legacy training field, which every packet has. csiread takes neither a header
line nor other messages, so these lines are read here.
"""

import re

import numpy as np

from relaychart.files.csi import Band
from relaychart.files.formats.wifi import packets
from relaychart.files.text import decoded
from relaychart.files.time_units import unwrapped

NAME = "an ESP32"
_LINE = re.compile(r"(CSI_DATA[^\[\n]*)\[([-\d ,]*)\]")
_HEADER = re.compile(r"^\W*(type\W.*\bmac\b.*)", re.MULTILINE | re.IGNORECASE)
# Where both tools have them, for a log with no header.
_COLUMNS = {"mac": 2, "rssi": 3, "channel": 16, "secondary_channel": 17, "local_timestamp": 18}
_BINS = 64
_LENGTHS = (128, 256, 376, 380, 384, 612)  # bytes, with none or more of the later training fields
_USED = 26  # subcarriers on each side


def recognises(start: bytes) -> bool:
    return any("CSI_DATA".encode(encoding) in start for encoding in ("ascii", "utf-16-le"))


def read(data: bytes) -> packets.Packets:
    text = decoded(data)
    header = _HEADER.search(text[: 1 << 16])
    columns = {name.lower(): at for at, name in enumerate(_cells(header[1]))} if header else _COLUMNS
    if not {"mac", "rssi", "local_timestamp"} <= columns.keys():
        raise ValueError("its header lacks mac, rssi or local_timestamp")
    lines = [each for line in _LINE.finditer(text) if (each := _parsed(line, columns))]
    forms = [
        (_BINS if len(values) in _LENGTHS else len(values) // 2, about["channel"]) for about, values in lines
    ]
    (bins, channel), kept, _ = packets.usual_form(forms)
    parts = np.array([lines[number][1][: 2 * bins] for number in kept], np.float32)
    about = {name: np.array([lines[number][0][name] for number in kept]) for name in _COLUMNS}
    csi = (parts[:, 1::2] + 1j * parts[:, ::2]).astype(np.complex64)[:, None]
    band, mask = None, np.ones(bins, bool)
    if bins == _BINS:
        csi, mask = _ascending(csi, about["secondary_channel"] != 0)
        band = Band(packets.carrier_of(channel), packets.SPACING * (np.arange(bins) - bins // 2))
    lost = text.count("CSI_DATA") - bool(header and "CSI_DATA" in header[1]) - len(kept)
    return packets.Packets(
        packets.at_level(csi * mask, about["rssi"], mask),
        1e-6 * unwrapped(about["local_timestamp"]),
        np.char.lower(about["mac"]),
        None,
        band,
        mask,
        (
            f"{lost:,} lines are garbled, or of another channel or format, and were left out" * bool(lost),
            f"the order of this chip's {bins} subcarriers is not known, so they are as logged"
            * (band is None),
        ),
    )


def _cells(text: str) -> list[str]:
    return [cell.strip(" \"'\r") for cell in re.split("[,;\t]", text)]


def _parsed(line: re.Match[str], columns: dict[str, int]) -> tuple[dict[str, int | str], np.ndarray] | None:
    """None for a line that the serial port garbled."""
    cells = _cells(line[1])
    try:
        about: dict[str, int | str] = {
            name: int(cells[columns[name]]) if name in columns else 0 for name in _COLUMNS.keys() - {"mac"}
        }
        values = np.array(line[2].replace(",", " ").split(), np.int16)
    except (ValueError, IndexError, OverflowError):
        return None
    about["mac"] = cells[columns["mac"]]
    return (about, values) if len(str(about["mac"])) == 17 and len(values) >= 2 else None


def _ascending(csi: np.ndarray, is_ascending: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With no secondary channel, the bins start at the carrier, and the chip spoils the first two."""
    numbers = np.arange(_BINS) - _BINS // 2
    mask = (numbers != 0) & (np.abs(numbers) <= _USED) & ((numbers != 1) | is_ascending.all())
    return np.where(is_ascending[:, None, None], csi, np.fft.fftshift(csi, axes=2)), mask
