"""Estimates of a channel that is constant over a burst."""

import numpy as np

from relaychart.relay.model import Channel, bpsk

# No estimate claims more than 60 dB, so noise-free input gives finite LLRs.
MIN_NOISE_SHARE = 1e-6
MAX_EM_STEPS = 20
MIN_SHARE = 0.35  # of the payload, for each XOR value
# EM has converged when the points move by less than this share of the noise power.
EM_TOLERANCE = 1e-4


def least_squares(x: np.ndarray, bits_a: np.ndarray, bits_b: np.ndarray) -> Channel:
    """The channel from pilots alone. They must hold both XOR values, or the sources can't be told apart."""
    counts, sums = _pilot_statistics(x, bits_a, bits_b)
    return _fit(counts, sums, _energy(x), len(x) - 2)


def expectation_maximisation(
    pilots: np.ndarray, bits_a: np.ndarray, bits_b: np.ndarray, payload: np.ndarray, channel: Channel
) -> Channel:
    """`channel`, the pilots' least-squares estimate, refined with soft decisions on the payload."""
    pilot_counts, pilot_sums = _pilot_statistics(pilots, bits_a, bits_b)
    energy, total = _energy(pilots) + _energy(payload), len(pilots) + len(payload)
    plane = np.stack([payload.real, payload.imag])
    points = np.array(channel.points)
    for step in range(MAX_EM_STEPS):
        directions = (points * (2 / channel.noise)).astype(np.complex64).view(np.float32).reshape(2, 2)
        along = directions @ plane
        # Log-likelihoods of +equal, +unequal, -equal and -unequal, then their posteriors.
        weight = np.stack([along, -along])
        weight -= (np.abs(points) ** 2 / channel.noise).astype(np.float32)[:, None]
        weight -= weight.max(axis=(0, 1))
        np.exp(np.maximum(weight, -30, out=weight), out=weight)
        weight /= weight.sum(axis=(0, 1))
        counts = weight.sum(axis=(0, 2))
        # A payload that isn't whitened would pull the rarer XOR value's point onto the commoner one's.
        if step == 0 and counts.min() < MIN_SHARE * len(payload):
            return channel
        sums = ((weight[0] - weight[1]) @ plane.T).view(np.complex64)[:, 0]
        channel = _fit(pilot_counts + counts, pilot_sums + sums, energy, total - 2)
        previous, points = points, np.array(channel.points)
        if np.abs(points - previous).max() ** 2 < EM_TOLERANCE * channel.noise:
            break
    return channel


def _pilot_statistics(x: np.ndarray, bits_a: np.ndarray, bits_b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each XOR value: the number of pilots, and their sum with source A's sign removed."""
    xor = bits_a ^ bits_b
    member = np.stack([1 - xor, xor]).astype(np.float64)
    return member.sum(axis=1), (member * (x * bpsk(bits_a))).sum(axis=1)


def _fit(counts: np.ndarray, sums: np.ndarray, energy: float, freedom: int) -> Channel:
    points = sums / counts
    residual = energy - counts @ np.abs(points) ** 2
    return Channel.from_points(points[0], points[1], max(residual, MIN_NOISE_SHARE * energy) / freedom)


def _energy(x: np.ndarray) -> float:
    return float(np.square(np.abs(x), dtype=np.float64).sum())
