"""Users' timestamps put in order: unsorted, repeated, missing or restarted."""

from typing import NamedTuple

import numpy as np

from relaychart.errors import UserError
from relaychart.files.time_units import DATES, SPARSE, in_seconds

MAX_TICK = 4.0  # Seconds. Rows that share a longer tick can't be taken to be evenly spread over it.
MIN_RUN = 32  # Rows, on average, between steps back in time for these to be restarts rather than disorder.


class Timeline(NamedTuple):
    order: np.ndarray  # [n] the rows that have a time, by segment and then by time
    t: np.ndarray  # [n] their times in seconds
    segment: np.ndarray  # [n] rows of different segments are never neighbours


def check_rate(rate: float) -> float:
    if not 0 < rate < np.inf:
        raise UserError(f"rate must be a positive number of vectors a second, not {rate}")
    return float(rate)


def timeline(rows: int, t: np.ndarray | None, rate: float | None, segments: np.ndarray | None) -> Timeline:
    """Order `rows` rows by `t`, or by `rate` where there are no times or they are too coarse."""
    segment, times = np.unique(_column("segments", segments, rows), return_inverse=True)[1], seconds(t, rows)
    order = np.flatnonzero(np.isfinite(times))
    order = order[np.argsort(segment[order], kind="stable")]
    if fault := too_coarse(times, segment):
        if rate is None:
            found = "there are no times" if t is None else fault
            raise UserError(f"{found}, so a rate (vectors a second) is needed")
        order = np.argsort(segment, kind="stable")
        return Timeline(order, order / check_rate(rate), segment[order])
    segment = _with_restarts(times[order], segment[order])
    by_time = np.lexsort((times[order], segment))
    order, segment = order[by_time], segment[by_time]
    return Timeline(order, _spread_ties(times[order], segment), segment)


def seconds(t: np.ndarray | None, rows: int, sparse: bool = False) -> np.ndarray:
    """[rows] from numbers of any unit of time, or from dates. `sparse` floats may be a minute apart."""
    times = _column("t", t, rows)
    if times.dtype.kind in "mM":
        times = (times - times[~np.isnat(times)][:1].min(initial=times[0])) / np.timedelta64(1, "s")
    if times.dtype.kind not in "iuf":
        raise UserError(f"t must be numbers of seconds, not {times.dtype}")
    if sparse and times.dtype.kind == "f":
        always_too_far_apart = (np.abs(np.diff(times)) > SPARSE).all()
        if not always_too_far_apart and np.nanmax(times, initial=0) < DATES[1]:
            return in_seconds(times, "s")
    return in_seconds(times)


def walks(rows: int, segments: np.ndarray | None, transmitters: np.ndarray | None) -> np.ndarray:
    """[rows] a number for each transmitter within each recording."""
    recording, sender = (
        np.unique(_column(name, values, rows), return_inverse=True)[1]
        for name, values in (("segments", segments), ("transmitters", transmitters))
    )
    return recording * (sender.max(initial=0) + 1) + sender


def _column(name: str, values: np.ndarray | None, rows: int) -> np.ndarray:
    column = np.zeros(rows) if values is None else np.atleast_1d(np.squeeze(values))
    if column.shape != (rows,):
        raise UserError(f"{name} needs one value for each of {rows} rows, not the shape {column.shape}")
    return column


def too_coarse(t: np.ndarray, segment: np.ndarray | None) -> str | None:
    """Why these times can't order the rows, if they can't."""
    timed = np.isfinite(t)
    t, segment = t[timed], (np.zeros(len(t)) if segment is None else segment)[timed]
    by_time = np.lexsort((t, segment))
    steps = np.diff(t[by_time])[np.diff(segment[by_time]) == 0]
    if not steps.any():
        return "the times never change"
    tick = np.median(steps[steps > 0])
    if tick <= MAX_TICK or np.median(steps) > 0:
        return None
    hint = " (float32 can't hold a date: save them as float64)" * bool(
        tick == np.spacing(np.float32(t.max()))
    )
    return f"the times change only every {tick:g} s{hint}"


def _with_restarts(t: np.ndarray, segment: np.ndarray) -> np.ndarray:
    """Split segments where the clock goes back over time already used: sorting would interleave walks."""
    step, new = np.diff(t), np.diff(segment) != 0
    back = (step < -MIN_RUN * np.median(np.abs(step[step != 0]))) & ~new
    if not 0 < back.sum() * MIN_RUN < len(t):
        return segment
    run = np.r_[0, np.cumsum(back | new)]
    switches = np.count_nonzero(np.diff(run[np.lexsort((t, segment))]))
    return run if switches > 4 * run[-1] else segment


def _spread_ties(t: np.ndarray, segment: np.ndarray) -> np.ndarray:
    """Rows that share a coarse timestamp are spread evenly over its tick."""
    starts = np.flatnonzero(np.r_[True, (np.diff(t) != 0) | (np.diff(segment) != 0)])
    sizes, ticks = np.diff(starts, append=len(t)), np.diff(t[starts], append=np.inf)
    usual = np.median(ticks[:-1][ticks[:-1] > 0]) if (ticks[:-1] > 0).any() else 0.0
    ticks = np.where(ticks > 0, np.minimum(ticks, usual), usual)
    spacing, begins = ticks / sizes, t[starts]
    # A recording begins and ends part-way through a tick, so the rows there are spaced as in the next one in.
    first = np.r_[True, np.diff(segment[starts]) != 0]
    last = np.roll(first, -1)
    for partial, inward in ((first & ~last, 1), (last & ~first, -1)):
        at = np.flatnonzero(partial & (sizes > 1))
        spacing[at] = np.minimum(spacing[at], (ticks / sizes)[at + inward])
    begins = np.where(first & (sizes > 1), begins + ticks - sizes * spacing, begins)
    return begins.repeat(sizes) + (np.arange(len(t)) - starts.repeat(sizes)) * spacing.repeat(sizes)
