"""The learned demapper: trains the network of `density.py`, and uses it only where it has earned that."""

import numpy as np
import torch

from relaychart.errors import UserError
from relaychart.files.archive import load_archive, save_archive
from relaychart.files.outputs import StrPath
from relaychart.relay import density
from relaychart.relay.detectors import softplus, true_metric
from relaychart.relay.model import Channel
from relaychart.relay.replay import Examples, Replay
from relaychart.threads import one_torch_thread

KIND, VERSION = "demapper", 1

LEARNING_RATE, MOMENTUM, SMOOTHING = 0.004, 0.9, 0.99
AVERAGING = 0.15  # demapping uses a running mean of the weights, which is less noisy than the last step
LABELLED_BURSTS, UNLABELLED_BURSTS = 16, 8  # in one batch
DECISION_WEIGHT = 10.0  # of getting the labels right, against describing the symbols well
GROUP = 32  # symbols that share one pass through the network, where the gains are constant
TRACKED_GROUPS = 6  # symbols drawn from a burst where each has its own gains
KEPT_SYMBOLS = 512  # of a burst
PROBE_SYMBOLS = 256  # on which the network is tried before it demaps a burst
SIGNIFICANCE = 2.5  # standard errors by which it must then beat the round clouds
TIE_BREAK = 0.3  # where the network has no opinion, as on a far outlier, the round clouds decide
# The network's lead on labels that it hasn't yet seen, in units of about one error.
LEAD_DECAY, LEAD_LIMIT, LEAD_NEEDED = 0.98, 3.0, -0.75

_EXCLUDED = np.float32(-1e9)
_POINT = np.arange(4)[:, None]


