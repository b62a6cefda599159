"""GNU Radio blocks: ports, tags and messages around the plain classes of the other packages."""

from relaychart.blocks.chart_encoder import chart_encoder
from relaychart.blocks.csi_estimator import csi_estimator
from relaychart.blocks.csi_file_source import csi_file_source
from relaychart.blocks.csi_sink import csi_sink
from relaychart.blocks.end_node import end_node
from relaychart.blocks.error_counter import error_counter
from relaychart.blocks.relay_channel import relay_channel
from relaychart.blocks.relay_demapper import relay_demapper
from relaychart.blocks.relay_node import relay_node
from relaychart.blocks.round_trip_source import round_trip_source
from relaychart.blocks.sounding_nodes import array_beacon, walker_node
from relaychart.blocks.sounding_source import sounding_source
from relaychart.blocks.walk_channel import walk_channel
from relaychart.blocks.walk_source import walk_source

__all__ = [
    "array_beacon",
    "chart_encoder",
    "csi_estimator",
    "csi_file_source",
    "csi_sink",
    "end_node",
    "error_counter",
    "relay_channel",
    "relay_demapper",
    "relay_node",
    "round_trip_source",
    "sounding_source",
    "walk_channel",
    "walk_source",
    "walker_node",
]
