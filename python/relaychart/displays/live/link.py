"""The link's goodput and frame errors as they happen, and the mode that it is in."""

from collections import deque
from typing import NamedTuple

import numpy as np

from relaychart.blocks.base import Block
from relaychart.blocks.messages import BadMessage, Pmt, from_pmt
from relaychart.displays.live.canvas import Canvas, set_title
from relaychart.displays.live.curves import CURVE_COLOURS
from relaychart.errors import UserError
from relaychart.link import SOURCES
from relaychart.link.reports import modes_of
from relaychart.link.transport import arq

AXIS_WIDTH = 68  # pixels: four digits and the label, and the same for both plots
WINDOW_SECONDS = 1.0  # of air time, that each point of a curve covers


class _Totals(NamedTuple):
    seconds: float
    bytes: int
    frames: int
    lost: int


class link_display(Block):
    """Takes the `status` of one end node or both, on `a` and `b`. Dock `widget` in a window."""

    def __init__(self, title: str = "Link", history: float = 30.0) -> None:
        if not 0 < history <= 3600:
            raise UserError(f"the history must be above 0 and at most 3600 s, not {history}")
        super().__init__("link_display")
        self._title, self._history = title, history
        self.modes = "searching"
        self._totals: dict[str, deque[_Totals]] = {node: deque() for node in SOURCES}
        self._test_bytes = dict.fromkeys(SOURCES, 0)

        self.widget = Canvas(self.draw)
        self._goodputs = self.widget.panel(title, "", "Goodput (kbit/s)", row=0, col=0)
        errors = self.widget.panel("", "Air time (s)", "Frames lost (%)", row=1, col=0)
        errors.setXLink(self._goodputs)
        self._goodputs.addLegend(offset=(4, 1), labelTextColor="k", colCount=2)
        for plot in (self._goodputs, errors):
            plot.getAxis("left").setWidth(AXIS_WIDTH)
            plot.showGrid(y=True, alpha=0.2)
            plot.addLine(y=0, pen=(200, 200, 200))  # keeps zero in view
        self.curves = {
            node: (self._goodputs.plot(pen=colour, name=f"at {node.upper()}"), errors.plot(pen=colour))
            for node, colour in zip(SOURCES, CURVE_COLOURS, strict=True)
        }
        self.listen("a", lambda message: self._take("a", message))
        self.listen("b", lambda message: self._take("b", message))

    def _take(self, node: str, message: Pmt) -> None:
        match status := from_pmt(message):
            case {"seconds": seconds, "frames": frames, "bad_frames": lost, "received_bytes": received}:
                if status.get("testing"):  # Nothing is delivered, so what the frames could have held counts.
                    self._test_bytes[node] += max(status.get("payload", 0) - arq.OVERHEAD, 0)
                totals = self._totals[node]
                totals.append(_Totals(seconds, received + self._test_bytes[node], frames, lost))
                while totals[0].seconds < seconds - self._history - WINDOW_SECONDS:
                    totals.popleft()
                if "mode_relay" in status or "scheme" not in status:
                    self.modes = modes_of(status) or status.get("state", "")
            case _:
                raise BadMessage("not the status of an end node")

    def draw(self) -> None:
        set_title(self._goodputs, f"{self._title}: {self.modes}")
        for node, (goodput, errors) in self.curves.items():
            if len(totals := np.array(self._totals[node].copy(), float)) < 2:
                continue
            times = totals[:, 0]
            # A restart sets a count back.
            seconds, delivered, frames, lost = np.maximum(
                totals - totals[np.searchsorted(times, times - WINDOW_SECONDS)], 0
            ).T
            shown = seconds > 0
            goodput.setData(times[shown], 8e-3 * delivered[shown] / seconds[shown])
            errors.setData(times[shown], 100 * lost[shown] / np.maximum(frames[shown], 1))
