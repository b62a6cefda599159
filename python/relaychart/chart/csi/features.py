"""What is kept of a cleaned row: the part that changes slowly and surely with the transmitter's place.

- `coherent`, for one array that hears a few paths: the row itself, compared up to its phase.
- `covariance`, for fading or several arrays: r = h[a] conj(h[b]) of nearby antennas at each tap, as r / √|r|.
- `amplitude`, for single tones without phases: the log of each.

Among many paths a row is new every half wavelength, so no dictionary of rows can cover a room. The covariance
keeps each tap's power and angles, and drops the phases between taps and between arrays, which hold that
fading and the free clocks. The square root lets weak taps and far arrays count too.
"""

from dataclasses import dataclass

import numpy as np

from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.csi.subcarriers import delay_profile
from relaychart.dsp.phasors import from_turns

KINDS = ("coherent", "covariance", "amplitude")
FEW_TONES = 8  # Amplitudes of more than these ripple with the echoes' delays, which their taps show.
FADED = 0.6  # The coherence below which most of a channel's power has decorrelated.
HELD_POWER = 0.98  # The share of the power that the kept taps hold, if they can.
MAX_FEATURES = 2560  # Training takes time in proportion.
FLOOR = 0.1  # Amplitudes more than 20 dB below a row's rms are fades or noise, and all alike.


@dataclass(frozen=True)
class Features:
    kind: str
    taps: tuple[int, ...] = ()  # In half taps, since a path may fall between two.
    lags: int = 0  # Antennas of a group are paired with the next so many.

    @classmethod
    def chosen(cls, cleanup: Cleanup, rows: np.ndarray, lag: int) -> "Features":
        """For cleaned `rows` in time order, of which those `lag` apart should still look alike."""
        if not rows.imag.any() and len(cleanup.mask) < FEW_TONES:
            return cls("amplitude")
        some = rows[:: max(lag, 1)]
        if not cleanup.groups.any() and len(some) > 1 and np.median(cleanup.coherence(some, 1)) > FADED:
            return cls("coherent")
        csi = cleanup.order.sort(cleanup.by_antenna(rows[:: 1 + len(rows) // 256]))
        antennas, subcarriers = csi.shape[1:]
        power = delay_profile(csi * _window(subcarriers)).sum(axis=0)
        strongest = np.argsort(-power)[: 1 if subcarriers == 1 else max(1, MAX_FEATURES // (3 * antennas))]
        taps = strongest[: 1 + np.count_nonzero(power[strongest].cumsum() < HELD_POWER * power.sum())]
        lags = (MAX_FEATURES // (len(taps) * antennas) - 1) // 2
        return cls("covariance", tuple(sorted(taps.tolist())), int(np.clip(lags, 1, antennas)))

    @property
    def coherent(self) -> bool:
        return self.kind == "coherent"

    def of(self, cleanup: Cleanup, rows: np.ndarray) -> np.ndarray:
        """[n, features] of cleaned `rows`: complex64 if coherent, else float32."""
        if self.coherent:
            return rows
        if self.kind == "amplitude":
            live = np.tile(cleanup.mask, len(cleanup.groups))
            level = np.log(np.abs(rows[:, live]) + np.float32(FLOOR / np.sqrt(live.sum())))
            heard = self.measured(cleanup, cleanup.heard(rows))
            mean = (level * heard).sum(axis=1) / heard.sum(axis=1, dtype=np.float32).clip(min=1)
            return (level - mean[:, None]) * heard
        taps, (first, second) = self.compressed_taps(cleanup, rows), self.pairs(cleanup)
        n = len(taps)
        products = (taps.take(first, axis=1) * taps.conj().take(second, axis=1)).view(np.float32)
        return np.hstack(
            [
                each.reshape(n, each.shape[1] * each.shape[2])
                for each in (taps.real**2 + taps.imag**2, products)
            ]
        )

    def pairs(self, cleanup: Cleanup) -> tuple[np.ndarray, np.ndarray]:
        """The antennas of a cleaned row whose products the covariance has, after the powers of all."""
        group = antenna_groups(cleanup)
        first, lag = np.indices((len(group), min(self.lags, len(group)))).reshape(2, -1)
        second = first + lag + 1
        together = group[first] == np.r_[group, -1][second.clip(max=len(group))]
        return first[together], second[together]

    def measured(self, cleanup: Cleanup, heard: np.ndarray) -> np.ndarray:
        """[n, features] False for those that need an antenna that was not `heard` [n, antennas]."""
        if self.kind != "covariance":
            return heard.repeat(len(cleanup.mask) if self.coherent else cleanup.mask.sum(), axis=1)
        if cleanup.order.swapped:  # What is missing is then a subcarrier, which every tap can do without.
            heard = np.ones((len(heard), len(cleanup.mask)), bool)
        first, second = self.pairs(cleanup)
        both = heard[:, first] & heard[:, second]
        return np.hstack([heard, both.repeat(2, axis=1)]).repeat(len(self.taps), axis=1)

    def compressed_taps(self, cleanup: Cleanup, rows: np.ndarray) -> np.ndarray:
        """[n, antennas, taps] h / √|h| of the impulse response."""
        csi = cleanup.order.sort(cleanup.by_antenna(rows))
        n, antennas, subcarriers = csi.shape
        to_taps = (
            from_turns(np.outer(range(subcarriers), self.taps) / (2 * subcarriers))
            * _window(subcarriers)[:, None]
        )
        taps = (csi.reshape(n * antennas, subcarriers) @ to_taps).reshape(n, antennas, len(self.taps))
        return taps * (1 / np.sqrt(np.abs(taps) + np.float32(1e-12)))


def antenna_groups(cleanup: Cleanup) -> np.ndarray:
    """The group of each antenna of a cleaned and sorted row."""
    return np.zeros(len(cleanup.mask), int) if cleanup.order.swapped else np.sort(cleanup.groups)


def principal_components(values: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """[features, count] the directions that hold most of `values` [n, features], by a randomised SVD."""
    count = min(count, *values.shape)
    basis = rng.standard_normal((len(values), count), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(values @ (values.conj().T @ basis))[0]
    return np.linalg.qr(values.conj().T @ basis)[0]


def _window(subcarriers: int) -> np.ndarray:
    """A sine window, which keeps a strong path's sidelobes off the weak ones."""
    return np.sin(np.pi * np.arange(1, subcarriers + 1, dtype=np.float32) / (subcarriers + 1))
