"""Time stamps in seconds, from a clock that counts in another unit, or that wraps."""

import numpy as np

from relaychart.errors import UserError

_SPELLINGS = {
    1.0: "s sec secs second seconds",
    1e-3: "ms msec millis millisecond milliseconds",
    1e-6: "us µs μs usec micros microsecond microseconds",
    1e-9: "ns nsec nanos nanosecond nanoseconds",
    60.0: "min minute minutes",
    3600.0: "h hour hours",
    86400.0: "d day days",
}
SECONDS_IN = {name: seconds for seconds, names in _SPELLINGS.items() for name in names.split()}
_GUESSED = ("s", "ms", "us", "ns")
# Seconds from one row to the next: no card sends CSI faster, and a walker goes metres in the longer one.
STEPS = (2e-4, 4.0)
DATES = (1e9, 4.1e9)  # seconds since 1970 in the years 2001 and 2099
SPARSE = 60.0  # seconds that may pass between rows that are only to be placed
_FEWEST_TICKS = 8
_WRAP = 2**32


class UnknownUnit(UserError):
    """The times could be in more than one."""


def in_seconds(t: np.ndarray, unit: str | None = None) -> np.ndarray:
    """`t` [n] as float64. Without a `unit`, they are seconds unless they can't be and one other unit fits."""
    if unit is not None and unit.lower() not in SECONDS_IN:
        raise UserError(f"a unit of time is one of {', '.join(_GUESSED)}, min, h or d, not {unit!r}")
    return unwrapped(t) * SECONDS_IN[unit.lower() if unit else unit_of(t)]


def unwrapped(ticks: np.ndarray) -> np.ndarray:
    """float64 [n] from a counter of 32 bits, which in microseconds starts again every 72 minutes."""
    ticks = ticks.astype(float)
    steps = np.diff(ticks)
    wraps = (steps < -_WRAP / 2) & (steps > -_WRAP)
    # Rows in no order step back far more often than a counter wraps or restarts.
    counts_on = np.count_nonzero(steps < 0) <= 1 + len(steps) / 10
    if not (wraps.any() and counts_on and np.nanmax(ticks) < _WRAP):
        return ticks
    return ticks + _WRAP * np.r_[0, np.cumsum(wraps)]


def unit_of(t: np.ndarray) -> str:
    """What the steps and the size of `t` [n] allow. Raises UnknownUnit if that is more than one."""
    stored_as, t = t.dtype, unwrapped(t)
    t = t[np.isfinite(t)]
    ticks = np.unique(t)
    if len(ticks) < _FEWEST_TICKS:
        return "s"
    tick = float(np.median(np.diff(ticks)))
    if tick <= SPARSE and ticks[0] < DATES[1] and (ticks % 1).any():  # A counter has no fractions.
        return "s"
    step = tick * len(ticks) / len(t)  # A coarse clock gives several rows one time.
    slow_enough = [unit for unit in _GUESSED if step * SECONDS_IN[unit] <= STEPS[1]]
    dated = [unit for unit in slow_enough if DATES[0] < ticks[0] * SECONDS_IN[unit] < DATES[1]]
    possible = dated or [unit for unit in slow_enough if unit == "s" or tick * SECONDS_IN[unit] >= STEPS[0]]
    if not possible or "s" in possible:
        return "s"
    if "us" in possible and stored_as == np.uint32:  # as every WiFi card counts
        return "us"
    if len(possible) > 1:
        raise UnknownUnit(f"the times step by {tick:g}, so their unit may be {' or '.join(possible)}")
    return possible[0]
