"""A slot in which both sources send, as the relay's demappers take it."""

import numpy as np

from relaychart.link.phy.equaliser import Equalised, equalise
from relaychart.link.phy.estimation import SlotChannel
from relaychart.link.phy.slot import PREAMBLE, Slot
from relaychart.relay import maps
from relaychart.relay.demappers import Burst, Labels
from relaychart.relay.gaussian import Pilots
from relaychart.relay.model import Channel
from relaychart.relay.probability import IMPOSSIBLE
from relaychart.relay.runner import Runner

# Two gains and the noise are five numbers. From k pilots, their errors cost χ²₅ / 2k nats a symbol, and half
# of χ²₅ exceeds this once in a thousand.
_MOST_ESTIMATION_NATS = 10.3


class PairDemapper:
    """The demapper adapts once, on the slot's pilots, and then learns from the frames if they decode."""

    def __init__(self, slot: Slot, runner: Runner) -> None:
        self._slot, self._runner, self._constellation = slot, runner, slot.mode.constellation
        self._first = slot.length - slot.blocks * slot.mode.layout.block  # The preambles hold no pairs.
        self.data = slot.data - self._first  # the data symbols' places in a burst
        sent = self._constellation.pair(*map(slot.pilot_numbers, slot.senders))
        self._pilots = Labels.of_pilots(Pilots(slot.pilots - self._first, sent), self._constellation)
        self._log_likelihoods: np.ndarray | None = None
        self.used_network = False

    def look(self, view: Equalised, channel: SlotChannel) -> None:
        """Take the present estimate of the channel, unless the demapper asks for that of the pilots alone."""
        first_look = self._log_likelihoods is None
        if not first_look and self._runner.demapper.gains in ("pilots", "none"):
            return
        burst = self._burst(view, channel, self._pilots)
        if first_look:
            self.used_network = bool(self._runner.adapt(burst, learn=True).get("network"))
        self._log_likelihoods = self._runner.log_likelihoods(burst).take(self.data, axis=1)

    def llrs(self, of: str, priors: dict[str, np.ndarray], possible: np.ndarray | None = None) -> np.ndarray:
        """Of the bits of "a", "b" or "xor", given the decoders' `priors` or the pairs that are `possible`."""
        found, max_log = self._log_likelihoods, self._runner.demapper.max_log
        assert found is not None
        if possible is not None:
            found = np.where(possible, found, IMPOSSIBLE)
        return maps.llrs(found, self._constellation, of, priors.get("a"), priors.get("b"), max_log)

    def uncoded(self) -> np.ndarray:
        return self.llrs("xor", {})

    def confirm(self, channel: SlotChannel, labels: Labels) -> None:
        if self._runner.takes_confirmations:
            self._runner.confirm(self._burst(equalise(channel), channel, labels))

    def _burst(self, view: Equalised, channel: SlotChannel, labels: Labels) -> Burst:
        # A demapper gets one power for all that the gains leave unexplained. The rest is its to find out.
        noise = view.noise + float(channel.interference.mean())
        pairs = np.s_[..., self._first :]
        slack = _MOST_ESTIMATION_NATS / (PREAMBLE + len(self._slot.pilots))
        return Burst(view.x[pairs], self._constellation, Channel.of(view.gains[pairs], noise), labels, slack)
