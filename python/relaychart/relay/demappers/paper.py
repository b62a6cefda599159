"""The relay paper's classifier: a 2-40-40-2 network, retrained on each pilot burst by P1, P2 or P3.

The paper names no activation, loss or batch size. We read them as sigmoid hidden layers, a softmax output
with cross-entropy, and plain SGD on batches of 10, from weights drawn from N(0, 1 / fan-in). It has one
output for each XOR of two symbols, so two for the paper's BPSK.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

from relaychart.relay import maps
from relaychart.relay.constellation import Constellation
from relaychart.relay.demappers.interface import Burst, Demapper
from relaychart.relay.demappers.schedule import Schedule, reinitialises

HIDDEN = 40
BATCH = 10


def weight_change(before: list[torch.Tensor], after: list[torch.Tensor]) -> list[float]:
    """Equation (2): the mean squared change of each layer's weights over one epoch."""
    return [float((new - old).square().mean()) for old, new in zip(before, after, strict=True)]


class Network(nn.Module):
    """Inputs are [Re x, Im x]. The outputs stand for the XORs from the highest down: [b, 1 - b] for BPSK."""

    def __init__(self, classes: int, rng: np.random.Generator) -> None:
        super().__init__()
        sizes = list(pairwise([2, HIDDEN, HIDDEN, classes]))
        self.weights = nn.ParameterList(
            torch.tensor(rng.normal(0, m**-0.5, (m, n))).float() for m, n in sizes
        )
        self.biases = nn.ParameterList(torch.zeros(n) for _, n in sizes)
        self._layers = list(zip(self.weights, self.biases, strict=True))  # A plain list is quicker to walk.

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """The outputs before the softmax."""
        return self._activations(inputs)[-1]

    def log_posteriors(self, x: np.ndarray) -> np.ndarray:
        """[classes, n] for the XORs in rising order."""
        with torch.inference_mode():
            return (
                torch.cat([self(part) for part in _as_inputs(x).split(8192)]).log_softmax(1).flip(1).numpy().T
            )

    def fit(
        self, x: np.ndarray, xor: np.ndarray, epochs: int, rate: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Returns equation (2) for each epoch and layer, `[epochs, 3]`."""
        inputs, targets = _as_inputs(x), torch.eye(len(self.biases[-1])).flip(1)[xor.astype(int)]
        changes = []
        with torch.inference_mode():
            for _ in range(epochs):
                before, order = [weight.clone() for weight in self.weights], rng.permutation(len(x))
                for batch in zip(inputs[order].split(BATCH), targets[order].split(BATCH), strict=True):
                    self.backpropagate(*batch, rate)
                changes.append(weight_change(before, list(self.weights)))
        return np.array(changes, np.float32)

    def backpropagate(self, inputs: torch.Tensor, targets: torch.Tensor, rate: float) -> None:
        """One step of gradient descent on the mean cross-entropy, to be called with autograd off. On batches
        this small, autograd and torch.optim would take four times as long as the arithmetic."""
        *layers, output = self._activations(inputs)
        error, step = output.softmax(1).sub_(targets), -rate / len(inputs)
        for layer, (weight, bias) in zip(layers[::-1], self._layers[::-1], strict=True):
            above = error
            if layer is not inputs:
                error = torch.ops.aten.sigmoid_backward.default(above.mm(weight.T), layer)
            weight.addmm_(layer.T, above, alpha=step)
            bias.add_(above.sum(0), alpha=step)

    def _activations(self, inputs: torch.Tensor) -> list[torch.Tensor]:
        """The input of each layer, then the output."""
        layers = [inputs]
        for weight, bias in self._layers:
            total = torch.addmm(bias, layers[-1], weight)
            layers.append(total if len(layers) == len(self._layers) else total.sigmoid_())
        return layers


class Paper(Demapper):
    """It sees the symbols and the XOR of the pilots, and no gains, so it needs a constant channel."""

    gains = "none"
    network: Network

    def __init__(
        self, procedure: str, schedule: Schedule, constellation: Constellation, rng: np.random.Generator
    ) -> None:
        self._procedure, self._schedule, self._rng = procedure, schedule, rng
        self._classes, self._xor = constellation.size, maps.mapped(constellation, "xor")
        self.reset()

    def reset(self) -> None:
        self.network, self._trainings, self._trained = Network(self._classes, self._rng), 0, False

    def train(self, burst: Burst) -> dict[str, Any]:
        plan, x, xor = (
            self._schedule,
            burst.x[burst.labels.at],
            self._xor[burst.labels.possible.argmax(axis=0)],
        )
        if self._trainings and reinitialises(self._procedure, self._trainings, plan):
            self.network = Network(self._classes, self._rng)
        long = plan.is_long(self._trainings)
        epochs, rate = (plan.long_epochs, plan.long_rate) if long else (plan.short_epochs, plan.short_rate)
        change = self.network.fit(x, xor, epochs, rate, self._rng)
        self._trainings, self._trained = self._trainings + 1, True
        loss = -self.network.log_posteriors(x)[xor, np.arange(len(x))].mean()
        return {"loss": float(loss), "weight_change": list(change.T)}

    def log_likelihoods(self, burst: Burst) -> np.ndarray:
        """The network can't tell apart the pairs that share an XOR, so they are equally likely."""
        return self.network.log_posteriors(burst.x)[self._xor] * self._trained

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        super().load_state(state)
        self._trained = True


def _as_inputs(x: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.stack([x.real, x.imag], axis=1))
