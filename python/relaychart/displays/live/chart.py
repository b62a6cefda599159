"""Chart points coloured by time, the present position with its trail, and the true walk beside them."""

import numpy as np

from relaychart.blocks.base import Block
from relaychart.blocks.messages import BadMessage, Pmt
from relaychart.blocks.model_message import from_message
from relaychart.displays.live.canvas import Canvas, pg
from relaychart.errors import UserError

MAX_POINTS = 3000
SHADES = 12


class chart_display(Block):
    """Takes points, and with `truth` a second stream of true x and y. Dock `widget` in a window.

    While a chart is still learning, a point on new ground comes from a model that has never been there.
    Given the sink's `model` messages, the display draws the whole walk as the newest model sees it instead.
    """

    def __init__(
        self, title: str = "Channel chart", dims: int = 2, truth: bool = False, trail: int = 50
    ) -> None:
        if dims not in (2, 3) or not 1 <= trail <= 10_000:
            raise UserError(f"dims must be 2 or 3, and the trail 1 to 10,000 points, not {dims} and {trail}")
        super().__init__("chart_display", [(np.float32, (dims,)), (np.float32, (2,))][: 1 + bool(truth)])
        self._trail_size = trail
        self.widget = Canvas(self.draw)
        self.maps = [_Map(self.widget.panel(title, "", "", row=0, col=0))]
        if truth:
            self.maps.append(_Map(self.widget.panel("True walk", "x (m)", "y (m)", row=0, col=1)))
        self._model: Pmt | None = None  # the newest, until it is drawn
        self._walk: np.ndarray | None = None
        self.listen("model", self._take_model)
        self.on_start()

    def on_start(self) -> None:
        # Both are [points, maps, 2], and are replaced whole, so that `draw` needs no lock.
        self._history = self._trail = self._drawn = np.empty((0, len(self.maps), 2), np.float32)
        self._stride = 1

    def process(self, *streams: np.ndarray) -> None:
        points = np.stack([stream[:, :2] for stream in streams], axis=1)
        history = np.concatenate([self._history, points[-self.offset % self._stride :: self._stride]])
        while len(history) > MAX_POINTS:
            history, self._stride = history[::2], 2 * self._stride
        self._history = history
        self._trail = np.concatenate([self._trail, points[-self._trail_size :]])[-self._trail_size :]

    def draw(self) -> None:
        history, trail = self._history, self._trail
        model, self._model = self._model, None
        if model is not None:
            try:
                self._walk = from_message(model).encoder.points[:, :2]
            except (BadMessage, UserError):
                self.bad_messages += 1
        elif trail is self._drawn:
            return
        for index, drawn in enumerate(self.maps):
            drawn.show(history[:, index] if index or self._walk is None else self._walk, trail[:, index])
        self._drawn = trail

    def _take_model(self, message: Pmt) -> None:
        self._model = message


class _Map:
    def __init__(self, plot: pg.PlotItem) -> None:
        plot.setAspectLocked()
        # One item a shade: a brush for each point would be styled one by one, in Python.
        colours = pg.colormap.get("viridis").getLookupTable(nPts=SHADES)
        self.shades = [pg.ScatterPlotItem(size=4, pen=None, brush=tuple(colour)) for colour in colours]
        self.trail = pg.PlotCurveItem(pen=pg.mkPen("r", width=2))
        self.position = pg.ScatterPlotItem(size=11, pen="k", brush="r")
        for item in (*self.shades, self.trail, self.position):
            plot.addItem(item)

    def show(self, history: np.ndarray, trail: np.ndarray) -> None:
        for shade, points in zip(self.shades, np.array_split(history, SHADES), strict=True):
            shade.setData(*_finite(points).T)
        self.trail.setData(*_finite(trail).T)
        self.position.setData(*_finite(trail[-1:]).T)


def _finite(points: np.ndarray) -> np.ndarray:
    return points[np.isfinite(points).all(axis=1)]
