"""What a fit found in its data, and how far its chart can be trusted without true positions."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from relaychart.chart.graph import Track
from relaychart.chart.memory import Memory
from relaychart.chart.metrics import NEIGHBOUR_SHARE

MIN_QUALITY = 0.6
MIN_KEYFRAMES = 12
MAX_NAMED = 10


@dataclass(frozen=True)
class Report:
    rows: int
    unusable_rows: int  # All zero, not finite, or without a time.
    dead_subcarriers: tuple[int, ...]  # Masked or found dead.
    timing_aligned: bool  # Whether each row's timing offset is taken out.
    start: str  # What gave the chart its shape: "sightings", "geodesics" or "isomap".
    units: str  # "m" with surveyed points, "s" of walking without, "" for the paper's recipe.
    quality: float  # See `consistency`.
    usual_match: float  # How well a sample matches the dictionary where the chart has been.
    eras: int  # 1, and 1 more for each lasting change of the channel.
    warnings: tuple[str, ...]
    left_out: tuple[int, ...] = ()  # Rows whose surveyed position was too far from the walk to be true.

    @classmethod
    def of(
        cls,
        memory: Memory,
        quality: float,
        start: str,
        units: str,
        eras: int = 1,
        left_out: tuple[int, ...] = (),
    ) -> "Report":
        keyframes, warnings = memory.keyframes, []
        if len(keyframes) < MIN_KEYFRAMES:
            quality = 0.0
            warnings.append("the channel hardly changes beyond its noise, so there is no walk to chart")
        elif quality < MIN_QUALITY:
            warnings.append(
                f"don't trust this chart: CSI, time and chart agree for only {quality:.0%} of the walk. "
                "The times may be wrong, the samples too far apart, or the CSI mostly noise"
            )
        if memory.unusable_rows > memory.rows / 2:
            warnings.append(f"{memory.unusable_rows:,} of {memory.rows:,} rows hold no usable measurement")
        if left_out:
            rows = ", ".join(map(str, left_out[:MAX_NAMED])) + ", ..." * (len(left_out) > MAX_NAMED)
            warnings.append(f"the known position of row {rows} is far from the walk, and was left out")
        if eras > 1:
            warnings.append(
                "the surroundings changed for good, or the radio was retuned, or the walk moved elsewhere: "
                "what came after is charted separately"
            )
        dead = tuple(np.flatnonzero(~memory.cleanup.mask).tolist())
        # A keyframe is a mean of unit rows, so its norm is their mean correlation with it.
        usual = np.quantile(
            np.linalg.norm(keyframes.rows, axis=1).repeat(keyframes.facts["count"].clip(1, 8).astype(int)),
            0.5,
        )
        aligned = memory.cleanup.align_timing
        return cls(
            memory.rows,
            memory.unusable_rows,
            dead,
            aligned,
            start,
            units,
            quality,
            float(usual),
            eras,
            (*warnings,),
            left_out,
        )

    def __str__(self) -> str:
        lines = [
            f"{self.rows:,} rows, {self.unusable_rows:,} unusable; "
            + f"{len(self.dead_subcarriers)} dead subcarriers"
            + "; timing offsets removed" * self.timing_aligned,
            f"shape from {self.start}; label-free quality {self.quality:.2f} (0 to 1)",
        ]
        return "\n".join(lines + [f"warning: {text}" for text in self.warnings])


def consistency(points: np.ndarray, alike: np.ndarray, track: Track) -> float:
    """Label-free quality: the share of keyframes on which CSI, time and chart agree.

    The next keyframe in time must be among the nearest 5 % both in CSI and on the chart, and the nearest in
    CSI must be among the nearest 5 % on the chart. Noise or shuffled times give about 0.
    """
    now, following, _ = track.pairs(1)
    if not len(now):
        return 0.0
    rows = np.arange(len(now))
    on_chart, in_csi = cdist(points[now], points), -alike[now]
    on_chart[rows, now] = in_csi[rows, now] = np.inf

    nearest = max(
        NEIGHBOUR_SHARE * len(points), min(len(points) / 4, 32)
    )  # 5 % of a short walk is no distance.

    def is_near(distance: np.ndarray, other: np.ndarray) -> np.ndarray:
        return (distance <= distance[rows, other, None]).sum(axis=1) <= nearest

    agree = (
        is_near(in_csi, following) & is_near(on_chart, following) & is_near(on_chart, in_csi.argmin(axis=1))
    )
    return float(agree.mean())
