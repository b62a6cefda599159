"""Where everything sits in a cycle of two slots. All positions and lengths are in symbols.

    | relay: preamble, beacon, frame | guard | A: preamble, silence,  frame | guard |
                                             | B: silence,  preamble, frame |

Until both sources are aligned, each sends only its preamble, far from the other's: ranging.
"""

import hashlib

import numpy as np

from relaychart.link.coding import coded_bits
from relaychart.link.frames import BEACON_BYTES, FRAME_BYTES
from relaychart.relay.constellation import bpsk

SOURCES = ("a", "b")
NODES = (*SOURCES, "relay")

PREAMBLE = 128
BLOCK = 32  # a pilot pair sits in the middle of each block
PILOT_COLUMNS = slice(15, 17)
_DATA_COLUMNS = np.delete(np.arange(BLOCK), PILOT_COLUMNS)

BEACON_BLOCKS = -(-coded_bits(BEACON_BYTES) // len(_DATA_COLUMNS))
FRAME_BLOCKS = -(-coded_bits(FRAME_BYTES) // len(_DATA_COLUMNS))
BEACON = BEACON_BLOCKS * BLOCK
FRAME = FRAME_BLOCKS * BLOCK

DOWNLINK = PREAMBLE + BEACON + FRAME
UPLINK = 2 * PREAMBLE + FRAME
# An end node must send early by the relay's loop latency and the round trip, so that guard is the long one.
UPLINK_START = DOWNLINK + 160
CYCLE = UPLINK_START + UPLINK + 32

PREAMBLE_AT = {"a": 0, "b": PREAMBLE}  # from UPLINK_START, as is RANGING_AT
RANGING_AT = {"a": UPLINK // 4, "b": 3 * UPLINK // 4}
RANGING_REACH = 1000  # how far from its place a ranging burst is still found

AMPLITUDE = 0.44  # rms at full power, which keeps the peaks under 0.7 of full scale


def _signs(name: str, count: int) -> np.ndarray:
    # A hash, unlike a random generator, gives every host the same sequence whatever its numpy.
    digest = hashlib.shake_128(name.encode()).digest(count)
    return bpsk(np.frombuffer(digest, np.uint8) & 1)


PREAMBLES = {node: _signs(f"preamble {node}", PREAMBLE) for node in NODES}
# [blocks, 2]. B's pairs are orthogonal to the others', and random signs keep the spectrum free of lines.
PILOTS = {
    node: _signs(f"pilots {node}", FRAME_BLOCKS)[:, None] * bpsk(np.array([0, node == "b"])) for node in NODES
}


def with_pilots(node: str, bits: np.ndarray, blocks: int) -> np.ndarray:
    """Coded bits to `node`'s symbols [blocks * BLOCK]. Spare places repeat the first bits."""
    symbols = np.empty((blocks, BLOCK), np.float32)
    symbols[:, PILOT_COLUMNS] = PILOTS[node][:blocks]
    symbols[:, _DATA_COLUMNS] = np.resize(bpsk(bits), (blocks, len(_DATA_COLUMNS)))
    return symbols.ravel()


def data_of(values: np.ndarray, size: int) -> np.ndarray:
    """Of one value a symbol, those that carry the coded bits of `size` bytes."""
    blocks = values.reshape(-1, BLOCK)
    data = np.concatenate([blocks[:, : PILOT_COLUMNS.start], blocks[:, PILOT_COLUMNS.stop :]], axis=1)
    return data.ravel()[: coded_bits(size)]


def pilots_of(values: np.ndarray) -> np.ndarray:
    """Of one value a symbol [..., n], those at the pilots: [..., blocks, 2]."""
    return values.reshape(*values.shape[:-1], -1, BLOCK)[..., PILOT_COLUMNS]


def uplink_symbols(source: str, bits: np.ndarray) -> np.ndarray:
    """A source's whole uplink burst [UPLINK] around a coded frame."""
    preambles = np.zeros(2 * PREAMBLE, np.float32)
    preambles[PREAMBLE_AT[source] :][:PREAMBLE] = PREAMBLES[source]
    return np.concatenate([preambles, with_pilots(source, bits, FRAME_BLOCKS)])


def downlink_symbols(beacon_bits: np.ndarray, frame_bits: np.ndarray | None) -> np.ndarray:
    """The relay's burst, which ends after the beacon when there is no frame to forward."""
    parts = [PREAMBLES["relay"], with_pilots("relay", beacon_bits, BEACON_BLOCKS)]
    if frame_bits is not None:
        parts.append(with_pilots("relay", frame_bits, FRAME_BLOCKS))
    return np.concatenate(parts)
