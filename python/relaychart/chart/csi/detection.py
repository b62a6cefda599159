"""What the data show about the radios that took them, and so how their rows are to be cleaned."""

from dataclasses import replace

import numpy as np
from scipy import fft

from relaychart.chart.csi import antenna_phases
from relaychart.chart.csi.cleanup import Cleanup, energy
from relaychart.chart.csi.subcarriers import Order, dead_subcarriers, echo_lag, is_impulse_response

RUNS, RUN = 48, 16  # How many runs of how many consecutive rows a recording is judged by.
CLEARLY = 0.8  # Aligning the timing must leave no more than this share of the change from row to row.
JITTER = 0.016  # The coherence that a tenth of a tap of it costs, (π / 10)² / 6. Under fading that is enough.
SIGNIFICANCE = 4.0  # Standard errors.


def probe(rows: int) -> np.ndarray:
    """The numbers of short runs of rows from all over a recording."""
    starts = np.linspace(0, max(rows - RUN, 0), RUNS).astype(int)
    return np.unique((starts[:, None] + np.arange(RUN)).clip(max=rows - 1))


def adapted(given: Cleanup, csi: np.ndarray) -> Cleanup:
    """The user's mask and groups, with all else that `csi` (rows in time order) shows."""
    taps = given.impulse_response or (given.mask.all() and is_impulse_response(csi))
    spectrum = fft.fftshift(fft.fft(np.nan_to_num(csi)), axes=2) if taps else csi
    mask = given.mask.copy()
    mask[given.mask] = ~dead_subcarriers(spectrum[:, :, given.mask])
    plain = Cleanup(mask if mask.any() else given.mask, _by_size(given.groups), impulse_response=bool(taps))
    csi = csi[plain.apply(csi).usable]
    if len(csi) < 3:
        return plain
    plain = replace(plain, shared_gain=_shares_gain(plain, csi))
    if not (np.iscomplexobj(csi) and csi.imag.any()):
        return plain
    rows = plain.apply(csi).rows
    free_phases = antenna_phases.are_random([plain.by_antenna(rows[:, part]) for part in plain.columns])
    return _with_timing(replace(plain, free_phases=free_phases), csi)


def _with_timing(plain: Cleanup, csi: np.ndarray) -> Cleanup:
    """The phase slope may carry range, so it is taken out only if that clearly helps."""
    rows = plain.by_antenna(plain.apply(csi).rows)
    orders = [Order.of(rows)]
    if not plain.groups.any():
        swapped = Order.of(rows, swapped=True)
        # Echoes come late in delay, but from either side in angle.
        if abs(echo_lag(swapped.sort(rows))) > abs(echo_lag(orders[0].sort(rows))):
            orders.append(swapped)
    best, change = replace(plain, order=orders[0]), _change(plain, csi)
    for order in orders:
        aligned = replace(plain, align_timing=True, order=order)
        if (left := _change(aligned, csi)) < max(CLEARLY * change - 1e-4, change - JITTER):
            best, change = aligned, left
    return replace(best, shared_clock=not best.align_timing or _shares_clock(best, csi))


def _change(cleanup: Cleanup, csi: np.ndarray) -> float:
    """How unlike its successor a cleaned row typically is."""
    rows = cleanup.apply(csi).rows
    return float(np.median(1 - cleanup.coherence(rows, 1)))


def _shares_clock(aligned: Cleanup, csi: np.ndarray) -> bool:
    """Whether every group's timing jitters along with the others'."""
    later = np.sign(np.sin(np.diff(aligned.apply(csi).slope, axis=0)))
    together = (later * np.sign(later.sum(axis=1, keepdims=True) - later)).mean(axis=0)
    return bool(together.min() > SIGNIFICANCE / np.sqrt(len(later)))


def _shares_gain(plain: Cleanup, csi: np.ndarray) -> bool:
    """Whether the groups' relative levels follow the walk: more alike in the next row than in a far one."""
    rows = replace(plain, shared_gain=True).apply(csi).rows
    edges = [part.start // len(plain.mask) for part in plain.columns]
    power = np.column_stack([energy(np.ascontiguousarray(rows[:, part])) for part in plain.columns])
    level = np.ma.log(power / np.add.reduceat(plain.heard(rows), edges, axis=1, dtype=int).clip(min=1))
    contrast = level - np.roll(level, 1, axis=1)
    near, far = (np.abs(contrast - np.roll(contrast, lag, axis=0)).mean() for lag in (1, len(level) // 2))
    return bool(near < CLEARLY * far)


def _by_size(groups: np.ndarray) -> np.ndarray:
    """The same groups numbered from the largest, so that the user's numbers can't matter."""
    _, first_antenna, size = np.unique(groups, return_index=True, return_counts=True)
    return np.argsort(np.lexsort((first_antenna, -size)))[groups]
