"""The examples that the learner trains on: a bounded memory of recent bursts."""

from collections import deque
from typing import NamedTuple

import numpy as np

BURSTS_KEPT = 400


class Examples(NamedTuple):
    """R groups of S symbols, as `density.describe` gives them, and what is known of each symbol."""

    features: np.ndarray  # [FEATURES, 4, R]
    offsets: np.ndarray  # [2, 4, R, S]
    prior: np.ndarray  # [4, R, S]: 0 for a point that may have been sent, very negative for the others

    @classmethod
    def join(cls, parts: list["Examples"]) -> "Examples":
        features, offsets, prior = zip(*parts, strict=True)
        return cls(np.concatenate(features, 2), np.concatenate(offsets, 2), np.concatenate(prior, 1))

    def groups(self, first: int, count: int) -> "Examples":
        part = slice(first, first + count)
        return Examples(self.features[:, :, part], self.offsets[:, :, part], self.prior[:, part])


class Replay:
    def __init__(self) -> None:
        self._bursts: deque[Examples] = deque(maxlen=BURSTS_KEPT)

    def add(self, examples: Examples) -> None:
        self._bursts.appendleft(examples)

    def draw(self, bursts: int, groups: int, rng: np.random.Generator) -> list[Examples]:
        """`groups` groups from each of `bursts` bursts, the newest among them and first.

        Recent bursts are likelier, to follow a change. Old ones keep the phases that the channel has left.
        """
        if not self._bursts:
            return []
        ages = (rng.random(bursts) ** 2 * len(self._bursts)).astype(int)
        ages[0] = 0
        drawn = []
        for age, place in zip(ages.tolist(), rng.random(bursts).tolist(), strict=True):
            burst = self._bursts[age]
            drawn.append(burst.groups(int(place * max(1, burst.prior.shape[1] - groups + 1)), groups))
        return drawn
