"""The complex gain of one or two sources at every symbol of a frame.

Free-running oscillators turn each source by degrees a symbol. A periodogram over the pilots takes that
out, least squares in a sliding window follows what is left, and expectation-maximisation (EM) then lets
the data symbols act as further pilots.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import convolve1d

from relaychart.dsp.phasors import phasor
from relaychart.link.acquisition import tone_offset
from relaychart.link.layout import BLOCK, PILOT_COLUMNS, PILOTS, pilots_of

_OFFSET_REACH = 0.003  # cycles a symbol: ten standard deviations of a preamble's estimate at 0 dB
# In blocks. Pilots are few, so they need a longer window than all the symbols together.
_PILOT_WINDOW = np.hanning(49)[1:-1].astype(np.float32)
_DATA_WINDOW = np.hanning(19)[1:-1].astype(np.float32)
_EM_STEPS = 2


@dataclass(frozen=True)
class Track:
    gains: np.ndarray  # complex64 [sources, symbols]
    offsets: list[float]  # cycles a symbol
    powers: list[float]
    noise: float  # complex power


def track(x: np.ndarray, offsets: dict[str, float]) -> Track:
    """Follow each node in `offsets` (its preamble's estimate) through symbols x [blocks * BLOCK]."""
    pilots = np.array([PILOTS[node][: len(x) // BLOCK] for node in offsets])
    time = np.arange(len(x), dtype=np.float32)
    fine = [_pilot_offset(x, time, *each) for each in zip(pilots, offsets.values(), strict=True)]
    carriers = phasor(np.outer(np.float32(2 * np.pi) * np.array(fine, np.float32), time))
    carriers = carriers.reshape(len(fine), -1, BLOCK)
    derotated = x.reshape(-1, BLOCK) * carriers.conj()
    beat = carriers[-1] * carriers[0].conj()

    at = (..., PILOT_COLUMNS)
    gains = _least_squares(derotated[at], beat[at], pilots, pilots.prod(axis=0), _PILOT_WINDOW)

    def noise_of(gains: np.ndarray) -> float:
        residual = pilots_of(x) - (gains * carriers[at] * pilots).sum(axis=0)
        return float(np.mean(np.abs(residual) ** 2) + 1e-6 * np.mean(np.abs(gains) ** 2)) + 1e-30

    for _ in range(_EM_STEPS):
        symbols, product = _expected_symbols(derotated, beat, gains, noise_of(gains))
        symbols[at], product[at] = pilots, pilots.prod(axis=0)
        gains = _least_squares(derotated, beat, symbols, product, _DATA_WINDOW)
    powers = np.mean(np.abs(gains) ** 2, axis=(1, 2)).astype(float) + 1e-30
    return Track((gains * carriers).reshape(len(fine), -1), fine, powers.tolist(), noise_of(gains))


def bpsk_llr(x: np.ndarray, gain: np.ndarray, noise: float) -> np.ndarray:
    """LLR of one source's bits: -4 Re(x g*) / N."""
    return (x * gain.conj()).real * np.float32(-4 / noise)


def _pilot_offset(x: np.ndarray, time: np.ndarray, pilots: np.ndarray, coarse: float) -> float:
    # Summing a pair cancels the other source, whose pair is orthogonal.
    pairs = pilots_of(x) * pilots * phasor(pilots_of(time) * np.float32(-2 * np.pi * coarse))
    return coarse + tone_offset(pairs.sum(axis=1), _OFFSET_REACH * BLOCK) / BLOCK


def _least_squares(
    derotated: np.ndarray, beat: np.ndarray, symbols: np.ndarray, product: np.ndarray, window: np.ndarray
) -> np.ndarray:
    """The M step: gains [sources, blocks, 1] that best explain the symbols in a window around each block.

    `derotated` and `symbols` are [sources, blocks, n]. `beat` (B's carrier over A's) and `product` (the
    expected a b) are [blocks, n], and couple the two sources' normal equations.
    """
    weight = convolve1d(np.full(len(beat), beat.shape[1], np.float32), window, mode="constant")

    def local_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return convolve1d((values * weights).sum(axis=-1), window, mode="constant") / weight

    alone = local_mean(derotated, symbols)
    if len(alone) == 1:
        return alone[..., None]
    coupling = local_mean(beat, product)
    solved = np.array([alone[0] - coupling * alone[1], alone[1] - coupling.conj() * alone[0]])
    return (solved / (1 - np.abs(coupling) ** 2))[..., None]


def _expected_symbols(
    derotated: np.ndarray, beat: np.ndarray, gains: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """The E step: each source's posterior mean, and that of their product.

    p(a, b) is proportional to exp(a u + b v - a b w), with u and v each source's own evidence and w their
    overlap. Given a = b it is one BPSK symbol with evidence u + v, and given a = -b one with u - v.
    """
    scaled = gains.conj() * np.float32(2 / noise)
    evidence = (derotated * scaled).real
    if len(gains) == 1:
        symbols = np.tanh(evidence)
        return symbols, symbols[0]
    overlap = (beat * (gains[1] * scaled[0])).real
    cases = np.array([evidence[0] + evidence[1], evidence[0] - evidence[1]])
    means = np.tanh(cases)
    log_cosh = np.abs(cases) - np.log(1 + np.abs(means))
    product = np.tanh((log_cosh[0] - log_cosh[1]) * np.float32(0.5) - overlap)
    same, opposite = means[0] * (0.5 + 0.5 * product), means[1] * (0.5 - 0.5 * product)
    return np.array([same + opposite, same - opposite]), product
