"""What a new chart takes over from the one before it: the day's phases, the frame and the counts."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from relaychart.chart.encoder import Encoder
from relaychart.chart.memory import Memory
from relaychart.chart.trajectory.survey import Similarity
from relaychart.errors import UserError

if TYPE_CHECKING:
    from relaychart.chart.model import Chart

COMPARED_ROWS = 256  # By which a new chart is laid over the one before.
MAX_TUNINGS = 3  # Beside the first day's. Each makes encoding take as long again.


def remembered(chart: "Chart", dims: int) -> Memory:
    if chart.memory is None:
        raise UserError("a chart from the paper's recipe keeps no times, so learning can't resume from it")
    if chart.dims != dims:
        raise UserError(f"the chart to resume has {chart.dims} dimensions, not {dims}")
    return chart.memory


def uncalibrated(chart: "Chart") -> "Chart":
    """`chart` for rows in its own phases, as its memory has them."""
    return replace(chart, encoder=replace(chart.encoder, cleanup=replace(chart.encoder.cleanup, turns=None)))


def in_frame_of(before: "Chart", encoder: Encoder) -> Encoder:
    """`encoder`, turned and moved to put the places that `before` knew where it had them."""
    assert before.memory
    csi = before.memory.csi[:: 1 + len(before.memory) // COMPARED_ROWS]
    then, (now, match, *_) = before.encoder.locate(csi).points, encoder.locate(csi)
    found = np.isfinite(then + now).all(axis=1) & (match > 0)
    if not found.any():
        return encoder
    frame = Similarity.fit(now[found], then[found], match[found].astype(float) ** 4)._replace(scale=1.0)
    return replace(encoder, points=frame.apply(encoder.points))
