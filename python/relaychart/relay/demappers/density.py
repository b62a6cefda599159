"""The network behind `method="ann"`: what the receiver really makes of each constellation point.

Classical detectors put a circular Gaussian on each point. This 40-40 network looks at where a point lies and
gives the true shape of its cluster, as a mixture of shifted and stretched Gaussians. As it models the symbols
themselves, it learns from unlabelled payload as well as from pilots, and its likelihood on a burst says at
once whether it describes that burst better than a classical detector does.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import nn

from relaychart.relay.constellation import Constellation
from relaychart.relay.model import Channel
from relaychart.relay.probability import NEGLIGIBLE

FEATURES, HIDDEN, COMPONENTS = 9, 40, 4
# Clipped symbols lie on a line, where an unlimited Gaussian would grow infinitely sharp.
MAX_LOG_SHARPNESS = 3.0
# The components start as a nearly circular cluster with a faint wide halo.
_FIRST_SHAPE = [
    [0, 0, 0, -3],  # log weight
    [0.4, -0.2, -0.2, 0],  # shift along the point's direction
    [0, 0.3, -0.3, 0],  # and across it
    [0.3, 0.1, 0.1, -0.7],  # log sharpness along
    [0.3, 0.1, 0.1, -0.7],  # and across
    [0, 0, 0, 0],  # shear
]


def features_of(channel: Channel, constellation: Constellation) -> np.ndarray:
    """[FEATURES, pairs, R or 1]: where each point lies, for gains [R] or constant ones, at any level."""
    gains = channel.gains * np.float32(channel.noise**-0.5)
    from_a, from_b = constellation.points[constellation.pairs, None] * gains[:, None]
    # The point, and where it would lie with B's sign flipped. Together they give the whole geometry.
    radius, direction = _polar(np.array([from_a + from_b, from_a - from_b]))
    power = np.square(np.abs(gains)).sum(axis=0) + 1
    size, twice = radius / np.sqrt(power), direction * direction
    between = twice[0] * twice[1].conj() * size[1]
    # Each is scaled to about ±1. Angles enter as their harmonics, in which offsets and skews are linear.
    features = np.empty((FEATURES, *from_a.shape), np.float32)
    features[:2], features[2] = 2 * size - 2, np.log(1 / power + 1e-3) + 2
    angles = np.array([direction[0], twice[0], between]) / 2
    features[3::2], features[4::2] = angles.real, angles.imag
    return features


def offsets_of(x: np.ndarray, channel: Channel, constellation: Constellation) -> np.ndarray:
    """[2, pairs, R, S] of symbols `x` [R, S]: R groups of S symbols, with gains for each group or for all.

    An offset is x less the point, along and across the point's own direction, in the noise's standard
    deviations.
    """
    unit = np.float32(channel.noise**-0.5)
    radius, direction = _polar(channel.points(constellation) * unit)
    turned = x * (direction.conj() * unit)[..., None]
    return np.array([turned.real - radius[..., None], turned.imag])


def _polar(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    radius = np.abs(points)
    return radius, np.where(radius > 0, points, 1) * (1 / np.where(radius > 0, radius, 1))


def seeded_layers(sizes: list[int], rng: np.random.Generator) -> list[nn.Linear]:
    """The last starts at zero. Torch's own initialisation would use its global generator."""
    layers = [nn.utils.skip_init(nn.Linear, *each) for each in pairwise(sizes)]
    for layer in layers:
        nn.init.zeros_(layer.weight)
        nn.init.zeros_(layer.bias)
    for layer in layers[:-1]:
        layer.weight.data = torch.tensor(rng.normal(0, layer.in_features**-0.5, layer.weight.shape)).float()
    return layers


class DensityNetwork(nn.Module):
    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__()
        first, second, last = seeded_layers([FEATURES, HIDDEN, HIDDEN, len(_FIRST_SHAPE) * COMPONENTS], rng)
        last.bias.data = torch.tensor(_FIRST_SHAPE).ravel()
        self.shape = nn.Sequential(first, nn.Tanh(), second, nn.Tanh(), last)

    def forward(
        self, features: torch.Tensor, offsets: torch.Tensor, shared: torch.Tensor | None = None
    ) -> torch.Tensor:
        """[pairs, R, S] log(π N p(x | pair)). With `shared` [R], group r has the features `shared[r]`."""
        shape = self.shape(features.flatten(1).T).T.contiguous().view(-1, COMPONENTS, *features.shape[1:], 1)
        logit, shift, log_sharpness, shear = shape.split_with_sizes([1, 2, 2, 1])
        log_sharpness = log_sharpness.clamp(-MAX_LOG_SHARPNESS, MAX_LOG_SHARPNESS)
        parts = logit[0].log_softmax(0) + log_sharpness.sum(0), shift, log_sharpness.exp(), shear[0]
        height, shift, sharpness, shear = (
            parts if shared is None else (_spread(each, shared) for each in parts)
        )
        along, across = ((offsets[:, None] - shift) * sharpness).unbind()
        along = torch.addcmul(along, shear, across)
        return log_sum_exp(height - along * along - across * across)


def _spread(values: torch.Tensor, shared: torch.Tensor) -> torch.Tensor:
    """`values[..., shared, :]`, for inference. Torch's own indexing takes several times as long."""
    return torch.from_numpy(values.numpy()[..., 0].take(shared.numpy(), axis=-1)[..., None])


def log_sum_exp(terms: torch.Tensor) -> torch.Tensor:
    """Over the first axis. Unlike torch's, it drops tiny terms, whose denormals are slow."""
    peak = terms.detach().amax(0)
    return (terms - peak).clamp(min=NEGLIGIBLE).exp().sum(0).log() + peak
