"""Fewer subcarriers for the same channel: a delay window, or averages of neighbours.

A channel with a short delay spread is oversampled by a thousand subcarriers. Dropping the excess saves
time and memory in proportion, and the noise that lay outside the window goes with it.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import fft

from relaychart.chart.csi.subcarriers import in_fft_order, live_subcarriers
from relaychart.errors import UserError
from relaychart.files.limits import MAX_ROW_VALUES

METHODS = ("delay", "average")
MAX_UNREDUCED = 256  # subcarriers that a fit keeps as they are, unless told otherwise


@dataclass(frozen=True)
class Reduction:
    """A fixed linear map from `subcarriers_in` subcarriers to `subcarriers_out` ascending ones.

    "delay" keeps the `subcarriers_out` taps of the impulse response around tap `centre`, and returns
    their spectrum. "average" moves tap `centre` to zero delay, so that neighbours add in phase, and
    averages them. `ignored` lists input columns that play no part. `fft_order` says that the input
    starts at the carrier and has the negative frequencies last.
    """

    method: str
    subcarriers_in: int
    subcarriers_out: int
    centre: int = 0
    ignored: tuple[int, ...] = ()
    fft_order: bool = False

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise UserError(f"a reduction is by {' or '.join(METHODS)}, not {self.method!r}")
        if not all(type(n) is int for n in (self.subcarriers_in, self.subcarriers_out, self.centre)):
            raise UserError("a reduction's sizes and centre must be whole numbers")
        if not 1 <= self.subcarriers_out <= self.subcarriers_in <= MAX_ROW_VALUES:
            raise UserError(f"cannot reduce {self.subcarriers_in} subcarriers to {self.subcarriers_out}")
        if abs(self.centre) > self.subcarriers_in:
            raise UserError(f"{self.subcarriers_in} subcarriers have no tap {self.centre}")
        if not all(type(n) is int and 0 <= n < self.subcarriers_in for n in self.ignored):
            raise UserError(f"ignored subcarriers must lie between 0 and {self.subcarriers_in - 1}")

    @classmethod
    def fit(
        cls,
        csi: np.ndarray,
        subcarriers_out: int | None = None,
        method: str = "delay",
        mask: np.ndarray | None = None,
        fft_order: bool = False,
    ) -> "Reduction":
        """Centre a reduction on the delays of some rows `csi` [N, antennas, subcarriers].

        `mask` [subcarriers] is False for those that hold no measurement. Without `subcarriers_out`, it
        is the smallest power of two whose window holds 98 % of the power above the noise. Where the rows
        show that `fft_order` is wrong, it is corrected.
        """
        width = csi.shape[-1]
        ignored = () if mask is None else tuple(np.flatnonzero(~np.asarray(mask, bool)).tolist())
        whole = cls(method, width, width, 0, ignored, fft_order)
        if in_fft_order(whole._ascending(csi)):
            whole = replace(whole, fft_order=not fft_order)
        if subcarriers_out == width:
            return whole
        profile = _delay_profile(whole._ascending(csi))
        size = _enough_taps(profile) if subcarriers_out is None else int(subcarriers_out)
        return replace(whole, subcarriers_out=size, centre=_best_window(profile, size)[0])

    def apply(self, csi: np.ndarray) -> np.ndarray:
        """[..., subcarriers_in] to complex64 [..., subcarriers_out]. A row with NaN keeps some."""
        if csi.shape[-1] != self.subcarriers_in:
            raise UserError(f"this reduction takes {self.subcarriers_in} subcarriers, not {csi.shape[-1]}")
        csi = self._ascending(csi)
        with np.errstate(invalid="ignore", over="ignore"):
            if self.method == "average":
                return np.add.reduceat(csi * self._weights, self._group_starts, axis=-1)
            lags = fft.fftfreq(self.subcarriers_out, 1 / self.subcarriers_out).round().astype(int)
            taps = fft.ifft(csi)[..., (self.centre + lags) % self.subcarriers_in]
            return fft.fft(taps)

    @property
    def mask(self) -> np.ndarray:
        """[subcarriers_out], False where every input behind an output is ignored."""
        return self._used_in_group > 0

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"ignored": list(self.ignored)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Reduction":
        try:
            return cls(**{**stored, "ignored": tuple(stored["ignored"])})
        except (KeyError, TypeError) as error:
            raise UserError(f"not a subcarrier reduction ({error})") from error

    def _ascending(self, csi: np.ndarray) -> np.ndarray:
        csi = np.asarray(csi, np.complex64)
        if self.ignored:
            csi = csi.copy()
            csi[..., list(self.ignored)] = 0
        return fft.fftshift(csi, axes=-1) if self.fft_order else csi

    @cached_property
    def _group_starts(self) -> np.ndarray:
        return np.arange(self.subcarriers_out) * self.subcarriers_in // self.subcarriers_out

    @cached_property
    def _used_in_group(self) -> np.ndarray:
        return np.add.reduceat(self._ascending(np.ones(self.subcarriers_in)).real, self._group_starts)

    @cached_property
    def _weights(self) -> np.ndarray:
        sizes = np.diff(self._group_starts, append=self.subcarriers_in)
        advance = np.exp(2j * np.pi * self.centre * np.arange(self.subcarriers_in) / self.subcarriers_in)
        return (advance / np.repeat(np.maximum(self._used_in_group, 1), sizes)).astype(np.complex64)


def chosen_reduction(
    sample: np.ndarray,
    mask: np.ndarray | None,
    method: str | None = None,
    keep: int | None = None,
    fft_order: bool = False,
) -> Reduction | None:
    """For CSI like `sample` [n, antennas, subcarriers].

    With no `method` or size to `keep`, only a wide band has one. The method "none" keeps every subcarrier,
    in order if they come in `fft_order`.
    """
    width = sample.shape[2]
    if method != "none" and (method or keep or width > MAX_UNREDUCED):
        reduction = Reduction.fit(sample, keep, method or "delay", live_subcarriers(sample, mask), fft_order)
        if reduction.subcarriers_out < width:
            return reduction
    # Averages of one subcarrier each only put them in order.
    return Reduction.fit(sample[:0], width, "average", mask, fft_order=True) if fft_order else None


def _delay_profile(csi: np.ndarray) -> np.ndarray:
    """Power above the noise, by tap. Each usable row counts once, so an outlier can't move the window."""
    csi = csi[np.isfinite(csi).all(axis=(1, 2)) & csi.any(axis=(1, 2))]
    power = (np.abs(fft.ifft(csi.astype(np.complex128))) ** 2).sum(axis=1)
    profile = (power / power.sum(axis=1, keepdims=True)).sum(axis=0)
    return profile - np.median(profile)


def _best_window(profile: np.ndarray, size: int) -> tuple[int, float]:
    """The centre of the window of `size` taps that holds the most power, and that power."""
    distance = np.abs(fft.fftfreq(len(profile), 1 / len(profile))) / (max(size, 1) / 2 + 0.5)
    # Weights that fall towards the edges prefer the window that has the channel in its middle.
    held = fft.ifft(fft.fft(profile) * fft.fft(np.maximum(1 - distance**4, 0))).real
    return int(np.argmax(held)), float(held.max())


def _enough_taps(profile: np.ndarray) -> int:
    size = 16
    while size < len(profile) and not _best_window(profile, size)[1] > 0.98 * profile.sum():
        size *= 2
    return min(size, len(profile))
