"""The learned demapper: it trains the network of `density.py`, and trusts it as far as it has earned that.

    log p(x | pair) = w · the network's + (1 - w) · a classical model's

The classical model is circular Gaussians, or the mixture of `mixture.py` where that fits the burst clearly
better. The weight w comes from how well each explains the burst's own symbols, which needs no labels
(`trust.py`). With no sign of distortion it is 0, and the result is that of `em`. Before all that, a second
network evens out any noise that comes and goes (`noise_level.py`).
"""

import copy
from typing import Any

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from relaychart.relay import maps
from relaychart.relay.demappers.classical import Gaussian
from relaychart.relay.demappers.contest import Contest, Probe
from relaychart.relay.demappers.density import DensityNetwork, features_of, offsets_of
from relaychart.relay.demappers.interface import Burst, Demapper
from relaychart.relay.demappers.mixture import PooledMixture
from relaychart.relay.demappers.noise_level import NoiseLevel
from relaychart.relay.demappers.training import Trainer
from relaychart.relay.demappers.trust import APPRENTICESHIP, Trust
from relaychart.relay.model import Channel

FULLY_TRAINED = 10 * APPRENTICESHIP  # The experience of a saved state that doesn't give its own.
CATCH_UP_STEPS = 7
SURE = 12.0  # Nats by which a pair beats all others: odds of 160,000 to 1.
OUTLIER = 4.0  # Noise powers by which one symbol in 50 misses its point.
# Symbols share one pass through the network while their gains move by less than this many standard deviations
# of the noise. Only the clusters' shapes are shared, and not their places.
SHARED_MOVE = 0.5
IN_CACHE = 16_384  # Symbols times pairs that the network takes at once.


class Learned(Demapper):
    network: DensityNetwork
    _contest: Contest
    _fitted: Burst

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._mixture = rng, PooledMixture()
        self._classical: Demapper = Gaussian()
        self.reset()

    def reset(self) -> None:
        self._noise_level = NoiseLevel(copy.deepcopy(self._rng))
        self.network = DensityNetwork(self._rng)
        self._start(experience=0)

    def fit(self, burst: Burst) -> dict[str, Any]:
        self._noise_level.fit(burst)
        burst = self._fitted = self._noise_level.levelled(burst)
        self._mixture.fit(burst)
        self._classical = self._mixture if self._mixture.significant else Gaussian()
        self._probe = Probe.of(burst, self._classical, self._mixture.significant * self._mixture.flattery)
        return self._weigh()

    def train(self, burst: Burst) -> dict[str, Any]:
        self._noise_level.train()
        burst = self._fitted
        distorted = self._trust.distorted(self._contest, self._mixture)
        if self._trust.record(self._contest, distorted):
            self._trainer.forget_examples()  # Those of the old distortion would contradict the new.
        self._trainer.labelled.add(burst, labelled=True)
        if _looks_whitened(self._probe.classical, burst):
            self._trainer.unlabelled.add(burst, labelled=False)
        self._trainer.step(burst)
        if not (distorted and self._trust.must_catch_up(self._contest)):
            return {"loss": self._trust.loss}
        for _ in range(CATCH_UP_STEPS):
            self._trainer.step(burst, catching_up=True)
        return {"loss": self._trust.loss} | self._weigh()

    def confirm(self, burst: Burst) -> None:
        self._trainer.labelled.add(self._noise_level.levelled(burst), labelled=True)

    def log_likelihoods(self, burst: Burst) -> np.ndarray:
        burst = self._noise_level.levelled(burst)
        classical = self._classical.log_likelihoods(burst)
        if not self._weight:
            return classical
        # The network is slow, and is asked only where a second pair comes close, or where none fits.
        best = classical.max(axis=0)
        doubtful = np.flatnonzero(((classical > best - SURE).sum(axis=0) > 1) | (best < -OUTLIER))
        blended = classical.copy()
        if len(doubtful):
            blended[:, doubtful] += self._weight * (
                self._evaluate(burst.at(doubtful)) - classical[:, doubtful]
            )
        return blended

    def state(self) -> dict[str, np.ndarray]:
        state = {
            name: parameters_to_vector(each.parameters()).detach().numpy() for name, each in self._parts()
        }
        return state | {"experience": np.array(self._trust.experience)}

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        own = self.state()
        # The first release's states have the density network alone.
        state = own | {"experience": np.array(FULLY_TRAINED), "weights": state["weights"]} | state
        if not isinstance(experience := state["experience"].item(), int) or experience < 0:
            raise ValueError("its experience is a count of bursts")
        for name, network in self._parts():
            if state[name].shape != own[name].shape or state[name].dtype != np.float32:
                raise ValueError(f"ann has {own[name].size} float32 {name}")
            vector_to_parameters(torch.tensor(state[name]), network.parameters())
        self._start(experience)

    def _parts(self) -> list[tuple[str, torch.nn.Module]]:
        return [("weights", self.network), ("noise_weights", self._noise_level.network)]

    def _start(self, experience: int) -> None:
        self._trainer = Trainer(self.network, self._rng, resuming=experience > APPRENTICESHIP)
        self._trust, self._weight = Trust(experience), 0.0

    def _weigh(self) -> dict[str, Any]:
        self._contest = Contest(self._probe, self._evaluate(self._probe.burst))
        self._weight = self._trust.weight(self._contest, self._mixture)
        return {"network": self._weight > 0 or self._noise_level.in_use, "network_weight": self._weight}

    @torch.inference_mode()
    def _evaluate(self, burst: Burst) -> np.ndarray:
        constellation, parts = burst.constellation, []
        step = max(1, IN_CACHE // constellation.size**2)
        for first in range(0, len(burst.x), step):
            x, channel = burst.x[first : first + step], burst.channel.at(np.s_[first : first + step])
            offsets = offsets_of(x[:, None] if channel.moves else x[None], channel, constellation)
            middles, shared = _runs_of_like_gains(channel) if channel.moves else (np.s_[:], None)
            features = features_of(channel.at(middles), constellation)
            parts.append(self.network(*map(torch.from_numpy, (features, offsets)), shared).flatten(1).numpy())
        return np.concatenate(parts, axis=1)


def _runs_of_like_gains(channel: Channel) -> tuple[np.ndarray, torch.Tensor]:
    """The middle symbol of each run, and each symbol's run."""
    gains = channel.gains
    moved = np.abs(np.diff(gains, prepend=gains[:, :1])).sum(axis=0).cumsum() / channel.noise**0.5
    _, starts, run, lengths = np.unique(
        moved // SHARED_MOVE, return_index=True, return_inverse=True, return_counts=True
    )
    return starts + lengths // 2, torch.from_numpy(run)


def _looks_whitened(log_likelihoods: np.ndarray, burst: Burst) -> bool:
    """Whether each bit of the XOR is 1 about half of the time, as training without labels assumes."""
    xor = maps.mapped(burst.constellation, "xor")[log_likelihoods.argmax(axis=0)]
    ones = burst.constellation.bits_of(xor).reshape(len(xor), -1).mean(axis=0)
    return bool(np.abs(ones - 0.5).max() < 0.15)
