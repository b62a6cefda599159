"""What a fit found in its data, and how far its chart can be trusted without true positions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.metrics import NEIGHBOUR_SHARE
from relaychart.chart.trajectory.track import Track
from relaychart.chart.trajectory.uncertainty import Uncertainty

MIN_QUALITY = 0.6
VISITED_SHARE = 0.15  # In a room, other visits and fading push a true neighbour this far down the list.
MIN_NODES = 12
MAX_NAMED = 10
# The uncertainty is a linear fit's. A walk that may bend by more than this share of its size can curl up.
FREE_TO_BEND = 1 / 12
CHANCE_AGREEMENT = 0.2  # With less, the layout is no evidence of anything, however closely it is fitted.

TOO_SHORT = "the walk is too short to chart"
UNTRUSTWORTHY = (
    "don't trust this chart: its points are not much better than chance. "
    "The times may be wrong, the samples too far apart, the transmitter still, or the CSI noise"
)
NO_SHAPE = (
    "neighbours on this chart are right, but its shape can't be known: much of the walk has no range, no "
    "second array and no second visit. Cross your own path, or survey some points"
)


class Verdict(NamedTuple):
    quality: float
    warnings: tuple[str, ...]
    error: float | None = None


class Findings(NamedTuple):
    """What a recipe has to say. `Report` explains the fields."""

    verdict: Verdict
    usual_match: float
    evidence: tuple[str, ...]
    units: str
    eras: int = 1
    left_out: tuple[int, ...] = ()
    doubts: tuple[str, ...] = ()  # Further warnings.
    retunes: int = 0


@dataclass(frozen=True)
class Report:
    rows: int
    unusable_rows: int  # All zero, not finite, or without a time.
    dead_subcarriers: tuple[int, ...]  # Masked or found dead.
    timing_aligned: bool  # Whether each row's timing offset is taken out.
    start: str  # What gave the chart its shape: "sightings" (line-of-sight fixes), "geodesics" or "isomap".
    units: str  # "m" with a geometry or a survey, "s" of walking without, "" for the paper's recipe.
    quality: float  # From 0 to 1, and below MIN_QUALITY with a warning. See `verdict`.
    usual_match: float  # How well a sample matches the dictionary where the chart has been.
    eras: int  # 1, and 1 more for each lasting change of the channel.
    warnings: tuple[str, ...]
    left_out: tuple[int, ...] = ()  # Rows whose surveyed position was too far from the walk to be true.
    evidence: tuple[str, ...] = ()  # The kinds that the data supported.
    retunes: int = 0  # Recordings that had antenna phases of their own, which were found and undone.
    error: float | None = None  # The expected mean error after an affine fit, in `units`, if it can be known.

    @classmethod
    def of(cls, found: Findings, cleanup: Cleanup, rows: int, unusable_rows: int) -> "Report":
        warnings = list(found.verdict.warnings)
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
                "the surroundings changed for good, or an array was moved, or the walk went elsewhere: "
                "what came after is charted separately"
            )
        return cls(
            rows=rows,
            unusable_rows=unusable_rows,
            dead_subcarriers=tuple(np.flatnonzero(~cleanup.mask).tolist()),
            timing_aligned=cleanup.align_timing,
            start="sightings" if "ranges" in found.evidence else "geodesics",
            units=found.units,
            quality=found.verdict.quality,
            usual_match=found.usual_match,
            eras=found.eras,
            warnings=tuple(warnings),
            left_out=found.left_out,
            evidence=found.evidence,
            error=found.verdict.error,
            retunes=found.retunes,
        )

    def __str__(self) -> str:
        lines = [
            f"{self.rows:,} rows, {self.unusable_rows:,} unusable; "
            + f"{len(self.dead_subcarriers)} dead subcarriers"
            + "; timing offsets removed" * self.timing_aligned
            + f"; retunes undone: {self.retunes}" * bool(self.retunes),
            f"shape from {', '.join(self.evidence) or self.start}; "
            f"label-free quality {self.quality:.2f} (0 to 1)"
            + ("" if self.error is None else f"; expected error {self.error:.2g} {self.units}"),
        ]
        return "\n".join(lines + [f"warning: {text}" for text in self.warnings])


def verdict(points: np.ndarray, errors: np.ndarray, doubt: Uncertainty, agreement: float) -> Verdict:
    """quality = 1 - the expected error / that of a guess at the middle of the walk.

    `points` [n, dims] is the walk, `doubt` its uncertainty, and `errors` [m, dims] the encoder's about it on
    held-out rows. `agreement` is its `consistency`.
    """
    if len(points) < MIN_NODES:
        return Verdict(0.0, (TOO_SHORT,))
    chance = np.linalg.norm(points - points.mean(axis=0), axis=1).mean() + 1e-30
    error = float(np.hypot(np.linalg.norm(errors, axis=1).mean(), doubt.shape.mean()))
    quality = float(np.clip(1 - error / chance, 0, MIN_QUALITY * agreement / CHANCE_AGREEMENT))
    if agreement * doubt.guessed.mean() > FREE_TO_BEND * chance and agreement >= MIN_QUALITY:
        return Verdict(quality / 2, (NO_SHAPE,))
    return Verdict(quality, (), error) if quality >= MIN_QUALITY else Verdict(quality, (UNTRUSTWORTHY,))


def verdict_on_neighbours(nodes: int, agreement: float) -> Verdict:
    """For a recipe with no model of its errors, the quality is the `consistency`."""
    if nodes < MIN_NODES:
        return Verdict(0.0, (TOO_SHORT,))
    return Verdict(agreement, (UNTRUSTWORTHY,) * (agreement < MIN_QUALITY))


def consistency(points: np.ndarray, alike: np.ndarray, track: Track) -> float:
    """The share of nodes on which CSI, time and chart agree.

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
