"""Whether a chart still fits the radio, and under which antenna phases it would."""

from typing import TYPE_CHECKING

import numpy as np

from relaychart.chart.retune import ROWS, Retune, Tuner
from relaychart.chart.rows import checked_csi, read_rows

if TYPE_CHECKING:
    from relaychart.chart.model import Chart

FEW_ROWS = 200  # So many in a row may be from one place.
RETUNED = "the radio was retuned and needs calibrating"


def poor_match(chart: "Chart", match: np.ndarray, one_place: bool = False) -> str | None:
    """A warning if most of `match` [N] is as low as that of few held-out rows was.

    Rows that may all be from `one_place` get more leeway, as one place in ten matches that badly.
    """
    match, usual = match[np.isfinite(match)], chart.report.usual_match
    # A chart that kept no held-out rows may lose a fifth of its match, or less if that is nearly perfect.
    doubtful = (
        chart.accuracy.doubtful_match
        if chart.accuracy
        else usual - min(0.2 * usual, 0.05 + 1.5 * (1 - usual))
    )
    if one_place and chart.accuracy:
        doubtful = (doubtful + chart.accuracy.lowest_match) / 2
    if not len(match) or np.median(match) >= doubtful:
        return None
    return (
        f"the CSI matches the chart at {np.median(match):.2f} where {usual:.2f} is usual: "
        f"{RETUNED}, or the place or its surroundings are new"
    )


def best_tuning(chart: "Chart", csi: np.ndarray) -> Retune | None:
    """None unless there are phases under which `csi` is of known ground."""
    encoder, csi = chart.encoder, checked_csi(csi)
    chart.check_shape(csi.shape[1], csi.shape[2])
    if not (encoder.projection and encoder.fingerprints):
        return None
    tuner = Tuner(encoder.cleanup, encoder.projection.features, encoder.fingerprints)
    sample = read_rows(csi, chart.reduction, np.arange(0, len(csi), 1 + len(csi) // (ROWS + 1)))
    rows, norm, _ = encoder.cleanup.apply(sample)
    if not (tuner.has_phases and norm.any()):
        return None
    retune = tuner.retune(rows[norm > 0], encoder.tunings)
    return None if poor_match(chart, chart.calibrated(np.angle(retune.turns)).locate(sample)[1]) else retune
