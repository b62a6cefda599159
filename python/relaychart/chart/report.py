"""What a fit found in its data, and how far its chart can be trusted without true positions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.metrics import NEIGHBOUR_SHARE
from relaychart.chart.trajectory.track import Track

MIN_QUALITY = 0.6
VISITED_SHARE = 0.15  # In a room, other visits and fading push a true neighbour this far down the list.
MIN_NODES = 12
MAX_NAMED = 10


class Findings(NamedTuple):
    """What a recipe has to say. `Report` explains the fields."""

    nodes: int
    quality: float
    usual_match: float
    evidence: tuple[str, ...]
    units: str
    eras: int = 1
    left_out: tuple[int, ...] = ()
    doubts: tuple[str, ...] = ()  # Further warnings.


@dataclass(frozen=True)
class Report:
    rows: int
    unusable_rows: int  # All zero, not finite, or without a time.
    dead_subcarriers: tuple[int, ...]  # Masked or found dead.
    timing_aligned: bool  # Whether each row's timing offset is taken out.
    start: str  # What gave the chart its shape: "sightings" (line-of-sight fixes), "geodesics" or "isomap".
    units: str  # "m" with a geometry or a survey, "s" of walking without, "" for the paper's recipe.
    quality: float  # See `consistency`.
    usual_match: float  # How well a sample matches the dictionary where the chart has been.
    eras: int  # 1, and 1 more for each lasting change of the channel.
    warnings: tuple[str, ...]
    left_out: tuple[int, ...] = ()  # Rows whose surveyed position was too far from the walk to be true.
    evidence: tuple[str, ...] = ()  # The kinds that the data supported.

    @classmethod
    def of(cls, found: Findings, cleanup: Cleanup, rows: int, unusable_rows: int) -> "Report":
        quality, warnings = found.quality * (found.nodes >= MIN_NODES), []
        if found.nodes < MIN_NODES:
            warnings.append("the walk is too short to chart")
        elif quality < MIN_QUALITY:
            warnings.append(
                f"don't trust this chart: CSI, time and chart agree for only {quality:.0%} of the walk. "
                "The times may be wrong, the samples too far apart, the transmitter still, or the CSI noise"
            )
        if unusable_rows > rows / 2:
            warnings.append(f"{unusable_rows:,} of {rows:,} rows hold no usable measurement")
        if found.left_out:
            named = ", ".join(map(str, found.left_out[:MAX_NAMED])) + ", ..." * (
                len(found.left_out) > MAX_NAMED
            )
            warnings.append(f"the known position of row {named} is far from the walk, and was left out")
        warnings += found.doubts
        if found.eras > 1:
            warnings.append(
                "the surroundings changed for good, or the radio was retuned, or the walk moved elsewhere: "
                "what came after is charted separately"
            )
        return cls(
            rows=rows,
            unusable_rows=unusable_rows,
            dead_subcarriers=tuple(np.flatnonzero(~cleanup.mask).tolist()),
            timing_aligned=cleanup.align_timing,
            start="sightings" if "ranges" in found.evidence else "geodesics",
            units=found.units,
            quality=quality,
            usual_match=found.usual_match,
            eras=found.eras,
            warnings=tuple(warnings),
            left_out=found.left_out,
            evidence=found.evidence,
        )

    def __str__(self) -> str:
        lines = [
            f"{self.rows:,} rows, {self.unusable_rows:,} unusable; "
            + f"{len(self.dead_subcarriers)} dead subcarriers"
            + "; timing offsets removed" * self.timing_aligned,
            f"shape from {', '.join(self.evidence) or self.start}; "
            f"label-free quality {self.quality:.2f} (0 to 1)",
        ]
        return "\n".join(lines + [f"warning: {text}" for text in self.warnings])


def consistency(points: np.ndarray, alike: np.ndarray, track: Track) -> float:
    """Label-free quality: the share of nodes on which CSI, time and chart agree.

    The next node in time must be near both in CSI and on the chart, and the nearest in CSI must be near on
    the chart. Noise or shuffled times give about 0.
    """
    now, following, _ = track.pairs(1)
    if not len(now):
        return 0.0
    rows = np.arange(len(now))
    on_chart, in_csi = cdist(points[now], points), -alike[now]
    on_chart[rows, now] = in_csi[rows, now] = np.inf

    def is_near(distance: np.ndarray, other: np.ndarray, share: float) -> np.ndarray:
        nearest = max(share * len(points), min(len(points) / 4, 32))  # 5 % of a short walk is no distance.
        return (distance <= distance[rows, other, None]).sum(axis=1) <= nearest

    in_time = is_near(in_csi, following, VISITED_SHARE) & is_near(on_chart, following, NEIGHBOUR_SHARE)
    return float(np.mean(in_time & is_near(on_chart, in_csi.argmin(axis=1), VISITED_SHARE)))
