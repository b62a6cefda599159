"""The demapping methods: plain classes behind one interface, and a table that names them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from relaychart.errors import UserError
from relaychart.relay import METHODS, paper
from relaychart.relay.detectors import distance_metric, softplus, true_metric
from relaychart.relay.estimation import expectation_maximisation, least_squares
from relaychart.relay.learner import Learner
from relaychart.relay.mixture import fit_mixture
from relaychart.relay.model import Channel, bpsk

# Pilots carry no signal unless they explain this many noise powers; noise alone explains two.
MIN_PILOT_EVIDENCE = 10.0


@dataclass
class Burst:
    """The usable symbols of one burst, finite and complex64, with the bits of those pilots."""

    pilots: np.ndarray
    bits_a: np.ndarray
    bits_b: np.ndarray
    payload: np.ndarray
    true_channel: Channel | None = None


class Method:
    """Least squares, and the interface: `estimate`, `train` (if whole and learning), then `demap`."""

    needs_true_channel = False
    channel: Channel

    def estimate(self, burst: Burst) -> bool:
        """Sets `channel`, and returns whether the burst can be demapped."""
        self.channel = least_squares(burst.pilots, burst.bits_a, burst.bits_b)
        explained = len(burst.pilots) * (abs(self.channel.gain_a) ** 2 + abs(self.channel.gain_b) ** 2)
        return explained > min(MIN_PILOT_EVIDENCE, len(burst.pilots) / 3) * self.channel.noise

    def train(self, burst: Burst) -> dict[str, Any]:
        """Returns what it has to report."""
        return {}

    def demap(self, payload: np.ndarray) -> np.ndarray:
        return self.llr(payload)

    def llr(self, x: np.ndarray) -> np.ndarray:
        """The rule that demapped the last burst, applied to any symbols."""
        return true_metric(x, self.channel)

    def reset(self) -> None:
        """Forgets all that was learned."""


class ExpectationMaximisation(Method):
    def estimate(self, burst: Burst) -> bool:
        if not super().estimate(burst):
            return False
        self.channel = expectation_maximisation(
            burst.pilots, burst.bits_a, burst.bits_b, burst.payload, self.channel
        )
        return True


class GaussianMixture(Method):
    def estimate(self, burst: Burst) -> bool:
        if not super().estimate(burst):
            return False
        self._mixture = fit_mixture(burst.pilots, burst.bits_a, burst.bits_b, burst.payload, self.channel)
        return True

    def llr(self, x: np.ndarray) -> np.ndarray:
        return self._mixture.llr(x)


class Learned(ExpectationMaximisation):
    def __init__(self, rng: np.random.Generator) -> None:
        self.learner = Learner(rng)

    def train(self, burst: Burst) -> dict[str, Any]:
        self.learner.remember(burst.pilots, self.channel, burst.bits_a, burst.bits_b)
        self.learner.remember_unlabelled(burst.payload, self.channel)
        return {"loss": self.learner.train()}

    def demap(self, payload: np.ndarray) -> np.ndarray:
        return self.learner.llr(payload, self.channel)

    def llr(self, x: np.ndarray) -> np.ndarray:
        return self.learner.last_rule(x, self.channel)

    def reset(self) -> None:
        self.learner.reset()


class Paper(Method):
    """P1, P2 or P3. The channel estimate is only reported: the network sees the XOR of the pilots alone."""

    def __init__(self, procedure: str, schedule: paper.Schedule, rng: np.random.Generator) -> None:
        self._procedure, self._schedule, self._rng = procedure, schedule, rng
        self.reset()

    def reset(self) -> None:
        self._network: paper.Network | None = None
        self._trainings = 0

    def estimate(self, burst: Burst) -> bool:
        super().estimate(burst)
        return True

    def train(self, burst: Burst) -> dict[str, Any]:
        plan, xor_bits = self._schedule, burst.bits_a ^ burst.bits_b
        if self._network is None or paper.reinitialises(self._procedure, self._trainings, plan):
            self._network = paper.Network(self._rng)
        long = plan.is_long(self._trainings)
        epochs, rate = (plan.long_epochs, plan.long_rate) if long else (plan.short_epochs, plan.short_rate)
        change = self._network.train(burst.pilots, xor_bits, epochs, rate, self._rng)
        self._trainings += 1
        loss = softplus(self.llr(burst.pilots) * bpsk(xor_bits)).mean()
        return {"loss": float(loss), "weight_change": list(change.T)}

    def llr(self, x: np.ndarray) -> np.ndarray:
        return self._network.llr(x) if self._network else np.zeros(len(x), np.float32)


class Reference(Method):
    """One of the paper's two detectors that are told the channel."""

    needs_true_channel = True

    def __init__(self, metric: Callable[[np.ndarray, Channel], np.ndarray]) -> None:
        self._metric = metric

    def estimate(self, burst: Burst) -> bool:
        if burst.true_channel is None:
            raise UserError("genie and distance need the true channel, which only relay_channel's tags carry")
        self.channel = burst.true_channel
        return True

    def llr(self, x: np.ndarray) -> np.ndarray:
        return self._metric(x, self.channel)


def make_method(name: str, schedule: paper.Schedule, rng: np.random.Generator) -> Method:
    match name:
        case "ann":
            return Learned(rng)
        case "p1" | "p2" | "p3":
            return Paper(name, schedule, rng)
        case "ls":
            return Method()
        case "em":
            return ExpectationMaximisation()
        case "gmm":
            return GaussianMixture()
        case "genie":
            return Reference(true_metric)
        case "distance":
            return Reference(distance_metric)
    raise UserError(f"the method must be one of {', '.join(METHODS)}, not {name!r}")
