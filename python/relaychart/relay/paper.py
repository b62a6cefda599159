"""The relay paper's classifier: a 2-40-40-2 network, retrained on each pilot burst by P1, P2 or P3.

The paper names no activation, loss or batch size. We read them as sigmoid hidden layers, a softmax output
with cross-entropy, and plain SGD on batches of 10, from weights drawn from N(0, 1 / fan-in).
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch

from relaychart.errors import UserError
from relaychart.threads import one_torch_thread

PROCEDURES = ("p1", "p2", "p3")
PILOTS = 2000  # D
LAYERS = (2, 40, 40, 2)
BATCH = 10


@dataclass(frozen=True)
class Schedule:
    """A long, slow training on the first of every `period` bursts, and a short, fast one on the others."""

    period: int = 3  # I
    long_epochs: int = 30  # E1
    short_epochs: int = 20  # E2
    long_rate: float = 0.05  # η1
    short_rate: float = 0.07  # η2

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < np.inf:
                raise UserError(f"the schedule's {name} must be above 0, not {value}")

    def is_long(self, burst: int) -> bool:
        return burst % self.period == 0


def reinitialises(procedure: str, burst: int, schedule: Schedule) -> bool:
    """Section 5.2: P1 always starts afresh, P2 before each long training, and P3 only at first."""
    return {"p1": True, "p2": schedule.is_long(burst), "p3": burst == 0}[procedure]


def weight_change(before: list[torch.Tensor], after: list[torch.Tensor]) -> list[float]:
    """Equation (2): the mean squared change of each layer's weights over one epoch."""
    return [float((new - old).square().mean()) for old, new in zip(before, after, strict=True)]


class Network:
    """Inputs are [Re x, Im x], and the targets of the two outputs are [b, 1 - b]."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.weights = [torch.tensor(rng.normal(0, m**-0.5, (m, n))).float() for m, n in pairwise(LAYERS)]
        self.biases = [torch.zeros(n) for n in LAYERS[1:]]

    def activations(self, inputs: torch.Tensor) -> list[torch.Tensor]:
        """The input of each layer, then the output before the softmax."""
        layers = [inputs]
        for weight, bias in zip(self.weights, self.biases, strict=True):
            total = torch.addmm(bias, layers[-1], weight)
            layers.append(total if bias is self.biases[-1] else total.sigmoid_())
        return layers

    @one_torch_thread()
    def llr(self, x: np.ndarray) -> np.ndarray:
        outputs = torch.cat([self.activations(part)[-1] for part in _as_inputs(x).split(8192)])
        return (outputs[:, 0] - outputs[:, 1]).numpy()

    def backpropagate(self, inputs: torch.Tensor, targets: torch.Tensor, rate: float) -> None:
        """One step of gradient descent on the mean cross-entropy. On batches this small, autograd's
        bookkeeping would cost more than the arithmetic."""
        *layers, output = self.activations(inputs)
        error, step = output.softmax(1).sub_(targets), -rate / len(inputs)
        for index in reversed(range(len(layers))):
            layer, above = layers[index], error
            if index:
                error = torch.ops.aten.sigmoid_backward.default(above.mm(self.weights[index].T), layer)
            self.weights[index].addmm_(layer.T, above, alpha=step)
            self.biases[index].add_(above.sum(0), alpha=step)

    @one_torch_thread()
    def train(
        self, x: np.ndarray, xor_bits: np.ndarray, epochs: int, rate: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Returns equation (2) for each epoch and layer, `[epochs, 3]`."""
        inputs = _as_inputs(x)
        targets = torch.tensor(np.stack([xor_bits, 1 - xor_bits], axis=1), dtype=torch.float32)
        changes = []
        for _ in range(epochs):
            before, order = [weight.clone() for weight in self.weights], rng.permutation(len(x))
            with torch.inference_mode():
                for batch in zip(inputs[order].split(BATCH), targets[order].split(BATCH), strict=True):
                    self.backpropagate(*batch, rate)
            changes.append(weight_change(before, self.weights))
        return np.array(changes, np.float32)


def _as_inputs(x: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.stack([x.real, x.imag], axis=1))
