"""What the WiFi readers share: a capture is a row of records, of which those of one form are kept.

csiread decodes them. It trusts every length in a file, and takes one form of packet at a time, so it is given
only whole records of that form.
"""

import tempfile
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from relaychart.files.csi import Band

SPACING = 312.5e3  # Hz between subcarriers, up to 802.11ac
NOISE_DBM = -92.0  # what the Intel 5300's tools assume; the other cards' CSI is put on that scale too
_RECORDS_A_CALL = 2048


class Packets(NamedTuple):
    csi: np.ndarray  # [n, antennas, subcarriers] complex64, ascending, with the SNR as its mean power
    t: np.ndarray  # [n] seconds
    senders: np.ndarray | None  # [n] MAC addresses
    sequence: np.ndarray | None  # [n] 802.11 sequence numbers
    band: Band | None
    mask: np.ndarray | None = None  # [subcarriers] False for the null bins
    notes: tuple[str, ...] = ()


def records(data: bytes, start: int, head: int, length: Callable[[bytes], int]) -> list[bytes]:
    """The whole ones from `start`. `length` gives a record's bytes from the first `head` of them."""
    found = []
    while (
        start + head <= len(data)
        and head <= (size := length(data[start : start + head])) <= len(data) - start
    ):
        found.append(data[start : start + size])
        start += size
    return found


def usual_form(forms: Sequence[Hashable | None]) -> tuple[Any, list[int], str]:
    """The commonest of the packets' `forms`, the packets that have it, and a note. None is no CSI."""
    counts = Counter(form for form in forms if form is not None)
    if not counts:
        raise ValueError("no packet in it holds CSI")
    ((form, kept),) = counts.most_common(1)
    others = counts.total() - kept
    note = f"{others:,} packets of another bandwidth, channel or format were left out" * bool(others)
    return form, [number for number, own in enumerate(forms) if own == form], note


def unread(data: bytes, start: int, found: list[bytes]) -> str:
    rest = len(data) - start - sum(map(len, found))
    return f"its last {rest:,} bytes are no whole packet, and were not read" * bool(rest)


def batches(chosen: list[bytes], header: bytes = b"") -> Iterator[tuple[str, int]]:
    """Files of some of the records each, and their counts: csiread needs many times their memory."""
    for start in range(0, len(chosen), _RECORDS_A_CALL):
        with tempfile.NamedTemporaryFile() as file:
            file.write(header + b"".join(batch := chosen[start : start + _RECORDS_A_CALL]))
            file.flush()
            yield file.name, len(batch)


def by_antenna(csi: np.ndarray) -> np.ndarray:
    """csiread's [n, subcarriers, antennas, streams], as [n, antennas, subcarriers] of the first stream."""
    return csi[..., 0].transpose(0, 2, 1).astype(np.complex64)


def heard_antennas(csi: np.ndarray) -> np.ndarray:
    """Without the chains that the card doesn't have."""
    return csi[:, np.nan_to_num(csi).any(axis=(0, 2))]


def at_level(csi: np.ndarray, dbm: np.ndarray, used: np.ndarray | slice = np.s_[:]) -> np.ndarray:
    """Undoes gain control: the `used` subcarriers of `csi` [n, antennas, subcarriers] get their RSSI.

    `dbm` is [n, antennas], or [n] for the antennas together.
    """
    power = np.mean(np.abs(csi[:, :, used]) ** 2, axis=2, dtype=float)
    if dbm.ndim == 1:
        power, dbm = power.sum(axis=1, keepdims=True), dbm[:, None]
    gain = np.sqrt(10 ** ((dbm - NOISE_DBM) / 10) / np.where(power > 0, power, np.inf))
    return csi * gain[:, :, None].astype(np.float32)


def senders_of(frames: Sequence[bytes]) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Addresses and sequence numbers from the headers of 802.11 `frames`, if most were logged."""
    if 2 * sum(len(frame) >= 24 for frame in frames) < len(frames):
        return None, None
    sequence = [int.from_bytes(frame[22:24], "little") >> 4 if len(frame) >= 24 else -1 for frame in frames]
    return np.array([frame[10:16].hex(":") * (len(frame) >= 16) for frame in frames]), np.array(sequence)


def ht_subcarriers(count: int) -> np.ndarray:
    """The numbers of the 56 that 802.11n uses in 20 MHz, the 114 in 40, or the 242 of 802.11ac in 80."""
    inner = 1 if count == 56 else 2
    upper = np.arange(inner, inner + count // 2)
    return np.r_[-upper[::-1], upper]


def carrier_of(channel: int) -> float | None:
    """Hz; None for a number that is no channel."""
    if not 1 <= channel <= 196:
        return None
    return 1e6 * (2484 if channel == 14 else (2407 if channel < 14 else 5000) + 5 * channel)
