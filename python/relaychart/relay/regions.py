"""Decision regions: drawn on a grid, and integrated where errors are too rare to count."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import brentq

from relaychart.relay.detectors import true_metric
from relaychart.relay.model import Channel

if TYPE_CHECKING:
    from relaychart.relay.methods import Method

Rule = Callable[[np.ndarray], np.ndarray]  # symbols to LLRs

VIEW_SIDE, VIEW_SYMBOLS = 48, 500


def on_grid(rule: Rule, extent: float, side: int) -> np.ndarray:
    """LLRs at the centres of `[side, side]` cells over ±extent. Rows go up the imaginary axis."""
    axis = ((np.arange(side) + 0.5) * 2 / side - 1) * extent
    return rule((axis + 1j * axis[:, None]).astype(np.complex64).ravel()).reshape(side, side)


def snapshot(method: "Method", payload: np.ndarray) -> dict[str, Any]:
    """What a display needs to draw the burst that `method` demapped last."""
    gain_a, gain_b, noise = method.channel
    extent = 2.2 * float(np.sqrt(abs(gain_a) ** 2 + abs(gain_b) ** 2 + noise))
    return {
        "extent": extent,
        "regions": on_grid(method.llr, extent, VIEW_SIDE),
        "symbols": payload[:VIEW_SYMBOLS],
    }


def _noise_samples(count: int = 20_000, reach: float = 5.5) -> tuple[np.ndarray, np.ndarray]:
    """Points and weights for an integral over unit complex noise. A sunflower spiral covers the disc
    evenly and, unlike a grid, lines up with no straight boundary."""
    step = np.arange(count) + 0.5
    radius = reach * np.sqrt(step / count)
    weight = np.exp(-(radius**2))
    return radius * np.exp(1j * np.pi * (3 - np.sqrt(5)) * step), weight / weight.sum()


_NOISE, _WEIGHT = _noise_samples()


def error_probability(rule: Rule, channel: Channel) -> float:
    """The bit error rate of a decision rule in Gaussian noise, valid down to about 1e-11."""
    total = 0.0
    for xor, point in enumerate(channel.points):
        cloud = (point + np.sqrt(channel.noise) * _NOISE).astype(np.complex64)
        total += sum(_WEIGHT[(rule(sign * cloud) > 0) != xor].sum() for sign in (1, -1))
    return total / 4


def genie_error_rate(snr_db: float, gain: float = 1.0, phases_deg: np.ndarray | None = None) -> float:
    """The genie's bit error rate, averaged over these phases of h, or over all."""
    phases = np.arange(3.75, 90, 7.5) if phases_deg is None else phases_deg
    # The rate is the same at θ, -θ and 180° - θ, and varies slowly.
    folded, counts = np.unique(np.round(np.abs((phases + 90) % 180 - 90) / 0.75) * 0.75, return_counts=True)
    channels = [Channel.of_paper(gain * np.exp(1j * np.deg2rad(phase)), snr_db) for phase in folded]
    rates = [error_probability(partial(true_metric, channel=channel), channel) for channel in channels]
    return float(np.average(rates, weights=counts))


def gap_db(
    error_rate: float, snr_db: float, gain: float = 1.0, phases_deg: np.ndarray | None = None
) -> float:
    """How much less SNR the genie needs for this error rate; NaN where it has none such."""
    if not 1e-10 < error_rate < 0.45:
        return float("nan")

    def excess(snr: float) -> float:
        return float(np.log(max(genie_error_rate(snr, gain, phases_deg), 1e-14) / error_rate))

    for reach in (1, 6, 40):
        if excess(snr_db - reach) * excess(snr_db + reach) < 0:
            return snr_db - brentq(excess, snr_db - reach, snr_db + reach, xtol=2e-3)
    return float("nan")
