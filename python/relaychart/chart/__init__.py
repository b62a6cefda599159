"""Channel charting: CSI in, points on a map out, with no position labels. Needs no GNU Radio."""

from relaychart.chart.encoder.dictionary import Dictionary
from relaychart.chart.estimating import Estimate
from relaychart.chart.geometry import Geometry
from relaychart.chart.model import Chart

__all__ = ["Chart", "Dictionary", "Estimate", "Geometry"]
