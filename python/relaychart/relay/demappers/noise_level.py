"""The part of `ann` that looks along time: how noisy each symbol is, judged by its neighbours.

    x[n] = point + w[n],   E|w[n]|² = N · level[n],   log level[n] = network(the neighbours' misses)

A neighbour's miss is its squared distance from the nearest point, over N. The network is told nothing of why
noise should come and go. It learns from the labelled symbols, whose true miss is known, and is used only
while it predicts those of a new burst clearly better than a constant level does.
"""

from collections import deque
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from relaychart.relay.demappers.density import seeded_layers
from relaychart.relay.demappers.interface import Burst
from relaychart.relay.demappers.trust import MEMORY, SIGNIFICANCE
from relaychart.relay.gaussian import MIN_NOISE_SHARE
from relaychart.relay.model import Channel

SPANS = (4, 16, 64)  # symbols on either side, over which the misses are averaged
HIDDEN = 16
LEARNING_RATE, STEPS = 0.01, 4  # a burst
KEPT_SYMBOLS = 256  # of each of the last MEMORY bursts
# Neighbouring misses that are less alike than this hold under 0.005 nats of news about each other.
LEAST_CORRELATION = 0.1
CHANCE_SIGMAS = 5.0
MOST_LOG_LEVEL = 10.0


class NoiseLevel:
    def __init__(self, rng: np.random.Generator) -> None:
        first, last = seeded_layers([2 * len(SPANS), HIDDEN, 1], rng)
        self.network = nn.Sequential(first, nn.Tanh(), last)
        self._optimiser = torch.optim.Adam(self.network.parameters(), LEARNING_RATE, fused=True)
        self._examples: deque[tuple[torch.Tensor, torch.Tensor]] = deque(maxlen=MEMORY)
        self._newest: tuple[torch.Tensor, torch.Tensor] | None = None
        self._lead = 0.0  # over a constant level in the recent bursts, in standard errors

    @property
    def in_use(self) -> bool:
        return self._newest is not None and self._lead > SIGNIFICANCE

    @torch.no_grad()
    def fit(self, burst: Burst) -> None:
        """Tests the network on this burst's labels, which it hasn't trained on."""
        misses, self._newest = _misses(burst), None
        if not _comes_in_runs(misses):
            return
        at, possible = (each[..., :: -(-len(burst.labels.at) // KEPT_SYMBOLS)] for each in burst.labels)
        true = -np.where(possible, burst.gaussian_log_likelihoods[:, at], -np.inf).max(axis=0)
        self._newest = torch.from_numpy(_context(misses)[at]), torch.from_numpy(true.astype(np.float32))
        constant = np.log(true.mean() + MIN_NOISE_SHARE) + 1
        gain = constant - self._losses(*self._newest).numpy()
        # Its scatter is that of an exponential variable, about 1, if the levels are right.
        decay = 1 - 1 / MEMORY
        self._lead = decay * max(self._lead, 0) + np.sqrt(1 - decay**2) * gain.mean() * np.sqrt(len(gain))

    @torch.enable_grad()
    def train(self) -> None:
        """On the burst that was last fitted, and those before it."""
        if self._newest is None:
            return
        self._examples.append(self._newest)
        context, true = (torch.cat(each) for each in zip(*self._examples, strict=True))
        for _ in range(STEPS):
            self._optimiser.zero_grad()
            self._losses(context, true).mean().backward()
            nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            self._optimiser.step()

    @torch.no_grad()
    def levelled(self, burst: Burst) -> Burst:
        """The burst with each symbol and its gains scaled, so that the noise is the same all through.

        A burst with no labels is a mere list of symbols, which has no neighbours.
        """
        if not (self.in_use and len(burst.labels.at)):
            return burst
        scale = (-self._log_levels(torch.from_numpy(_context(_misses(burst)))) / 2).exp().numpy()
        channel = Channel.of(burst.channel.gains * scale, burst.channel.noise)
        return replace(burst, x=burst.x * scale, channel=channel)

    def _log_levels(self, context: torch.Tensor) -> torch.Tensor:
        return self.network(context)[:, 0].clamp(-MOST_LOG_LEVEL, MOST_LOG_LEVEL)

    def _losses(self, context: torch.Tensor, true_misses: torch.Tensor) -> torch.Tensor:
        """-log p(x | pair) of each symbol, give or take a constant."""
        log_levels = self._log_levels(context)
        return log_levels + true_misses * (-log_levels).exp()


def _misses(burst: Burst) -> np.ndarray:
    return np.maximum(-burst.gaussian_log_likelihoods.max(axis=0), 0)


def _comes_in_runs(misses: np.ndarray) -> bool:
    """Whether there is anything to learn: a miss says something of the next."""
    centred = (misses - misses.mean()).astype(float)
    least = max(LEAST_CORRELATION, CHANCE_SIGMAS / np.sqrt(len(misses)))
    return bool((centred[1:] * centred[:-1]).sum() > least * np.square(centred).sum())


def _context(misses: np.ndarray) -> np.ndarray:
    """float32 [n, 2 * spans]: the log of the mean miss before each symbol and after it, without its own."""
    edge, count = max(SPANS), len(misses)
    running = np.concatenate([[0], np.pad(misses, edge, "reflect").cumsum(dtype=float)])
    means = [
        (running[start + span :][:count] - running[start:][:count]) / span
        for span in SPANS
        for start in (edge - span, edge + 1)
    ]
    return np.log(np.maximum(np.stack(means, axis=1), MIN_NOISE_SHARE), dtype=np.float32) / 2
