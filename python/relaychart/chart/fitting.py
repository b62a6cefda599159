"""The first pass of `Chart.fit`: from a recording of any length to the rows that it learns from."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.csi.timeline import Timeline
from relaychart.chart.memory import Memory
from relaychart.chart.thinning import Collector
from relaychart.errors import UserError
from relaychart.files.survey import check_metres

Reader = Callable[[np.ndarray], np.ndarray]  # Row numbers to CSI [n, antennas, subcarriers].

MIN_ROWS = 8
MIN_SURVEYED = 3
BATCH_VALUES = 2**21


def checked_known(known: np.ndarray | None, rows: int, dims: int) -> np.ndarray | None:
    """[rows, dims] with NaN throughout each row that isn't surveyed."""
    if known is None:
        return None
    known = np.asarray(known, float)
    if known.shape != (rows, dims):
        raise UserError(
            f"known must have the shape ({rows}, {dims}), NaN where not surveyed, not {known.shape}"
        )
    check_metres("known", known)
    return np.where(np.isfinite(known).all(axis=1, keepdims=True), known, np.nan)


def remember(
    read: Reader,
    line: Timeline,
    rows: int,
    dims: int,
    known: np.ndarray | None,
    given: Cleanup,
    earlier: Memory | None,
    progress: Callable[[int], object],
) -> tuple[Memory, Cleanup, int]:
    """The rows to learn from, `earlier` ones too; how to clean them; and how many `rows` are unusable."""
    collector, heard, size = Collector(given), 0, max(1, BATCH_VALUES // (given.shape[0] * given.shape[1]))
    if earlier:
        collector.add(replace(earlier, number=np.full(len(earlier), -1)))
        line = line._replace(segment=line.segment + earlier.segment[-1] + 1)
    for start in range(0, len(line.order), size):
        order, t, segment = (each[start : start + size] for each in line)
        batch = Memory.of(
            read(order), t, segment, np.full((len(t), dims), np.nan) if known is None else known[order], order
        )
        collector.add(batch)
        heard += len(batch)
        progress(len(order))
    memory, cleanup, unusable = collector.collected() if heard else (None, given, 0)
    unusable += rows - heard
    if memory is None or rows - unusable < MIN_ROWS:
        raise UserError(
            f"a chart needs {MIN_ROWS} usable rows, but {unusable} of these {rows} are zero, NaN or untimed"
        )
    surveyed = memory.known[np.isfinite(memory.known[:, 0])]
    if known is not None and (len(surveyed) < MIN_SURVEYED or not np.ptp(surveyed, axis=0).any()):
        raise UserError(
            f"known needs {MIN_SURVEYED} or more usable rows, not all at one position; it has {len(surveyed)}"
        )
    return memory, cleanup, unusable
