"""One panel of the chart's display: the room, the walk so far, and each transmitter's trail."""

import html
from typing import NamedTuple

import numpy as np
from PyQt5 import QtCore

from relaychart.displays.live.canvas import pg
from relaychart.displays.scene import COLOURS, Room

SHADES = 12
_CIRCLE = np.c_[np.cos(_ANGLES := np.linspace(0, 2 * np.pi, 49)), np.sin(_ANGLES)]


class Trail(NamedTuple):
    points: np.ndarray  # [n, 2], the newest last
    radius: float = np.nan  # of the newest


class Marker:
    """One transmitter."""

    def __init__(self, plot: pg.PlotItem, name: str, colour: str) -> None:
        self.trail = pg.PlotCurveItem(pen=pg.mkPen(colour, width=2))
        self.circle = pg.PlotCurveItem(pen=pg.mkPen(colour, width=2, style=QtCore.Qt.PenStyle.DashLine))
        self.position = pg.ScatterPlotItem(size=11, pen="k", brush=colour)
        self.label = pg.TextItem(html=f'<b style="color:{colour}">{html.escape(name)}</b>', anchor=(0, 1))
        self.items = self.trail, self.circle, self.position, self.label
        for item in self.items:
            plot.addItem(item, ignoreBounds=item in (self.circle, self.label))

    def show(self, trail: Trail) -> None:
        newest, radius = _finite(trail.points[-1:]), trail.radius if np.isfinite(trail.radius) else np.nan
        self.trail.setData(*_finite(trail.points).T)
        self.position.setData(*newest.T)
        self.circle.setData(*_finite(trail.points[-1:] + radius * _CIRCLE).T)
        self.label.setVisible(bool(len(newest)))
        for point in newest:
            self.label.setPos(*point)


class Map:
    def __init__(self, plot: pg.PlotItem, room: Room | None) -> None:
        plot.setAspectLocked()
        self.plot, self.markers, self._made = plot, dict[str, Marker](), 0
        if room:
            self._draw_room(room)
        # One item a shade: a brush for each point would be styled one by one, in Python.
        colours = pg.colormap.get("viridis").getLookupTable(nPts=SHADES)
        self.shades = [pg.ScatterPlotItem(size=4, pen=None, brush=(*colour, 140)) for colour in colours]
        for item in self.shades:
            plot.addItem(item)

    def show(self, history: np.ndarray, trails: dict[str, Trail]) -> None:
        for shade, points in zip(self.shades, np.array_split(history, SHADES), strict=True):
            shade.setData(*_finite(points).T)
        for name in self.markers.keys() - trails.keys():
            for item in self.markers.pop(name).items:
                self.plot.removeItem(item)
        for name, trail in trails.items():
            if name not in self.markers:
                self.markers[name] = Marker(self.plot, name, COLOURS[self._made % len(COLOURS)])
                self._made += 1
            self.markers[name].show(trail)

    def _draw_room(self, room: Room) -> None:
        if room.plan:
            west, east, south, north = room.plan.extent
            image = pg.ImageItem(room.plan.image[::-1].swapaxes(0, 1), levels=(0, 255), axisOrder="col-major")
            image.setRect(QtCore.QRectF(west, south, east - west, north - south))
            self.plot.addItem(image)
            self.plot.setRange(xRange=(west, east), yRange=(south, north), padding=0.02)
        self.plot.addItem(pg.ScatterPlotItem(*room.arrays.T, symbol="s", size=9, pen="k", brush="k"))
        self.plot.addItem(
            pg.PlotCurveItem(*room.arrows().reshape(-1, 2).T, connect="pairs", pen=pg.mkPen("k", width=2))
        )


def _finite(points: np.ndarray) -> np.ndarray:
    return points[np.isfinite(points).all(axis=1)]
