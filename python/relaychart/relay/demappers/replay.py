"""The examples that the network trains on: a bounded memory of recent bursts."""

from collections import deque
from typing import NamedTuple

import numpy as np

from relaychart.relay.constellation import Constellation
from relaychart.relay.demappers.density import features_of, offsets_of
from relaychart.relay.demappers.interface import Burst
from relaychart.relay.probability import IMPOSSIBLE

BURSTS_KEPT = 400
KEPT_SYMBOLS = 512  # Of a burst, evenly spread.
KEPT_LIKELIHOODS = 2**14  # And no more than this many times pairs, which bounds the memory for 16-QAM.
GROUP = 32  # Symbols that share one pass through the network, where the gains are constant.
DRAWN_ALONE = 8  # Symbols that are drawn from a burst where each needs its own.


class Examples(NamedTuple):
    """R groups of S symbols, as the network takes them, and what is known of each symbol."""

    features: np.ndarray  # [FEATURES, pairs, R]
    offsets: np.ndarray  # [2, pairs, R, S]
    log_prior: np.ndarray  # [pairs, R, S]: 0 for a pair that may have been sent

    @classmethod
    def join(cls, parts: list["Examples"]) -> "Examples":
        features, offsets, prior = zip(*parts, strict=True)
        return cls(np.concatenate(features, 2), np.concatenate(offsets, 2), np.concatenate(prior, 1))

    def groups(self, part: slice) -> "Examples":
        return Examples(self.features[:, :, part], self.offsets[:, :, part], self.log_prior[:, part])


class Replay:
    """Bursts whose gains move are kept apart from the others, as a batch has one size of group."""

    def __init__(self) -> None:
        self._bursts: dict[tuple[Constellation, bool], deque[Examples]] = {}

    def add(self, burst: Burst, labelled: bool) -> None:
        """The labelled symbols of `burst`, or else any of them with no labels."""
        group, pairs = 1 if burst.channel.moves else GROUP, burst.constellation.size**2
        available = len(burst.labels.at) if labelled else len(burst.x)
        count = -(-min(available, KEPT_SYMBOLS, KEPT_LIKELIHOODS // pairs) // group) * group
        chosen = np.arange(count) * available // count
        at = burst.labels.at[chosen] if labelled else chosen
        features = features_of(burst.channel.at(at), burst.constellation)
        offsets = offsets_of(burst.x[at].reshape(-1, group), burst.channel.at(at), burst.constellation)
        log_prior = np.zeros(offsets.shape[1:], np.float32)
        if labelled:
            log_prior[~burst.labels.possible[:, chosen].reshape(log_prior.shape)] = IMPOSSIBLE
        features = np.broadcast_to(features, (len(features), *offsets.shape[1:3]))
        self._like(burst).appendleft(Examples(features, offsets, log_prior))

    def draw(self, like: Burst, count: int, recency: float, rng: np.random.Generator) -> list[Examples]:
        """Some symbols from each of `count` bursts of the same kind, the newest among them and first.

        The higher `recency`, the likelier recent bursts are, to follow a change.
        Old ones keep the phases that the channel has left.
        """
        bursts = self._like(like)
        ages = (rng.random(count) ** recency * len(bursts)).astype(int)
        ages[0] = 0
        drawn = []
        for age, place in zip(ages.tolist(), rng.random(count).tolist(), strict=True) if bursts else ():
            groups = bursts[age].log_prior.shape[1]
            stride = -(-groups // (DRAWN_ALONE if like.channel.moves else 1))
            drawn.append(bursts[age].groups(slice(int(place * stride), None, stride)))
        return drawn

    def _like(self, burst: Burst) -> deque[Examples]:
        return self._bursts.setdefault((burst.constellation, burst.channel.moves), deque(maxlen=BURSTS_KEPT))
