"""What a demapper is given and what it returns, in the block, in `relay-sim` and on the link alike."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from relaychart.relay import gaussian, maps
from relaychart.relay.constellation import Constellation
from relaychart.relay.model import Channel

if TYPE_CHECKING:
    import torch


class Labels(NamedTuple):
    """What is known of some symbols of a burst. A pilot allows one pair, and a confirmed XOR several."""

    at: np.ndarray  # [k] their places in `Burst.x`
    possible: np.ndarray  # bool [pairs, k]

    @classmethod
    def of_pilots(cls, pilots: gaussian.Pilots, constellation: Constellation) -> "Labels":
        return cls(pilots.at, np.arange(constellation.size**2)[:, None] == pilots.sent)

    @classmethod
    def of_map(cls, at: np.ndarray, bits: np.ndarray, constellation: Constellation, name: str) -> "Labels":
        """From the true `bits` [k * bits] under one of the `maps`."""
        return cls(at, maps.mapped(constellation, name)[:, None] == constellation.numbers_of(bits))


@dataclass(frozen=True, eq=False)
class Burst:
    """x = gA·sA + gB·sB + w. Pair k means that A sent `constellation.points[k // M]` and B `[k % M]`."""

    x: np.ndarray  # complex64 [n]: pilots and payload in their order in time, finite, and at any level
    constellation: Constellation
    channel: Channel  # The tracked gains, and the power of all that they leave unexplained.
    labels: Labels
    slack: float = 0.0  # Nats a symbol that a freer model may gain by mending the channel's own errors.

    @cached_property
    def points(self) -> np.ndarray:
        """complex64 [pairs, n]: where each pair would put each sample, without noise or distortion."""
        points = self.channel.points(self.constellation)
        return np.broadcast_to(points, (len(points), len(self.x)))

    @cached_property
    def gaussian_log_likelihoods(self) -> np.ndarray:
        """float32 [pairs, n] -|x - points|² / noise."""
        return gaussian.log_likelihoods(self.x, self.channel.gains, self.channel.noise, self.constellation)

    def at(self, symbols: slice | np.ndarray) -> "Burst":
        """Some of the symbols, with no labels."""
        return self.unlabelled(self.x[symbols], self.channel.at(symbols))

    def unlabelled(self, x: np.ndarray, channel: Channel) -> "Burst":
        return Burst(x, self.constellation, channel, Labels(self.labels.at[:0], self.labels.possible[:, :0]))


class Demapper(ABC):
    """Subclass this, and give it `log_likelihoods`. All else is optional.

    For each burst the receiver calls `fit`, then `train` if the burst is whole and learning is on, then
    `log_likelihoods`. What `fit` and `train` return, if anything, is added to the burst's report.
    """

    # The gains that it needs: tracked through the burst, constant ones from the pilots alone, a simulation's
    # true ones, the best that there are of those, or none. With none it still needs a constant channel.
    gains: Literal["tracked", "pilots", "true", "best", "none"] = "tracked"
    max_log = False  # Whether only the likeliest pair on either side of a bit counts towards its LLR.
    network: "torch.nn.Module | None" = None  # If it has one, its weights are the state that is saved.

    @abstractmethod
    def log_likelihoods(self, burst: Burst) -> np.ndarray:
        """[pairs, n] log p(x | pair), give or take a constant for each sample.

        It may be called again with other symbols, to draw the decision regions, so it should change nothing.
        """

    def fit(self, burst: Burst) -> dict[str, Any] | None:
        """Works out what holds for this burst alone."""
        return None

    def train(self, burst: Burst) -> dict[str, Any] | None:
        """Learns for later bursts too. The labels are the pilots. The display draws a reported `loss`."""
        return None

    def confirm(self, burst: Burst) -> None:  # noqa: B027
        """An earlier burst again, labelled with payload that has since been decoded."""

    def reset(self) -> None:  # noqa: B027
        """Forgets all that was learned."""

    def state(self) -> dict[str, np.ndarray]:
        """All that was learned, as arrays of numbers."""
        weights = {} if self.network is None else self.network.state_dict()
        return {name: values.cpu().numpy().copy() for name, values in weights.items()}

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        """The inverse of `state`. It raises KeyError, ValueError or RuntimeError if the arrays don't fit."""
        import torch

        assert self.network is not None
        self.network.load_state_dict({name: torch.tensor(values) for name, values in state.items()})
