"""A turbo equaliser for one sender or two: it takes away what is known, and filters what is left.

With r the residual of `estimation`, and P, v and H a sender's power, mean symbol variance and taps' spectrum,

    z = w ∗ r + Σ over senders of c · g · mean,   where c = (w ∗ h)[0]
    W = (Σ P v conj(h[0]) H)* / S,                where S = noise + Σ P v |H|² is the spectrum of r

W is the Wiener filter for the senders' present symbols. So z = Σ c g s + noise, as if there were no echoes,
and any demapper can take it. As the decoders grow sure, W turns from MMSE equaliser to matched filter.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from relaychart.link.phy.estimation import SlotChannel
from relaychart.relay.gaussian import energy

_BINS = 64  # and so the filter's length, in symbols
_LEAST_VARIANCE = 1e-3  # so that a filter exists even when all is known


class Equalised(NamedTuple):
    x: np.ndarray  # complex64 [n]
    gains: np.ndarray  # complex64 [senders, n]
    noise: float  # with what is left of the echoes, and without the interference


def equalise(channel: SlotChannel) -> Equalised:
    signals = list(channel.signals.values())
    gains = np.array([signal.gain for signal in signals])
    if not any(signal.has_echoes for signal in signals):
        return Equalised(channel.x, gains, channel.noise)
    responses = np.array([response(signal.taps) for signal in signals])
    unknown = np.array([[each.power * (each.variance.mean() + _LEAST_VARIANCE)] for each in signals])
    spectrum = channel.noise + (unknown * energy(responses)).sum(axis=0)
    wiener = (unknown * responses.mean(axis=1, keepdims=True) * responses.conj()).sum(axis=0) / spectrum
    wiener /= np.sqrt(energy(wiener).mean()) + 1e-300
    through = (wiener * responses).mean(axis=1, keepdims=True)
    noise = (energy(wiener) * spectrum).mean() - (unknown * energy(through)).sum()

    gains *= through.astype(np.complex64)
    taps = fft.fftshift(fft.ifft(wiener))[1:].astype(np.complex64)
    known = (gains * np.array([signal.mean for signal in signals])).sum(axis=0)
    return Equalised(np.convolve(channel.residual, taps, "same") + known, gains, max(noise, channel.noise))


def response(taps: np.ndarray) -> np.ndarray:
    """The spectrum of centred `taps`."""
    return fft.fft(np.roll(np.pad(taps.astype(complex), (0, _BINS - len(taps))), -(len(taps) // 2)))
