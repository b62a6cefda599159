"""Received symbols over the demapper's decision regions, with its error rate and loss."""

import math
import time
from collections.abc import Sequence

import numpy as np

from relaychart.blocks.base import Block
from relaychart.blocks.messages import BadMessage, Pmt, field, from_pmt
from relaychart.displays.live.canvas import Canvas, pg, set_title
from relaychart.displays.live.curves import CURVE_COLOURS, Curve, ErrorRate
from relaychart.errors import UserError

# For each XOR of two symbols. BPSK has the first two, and 16-QAM all of them in four shades.
HUES = np.array([(120, 170, 225), (245, 165, 100), (130, 200, 140), (200, 150, 215)])
LEGEND_COLUMN = 120  # pixels
SURE_LLR = 4.0


class relay_display(Block):
    """Takes the demapper's `view` messages and an error counter's `errors`. Dock `widget` in a window.

    A second counter's messages on `rival` are drawn beside the first's. The legend calls them `names`.
    """

    def __init__(
        self,
        title: str = "Decision regions",
        history: float = 30.0,
        names: Sequence[str] = ("demapper", "rival"),
    ) -> None:
        if not 0 < history <= 3600:
            raise UserError(f"the history must be above 0 and at most 3600 s, not {history}")
        if isinstance(names, str) or len(names) != 2:
            raise UserError(f"the names are two, one for each error counter, not {names!r}")
        super().__init__("relay_display")
        self._title, self._began = title, time.monotonic()
        self._view: Pmt | None = None
        self._named: tuple[int, str] | None = None  # what the legend shows

        self.widget = Canvas(self.draw)
        self.plane = self.widget.panel(title, "In phase", "Quadrature", row=0, col=0, rowspan=2)
        self.plane.setAspectLocked()
        self.regions = pg.ImageItem(axisOrder="row-major")
        self.symbols = pg.ScatterPlotItem(size=3, pen=None, brush=(0, 0, 0, 170))
        self.plane.addItem(self.regions)
        self.plane.addItem(self.symbols)
        self.legend = pg.LegendItem(labelTextColor="k", frame=False)
        self.widget.addItem(self.legend, row=2, col=0, colspan=2)
        rates = self.widget.panel("XOR bit error rate", "Time (s)", "", row=0, col=1)
        rates.addLegend(offset=(4, 1), labelTextColor="k", colCount=2)
        self.error_rate, self.rival_rate = (
            ErrorRate(rates, history, colour, str(name))
            for colour, name in zip(CURVE_COLOURS, names, strict=True)
        )
        losses = self.widget.panel("Training loss (nats)", "Time (s)", "", row=1, col=1)
        self.loss = Curve(losses, history, CURVE_COLOURS[0])
        self.widget.ci.layout.setRowStretchFactor(0, 3)
        self.widget.ci.layout.setRowStretchFactor(1, 2)
        self.listen("view", self._take_view)
        self.listen("errors", self.error_rate.count)
        self.listen("rival", self.rival_rate.count)

    def _take_view(self, message: Pmt) -> None:
        if any(field(message, key) is None for key in ("regions", "extent", "symbols", "snr_db")):
            raise BadMessage("not a view from relay_demapper")
        self._view = message

    def draw(self) -> None:
        seconds = time.monotonic() - self._began
        self.error_rate.draw(seconds)
        self.rival_rate.draw(seconds)
        message, self._view = self._view, None
        if message is None:
            return
        view = from_pmt(message)
        bits, extent = view.get("bits", 1), view["extent"]
        side = math.isqrt(len(view["regions"]) // bits)
        self._draw_regions(view["regions"].reshape(bits, side, side))
        self.regions.setRect(pg.QtCore.QRectF(-extent, -extent, 2 * extent, 2 * extent))
        self.symbols.setData(view["symbols"].real, view["symbols"].imag)
        self.plane.setRange(xRange=(-extent, extent), yRange=(-extent, extent), padding=0)
        rule = f", {view['network_weight']:.0%} network" if "network_weight" in view else ""
        set_title(self.plane, f"{self._title}: {view['snr_db']:.1f} dB{rule}")
        if "loss" in view:
            self.loss.add(seconds, view["loss"])
        if self._named != (shown := (bits, view.get("network_map", "xor"))):
            self._name_regions(*shown)

    def _draw_regions(self, llr: np.ndarray) -> None:
        """Each cell of `llr` [bits, side, side] has its decision's colour, faded where a bit is unsure."""
        decided = np.tensordot(1 << np.arange(len(llr))[::-1], llr > 0, 1)
        sure = np.minimum(np.abs(llr).min(axis=0) / SURE_LLR, 1)[..., None]
        self.regions.setImage(255 + sure * (_colours(len(llr))[decided] - 255), levels=(0, 255))

    def _name_regions(self, bits: int, network_map: str) -> None:
        self._named = bits, network_map
        self.legend.clear()
        columns = min(2**bits, 8)
        self.legend.setColumnCount(columns)
        self.legend.setMaximumWidth(LEGEND_COLUMN * columns)
        prefix = "XOR " if network_map == "xor" else "Rotated "
        for number, colour in enumerate(_colours(bits)):
            swatch = pg.ScatterPlotItem(symbol="s", size=12, pen=None, brush=tuple(colour))
            self.legend.addItem(swatch, f"{prefix}{number:0{bits}b}")


def _colours(bits: int) -> np.ndarray:
    """[2 ** bits, 3]. The signs of I and Q give the hue, and 16-QAM's other bits the shade."""
    shades = max(1, 2**bits // len(HUES))
    return (HUES[:, None] * np.linspace(1, 0.55, shades)[:, None]).reshape(-1, 3)[: 2**bits].astype(int)
