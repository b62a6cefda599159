"""From a slot's symbols to its frames: estimate, equalise, demap and decode, round after round.

What a decoder learns in one round makes pilots of the data for the next. Where two senders overlap, it is
also the demapper's prior on that sender's symbols, which uncovers the other's: joint decoding.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from relaychart.link.phy.equaliser import Equalised, equalise
from relaychart.link.phy.estimation import SlotChannel
from relaychart.link.phy.pair_demapping import PairDemapper
from relaychart.link.phy.slot import Slot
from relaychart.relay.constellation import Constellation, bpsk
from relaychart.relay.demappers import Labels
from relaychart.relay.gaussian import Pilots, energy
from relaychart.relay.runner import Runner

Senders = tuple[str, ...]
Check = Callable[[Senders, bytes], bool]  # Is this the XOR of one frame from each of these senders?

MAX_ROUNDS = 12
# A round that makes the decoders less than this much surer, on a scale of 0 to 1, is the last: so small a
# step would not get there in the rounds that are left.
_LEAST_PROGRESS = 0.005
_CERTAIN = 30.0  # the LLR of a bit of a frame that passed its check
_SHOWN = 1024


@dataclass
class Reception:
    channel: SlotChannel
    frames: dict[Senders, bytes] = field(default_factory=dict)  # those that passed their check
    rounds: int = 0
    used_network: bool = False
    symbols: np.ndarray | None = None  # some of the data, equalised and over the first sender's gain
    # Gives the LLRs of the XOR of the senders' bits, as the demapper sees them with no decoder's help.
    uncoded: Callable[[], np.ndarray] | None = None


def receive(
    x: np.ndarray, slot: Slot, cfos: dict[str, float], check: Check, runner: Runner | None = None
) -> Reception:
    """`x` is the matched filter's output [slot.length], and `cfos` a guess for each sender.

    The `runner` holds the demapper for two senders at once.
    """
    reception = Reception(SlotChannel(x, slot, cfos))
    if len(reception.channel.signals) == 2:
        assert runner
        demapper = PairDemapper(slot, runner)
        (_decode_xor if slot.one_code else _decode_each)(reception, slot, check, demapper)
        reception.used_network, reception.uncoded = demapper.used_network, demapper.uncoded
    elif reception.channel.signals:
        _decode_each(reception, slot, check, None)
    return reception


def _decode_each(reception: Reception, slot: Slot, check: Check, pair: PairDemapper | None) -> None:
    channel, constellation = reception.channel, slot.mode.constellation
    priors: dict[str, np.ndarray] = {}
    # The stronger goes first, as it is the likelier to decode.
    pending = sorted(channel.signals, key=lambda sender: -channel.signals[sender].power)
    sureness = -np.inf
    while True:
        view = _look(reception, slot)
        if pair:
            pair.look(view, channel)
        for sender in list(pending):
            if pair:
                llr = pair.llrs(sender, priors)
            else:
                llr = lone_llrs(view, channel.noise_at_symbols(view.noise), slot.data, constellation)
                reception.uncoded = llr.copy
            frame, extrinsic = slot.code(sender).decode(llr)
            if check((sender,), frame):
                reception.frames[sender,] = frame
                priors[sender] = -_CERTAIN * bpsk(slot.code(sender).encode(frame))
                pending.remove(sender)
            else:
                priors[sender] = extrinsic()
            channel.believe(sender, priors[sender])
        channel.update()
        before, sureness = sureness, np.mean([np.tanh(np.abs(each) / 2).mean() for each in priors.values()])
        if not pending or sureness < before + _LEAST_PROGRESS or reception.rounds == MAX_ROUNDS:
            break
    if pair and not pending:
        sent = constellation.pair(*(slot.numbers(each, reception.frames[each,]) for each in slot.senders))
        pair.confirm(channel, Labels.of_pilots(Pilots(pair.data, sent), constellation))


def _decode_xor(reception: Reception, slot: Slot, check: Check, pair: PairDemapper) -> None:
    """The paper's way. No decoder tells the senders apart, so the demapper's beliefs refine the gains."""
    channel, code = reception.channel, slot.code(slot.senders[0])
    pair.look(_look(reception, slot), channel)
    for sender in slot.senders:
        channel.believe(sender, pair.llrs(sender, {}))
    channel.follow_gains()
    pair.look(_look(reception, slot), channel)
    frame, _ = code.decode(pair.uncoded())
    if check(slot.senders, frame):
        reception.frames[slot.senders] = frame
        # The XOR leaves few pairs, far apart, so the symbols are all but known and the noise can be measured.
        labels = Labels.of_map(pair.data, code.encode(frame), slot.mode.constellation, "xor")
        for sender in slot.senders:
            channel.believe(sender, pair.llrs(sender, {}, labels.possible))
        channel.update()
        pair.confirm(channel, labels)


def _look(reception: Reception, slot: Slot) -> Equalised:
    view, shown = equalise(reception.channel), slot.data[:_SHOWN]
    reception.rounds += 1
    reception.symbols = view.x[shown] / (view.gains[0, shown] + 1e-20)
    return view


def lone_llrs(
    view: Equalised, noise: np.ndarray, data: np.ndarray, constellation: Constellation
) -> np.ndarray:
    """Max-log LLRs [len(data) * bits] of one sender. I and Q each carry their own bits, so each is a PAM."""
    gain, noise = view.gains[0, data], noise[data]
    axes = min(constellation.bits, 2)
    matched = (view.x[data] * gain.conj() / noise).view(np.float32).reshape(-1, 2).T[:axes]
    levels = constellation.levels[:, None, None]
    metrics = levels * (2 * matched - levels * (energy(gain) / noise))  # [levels, axes, n]
    # With one array axis for each bit of a level, a bit's two best metrics are maxima over the other axes.
    by_bits = metrics.reshape(*[2] * (constellation.bits // axes), axes, -1)
    llrs = []
    for bit in range(by_bits.ndim - 2):
        zero, one = by_bits.max(axis=tuple(other for other in range(by_bits.ndim - 2) if other != bit))
        llrs.append(one - zero)
    return np.concatenate(llrs).T.ravel()
