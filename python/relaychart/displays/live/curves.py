"""Curves that grow while a flowgraph runs."""

import html
import math
from collections import deque

import numpy as np

from relaychart.blocks.messages import BadMessage, Pmt, from_pmt
from relaychart.displays.live.canvas import pg

# Each point of the error rate covers a second, or less where that holds enough errors.
RATE_SECONDS, RATE_ERRORS = 1.0, 200
CURVE_COLOURS = (30, 90, 170), (190, 60, 40)
AXIS_WIDTH = 52  # Pixels. Left to itself, the axis drops the labels that it has no room for yet.


class Curve:
    """The latest values over time, on a log axis of whole decades. A zero leaves a gap."""

    def __init__(self, plot: pg.PlotItem, history: float, colour: tuple[int, int, int]) -> None:
        plot.setLogMode(y=True)
        plot.getAxis("left").setWidth(AXIS_WIDTH)
        plot.showGrid(y=True, alpha=0.2)
        self._plot, self._history = plot, history
        self._line = plot.plot(
            pen=colour, symbol="o", symbolSize=3, symbolPen=None, symbolBrush=colour, connect="finite"
        )
        self.points: deque[tuple[float, float]] = deque()

    def add(self, seconds: float, value: float) -> None:
        self.points.append((seconds, value if value > 0 else np.nan))
        while self.points[0][0] < seconds - self._history:
            self.points.popleft()
        times, values = np.array(self.points).T
        if np.isfinite(values).any():
            self._line.setData(times, values)
            drawn = np.concatenate(
                [line.yData for line in self._plot.listDataItems() if line.yData is not None]
            )
            low, high = math.floor(math.log10(np.nanmin(drawn))), math.floor(math.log10(np.nanmax(drawn))) + 1
            self._plot.setYRange(low, high, padding=0.15)
            self._plot.getAxis("left").setTicks(
                [[(power, f"1e{power}") for power in range(high, low - 1, -1 - (high - low) // 4)]]
            )


class ErrorRate(Curve):
    """Counts arrive on the flowgraph's thread, and `draw` makes points of them on the window's."""

    def __init__(self, plot: pg.PlotItem, history: float, colour: tuple[int, int, int], name: str) -> None:
        super().__init__(plot, history, colour)
        self._name, self._drawn_at = name, 0.0
        self._counts = self._drawn_counts = (0, 0)  # errors and bits so far

    def count(self, message: Pmt) -> None:
        match from_pmt(message):
            case {"errors": int(errors), "bits": int(bits)}:
                self._counts = self._counts[0] + errors, self._counts[1] + bits
            case _:
                raise BadMessage("not a count from error_counter")

    def draw(self, seconds: float) -> None:
        counts = self._counts
        errors, bits = np.subtract(counts, self._drawn_counts)
        if bits and (errors >= RATE_ERRORS or seconds > self._drawn_at + RATE_SECONDS):
            if not self.points:
                self._plot.legend.addItem(self._line, html.escape(self._name))
            self.add(seconds, errors / bits)
            self._drawn_counts, self._drawn_at = counts, seconds
