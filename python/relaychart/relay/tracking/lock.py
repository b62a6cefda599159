"""The lock detector: whether the symbols sit where the tracked gains put them.

The rival explanations are that A's phase, B's, each one's, or their common phase has nothing to do with the
tracked one. Each is the same model, averaged over turns of those gains. A last rival is that the pilots are
any symbols at all, as they seem if a gain is off by the constellation's symmetry.

If the gains are right, the odds for a rival exceed e^k with a
probability of e^-k at most, however weak the signal.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from relaychart.dsp.phasors import from_turns
from relaychart.relay import gaussian
from relaychart.relay.constellation import Constellation
from relaychart.relay.model import Channel
from relaychart.relay.probability import NEGLIGIBLE
from relaychart.relay.tracking.samples import Samples

TURNS = 3  # Of each gain, within the constellation's symmetry.
TESTED_SYMBOLS = 512
DECISIVE = 20.0  # nats
# A symbol that no model explains, such as an impulse, favours none. Noise is this large once in 1,000.
OUTLIER = np.float32(1e-3)


class Lock(NamedTuple):
    places: np.ndarray  # [m] the symbols that were tested
    # [rivals, m + 1] the log odds of the tracked gains against each, summed up to each place
    odds: np.ndarray
    pilot_odds: float

    @classmethod
    def of(cls, samples: Samples, channel: Channel) -> "Lock":
        x, constellation = samples.x, samples.constellation
        places = np.arange(0, len(x), 1 + len(x) // TESTED_SYMBOLS)
        gains = channel.at(places).gains * _turns(constellation.symmetry)
        density = _densities(x[places], gains, channel.noise, constellation).sum(axis=-2) + OUTLIER
        rivals = np.array([density[:, 0], density[0], density.mean(axis=0), density.diagonal().T]).mean(
            axis=1
        )
        odds = np.zeros((len(rivals), len(places) + 1))
        np.cumsum(np.log(density[0, 0] / rivals), axis=1, out=odds[:, 1:])

        return cls(places, odds, pilot_odds(samples, channel))

    @property
    def anchored(self) -> bool:
        """Gains that contradict the pilots, or fit only a later part, may be off by the symmetry."""
        lowest, last = self.odds.min(axis=1), self.odds[:, -1]
        return self.pilot_odds > -DECISIVE and bool((lowest > np.minimum(last, 0) - DECISIVE).all())

    @property
    def margin(self) -> float:
        """The log odds of the tracked gains against the best rival."""
        return float(self.odds[:, -1].min())

    @property
    def falls(self) -> np.ndarray:
        """[m + 1] the best rival's log odds from each place to the end. A short pulse hardly counts."""
        return (self.odds - self.odds[:, -1:]).max(axis=0)


def examine(samples: Samples, channel: Channel) -> tuple[int | None, bool]:
    """The symbol from which the channel is lost, if any, and whether it is surely locked."""
    lock = Lock.of(samples, channel)
    if not lock.anchored:
        return 0, False
    falls = lock.falls
    if falls.max() > DECISIVE:
        return int(lock.places[falls.argmax()]), False
    return None, bool(lock.margin > DECISIVE and lock.pilot_odds > 0)


def pilot_odds(samples: Samples, channel: Channel) -> float:
    """The log odds that the pilots are the symbols that they should be, and not any."""
    x, _, (at, sent), constellation = samples
    given = _densities(x[at], channel.at(at).gains, channel.noise, constellation) + OUTLIER
    return float(np.log(given[sent, np.arange(len(at))] / given.mean(axis=0)).sum())


def _densities(x: np.ndarray, gains: np.ndarray, noise: float, constellation: Constellation) -> np.ndarray:
    return np.exp(np.maximum(gaussian.log_likelihoods(x, gains, noise, constellation), NEGLIGIBLE))


@cache
def _turns(symmetry: int) -> np.ndarray:
    """[A's turn, B's turn, source, 1], with no turn first."""
    turns = from_turns(np.arange(TURNS) / (TURNS * symmetry))
    return np.stack(np.meshgrid(turns, turns, indexing="ij"), axis=-1)[..., None]
