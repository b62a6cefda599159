"""The widget that the displays draw on."""

import html
import warnings
from collections.abc import Callable

from PyQt5 import QtCore, QtWidgets  # isort: skip  # first, so that pyqtgraph takes GNU Radio's Qt
import pyqtgraph as pg

from relaychart.errors import UserError

REFRESH_MS = 150

# At exit pyqtgraph looks at every live object, and one of torch's complains of it.
warnings.filterwarnings("ignore", ".*torch.distributed.reduce_op", FutureWarning)


class Canvas(pg.GraphicsLayoutWidget):
    def __init__(self, draw: Callable[[], None]) -> None:
        if QtWidgets.QApplication.instance() is None:
            raise UserError("a display needs a QApplication: in GRC, set Generate Options to QT GUI")
        super().__init__()
        self.setBackground("w")
        self.setMinimumSize(520, 240)
        self._timer = QtCore.QTimer(self)
        self._timer.timeout.connect(lambda: draw() if self.isVisible() else None)
        self._timer.start(REFRESH_MS)

    def panel(self, title: str, x_label: str, y_label: str, **place: int) -> pg.PlotItem:
        plot = self.addPlot(**place)
        set_title(plot, title)
        for side, label in (("bottom", x_label), ("left", y_label)):
            axis = plot.getAxis(side)
            axis.setTextPen("k")
            axis.setLabel(label, color="#000")
            axis.enableAutoSIPrefix(False)
        return plot


def set_title(plot: pg.PlotItem, text: str) -> None:
    plot.setTitle(html.escape(text), color="k")  # pyqtgraph reads titles as HTML
