"""Trains the density network, one step at a time, on the examples of recent bursts.

    loss = -log p(x, what is known of it) + DECISION_WEIGHT * -log P(what is known | x)

The first term describes the symbols. The second gets the labels right, and is zero where there are none.
"""

import copy

import numpy as np
import torch
from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from relaychart.relay.demappers.density import DensityNetwork, log_sum_exp
from relaychart.relay.demappers.interface import Burst
from relaychart.relay.demappers.replay import Examples, Replay

LEARNING_RATE, BETAS = 0.004, (0.9, 0.99)
# Demapping uses a running mean of the weights over so many steps, which is less noisy than the last.
AVERAGED, CATCHING_UP_AVERAGED = 25, 7
LABELLED_BURSTS, UNLABELLED_BURSTS = 16, 8  # In one batch.
RECENCY, CATCHING_UP_RECENCY = 2, 6
DECISION_WEIGHT = 10.0
RESUMING_STEPS = 200  # Over which trained weights come back up to speed, while their memory refills.


class Trainer:
    """Keeps `averaged` at the running mean of a copy that it trains."""

    def __init__(self, averaged: DensityNetwork, rng: np.random.Generator, resuming: bool) -> None:
        self.forget_examples()
        self._network, self._rng = copy.deepcopy(averaged), rng
        self._weights, self._averages = list(self._network.parameters()), list(averaged.parameters())
        self._optimiser = torch.optim.Adam(self._weights, LEARNING_RATE, BETAS, fused=True)
        self.steps, self._gentle_steps = 0, RESUMING_STEPS if resuming else 1

    def forget_examples(self) -> None:
        self.labelled, self.unlabelled = Replay(), Replay()

    @torch.enable_grad()
    def step(self, like: Burst, catching_up: bool = False) -> None:
        batch = self.labelled.draw(like, LABELLED_BURSTS, RECENCY, self._rng)
        recency = CATCHING_UP_RECENCY if catching_up else RECENCY
        batch += self.unlabelled.draw(like, UNLABELLED_BURSTS * (1 + catching_up), recency, self._rng)
        features, offsets, log_prior = map(torch.from_numpy, Examples.join(batch))
        given_pair = self._network(features, offsets)
        as_known, as_any = (
            log_sum_exp(torch.stack([given_pair + log_prior, given_pair], 1)).flatten(1).mean(1)
        )
        self._optimiser.zero_grad()
        (DECISION_WEIGHT * (as_any - as_known) - as_known).backward()
        if not nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=True).isfinite():
            return
        self.steps += 1
        self._optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(self.steps / self._gentle_steps, 1)
        self._optimiser.step()
        get_ema_multi_avg_fn(1 - 1 / (CATCHING_UP_AVERAGED if catching_up else AVERAGED))(
            self._averages, self._weights, None
        )
