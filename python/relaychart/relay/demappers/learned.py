"""The learned demapper: it trains the network of `density.py`, and trusts it as far as it has earned that.

    log p(x | pair) = w · the network's + (1 - w) · a classical model's

The classical model is circular Gaussians, or the mixture of `mixture.py` where that fits the burst clearly
better. The weight w comes from how well each explains the burst's own symbols, which needs no labels. With no
sign of distortion it is 0, and the result is that of `em`.
"""

from collections import deque
from typing import Any

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from relaychart.relay import maps
from relaychart.relay.demappers.classical import Gaussian
from relaychart.relay.demappers.contest import Contest, Probe
from relaychart.relay.demappers.density import DensityNetwork, describe
from relaychart.relay.demappers.interface import Burst, Demapper
from relaychart.relay.demappers.mixture import PooledMixture
from relaychart.relay.demappers.training import Trainer

SIGNIFICANCE = 2.5  # Standard errors.
RECORD_DECAY = 0.95  # Leads too small to show in one burst add up over some twenty.
# Distorted bursts for which the network takes more steps. Its weight is at most a half by their end, and
# nears 1 slowly, as it explains the bulk of a cluster well before it knows the tails, where the errors are.
APPRENTICESHIP = 40
FULLY_TRAINED = 10 * APPRENTICESHIP  # For a state that doesn't say.
CATCH_UP_STEPS = 7
MOST_WEIGHT = 0.97  # Where the network has no opinion, as on a far outlier, the classical model decides.
REPORTED_BURSTS = 20  # That the loss is a mean of, as one burst's few pilots say little.
IN_CACHE = 16_384  # Symbols times pairs that the network takes at once.


class Learned(Demapper):
    network: DensityNetwork
    _record: float  # Its lead over recent bursts, in standard errors.
    _distorted: bool  # Whether the last burst showed any sign of that.

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._mixture = rng, PooledMixture()
        self._classical: Demapper = Gaussian()
        self.reset()

    def reset(self) -> None:
        self.network = DensityNetwork(self._rng)
        self._start(experience=0)

    def fit(self, burst: Burst) -> dict[str, Any]:
        self._mixture.fit(burst)
        self._classical = self._mixture if self._mixture.significant else Gaussian()
        self._probe = Probe.of(burst, self._classical, self._mixture.significant * self._mixture.flattery)
        return self._weigh()

    def train(self, burst: Burst) -> dict[str, Any]:
        lead = self._contest.lead
        self._losses.append(self._contest.loss)
        loss = sum(self._losses) / len(self._losses)
        self._record = RECORD_DECAY * self._record + np.sqrt(1 - RECORD_DECAY**2) * min(lead, SIGNIFICANCE)
        self._trainer.labelled.add(burst, labelled=True)
        if _looks_whitened(self._probe.classical, burst):
            self._trainer.unlabelled.add(burst, labelled=False)
        self._trainer.step(burst)
        if self._distorted:
            self._experience += 1
            if self._experience <= APPRENTICESHIP or lead < -SIGNIFICANCE:
                for _ in range(CATCH_UP_STEPS):
                    self._trainer.step(burst, catching_up=True)
                return {"loss": loss} | self._weigh()
        return {"loss": loss}

    def confirm(self, burst: Burst) -> None:
        self._trainer.labelled.add(burst, labelled=True)

    def log_likelihoods(self, burst: Burst) -> np.ndarray:
        classical = self._classical.log_likelihoods(burst)
        return classical + self._weight * (self._evaluate(burst) - classical) if self._weight else classical

    def state(self) -> dict[str, np.ndarray]:
        weights = parameters_to_vector(self.network.parameters()).detach().numpy()
        return {"weights": weights, "experience": np.array(self._experience)}

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        weights, size = state["weights"], self.state()["weights"].size
        experience = state.get("experience", np.array(FULLY_TRAINED)).item()
        if (
            weights.shape != (size,)
            or weights.dtype != np.float32
            or not isinstance(experience, int)
            or experience < 0
        ):
            raise ValueError(f"ann has {size} float32 weights, and a count of bursts")
        vector_to_parameters(torch.tensor(weights), self.network.parameters())
        self._start(experience)

    def _start(self, experience: int) -> None:
        self._trainer = Trainer(self.network, self._rng, resuming=experience > APPRENTICESHIP)
        self._experience, self._record, self._weight = experience, 0.0, 0.0
        self._losses: deque[float] = deque(maxlen=REPORTED_BURSTS)

    def _weigh(self) -> dict[str, Any]:
        self._contest = contest = Contest(self._probe, self._evaluate(self._probe.burst))
        on_record = contest.lead > -1 and contest.lead + max(self._record, 0) > SIGNIFICANCE
        self._distorted = self._mixture.significant or on_record
        self._weight = 0.0
        if self._distorted and self._experience and not contest.fails_the_pilots:
            earned = (
                1.0 if on_record else self._mixture.nonlinear
            )  # On linear distortion the mixture is exact.
            self._weight = min(
                contest.share, earned, MOST_WEIGHT, 1 / (1 + APPRENTICESHIP / self._experience)
            )
        return {"network": bool(self._weight), "network_weight": float(self._weight)}

    @torch.inference_mode()
    def _evaluate(self, burst: Burst) -> np.ndarray:
        step, parts = max(1, IN_CACHE // burst.constellation.size**2 // (1 + 3 * burst.channel.moves)), []
        for first in range(0, len(burst.x), step):
            x, channel = burst.x[first : first + step], burst.channel.at(np.s_[first : first + step])
            described = describe(x[:, None] if channel.moves else x[None], channel, burst.constellation)
            parts.append(self.network(*map(torch.from_numpy, described)).flatten(1).numpy())
        return np.concatenate(parts, axis=1)


def _looks_whitened(log_likelihoods: np.ndarray, burst: Burst) -> bool:
    """Whether each bit of the XOR is 1 about half of the time, as training without labels assumes."""
    xor = maps.mapped(burst.constellation, "xor")[log_likelihoods.argmax(axis=0)]
    ones = burst.constellation.bits_of(xor).reshape(len(xor), -1).mean(axis=0)
    return bool(np.abs(ones - 0.5).max() < 0.15)
