"""Decision regions: drawn on a grid, and integrated where errors are too rare to count."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.optimize import brentq

from relaychart.relay import gaussian, maps
from relaychart.relay.constellation import BPSK, Constellation
from relaychart.relay.demappers import Burst
from relaychart.relay.model import Channel

Rule = Callable[[np.ndarray], np.ndarray]  # symbols [n] to LLRs [n * bits]

VIEW_SIDE, VIEW_SYMBOLS = 48, 500  # The side is for BPSK, and grows with the bits.
SAME_PHASE = 0.1  # Radians of relative phase within which symbols fit the regions that are drawn.
# The integral's samples for each pair, and their reach in standard deviations of the complex noise. Denser
# constellations cost more a sample, and their errors aren't as rare.
QUADRATURE = {"bpsk": (40_000, 5.5), "qpsk": (2000, 3.8), "16qam": (100, 2.8)}
RARE_ERRORS = 0.1  # With more noise than this, a quarter of the samples is enough.


def known_channel_rule(
    channel: Channel, constellation: Constellation = BPSK, of: str = "xor", max_log: bool = False
) -> Rule:
    """The genie's rule, or with `max_log` the paper's distance metric."""

    def rule(x: np.ndarray) -> np.ndarray:
        found = gaussian.log_likelihoods(x, channel.gains, channel.noise, constellation)
        return maps.llrs(found, constellation, of, max_log=max_log)

    return rule


def on_grid(rule: Rule, extent: float, side: int) -> np.ndarray:
    """LLRs [bits, side, side] at the centres of cells over ±extent. Rows go up the imaginary axis."""
    axis = ((np.arange(side) + 0.5) * 2 / side - 1) * extent
    llr = rule((axis + 1j * axis[:, None]).astype(np.complex64).ravel())
    return llr.reshape(side, side, -1).transpose(2, 0, 1)


def snapshot(rule: Rule, burst: Burst) -> dict[str, Any]:
    """What a display needs to draw `burst`, with the `rule` that held at its start.

    Where the gains turn, it shows those symbols whose sources lay as they did then, turned back with A.
    """
    gains, constellation = burst.channel.gains, burst.constellation
    turned = np.broadcast_to(np.angle(gains * gains[:, :1].conj()), (2, len(burst.x)))
    shown = np.cos(turned[1] - turned[0]) > np.cos(SAME_PHASE)
    shown[burst.labels.at] = False
    power = gaussian.energy(gains[:, 0]).sum() * gaussian.energy(constellation.points).max()
    extent = 2.2 * float(np.sqrt(power / constellation.bits**0.5 + burst.channel.noise))
    return {
        "extent": extent,
        "bits": constellation.bits,
        "regions": on_grid(rule, extent, int(VIEW_SIDE * constellation.bits**0.5)),
        "symbols": (burst.x * np.exp(-1j * turned[0]))[shown][:VIEW_SYMBOLS].astype(np.complex64),
    }


def error_probability(
    rule: Rule,
    channel: Channel,
    constellation: Constellation = BPSK,
    of: str = "xor",
    symmetric: bool = False,
) -> float:
    """The bit error rate of a decision rule in Gaussian noise; for BPSK, valid down to about 1e-11.

    A `symmetric` rule does as well when all is turned by the constellation's symmetry, which saves work.
    """
    a = constellation.points[constellation.pairs[0]]
    pairs = np.flatnonzero((a.real > 0) & (a.imag >= 0)) if symmetric else np.arange(len(a))
    count, reach = QUADRATURE[constellation.name]
    noise, weight = _noise_samples(len(pairs), count // 4 if channel.noise > RARE_ERRORS else count, reach)
    x = channel.points(constellation)[pairs] + np.sqrt(channel.noise) * noise
    sent = constellation.bits_of(maps.mapped(constellation, of)[pairs]).reshape(len(pairs), 1, -1)
    wrong = (rule(x.astype(np.complex64).ravel()) > 0).reshape(*x.shape, -1) != sent
    return float((wrong.mean(axis=2) * weight).sum())


def genie_error_rate(
    snr_db: float,
    gain: float = 1.0,
    phases_deg: np.ndarray | None = None,
    modulation: str = "bpsk",
    network_map: str = "xor",
) -> float:
    """The genie's bit error rate over all phases of h, or over these: [bursts], or [bursts, moments]."""
    constellation = Constellation.named(modulation)
    phases = np.arange(1.5, 90, 3) if phases_deg is None else phases_deg
    # The rate is the same at θ, -θ and 180° - θ, and varies slowly.
    folded, which = np.unique(np.round(np.abs((phases + 90) % 180 - 90) / 0.75) * 0.75, return_inverse=True)
    channels = [Channel.of_paper(gain * np.exp(1j * np.deg2rad(phase)), snr_db) for phase in folded]
    rates = np.array(
        [
            [
                error_probability(known_channel_rule(c, constellation, of), c, constellation, of, True)
                for c in channels
            ]
            for of in maps.choices(constellation, network_map)
        ]
    )
    return float(rates[:, which.reshape(len(phases), -1)].mean(axis=2).min(axis=0).mean())


def gap_db(
    error_rate: float,
    snr_db: float,
    gain: float = 1.0,
    phases_deg: np.ndarray | None = None,
    modulation: str = "bpsk",
    network_map: str = "xor",
) -> float:
    """How much less SNR the genie needs for this error rate; NaN where it has none such."""
    if not 1e-10 < error_rate < 0.45:
        return float("nan")
    genie = partial(
        genie_error_rate, gain=gain, phases_deg=phases_deg, modulation=modulation, network_map=network_map
    )

    @cache
    def excess(snr: float) -> float:
        return float(np.log(max(genie(snr), 1e-14) / error_rate))

    for reach in (1, 6, 40):
        if excess(snr_db - reach) * excess(snr_db + reach) < 0:
            return snr_db - brentq(excess, snr_db - reach, snr_db + reach, xtol=2e-3)
    return float("nan")


@cache
def _noise_samples(pairs: int, count: int, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Points and weights [pairs, count] for an integral over unit complex noise. They lie on a sunflower
    spiral, which unlike a grid lines up with no straight boundary. Each pair has its own."""
    pair = np.arange(pairs)[:, None]
    step = np.arange(count) + (pair + 0.5) / pairs
    radius = reach * np.sqrt(step / count)
    weight = np.exp(-(radius**2))
    weight /= pairs * weight.sum(axis=1, keepdims=True)
    return radius * np.exp(1j * (np.pi * (3 - np.sqrt(5)) * step + pair**2)), weight
