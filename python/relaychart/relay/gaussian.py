"""The likelihood of what two sources sent, in Gaussian noise, and the E step of EM under it.

With z = x / √N and u = g / √N for each source, the log-likelihood of symbols a and b is

    -|z - uA a - uB b|² = 2 Re(a* uA* z) + 2 Re(b* uB* z) - |a|²|uA|² - |b|²|uB|² - 2 Re(a* b uA* uB) - |z|²

Each term is a statistic of the symbols times a feature of the sample. So one matrix product gives the
likelihood of every choice of symbols, and another the posterior means of the statistics, which are all that
an M step needs. Arrays may have further axes in front, for several trial channels at once.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from relaychart.relay.constellation import Constellation
from relaychart.relay.probability import normalised

MIN_NOISE_SHARE = 1e-6  # No estimate claims more than 60 dB, so noise-free input gives finite LLRs.
# Above so many multiplications, OpenBLAS wakes a second thread, which then spins on a core that the flowgraph
# needs. Its only switch is for the whole program.
ONE_THREAD = 2**18


class Pilots(NamedTuple):
    at: np.ndarray  # [k] their places among the samples
    sent: np.ndarray  # [k] the pair at each


class Expected(NamedTuple):
    """Posterior means for each sample."""

    symbols: np.ndarray  # [sources, n] s
    energies: np.ndarray  # [sources, n] |s|²
    product: np.ndarray  # [n] a* b
    posterior: np.ndarray  # [choices, n]
    log_evidence: np.ndarray  # [n] log(π N p(x))


def log_likelihoods(
    x: np.ndarray, gains: np.ndarray, noise: float | np.ndarray, constellation: Constellation
) -> np.ndarray:
    """float32 [choices, n] log(π N p(x | choice)), from `x` [n] and `gains` [sources, n or 1]."""
    scale = (np.asarray(noise, float) ** -0.5).astype(np.float32)[..., None, None]
    z, u = x * scale, gains * scale
    matched, table = u.conj() * z, _statistics(constellation)
    features = np.empty((*matched.shape[:-2], len(table), len(x)), np.float32)
    overlap = u[..., :1, :].conj() * u[..., 1:, :]
    row = 0
    for part in (matched.real, matched.imag, energy(u) / -2, -overlap.real, overlap.imag, energy(z) / -2):
        features[..., row : row + part.shape[-2], :] = part
        row += part.shape[-2]
    return one_thread_product(2 * table.T, features)


def expectation(joint: np.ndarray, pilots: Pilots, constellation: Constellation) -> Expected:
    """From `joint` [choices, n], the log-likelihoods plus any log-prior."""
    posterior, log_evidence = normalised(joint, -2)
    posterior[..., pilots.at] = 0
    posterior[..., pilots.sent, pilots.at] = 1
    log_evidence[..., pilots.at] = joint[..., pilots.sent, pilots.at]
    means = one_thread_product(_statistics(constellation)[:-1], posterior)
    real, imaginary, energies = (means[..., first : first + 2, :] for first in (0, 2, 4))
    product = _complex(means[..., 6, :], means[..., 7, :])
    return Expected(_complex(real, imaginary), energies, product, posterior, log_evidence)


def energy(values: np.ndarray) -> np.ndarray:
    return np.square(np.abs(values))


@cache
def _statistics(constellation: Constellation) -> np.ndarray:
    """[statistics, choices]: Re s, Im s and |s|² of each source, then Re and Im of a* b, then 1."""
    s = constellation.points[constellation.pairs]
    product = s[:1].conj() * s[1:]
    return np.concatenate([s.real, s.imag, energy(s), product.real, product.imag, np.ones_like(s[:1].real)])


def one_thread_product(table: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`table @ columns`, in parts that stay on the calling thread."""
    result = np.empty((*columns.shape[:-2], len(table), columns.shape[-1]), np.float32)
    step = ONE_THREAD // table.size
    for first in range(0, columns.shape[-1], step):
        np.matmul(table, columns[..., first : first + step], out=result[..., first : first + step])
    return result


def _complex(real: np.ndarray, imaginary: np.ndarray) -> np.ndarray:
    values = np.empty(real.shape, np.complex64)
    values.real, values.imag = real, imaginary
    return values
