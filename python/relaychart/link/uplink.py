"""The relay's receiver: one uplink's samples in, and out its frames and what it tells of the channel."""

from dataclasses import dataclass, field, replace

import numpy as np

from relaychart.errors import UserError
from relaychart.link import SOURCES
from relaychart.link.mac import frames
from relaychart.link.mac.adaptation import Quality
from relaychart.link.mac.cycle import LAYOUT, RANGING, RANGING_AT, RANGING_REACH, Placed, Uplink
from relaychart.link.phy.acquisition import CFO_STEP, MARGIN, Arrival, find
from relaychart.link.phy.coding import coded_bits
from relaychart.link.phy.mode import Layout
from relaychart.link.phy.receiver import Reception, Senders, receive
from relaychart.link.phy.slot import Slot
from relaychart.link.phy.waveform import SPS, matched_filter
from relaychart.link.station import Window
from relaychart.relay.constellation import BPSK
from relaychart.relay.demappers import Demapper
from relaychart.relay.demappers.names import make_demapper
from relaychart.relay.runner import Runner

_STEERED = 4 * SPS  # samples within which a source that has ranged is looked for
EDGE = MARGIN + _STEERED  # samples that a window holds before the uplink's start, and after its end
_CORRECTED_CFOS = (-CFO_STEP, CFO_STEP)  # The sources take their CFO out before they send.


@dataclass
class Heard:
    """What the relay made of one uplink."""

    # For each source heard. A position counts from where it should have been, and is NaN if it isn't known.
    arrivals: dict[str, Arrival] = field(default_factory=dict)
    qualities: dict[str, Quality] = field(default_factory=dict)
    frames: dict[Senders, bytes] = field(default_factory=dict)  # each a source's own, or the XOR of both
    receptions: list[tuple[Slot, Reception]] = field(default_factory=list)

    @property
    def decoded(self) -> set[str]:
        return {source for sources in self.frames for source in sources}


class UplinkReceiver:
    """`demapper` is what `relay_demapper` takes as its `method`."""

    def __init__(self, demapper: str | Demapper, rng: np.random.Generator) -> None:
        self.runner = Runner(make_demapper(demapper, BPSK, rng))
        if self.runner.demapper.gains == "true":
            raise UserError("the genie needs the true channel, which the link doesn't know: use map")
        # The paper's network is built for one constellation.
        self.most_bits = 1 if self.runner.demapper.gains == "none" else 4

    def receive(self, window: Window, uplink: Uplink, cycle: int) -> Heard:
        """`window` reaches EDGE beyond both ends of the uplink."""
        heard = Heard()
        if uplink.scheme == RANGING:
            heard.arrivals = find_preambles(window, LAYOUT, RANGING_AT, RANGING_REACH * SPS, _CORRECTED_CFOS)
            for source, arrival in heard.arrivals.items():
                heard.qualities[source] = Quality.of_snrs(np.array([arrival.power / arrival.noise]))
        for placed in uplink.slots:
            placed = placed._replace(start=placed.start - uplink.start)
            found = find_senders(window, placed, _CORRECTED_CFOS)
            # A pulse or a fade may hide a preamble and leave the frame, so both sources are tried anyway.
            reception = self.decode(window, placed, cycle, dict.fromkeys(placed.sources, 0.0), found, heard)
            for source in reception.channel.signals:
                heard.qualities[source] = Quality.of(reception.channel, source, uplink.back_off_db_of(source))
        return heard

    def decode(
        self,
        window: Window,
        placed: Placed,
        cycle: int,
        cfos: dict[str, float],
        found: dict[str, Arrival],
        heard: Heard,
    ) -> Reception:
        """Adds to `heard` the slot that is `placed` so many symbols after the window's EDGE."""
        slot = placed.slot
        if len(slot.senders) == 2 and slot.mode.constellation.bits > self.most_bits:
            raise UserError(f"this demapper takes only bpsk, and the recording holds {slot.mode.name}")
        x = matched_filter(window.samples, EDGE + placed.start * SPS - window.fraction, slot.length)
        reception = receive(
            x,
            slot,
            cfos,
            lambda sources, frame: frames.body_of_sum(sources, cycle, frame) is not None,
            self.runner,
        )
        channel = reception.channel
        noise = channel.noise + float(channel.interference.mean())
        for source, signal in channel.signals.items():
            position = found[source].position if source in found else np.nan
            heard.arrivals[source] = Arrival(position, signal.cfo - slot.spin(source), signal.power, noise)
        heard.frames |= reception.frames
        heard.receptions.append((slot, reception))
        return reception


def find_senders(window: Window, placed: Placed, cfos: tuple[float, float]) -> dict[str, Arrival]:
    places = {source: placed.start + placed.slot.preamble_at(source) for source in placed.sources}
    return find_preambles(window, placed.slot.mode.layout, places, _STEERED, cfos)


def find_preambles(
    window: Window, layout: Layout, places: dict[str, int], reach: int, cfos: tuple[float, float]
) -> dict[str, Arrival]:
    """`places` count symbols from the window's EDGE, and `reach` is in samples."""
    arrivals = {}
    for source, place in places.items():
        expected = EDGE + place * SPS
        if arrival := find(source, layout, window.samples, expected - reach, expected + reach, cfos):
            arrivals[source] = replace(arrival, position=arrival.position + window.fraction - expected)
    return arrivals


def uncoded_errors(heard: Heard, sent: dict[str, bytes]) -> dict[str, int]:
    """Counts the demapper's wrong hard decisions, if the frame that each source `sent` is known."""
    if not sent:
        return {}
    bits = errors = 0
    for slot, reception in heard.receptions:
        if reception.uncoded:
            codewords = [slot.code(source).encode(sent[source]) for source in reception.channel.signals]
            wrong = (reception.uncoded() > 0) != np.bitwise_xor.reduce(codewords)
            wrong = wrong[: coded_bits(slot.size, slot.mode.rate)]  # without the repeats in spare places
            bits, errors = bits + len(wrong), errors + int(np.count_nonzero(wrong))
    for sources, frame in heard.frames.items():
        if frame != (sent[sources[0]] if len(sources) == 1 else frames.xor(*(sent[s] for s in SOURCES))):
            raise UserError("the end nodes aren't sending test frames with this seed: use one seed for all")
    return {"bits": bits, "errors": errors} if bits else {}