class Learner:
    """XOR LLRs that equal `true_metric` on a Gaussian channel, and beat it behind a distorting receiver.

    Each burst: `remember` its labelled symbols, `train` once, and ask for its `llr`. Symbols are
    complex64 and finite. A channel's gains are scalars, or arrays with one gain a symbol.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.reset()

    def reset(self) -> None:
        """Forgets all that was learned."""
        self._start_from(density.initial_weights(self._rng), steps=0)

    def _start_from(self, weights: np.ndarray, steps: int) -> None:
        self.steps = steps
        self.used_network = False  # for the last `llr`
        self._weights = torch.tensor(weights, requires_grad=True)
        self._average = torch.tensor(weights)
        self._moments, self._adam_steps = torch.zeros(2, len(weights)).unbind(), 0
        self._lead = 0.0
        self._forget_examples(GROUP)

    def _forget_examples(self, group: int) -> None:
        self._labelled, self._unlabelled, self._group, self._unseen = Replay(), Replay(), group, False

    def remember(self, x: np.ndarray, channel: Channel, bits_a: np.ndarray, bits_b: np.ndarray) -> None:
        """Takes pilots: symbols for which both sources' bits are known."""
        self._remember_labelled(x, channel, 2 * bits_a + (bits_a ^ bits_b) == _POINT)

    def remember_xor(self, x: np.ndarray, channel: Channel, xor_bits: np.ndarray) -> None:
        """Takes payload whose XOR bits were confirmed."""
        self._remember_labelled(x, channel, xor_bits == _POINT % 2)

    def remember_unlabelled(self, x: np.ndarray, channel: Channel) -> None:
        """Takes payload of which nothing is known. It is skipped unless its bits look whitened."""
        if len(x) < GROUP:
            return
        examples = self._examples(x, channel, np.ones((4, len(x)), bool))
        nearest = density.round_log_densities(examples.offsets).argmax(0).ravel()
        by_xor, by_sign = np.mean(nearest % 2), np.mean(nearest // 2)
        if max(abs(by_xor - 0.5), abs(by_sign - 0.5)) < 0.15:
            self._unlabelled.add(examples)

    def _remember_labelled(self, x: np.ndarray, channel: Channel, possible: np.ndarray) -> None:
        if len(x):
            examples = self._examples(x, channel, possible)
            self._labelled.add(examples)
            self._unseen = True

    def _examples(self, x: np.ndarray, channel: Channel, possible: np.ndarray) -> Examples:
        group = 1 if channel.tracked else GROUP
        if group != self._group:
            self._forget_examples(group)
        count = -(-min(len(x), KEPT_SYMBOLS) // group) * group
        chosen = np.arange(count) * len(x) // count
        features, offsets = density.describe(x[chosen].reshape(-1, group), channel.at(chosen))
        return Examples(
            features, offsets, np.where(possible[:, chosen], 0, _EXCLUDED).reshape(offsets.shape[1:])
        )

    @one_torch_thread()
    def train(self) -> float:
        """One step on remembered symbols. Returns the XOR cross-entropy of the labelled ones, in nats."""
        groups = TRACKED_GROUPS if self._group == 1 else 1
        labelled = self._labelled.draw(LABELLED_BURSTS, groups, self._rng)
        if not labelled:
            return float("nan")
        batch = Examples.join(labelled + self._unlabelled.draw(UNLABELLED_BURSTS, groups, self._rng))
        features, offsets, prior = map(torch.from_numpy, batch)
        with torch.enable_grad():
            given_point = density.log_densities(self._weights, features, offsets)
            as_known = density.log_sum_exp(given_point + prior).mean()
            # The difference is the cross-entropy of the labels, and zero where there are none.
            label_loss = density.log_sum_exp(given_point).mean() - as_known
            (gradient,) = torch.autograd.grad(DECISION_WEIGHT * label_loss - as_known, self._weights)
        self._adam(gradient)

        sizes = [part.prior.shape[1] for part in labelled]
        sign = _xor_llr(batch.prior[:, : sum(sizes)]).clip(-1, 1)
        margin = _xor_llr(given_point.detach().numpy()[:, : sum(sizes)]) * sign
        if self._unseen:
            round_margin = _xor_llr(density.round_log_densities(labelled[0].offsets)) * sign[: sizes[0]]
            lead = _squared_error(round_margin) - _squared_error(margin[: sizes[0]])
            self._lead = min(max(LEAD_DECAY * self._lead + lead, -LEAD_LIMIT), LEAD_LIMIT)
            self._unseen = False
        return float(softplus(-margin).mean())

    def _adam(self, gradient: torch.Tensor) -> None:
        # Written out because torch.optim takes over a second to load, which would stall a live radio.
        norm = float(gradient.norm())
        if not np.isfinite(norm):
            return
        gradient /= max(norm, 1.0)
        self.steps += 1
        self._adam_steps += 1
        mean, square = self._moments
        mean.lerp_(gradient, 1 - MOMENTUM)
        square.lerp_(gradient * gradient + 1e-16, 1 - SMOOTHING)
        unbias = (1 - SMOOTHING**self._adam_steps) ** 0.5 / (1 - MOMENTUM**self._adam_steps)
        # Trained weights come back gently, while their memory of examples refills.
        warm_up = self._adam_steps / min(self.steps, 200) if self._adam_steps < 200 else 1
        weights = self._weights.detach()
        weights.addcdiv_(mean, square.sqrt(), value=-LEARNING_RATE * unbias * warm_up)
        self._average.lerp_(weights, AVERAGING)

    def llr(self, x: np.ndarray, channel: Channel) -> np.ndarray:
        """float32 LLRs of one burst. The network gives them if it describes this burst clearly better than
        round clouds do, and hasn't done worse on recent labels; otherwise `true_metric` does."""
        self.used_network = self._lead > LEAD_NEEDED and self._describes_better(x, channel)
        return self.last_rule(x, channel)

    def last_rule(self, x: np.ndarray, channel: Channel) -> np.ndarray:
        """LLRs by whichever rule `llr` chose last, as for drawing its decision regions."""
        plain = true_metric(x, channel)
        if not self.used_network:
            return plain
        step = 512 if channel.tracked else 4096  # so that the network's work stays in the cache
        parts = [slice(first, first + step) for first in range(0, len(x), step)]
        learned = [_xor_llr(self._evaluate(x[part], channel.at(part))[0]).ravel() for part in parts]
        return np.concatenate(learned) + TIE_BREAK * np.tanh(plain)

    def _describes_better(self, x: np.ndarray, channel: Channel) -> bool:
        if self.steps == 0 or len(x) < 2:
            return False
        probe = slice(None, None, max(1, len(x) // PROBE_SYMBOLS))
        given_point, offsets = self._evaluate(x[probe], channel.at(probe))
        learned, plain = (
            _log_add(*_by_xor(terms)) for terms in (given_point, density.round_log_densities(offsets))
        )
        # Capped, or a few huge gains on outliers would swell the standard error and hide themselves.
        gain = np.minimum(learned - plain, 3)
        return bool(gain.mean() > SIGNIFICANCE * gain.std() / np.sqrt(gain.size))

    @one_torch_thread()
    def _evaluate(self, x: np.ndarray, channel: Channel) -> tuple[np.ndarray, np.ndarray]:
        features, offsets = density.describe(x[:, None] if channel.tracked else x[None], channel)
        with torch.inference_mode():
            given_point = density.log_densities(
                self._average, torch.from_numpy(features), torch.from_numpy(offsets)
            )
        return given_point.numpy(), offsets

    def save(self, path: StrPath) -> None:
        save_archive(path, KIND, VERSION, {"steps": self.steps}, {"weights": self._average.numpy().copy()})

    def load(self, path: StrPath) -> None:
        meta, arrays = load_archive(path, KIND, VERSION)
        weights, steps = arrays.get("weights", np.empty(0)), meta.get("steps")
        if (
            weights.shape != (density.WEIGHTS,)
            or weights.dtype != np.float32
            or not np.isfinite(weights).all()
        ):
            raise UserError(f"{path} doesn't hold the demapper's {density.WEIGHTS} finite float32 weights")
        if not isinstance(steps, int) or steps < 0:
            raise UserError(f"{path} doesn't say how many steps its demapper was trained for")
        self._start_from(weights, steps)


def _xor_llr(given_point: np.ndarray) -> np.ndarray:
    equal, unequal = _by_xor(given_point)
    return unequal - equal


def _by_xor(given_point: np.ndarray) -> np.ndarray:
    return _log_add(given_point[:2], given_point[2:])


def _log_add(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum(a, b) + softplus(-np.abs(a - b))


def _squared_error(margin: np.ndarray) -> float:
    """The summed square of the probability given to the wrong bit: a smooth count of errors."""
    return float(np.square((1 - np.tanh(margin / 2)) / 2).sum())
