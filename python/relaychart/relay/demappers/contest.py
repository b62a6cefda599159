"""The network against a classical model, on a few symbols of one burst."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from relaychart.relay import maps
from relaychart.relay.demappers.interface import Burst, Demapper
from relaychart.relay.probability import normalised

SYMBOLS, PILOTS = 256, 64
MOST_GAIN = 3.0  # Nats a symbol. A few huge gains on outliers would swell the standard error.
HANDICAP = 0.004  # Nats a symbol, or 0.02 dB. A smaller gain isn't worth the network's time.
SHARES = np.linspace(0, 1, 21, dtype=np.float32)[:, None]


class Probe(NamedTuple):
    burst: Burst  # Some pilots, then symbols from all over.
    right: np.ndarray  # bool [pairs, pilots] the pairs that have each pilot's XOR
    classical: np.ndarray  # [pairs, n] log-likelihoods
    flattery: float  # Nats a symbol that the classical model owes to having been fitted to this burst.

    @classmethod
    def of(cls, burst: Burst, classical: Demapper, flattery: float) -> "Probe":
        (at, possible), xor = burst.labels, maps.mapped(burst.constellation, "xor")
        some = np.s_[:: -(-len(at) // PILOTS)]
        probe = burst.at(
            np.concatenate([at[some], np.arange(0, len(burst.x), max(1, len(burst.x) // SYMBOLS))])
        )
        right = xor[:, None] == xor[possible[:, some].argmax(axis=0)]
        return cls(probe, right, classical.log_likelihoods(probe), flattery)


@dataclass
class Contest:
    probe: Probe
    learned: np.ndarray  # [pairs, n] the network's log-likelihoods

    @cached_property
    def lead(self) -> float:
        """How much better the network explains the symbols, in standard errors."""
        gain = np.minimum(self._gain, MOST_GAIN) - HANDICAP
        return float(gain.mean() * np.sqrt(len(gain)) / (gain.std() + 1e-9))

    @property
    def share(self) -> float:
        """The network's share in the blend of the two densities that explains them best ("stacking")."""
        blends = 1 - SHARES + SHARES * np.exp(np.clip(self._gain, -10 * MOST_GAIN, 10 * MOST_GAIN))
        return float(SHARES[np.log(blends).sum(axis=1).argmax(), 0])

    @property
    def loss(self) -> float:
        """The network's cross-entropy on the pilots' XOR, in nats."""
        return float(-np.log(self._right[1]).mean(dtype=float))

    @property
    def more_errors(self) -> float:
        """How many more of the pilots the network gets wrong, by a smooth count."""
        classical, learned = np.square(1 - self._right).sum(axis=1)
        return float(learned - classical)

    @cached_property
    def _posteriors(self) -> tuple[np.ndarray, np.ndarray]:
        return normalised(np.array([self.probe.classical, self.learned]), 1)

    @cached_property
    def _gain(self) -> np.ndarray:
        classical, learned = self._posteriors[1]
        return learned - classical + np.float32(self.probe.flattery)

    @cached_property
    def _right(self) -> np.ndarray:
        """[2, pilots] the probability that each model gives to the true XOR."""
        return (self._posteriors[0][..., : self.probe.right.shape[1]] * self.probe.right).sum(axis=1)
