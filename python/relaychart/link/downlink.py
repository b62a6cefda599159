"""An end node's receiver: the relay's beacon, and the frame that may follow it."""

import numpy as np

from relaychart.link import layout
from relaychart.link.acquisition import Arrival
from relaychart.link.coding import Code
from relaychart.link.frames import BEACON_BYTES, FRAME_BYTES, Beacon
from relaychart.link.tracking import bpsk_llr, track
from relaychart.link.waveform import SPS, matched_filter


class DownlinkReceiver:
    """Both methods take samples that hold the part they read, and the preamble's arrival in them."""

    def __init__(self) -> None:
        self._beacon_code, self._frame_code = Code(BEACON_BYTES), Code(FRAME_BYTES)

    def beacon(self, samples: np.ndarray, arrival: Arrival) -> Beacon | None:
        x = matched_filter(samples, arrival.position + layout.PREAMBLE * SPS, layout.BEACON)
        return Beacon.unpack(_decode(x, arrival, self._beacon_code))

    def frame(self, samples: np.ndarray, arrival: Arrival, rate: float) -> bytes:
        """Unchecked. `rate` is the number of our samples in one of the relay's."""
        middle = (layout.DOWNLINK - layout.FRAME / 2) * SPS
        first = arrival.position + middle * rate - layout.FRAME / 2 * SPS
        return _decode(matched_filter(samples, first, layout.FRAME), arrival, self._frame_code)


def _decode(x: np.ndarray, arrival: Arrival, code: Code) -> bytes:
    found = track(x, {"relay": arrival.offset})
    return code.decode(layout.data_of(bpsk_llr(x, found.gains[0], found.noise), code.size))
