"""Received symbols over the demapper's decision regions, with its error rate and loss."""

import math
import time
from collections import deque

import numpy as np

from relaychart.blocks.base import Block
from relaychart.blocks.messages import BadMessage, Pmt, field, from_pmt
from relaychart.displays.live.canvas import Canvas, pg, set_title
from relaychart.errors import UserError

REGION_COLOURS = [(120, 170, 225), (255, 255, 255), (245, 165, 100)]  # XOR 0, unsure, XOR 1
SURE_LLR = 4.0
# Each point of the error rate covers a second, or less where that holds enough errors.
RATE_SECONDS, RATE_ERRORS = 1.0, 200


class relay_display(Block):
    """Takes the demapper's `view` messages and the error counter's `errors`. Dock `widget` in a window."""

    def __init__(self, title: str = "Decision regions", history: float = 30.0) -> None:
        if not 0 < history <= 3600:
            raise UserError(f"the history must be above 0 and at most 3600 s, not {history}")
        super().__init__("relay_display")
        self._title = title
        self._view: Pmt | None = None
        self._counts = self._drawn_counts = (0, 0)  # errors and bits so far
        self._began = self._rate_at = time.monotonic()
        self.listen("view", self._take_view)
        self.listen("errors", self._take_errors)

        self.widget = Canvas(self.draw)
        self.plane = self.widget.panel(title, "In phase", "Quadrature", row=0, col=0, rowspan=2)
        self.plane.setAspectLocked()
        self.regions = pg.ImageItem(axisOrder="row-major")
        self.regions.setLookupTable(pg.ColorMap([0, 0.5, 1], REGION_COLOURS).getLookupTable())
        self.symbols = pg.ScatterPlotItem(size=3, pen=None, brush=(0, 0, 0, 170))
        self.plane.addItem(self.regions)
        self.plane.addItem(self.symbols)
        self.error_rate = _Curve(
            self.widget.panel("XOR bit error rate", "Time (s)", "", row=0, col=1), history
        )
        self.loss = _Curve(self.widget.panel("Training loss (nats)", "Time (s)", "", row=1, col=1), history)

    def _take_view(self, message: Pmt) -> None:
        if any(field(message, key) is None for key in ("regions", "extent", "symbols", "snr_db")):
            raise BadMessage("not a view from relay_demapper")
        self._view = message

    def _take_errors(self, message: Pmt) -> None:
        match from_pmt(message):
            case {"errors": int(errors), "bits": int(bits)}:
                self._counts = self._counts[0] + errors, self._counts[1] + bits
            case _:
                raise BadMessage("not a count from error_counter")

    def draw(self) -> None:
        now, counts = time.monotonic(), self._counts
        errors, bits = np.subtract(counts, self._drawn_counts)
        if bits and (errors >= RATE_ERRORS or now > self._rate_at + RATE_SECONDS):
            self.error_rate.add(now - self._began, errors / bits)
            self._drawn_counts, self._rate_at = counts, now
        message, self._view = self._view, None
        if message is None:
            return
        view = from_pmt(message)
        side, extent = math.isqrt(len(view["regions"])), view["extent"]
        self.regions.setImage(view["regions"].reshape(side, side), levels=(-SURE_LLR, SURE_LLR))
        self.regions.setRect(pg.QtCore.QRectF(-extent, -extent, 2 * extent, 2 * extent))
        self.symbols.setData(view["symbols"].real, view["symbols"].imag)
        self.plane.setRange(xRange=(-extent, extent), yRange=(-extent, extent), padding=0)
        rule = {True: ", network", False: ", Gaussian rule", None: ""}[view.get("network")]
        set_title(self.plane, f"{self._title}: {view['snr_db']:.1f} dB{rule}")
        if "loss" in view:
            self.loss.add(now - self._began, view["loss"])


class _Curve:
    """The latest values over time, on a log axis. A zero leaves a gap."""

    def __init__(self, plot: pg.PlotItem, history: float) -> None:
        plot.setLogMode(y=True)
        plot.showGrid(y=True, alpha=0.2)
        self._line = plot.plot(pen=(30, 90, 170), symbol="o", symbolSize=3, symbolPen=None, connect="finite")
        self._history = history
        self.points: deque[tuple[float, float]] = deque()

    def add(self, seconds: float, value: float) -> None:
        self.points.append((seconds, value if value > 0 else np.nan))
        while self.points[0][0] < seconds - self._history:
            self.points.popleft()
        times, values = np.array(self.points).T
        if np.isfinite(values).any():
            self._line.setData(times, values)
