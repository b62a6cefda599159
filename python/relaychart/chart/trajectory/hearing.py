"""From cleaned rows to what each array heard at each node."""

from itertools import pairwise

import numpy as np

from relaychart.chart.csi.cleanup import Cleaned, Cleanup, energy
from relaychart.chart.csi.subcarriers import Order, echo_lag
from relaychart.chart.geometry import Geometry
from relaychart.chart.trajectory.arrays import Heard
from relaychart.chart.trajectory.baselines import found_baselines, known_baselines
from relaychart.chart.trajectory.direct_path import direct_path
from relaychart.chart.trajectory.track import Track
from relaychart.dsp.phasors import from_turns, phasor, turns_of

MAX_ARRAYS = 32  # The largest so many are listened to.
LAG_DOUBT = 0.05  # By how much `echo_lag` can favour a wrong reading where there are hardly any echoes.
RANDOM_TIMING = 0.125  # Turns: half of the typical miss by chance.
TIMING_WIDTHS = (0.5, 1, 2, 4, 8)  # nodes


def _array_antennas(cleanup: Cleanup, has_phases: bool) -> list[np.ndarray]:
    """Each array's antennas, in the user's numbers. Amplitudes with no groups are of separate sensors."""
    if not has_phases and not cleanup.groups.any():
        return list(np.arange(len(cleanup.groups))[:MAX_ARRAYS, None])
    return [np.flatnonzero(cleanup.groups == group) for group in range(min(len(cleanup.columns), MAX_ARRAYS))]


def hearings(
    cleanup: Cleanup, cleaned: Cleaned, level: np.ndarray, track: Track, geometry: Geometry | None
) -> list[Heard]:
    """What was heard, under each reading of the CSI that its echoes allow; the likeliest first.

    Conjugation or descending subcarriers turn delay round, and swapped axes exchange it with angle.
    """
    csi, has_phases = cleanup.by_antenna(cleaned.rows), bool(cleaned.rows.imag.any())
    antennas = _array_antennas(cleanup, has_phases)
    edges = np.cumsum([0, *map(len, antennas)])
    arrays = [csi[:, start:stop] for start, stop in pairwise(edges)]
    slope = cleaned.slope[:, : len(arrays)]
    if geometry and np.sign(np.diff(geometry.frequencies)).sum() < 0:
        arrays, slope = [each[:, :, ::-1] for each in arrays], -slope
    log_power = None
    if len(arrays) > 1 and (cleanup.shared_gain or not cleanup.groups.any()):
        log_power = _log_power(arrays, track)
    if not has_phases:
        return [Heard(track, antennas, [[] for _ in arrays], log_power)]
    heard = []
    for order, conjugate in _readings(cleanup, arrays[0], geometry):
        sign, read = (-1, np.conj) if conjugate else (1, np.asarray)
        paths = [direct_path(read(order.sort(each)), level, track) for each in arrays]
        # Alignment took a delay out of each row, which is put back here.
        taken = phasor(-sign * slope)
        delays, blur = np.column_stack([path.delay for path in paths]), 0
        if cleanup.align_timing:
            delays, blur = _without_jitter(taken * from_turns(delays)[track.node_of_row], track)
            paths = [
                path.later(late) for path, late in zip(paths, turns_of(track.sums(taken)).T, strict=True)
            ]
        baselines = [
            []
            if cleanup.free_phases
            else known_baselines(path, geometry.xyz[own] / geometry.wavelength)
            if geometry
            else found_baselines(path)
            for path, own in zip(paths, antennas, strict=True)
        ]
        subcarriers = order.sort(arrays[0]).shape[2]
        heard.append(
            Heard(
                track, antennas, baselines, log_power, paths, subcarriers, cleanup.shared_clock, delays, blur
            )
        )
    return heard


def _log_power(arrays: list[np.ndarray], track: Track) -> np.ndarray:
    """[n, arrays] of the antennas and rows that each heard. It is interpolated over a node with none."""
    columns = []
    for power in map(energy, arrays):
        antennas = np.count_nonzero(power, axis=1)
        level = np.log(power.sum(axis=1) / antennas.clip(min=1) + 1e-12) * (antennas > 0)
        rows = track.sums(antennas > 0)
        heard = np.flatnonzero(rows) if rows.any() else np.arange(len(track))
        columns.append(np.interp(range(len(track)), heard, (track.sums(level) / rows.clip(min=1))[heard]))
    return np.column_stack(columns)


def _readings(cleanup: Cleanup, csi: np.ndarray, geometry: Geometry | None) -> list[tuple[Order, bool]]:
    orders = [Order() if geometry and cleanup.order.swapped else cleanup.order]  # A geometry names the axes.
    if not (geometry or cleanup.groups.any() or cleanup.align_timing) and min(csi.shape[1:]) > 1:
        orders.append(Order.of(csi[:: 1 + len(csi) // 256], swapped=True))
    lags = {
        (order, conjugate): (-1) ** conjugate * echo_lag(order.sort(csi))
        for order in orders
        for conjugate in (False, True)
    }
    given = lags[orders[0], False]
    possible = [reading for reading in lags if lags[reading] > given - LAG_DOUBT]
    return sorted(possible, key=lambda reading: -lags[reading] - LAG_DOUBT * (reading == (orders[0], False)))


def _without_jitter(delays: np.ndarray, track: Track) -> tuple[np.ndarray, int]:
    """[n, arrays] turns from the phasors of `delays` [rows, arrays]; and the `blur`.

    They are averaged over the window in which one half of the rows best predicts the other. If none does,
    the timing is random, and they are all zero.
    """
    odd = np.arange(len(delays))[:, None] % 2
    one, other = (track.sums(delays * (odd == half)) for half in (0, 1))
    missed = {
        width: np.median(np.abs(turns_of(track.smoothed(one, width) * other.conj())))
        for width in TIMING_WIDTHS
    }
    width = min(missed, key=missed.__getitem__)
    steady = turns_of(track.smoothed(one + other, width)) % 1
    return steady * (missed[width] < RANDOM_TIMING), int(2 * width)
