"""The complex gain of one or two sources at every symbol of a frame, whose pilots are spread through it.

Free-running oscillators turn each source by degrees a symbol. A periodogram over the pilots takes that
out, and least squares in a sliding window follows what is left. The relay's `wander` then lets the data
symbols act as further pilots.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from relaychart.dsp.phasors import phasor
from relaychart.link.acquisition import tone_offset
from relaychart.link.layout import BLOCK, PILOTS, pilots_of
from relaychart.relay.constellation import BPSK
from relaychart.relay.gaussian import MIN_NOISE_SHARE, Pilots, energy
from relaychart.relay.tracking import wander
from relaychart.relay.tracking.samples import Samples

_OFFSET_REACH = 0.003  # cycles a symbol: ten standard deviations of a preamble's estimate at 0 dB
# In blocks. Pilots are few, so they need a longer window than all the symbols together.
_PILOT_WINDOW = np.hanning(49)[1:-1].astype(np.float32)
_EM_STEPS = 2


@dataclass(frozen=True)
class FrameTrack:
    gains: np.ndarray  # complex64 [sources, symbols]
    offsets: list[float]  # cycles a symbol
    powers: list[float]
    noise: float  # complex power
    pilots: Pilots


def track(x: np.ndarray, offsets: dict[str, float], pilots_only: bool = False) -> FrameTrack:
    """Follow each node in `offsets` (its preamble's estimate) through symbols x [blocks * BLOCK]."""
    signs, pilots = _pilots(tuple(offsets), len(x) // BLOCK)
    time = np.arange(len(x), dtype=np.float32)
    fine = [_pilot_offset(x, time, *each) for each in zip(signs, offsets.values(), strict=True)]
    carriers = phasor(np.outer(np.float32(2 * np.pi) * np.array(fine, np.float32), time))

    heard, sent = pilots_of(x), signs * pilots_of(carriers)
    sums = (
        (sent.conj() * heard).sum(axis=-1),
        energy(sent).sum(axis=-1),
        (sent[0].conj() * sent[-1]).sum(axis=-1),
    )
    local = wander.windowed_least_squares(*sums, _PILOT_WINDOW)
    residual = energy(heard - (local[..., None] * sent).sum(axis=0))
    noise = float(residual.mean() + MIN_NOISE_SHARE * energy(local).mean()) + 1e-30
    gains, samples = local.repeat(BLOCK, axis=1) * carriers, Samples(x, time, pilots, BPSK)
    gains, noise = wander.followed(samples, carriers, gains, noise, 0 if pilots_only else _EM_STEPS)
    powers = energy(gains).mean(axis=1, dtype=float) + 1e-30
    return FrameTrack(gains, fine, powers.tolist(), noise, pilots)


def bpsk_llr(x: np.ndarray, gain: np.ndarray, noise: float) -> np.ndarray:
    """LLR of one source's bits: -4 Re(x g*) / N."""
    return (x * gain.conj()).real * np.float32(-4 / noise)


@cache
def _pilots(nodes: tuple[str, ...], blocks: int) -> tuple[np.ndarray, Pilots]:
    """These nodes' pilot symbols [nodes, blocks, 2], and the same as the tracker takes them."""
    signs = np.array([PILOTS[node][:blocks] for node in nodes])
    bits = (signs < 0).reshape(len(nodes), -1).astype(int)
    return signs, Pilots(
        pilots_of(np.arange(blocks * BLOCK)).ravel(), BPSK.pair(*bits) if len(bits) == 2 else bits[0]
    )


def _pilot_offset(x: np.ndarray, time: np.ndarray, pilots: np.ndarray, coarse: float) -> float:
    # Summing a pair cancels the other source, whose pair is orthogonal.
    pairs = pilots_of(x) * pilots * phasor(pilots_of(time) * np.float32(-2 * np.pi * coarse))
    return coarse + tone_offset(pairs.sum(axis=1), _OFFSET_REACH * BLOCK) / BLOCK
