"""Qt displays, as blocks. A block only keeps what is newest; its `widget` draws that on Qt's own thread."""

from relaychart.displays.live.chart import chart_display
from relaychart.displays.live.link import link_display
from relaychart.displays.live.relay import relay_display

__all__ = ["chart_display", "link_display", "relay_display"]
