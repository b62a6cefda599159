"""The network behind `method="ann"`: what the receiver really makes of each constellation point.

Classical detectors take each of the four points to be a round Gaussian cloud. This 40-40 network looks
at where a point lies and gives the cloud's true shape, as a mixture of shifted and stretched Gaussians.
As it models the symbols themselves, it learns from unlabelled payload as well as from pilots, and its
likelihood on a burst says at once whether it describes that burst better than the round clouds do.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np
import torch

from relaychart.relay.model import Channel

FEATURES, HIDDEN, COMPONENTS = 9, 40, 4
# Each component has a weight, a shift (2), a sharpness (2) and a shear.
_LAYERS = list(pairwise([FEATURES, HIDDEN, HIDDEN, 6 * COMPONENTS]))
_SIZES = [size for fan_in, fan_out in _LAYERS for size in (fan_in * fan_out, fan_out)]
WEIGHTS = sum(_SIZES)
# Clipped symbols lie on a line, where an unlimited Gaussian would grow infinitely sharp.
MAX_LOG_SHARPNESS = 3.0


def describe(x: np.ndarray, channel: Channel) -> tuple[np.ndarray, np.ndarray]:
    """The network's view of symbols `x` `[R, S]`: R groups of S symbols, with gains for each group.

    Returns features `[FEATURES, 4, R]` and offsets `[2, 4, R, S]`, for the points +equal, +unequal, -equal
    and -unequal. An offset is x less the point, along and across the point's own direction, in units of
    the noise's standard deviation. Neither depends on the signal's level.
    """
    features, turn, centre = (_geometry if channel.tracked else _constant_geometry)(channel)
    turned = x * turn[..., None]
    offsets = np.empty((2, *turned.shape), np.float32)
    np.subtract(turned.real, centre[..., None], out=offsets[0])
    offsets[1] = turned.imag
    return features.repeat(len(x) // features.shape[2], axis=2), offsets


def _geometry(channel: Channel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's features, the factor that turns it onto the real axis, and where it then lies."""
    pair = np.array(channel.points, np.complex64).reshape(2, -1)
    points = np.concatenate([pair, -pair])
    radius = np.abs(points)
    direction = np.where(radius > 0, points, 1) / np.where(radius > 0, radius, 1)
    power = (radius[0] ** 2 + radius[1] ** 2) / 2 + np.float32(channel.noise)
    size, twice, other = radius / np.sqrt(power), direction * direction, [1, 0, 1, 0]
    between = twice * twice[other].conj() * size[other]
    # Each is scaled to about ±1. Angles enter as their harmonics, in which offsets and skews are linear.
    features = np.empty((FEATURES, *points.shape), np.float32)
    features[0], features[1] = 2 * size - 2, 2 * size[other] - 2
    features[2] = np.log(channel.noise / power + 1e-3) + 2
    features[3], features[4] = direction.real / 2, direction.imag / 2
    features[5], features[6] = twice.real / 2, twice.imag / 2
    features[7], features[8] = between.real / 2, between.imag / 2
    unit = np.float32(channel.noise**-0.5)
    return features, direction.conj() * unit, radius * unit


_constant_geometry = lru_cache(maxsize=8)(_geometry)  # a burst asks for it four times


def initial_weights(rng: np.random.Generator) -> np.ndarray:
    """All weights in one vector. They start as a nearly round cloud with a faint wide halo."""
    weights = np.zeros(WEIGHTS, np.float32)
    parts = np.split(weights, np.cumsum(_SIZES)[:-1])
    for (fan_in, _), matrix in zip(_LAYERS[:2], parts[::2], strict=False):
        matrix[:] = rng.normal(0, fan_in**-0.5, matrix.size)
    sharpness = [0.3, 0.1, 0.1, -0.7]
    parts[-1][:] = np.ravel(
        [[0, 0, 0, -3], [0.4, -0.2, -0.2, 0], [0, 0.3, -0.3, 0], sharpness, sharpness, [0] * 4]
    )
    return weights


def round_log_densities(offsets: np.ndarray) -> np.ndarray:
    """What `log_densities` would give if every cloud were round and Gaussian."""
    return -np.square(offsets).sum(0)


def log_densities(weights: torch.Tensor, features: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
    """log(π p) of each symbol, given each point: `[4, R, S]`."""
    w1, b1, w2, b2, w3, b3 = weights.split_with_sizes(_SIZES)
    hidden = torch.addmm(b1[:, None], w1.view(HIDDEN, -1), features.flatten(1)).tanh()
    hidden = torch.addmm(b2[:, None], w2.view(HIDDEN, -1), hidden).tanh()
    shape = torch.addmm(b3[:, None], w3.view(-1, HIDDEN), hidden).view(6, COMPONENTS, 4, -1, 1)
    logit, shift, log_sharpness, shear = shape.split_with_sizes([1, 2, 2, 1])
    log_sharpness = log_sharpness.clamp(-MAX_LOG_SHARPNESS, MAX_LOG_SHARPNESS)
    along, across = ((offsets[:, None] - shift) * log_sharpness.exp()).unbind()
    along = torch.addcmul(along, shear[0], across)
    height = logit[0].log_softmax(0) + log_sharpness.sum(0)
    return log_sum_exp(height - along * along - across * across)


def log_sum_exp(terms: torch.Tensor) -> torch.Tensor:
    """Over the first axis. Unlike torch's, it drops tiny terms, whose denormals are slow."""
    peak = terms.detach().amax(0)
    return (terms - peak).clamp(min=-30).exp().sum(0).log() + peak
