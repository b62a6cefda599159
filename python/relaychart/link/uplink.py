"""The relay's receiver: one uplink slot in, the XOR of the two frames out."""

from dataclasses import dataclass, field, replace

import numpy as np

from relaychart.errors import UserError
from relaychart.link import frames, layout
from relaychart.link.acquisition import MARGIN, Arrival, find
from relaychart.link.coding import Code
from relaychart.link.frames import FRAME_BYTES
from relaychart.link.layout import data_of
from relaychart.link.station import Window
from relaychart.link.tracking import bpsk_llr, track
from relaychart.link.waveform import SPS, matched_filter
from relaychart.relay.constellation import BPSK
from relaychart.relay.demappers import Burst, Demapper, Labels
from relaychart.relay.demappers.names import make_demapper
from relaychart.relay.model import Channel
from relaychart.relay.runner import Runner

_REACH = 4 * SPS  # samples within which a steered source is looked for
LEAD_IN = MARGIN + _REACH  # samples that a window holds before the slot, and after it
WINDOW = layout.UPLINK * SPS + 2 * LEAD_IN
# A preamble's delay is noisier than a steered source, so small delays are taken to be zero.
_TRUSTED_DELAY = 0.1 * SPS
_SHOWN = 1024
_DATA = data_of(np.arange(layout.FRAME), FRAME_BYTES)  # where the coded bits are


@dataclass
class Slot:
    """What the relay made of one uplink slot."""

    # For each source heard. Positions count from where the burst should have been.
    arrivals: dict[str, Arrival] = field(default_factory=dict)
    ranging: bool = False
    constellation: np.ndarray | None = None  # some symbols, over the first source's gain
    llr: np.ndarray | None = None  # one a coded bit
    used_network: bool = False  # else a classical model was as good
    frame: bytes | None = None  # the XOR of the frames heard, if it passed its check
    codeword: np.ndarray | None = None  # that frame, encoded again


class UplinkReceiver:
    """`demapper` is what `relay_demapper` takes as its `method`."""

    def __init__(self, demapper: str | Demapper, rng: np.random.Generator) -> None:
        self.code, self.runner = Code(FRAME_BYTES), Runner(make_demapper(demapper, BPSK, rng))
        if self.runner.demapper.gains == "true":
            raise UserError("the genie needs the true channel, which the link doesn't know: use map")

    def receive(self, window: Window, cycle: int) -> Slot:
        """`window` is WINDOW samples that begin LEAD_IN before the uplink slot of `cycle`."""
        arrivals = _arrivals(window, layout.PREAMBLE_AT, _REACH)
        if not arrivals:
            return Slot(_arrivals(window, layout.RANGING_AT, layout.RANGING_REACH * SPS), ranging=True)
        delay = float(np.mean([arrival.position for arrival in arrivals.values()]))
        first = LEAD_IN + 2 * layout.PREAMBLE * SPS - window.fraction
        first += float(np.clip(delay, -_REACH, _REACH)) if abs(delay) > _TRUSTED_DELAY else 0
        x = matched_filter(window.samples, first, layout.FRAME)
        offsets = {source: arrival.offset for source, arrival in arrivals.items()}
        found = track(x, offsets, pilots_only=self.runner.demapper.gains == "pilots")
        for source, offset, power in zip(arrivals, found.offsets, found.powers, strict=True):
            arrivals[source] = replace(arrivals[source], offset=offset, power=power, noise=found.noise)

        shown = _DATA[:_SHOWN]
        slot = Slot(arrivals, constellation=x[shown] / (found.gains[0, shown] + 1e-20))
        if len(arrivals) == 1:
            return self._decode(slot, bpsk_llr(x, found.gains[0], found.noise), cycle)
        burst = Burst(x, BPSK, Channel.of(found.gains, found.noise), Labels.of_pilots(found.pilots, BPSK))
        slot.used_network = bool(self.runner.adapt(burst, learn=True).get("network"))
        self._decode(slot, self.runner.llrs(burst)["xor"], cycle)
        if slot.codeword is not None:
            self.runner.confirm(replace(burst, labels=Labels.of_map(_DATA, slot.codeword, BPSK, "xor")))
        return slot

    def uncoded_errors(self, slot: Slot, cycle: int, seed: int) -> int:
        """Wrong hard decisions in a slot whose sources are in test mode with this seed."""
        assert slot.llr is not None
        sent = bytes(FRAME_BYTES)
        for source in slot.arrivals:
            sent = frames.xor(sent, frames.seal(source, cycle, frames.seeded_body(seed, source, cycle)))
        if slot.frame not in (None, sent):
            raise UserError(
                f"the end nodes aren't sending test frames with seed {seed}: use one seed for all"
            )
        return int(np.count_nonzero((slot.llr > 0) != self.code.encode(sent)))

    def _decode(self, slot: Slot, llr: np.ndarray, cycle: int) -> Slot:
        slot.llr = llr[_DATA]
        frame = self.code.decode(slot.llr)
        if frames.is_sum_of(list(slot.arrivals), cycle, frame):
            slot.frame, slot.codeword = frame, self.code.encode(frame)
        return slot


def _arrivals(window: Window, places: dict[str, int], reach: int) -> dict[str, Arrival]:
    arrivals = {}
    for source, place in places.items():
        expected = LEAD_IN + place * SPS
        if arrival := find(source, window.samples, expected - reach, expected + reach):
            arrivals[source] = replace(arrival, position=arrival.position + window.fraction - expected)
    return arrivals
