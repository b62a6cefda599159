"""Real CSI made comparable: dead subcarriers, unusable rows, spikes, gain and timing offsets."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from relaychart.chart.strongest_path import echo_lag
from relaychart.chart.subcarriers import Order, dead_subcarriers, phase_slope, without_slope
from relaychart.errors import UserError

MAX_VALUES = 2**16
SPIKE_POWER = 1e4  # One value 40 dB above its row's median is an outlier, not a channel.
SAFE_ENERGY = (1e-24, 1e24)  # Rows outside this range would under- or overflow in float32.


def energy(rows: np.ndarray) -> np.ndarray:
    """Squared norm along the last axis of contiguous complex rows, in one pass."""
    parts = rows.view(rows.real.dtype)
    with np.errstate(all="ignore"):
        return (parts[..., None, :] @ parts[..., None])[..., 0, 0]


def usable_rows(csi: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
    """[n] True where a row is finite and not all zero, on the subcarriers that `mask` keeps."""
    live = csi if mask is None else csi[:, :, mask]
    return np.isfinite(live).all(axis=(1, 2)) & live.any(axis=(1, 2))


class Cleaned(NamedTuple):
    rows: np.ndarray  # [n, antennas * subcarriers] complex64 of unit norm; zero where unusable
    usable: np.ndarray  # [n] bool
    slope: np.ndarray  # [n] the phase slope that was taken out, radians a subcarrier


@dataclass(frozen=True, eq=False)
class Cleanup:
    """What is done to each row before it is compared with another. A chart stores its own."""

    mask: np.ndarray  # [subcarriers] True for those in use
    groups: np.ndarray  # [antennas] 0, 1, ...; antennas of one group share phase, gain and timing
    align_timing: bool = False
    order: Order = Order()  # noqa: RUF009  # along which the timing is aligned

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

    def adapted(self, csi: np.ndarray) -> "Cleanup":
        """Drop the dead subcarriers of `csi` (rows in time order), and align timing if it jitters."""
        mask = self.mask.copy()
        mask[self.mask] = ~dead_subcarriers(csi[:, :, self.mask])
        plain = Cleanup(mask if mask.any() else self.mask, _by_size(self.groups))
        cleaned = plain.apply(csi).rows.reshape(csi.shape)
        orders = [Order.of(cleaned)]
        if not self.groups.any():
            swapped = Order.of(cleaned, swapped=True)
            # Echoes come late in delay, but from either side in angle.
            if abs(echo_lag(swapped.sort(cleaned))) > abs(echo_lag(orders[0].sort(cleaned))):
                orders.append(swapped)
        # The slope carries range where the radios are synchronised, so it goes only if that clearly helps.
        best, step = plain, plain._step(csi)
        for order in orders:
            aligned = replace(plain, align_timing=True, order=order)
            if (aligned_step := aligned._step(csi)) < 0.8 * step - 1e-4:
                best, step = aligned, aligned_step
        return best

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.groups), len(self.mask)

    @cached_property
    def only_scales(self) -> bool:
        return bool(self.mask.all() and not self.groups.any() and not self.align_timing)

    @cached_property
    def columns(self) -> list[slice]:
        """Where each antenna group lies in a cleaned row, whose antennas are sorted by group."""
        edges = np.r_[0, np.bincount(self.groups).cumsum()] * len(self.mask)
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def apply(self, csi: np.ndarray) -> Cleaned:
        """Clean `csi` [n, antennas, subcarriers]. The result doesn't depend on a row's scale."""
        if not self.mask.all():
            csi = np.where(self.mask, csi, 0)
        if not self.groups.any():
            return self._apply_to_group(csi)
        parts = [self._apply_to_group(csi[:, self.groups == each]) for each in range(self.groups.max() + 1)]
        heard = np.sum([part.usable for part in parts], axis=0)
        rows = (
            np.hstack([part.rows for part in parts]) / np.sqrt(heard.clip(min=1), dtype=np.float32)[:, None]
        )
        return Cleaned(rows, heard > 0, parts[0].slope)

    def as_csi(self, rows: np.ndarray, slope: np.ndarray | None = None) -> np.ndarray:
        """Cleaned `rows` [n, values] as CSI in the user's antenna order, with `slope` [n] put back."""
        csi = rows.reshape(-1, *self.shape)[:, np.argsort(np.argsort(self.groups, kind="stable"))]
        return csi if slope is None else self.order.unsort(without_slope(self.order.sort(csi), -slope))

    def _apply_to_group(self, csi: np.ndarray) -> Cleaned:
        rows, usable = _unit_rows(csi.reshape(len(csi), csi.shape[1] * csi.shape[2]))
        if not self.align_timing:
            return Cleaned(rows, usable, np.zeros(len(rows)))
        by_frequency = self.order.sort(rows.reshape(csi.shape))
        slope = phase_slope(by_frequency)
        aligned = self.order.unsort(without_slope(by_frequency, slope))
        return Cleaned(np.ascontiguousarray(aligned).reshape(rows.shape), usable, slope)

    def _step(self, csi: np.ndarray) -> float:
        """How unlike its successor a cleaned row typically is."""
        rows, usable, _ = self.apply(csi)
        rows = rows[usable]
        alike = sum(np.abs((rows[1:, part] * rows[:-1, part].conj()).sum(axis=1)) for part in self.columns)
        return float(np.median(1 - alike)) if len(rows) > 1 else 0.0


def _by_size(groups: np.ndarray) -> np.ndarray:
    """The same groups numbered from the largest, so that the user's numbers can't matter."""
    _, first_antenna, size = np.unique(groups, return_index=True, return_counts=True)
    return np.argsort(np.lexsort((first_antenna, -size)))[groups]


def is_plain(rows: np.ndarray, total: np.ndarray) -> np.ndarray:
    """[n] True where complex64 `rows` of energy `total` need nothing but scaling."""
    parts = rows.view(np.float32)
    with np.errstate(all="ignore"):
        peak = np.maximum(parts.max(axis=1), -parts.min(axis=1)) ** 2
    return (total > SAFE_ENERGY[0]) & (total < SAFE_ENERGY[1]) & (peak < total * min(0.1, 30 / rows.shape[1]))


def _unit_rows(raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    with np.errstate(all="ignore"):
        rows = np.array(raw, np.complex64, order="C")
        total = energy(rows)
    plain = is_plain(rows, total)
    if not plain.all():
        rows[~plain] = _repaired(raw[~plain])
        total[~plain] = energy(rows[~plain])
    usable = total > 0
    rows.view(np.float32)[...] *= 1 / np.sqrt(np.where(usable, total, 1))[:, None]
    return rows, usable


def _repaired(raw: np.ndarray) -> np.ndarray:
    """The slow path: rows scaled in double precision, with spikes and unusable rows set to zero."""
    rows = np.array(raw, np.complex128)
    rows[~np.isfinite(rows).all(axis=1)] = 0
    size = np.abs(rows)
    middle = size.shape[1] - (np.count_nonzero(size, axis=1) + 1) // 2  # The median of what is not zero.
    typical = np.take_along_axis(np.sort(size, axis=1), middle.clip(max=size.shape[1] - 1)[:, None], axis=1)
    rows[size > np.sqrt(SPIKE_POWER) * typical] = 0
    return rows / np.where(typical > 0, typical, 1)
