"""Real CSI made comparable: dead subcarriers, unusable rows, spikes, gain and timing offsets."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import fft

from relaychart.chart.csi.antenna_phases import in_phase
from relaychart.chart.csi.subcarriers import Order, phase_slope, without_slope
from relaychart.errors import UserError

MAX_VALUES = 2**16
TIMING_SEARCH = np.arange(-1.5, 1.6, 0.25)  # taps
SPIKE_POWER = 1e4  # One value 40 dB above its row's median is an outlier, not a channel.
SAFE_ENERGY = (1e-24, 1e24)  # Rows outside this range would under- or overflow in float32.


def energy(rows: np.ndarray) -> np.ndarray:
    """Squared norm along the last axis of contiguous complex rows, in one pass."""
    parts = rows.view(rows.real.dtype)
    with np.errstate(all="ignore"):
        return (parts[..., None, :] @ parts[..., None])[..., 0, 0]


def usable_rows(csi: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
    """[n] True where some antenna is finite and not all zero, on the subcarriers that `mask` keeps."""
    live = csi if mask is None else csi[:, :, mask]
    return (np.isfinite(live).all(axis=2) & live.any(axis=2)).any(axis=1)


class Cleaned(NamedTuple):
    rows: np.ndarray  # [n, antennas * subcarriers] complex64 of unit norm; zero where unusable
    norm: np.ndarray  # [n] that each row had; 0 where unusable
    slope: np.ndarray  # [n, groups] the phase slope that was taken out, radians a subcarrier

    @property
    def usable(self) -> np.ndarray:
        return self.norm > 0


@dataclass(frozen=True, eq=False)
class Cleanup:
    """What is done to each row before it is compared with another. A chart stores its own."""

    mask: np.ndarray  # [subcarriers] True for those in use
    groups: np.ndarray  # [antennas] 0, 1, ...; antennas of one group share phase, gain and timing
    align_timing: bool = False
    order: Order = Order()  # noqa: RUF009  # how a row is sorted by frequency
    shared_clock: bool = False  # Whether all groups have one timing, so that their differences are kept.
    shared_gain: bool = False  # Likewise for their levels.
    impulse_response: bool = False  # Whether rows come as taps, and are turned into subcarriers first.
    turns: np.ndarray | None = None  # [antennas] phasors by which a retune has turned them, to be undone
    free_phases: bool = False  # Whether each antenna has a new phase in each row, which is taken out.

    @classmethod
    def for_shape(
        cls, antennas: int, subcarriers: int, mask: np.ndarray | None = None, groups: np.ndarray | None = None
    ) -> "Cleanup":
        """Check a user's `mask` and `groups`; the defaults are every subcarrier and one group."""
        if min(antennas, subcarriers) < 1 or not 2 <= antennas * subcarriers <= MAX_VALUES:
            raise UserError(
                f"a chart takes 2 to {MAX_VALUES:,} values a vector, not {antennas} antennas x {subcarriers} "
                "subcarriers (a wide band can be reduced first)"
            )
        mask = np.ones(subcarriers, bool) if mask is None else np.asarray(mask)
        groups = np.zeros(antennas, int) if groups is None else np.asarray(groups)
        if mask.shape != (subcarriers,) or not np.isin(mask, (0, 1)).all() or not mask.any():
            raise UserError(f"mask needs True or False for each of {subcarriers} subcarriers, and one True")
        if groups.shape != (antennas,):
            raise UserError(f"groups needs one number for each of {antennas} antennas, not {groups.size}")
        return cls(mask.astype(bool), np.unique(groups, return_inverse=True)[1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.groups), len(self.mask)

    @cached_property
    def only_scales(self) -> bool:
        changes = self.align_timing or self.impulse_response or self.free_phases or self.turns is not None
        return bool(self.mask.all() and not self.groups.any() and not changes)

    @cached_property
    def columns(self) -> list[slice]:
        """Where each antenna group lies in a cleaned row, whose antennas are sorted by group."""
        edges = np.r_[0, np.bincount(self.groups).cumsum()] * len(self.mask)
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def apply(self, csi: np.ndarray) -> Cleaned:
        """Clean `csi` [n, antennas, subcarriers]. The result doesn't depend on a row's scale.

        An antenna that holds NaN or infinity is missing, and comes out as zero.
        """
        rows, norm = self._levelled(self._in_use(csi))
        for part in self.columns if self.free_phases else ():
            rows[:, part] = in_phase(self.by_antenna(rows[:, part])).reshape(rows[:, part].shape)
        slope = np.zeros((len(rows), len(self.columns)))
        if not self.align_timing:
            return Cleaned(rows, norm, slope)
        clocks = [slice(None)] if self.shared_clock else self.columns
        for clock, part in enumerate(clocks):
            by_frequency = self.order.sort(self.by_antenna(rows[:, part]))
            slope[:, clock:] = phase_slope(by_frequency)[:, None]
            aligned = self.order.unsort(without_slope(by_frequency, slope[:, clock]))
            rows[:, part] = aligned.reshape(rows[:, part].shape)
        return Cleaned(rows, norm, slope)

    def by_antenna(self, rows: np.ndarray) -> np.ndarray:
        """Cleaned `rows`, or one group's columns of them, as [n, antennas, subcarriers]."""
        return rows.reshape(len(rows), rows.shape[1] // len(self.mask), len(self.mask))

    def heard(self, rows: np.ndarray) -> np.ndarray:
        """[n, antennas] False for the antennas that cleaned `rows` lack."""
        return energy(self.by_antenna(rows)) > 0

    def turned_back(self, rows: np.ndarray, turns: np.ndarray) -> np.ndarray:
        """Cleaned `rows` without the phasors `turns` [antennas], which are in the user's order."""
        in_order = turns[np.argsort(self.groups, kind="stable")].astype(np.complex64)
        return (self.by_antenna(rows) * in_order.conj()[:, None]).reshape(rows.shape)

    def timings(self, rows: np.ndarray) -> list[np.ndarray]:
        """Cleaned `rows` as they might have been aligned if no antenna were missing.

        Arrays on one clock are aligned by the mean delay of them all, to which each antenna adds.
        """
        if not (self.align_timing and self.shared_clock and self.groups.any()):
            return [rows]
        csi = self.order.sort(self.by_antenna(rows))
        slopes = 2 * np.pi / len(self.mask) * TIMING_SEARCH
        return [self.order.unsort(without_slope(csi, slope[None])).reshape(rows.shape) for slope in slopes]

    def coherence(self, rows: np.ndarray, lag: int) -> np.ndarray:
        """[n - lag] of cleaned rows that are `lag` apart, over the antennas that both have."""
        power = energy(self.by_antenna(rows))
        early, late = power[:-lag], power[lag:]
        shared = np.sqrt((early * (late > 0)).sum(axis=1) * (late * (early > 0)).sum(axis=1))
        return coherence(rows, lag, self.columns) / shared.clip(min=1e-20)

    def as_csi(self, rows: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """Cleaned `rows` as a user would give them, with each group's `slope` [n, groups] put back."""
        parts = [
            self.order.unsort(
                without_slope(self.order.sort(self.by_antenna(rows[:, part])), -slope[:, group])
            )
            for group, part in enumerate(self.columns)
        ]
        csi = np.concatenate(parts, axis=1)[:, np.argsort(np.argsort(self.groups, kind="stable"))]
        return fft.ifft(fft.ifftshift(csi, axes=2)) if self.impulse_response else csi

    def _in_use(self, csi: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore", over="ignore"):
            if self.turns is not None:
                csi = csi * self.turns.conj()[:, None]
            if self.impulse_response:
                csi = fft.fftshift(fft.fft(csi), axes=2)
            csi = csi if self.mask.all() else np.where(self.mask, csi, 0)
            suspect = ~np.isfinite(csi @ np.ones(csi.shape[2], csi.real.dtype))  # Quicker than a full test.
        return np.where(np.isfinite(csi).all(axis=2, keepdims=True), csi, 0) if suspect.any() else csi

    def _levelled(self, csi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows of unit norm, and their norms. Groups are made equally loud unless they share a gain."""
        if not self.groups.any():
            return _unit_rows(csi.reshape(len(csi), csi.shape[1] * csi.shape[2]))
        rows, level = (
            np.empty((len(csi), self.columns[-1].stop), np.complex64),
            np.empty((len(self.columns), len(csi))),
        )
        for group, part in enumerate(self.columns):
            rows[:, part], level[group] = _unit_rows(
                csi[:, self.groups == group].reshape(rows[:, part].shape)
            )
        loudest = level.max(axis=0)
        level = level / loudest.clip(min=1e-300) if self.shared_gain else np.sign(level)
        total = np.linalg.norm(level, axis=0)
        for part, share in zip(self.columns, (level / total.clip(min=1)).astype(np.float32), strict=True):
            rows[:, part] *= share[:, None]
        return rows, loudest * total


def coherence(rows: np.ndarray, lag: int, columns: list[slice]) -> np.ndarray:
    """[n - lag] |aᴴb| of cleaned rows that are `lag` apart, summed over the groups' `columns`."""
    products = [rows[lag:, None, part] @ rows[:-lag, part, None].conj() for part in columns]
    return np.abs(products).sum(axis=0)[:, 0, 0]


def is_plain(rows: np.ndarray, total: np.ndarray) -> np.ndarray:
    """[n] True where complex64 `rows` of energy `total` need nothing but scaling."""
    parts = rows.view(np.float32)
    with np.errstate(all="ignore"):
        peak = np.maximum(parts.max(axis=1), -parts.min(axis=1)) ** 2
    return (total > SAFE_ENERGY[0]) & (total < SAFE_ENERGY[1]) & (peak < total * min(0.1, 30 / rows.shape[1]))


def _unit_rows(raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows, and the norm [n] that each had; 0 for one that is unusable."""
    with np.errstate(all="ignore"):
        rows = np.array(raw, np.complex64, order="C")
        total = energy(rows)
    plain, scale = is_plain(rows, total), np.ones(len(rows))
    if not plain.all():
        rows[~plain], scale[~plain] = _repaired(raw[~plain])
        total[~plain] = energy(rows[~plain])
    rows.view(np.float32)[...] *= 1 / np.sqrt(np.where(total > 0, total, 1))[:, None]
    return rows, scale * np.sqrt(total)


def _repaired(raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slow path: rows over their typical value [n], with spikes and unusable rows set to zero."""
    rows = np.array(raw, np.complex128)
    rows[~np.isfinite(rows).all(axis=1)] = 0
    size = np.abs(rows)
    middle = size.shape[1] - (np.count_nonzero(size, axis=1) + 1) // 2  # The median of what is not zero.
    typical = np.take_along_axis(np.sort(size, axis=1), middle.clip(max=size.shape[1] - 1)[:, None], axis=1)
    rows[size > np.sqrt(SPIKE_POWER) * typical] = 0
    return rows / np.where(typical > 0, typical, 1), typical[:, 0]
