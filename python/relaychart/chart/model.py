"""`Chart`: fit it, estimate positions with it, save it and load it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from relaychart.chart import estimating, fitting, resuming, storage
from relaychart.chart.accuracy import Accuracy
from relaychart.chart.calibration import antenna_turns
from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.csi.timeline import seconds, timeline, walks
from relaychart.chart.encoder import Encoder, Lookup
from relaychart.chart.estimating import Estimate
from relaychart.chart.geometry import Geometry
from relaychart.chart.memory import Memory
from relaychart.chart.mismatch import FEW_ROWS, RETUNED, best_tuning, poor_match
from relaychart.chart.reduction import Reduction
from relaychart.chart.report import Report
from relaychart.chart.retune import distinct
from relaychart.chart.rows import checked_csi, read_rows, usual_reduction
from relaychart.chart.tracking import Tracker
from relaychart.errors import UserError
from relaychart.files.archive import archive_from_bytes, archive_to_bytes, load_archive, save_archive
from relaychart.files.csi import CsiFile
from relaychart.files.outputs import StrPath

if TYPE_CHECKING:
    from relaychart.chart.recipe import Solution

RECIPES = ("default", "paper")
CHUNK_VALUES = 2**19  # Encoded at a time: small enough to stay in the cache between passes.


@dataclass(frozen=True, eq=False, repr=False)
class Chart:
    """A learned map from CSI to points. It never changes, so threads may share one."""

    encoder: Encoder
    report: Report
    memory: Memory | None = None  # What learning resumes from; the paper's recipe has none.
    reduction: Reduction | None = None
    geometry: Geometry | None = None  # As `Geometry.for_csi` gives it.
    accuracy: Accuracy | None = None  # The paper's recipe and version 1 have none.

    @classmethod
    def fit(
        cls,
        csi: np.ndarray,
        t: np.ndarray | None = None,
        *,
        rate: float | None = None,
        recipe: str = "default",
        dims: int = 2,
        known: np.ndarray | None = None,
        segments: np.ndarray | None = None,
        transmitters: np.ndarray | None = None,
        groups: np.ndarray | None = None,
        geometry: Geometry | None = None,
        mask: np.ndarray | None = None,
        reduction: Reduction | Literal["auto"] | None = "auto",
        resume: "Chart | None" = None,
        seed: int = 0,
        progress: Callable[[int], object] = lambda rows: None,
    ) -> "Chart":
        """Learn a chart from `csi` [N, antennas, subcarriers], which may be a memmap.

        A file from `open_csi` brings its own times, segments, transmitters, groups and mask.

        t: [N] seconds, in any order. Without times that change, give the `rate` in rows a second.
        recipe: "default" or "paper".
        dims: 2 or 3.
        known: [N, dims] positions in metres, NaN where not surveyed. The chart is then in metres.
        segments: [N] a number for each recording; rows of different ones are never neighbours in time.
        transmitters: [N] a number or a name for each row's sender. They share the chart.
        groups: [antennas] a number for each set of antennas that share phase and timing.
        geometry: the antennas' places and the band. The chart is then in metres, in their frame.
        mask: [subcarriers] False for those to ignore, after a reduction of yours. Dead ones are found too.
        reduction: applied, here and by `encode`, to CSI that still has its full width. By default, a band
            of over 256 subcarriers gets one. None keeps them all.
        resume: a chart to add this walk to. It keeps its frame, groups, geometry, mask and reduction.
        progress: called with the number of further rows read.
        """
        if recipe not in RECIPES:
            raise UserError(f"recipe must be {' or '.join(map(repr, RECIPES))}, not {recipe!r}")
        check_dims(dims)
        if isinstance(csi, CsiFile):
            t = csi.t if t is None else t
            segments = csi.segments if segments is None else segments
            transmitters = csi.transmitters if transmitters is None else transmitters
            groups = csi.groups if groups is None else groups
            if mask is None:
                mask = reduction.mask if isinstance(reduction, Reduction) else csi.mask
        csi = checked_csi(csi)
        if len(csi) < fitting.MIN_ROWS:
            raise UserError(f"a chart needs at least {fitting.MIN_ROWS} rows, not {len(csi)}")
        if recipe == "paper" and (geometry or resume):
            raise UserError("the paper's recipe has no use for a geometry, and can't resume")
        if resume:
            resume.check_shape(csi.shape[1], csi.shape[2], "the chart to resume")
            if geometry and not resume.geometry:
                raise UserError("a chart learned without a geometry can't resume with one: fit it anew")
            earlier, reduction, geometry = (
                resuming.remembered(resume, dims),
                resume.reduction,
                resume.geometry,
            )
            given, resume = resume.encoder.cleanup, resuming.uncalibrated(resume)
            read = partial(read_rows, csi, reduction, turns=given.turns)
        else:
            if isinstance(reduction, str):
                reduction, mask = usual_reduction(csi, mask)
            earlier, read = None, partial(read_rows, csi, reduction)
            _, antennas, subcarriers = read(slice(0)).shape
            given = Cleanup.for_shape(antennas, subcarriers, mask, groups)
            geometry = geometry and geometry.for_csi(given.groups, csi.shape[2], subcarriers)
        line = timeline(len(csi), t, rate, walks(len(csi), segments, transmitters))
        known, rng = fitting.checked_known(known, len(csi), dims), np.random.default_rng(seed)
        memory, cleanup, unusable = fitting.remember(
            read, line, len(csi), dims, known, given, earlier, progress
        )
        if recipe == "paper":
            from relaychart.chart.paper_recipe import solve as solve_as_in_the_paper

            return cls(
                *solve_as_in_the_paper(read, line, memory, cleanup, len(csi), unusable, rng), None, reduction
            )
        from relaychart.chart.recipe import solve  # Loading and encoding shouldn't wait for torch to import.

        solution = solve(memory, cleanup, geometry, check=known is not None or not resume, rng=rng)
        return cls.of(solution, len(csi), unusable, reduction, geometry, resume, resume)

    @classmethod
    def of(
        cls,
        solution: "Solution",
        rows: int,
        unusable: int,
        reduction: Reduction | None,
        geometry: Geometry | None,
        resumed: "Chart | None",
        before: "Chart | None",
    ) -> "Chart":
        """From the `solution` for so many `rows` beyond a `resumed` chart's, in the frame of `before`."""
        encoder, accuracy, findings, memory = solution
        if before and findings.units != "m":
            encoder = resuming.in_frame_of(before, encoder)
        tunings = (resumed.encoder.tunings if resumed else ()) + encoder.tunings
        if resumed:
            rows, unusable = rows + resumed.report.rows, unusable + resumed.report.unusable_rows
        return cls(
            replace(encoder, tunings=distinct(tunings)[-resuming.MAX_TUNINGS :]),
            Report.of(findings, encoder.cleanup, rows, unusable),
            memory.for_keeping(encoder.cleanup),
            reduction,
            geometry,
            accuracy,
        )

    @property
    def antennas(self) -> int:
        return self.encoder.cleanup.shape[0]

    @property
    def subcarriers(self) -> int:
        """After any reduction."""
        return self.encoder.cleanup.shape[1]

    @property
    def dims(self) -> int:
        return self.encoder.points.shape[1]

    def estimate(
        self,
        csi: np.ndarray,
        t: np.ndarray | None = None,
        *,
        transmitters: np.ndarray | None = None,
        segments: np.ndarray | None = None,
    ) -> Estimate:
        """The point of each row of `csi` [N, antennas, subcarriers], with its error bar.

        With times `t` [N] the points are tracked, and row i uses only the rows up to i. Each of the
        `transmitters` [N], within each of the `segments` [N], has a track of its own.
        """
        found = self.look_up(csi)
        if t is None:
            return estimating.each_alone(found, self.accuracy)
        names = walks(len(csi), segments, transmitters).tolist()
        return estimating.tracked(found, self.accuracy, Tracker(), seconds(t, len(csi), sparse=True), names)

    def encode(self, csi: np.ndarray) -> np.ndarray:
        """The encoder's points [N, dims] alone: those of the most alike places, even for CSI from elsewhere.

        A row with no usable measurement gives NaN.
        """
        return self.look_up(csi, judge=False).points

    def locate(self, csi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those points, and how well each row matches the chart [N], from 0 to 1."""
        return self.look_up(csi)[:2]

    def look_up(self, csi: np.ndarray, judge: bool = True) -> Lookup:
        """All that `Encoder.locate` finds, for any number of rows."""
        csi = checked_csi(csi)
        self.check_shape(csi.shape[1], csi.shape[2])
        size = max(32, CHUNK_VALUES // (csi.shape[1] * csi.shape[2]))
        parts = [
            self.encoder.locate(read_rows(csi, self.reduction, slice(start, start + size)), judge)
            for start in range(0, max(len(csi), 1), size)
        ]
        return Lookup(*map(np.concatenate, zip(*parts, strict=True)))

    def mismatch(self, match: np.ndarray, csi: np.ndarray | None = None) -> str | None:
        """A warning if this chart doesn't fit the CSI that gave `match` [N].

        With that `csi`, or a sample of it, a retune is also found where it hardly lowers the match.
        """
        if csi is not None and self.retuned(csi) is not None:
            return f"{RETUNED}: other antenna phases fit this CSI better"
        return poor_match(self, match, one_place=len(match) < FEW_ROWS)

    def retuned(self, csi: np.ndarray) -> np.ndarray | None:
        """The phases for `calibrated`, if `csi` is of known ground and surely needs them."""
        retune = best_tuning(self, csi)
        return np.angle(retune.turns) if retune and retune.certain else None

    def calibrated(self, phases: np.ndarray) -> "Chart":
        """This chart for a radio whose antennas have turned by `phases` [antennas], in radians."""
        cleanup, turns = self.encoder.cleanup, antenna_turns(phases, self.antennas)
        cleanup = replace(cleanup, turns=turns if cleanup.turns is None else turns * cleanup.turns)
        return replace(self, encoder=replace(self.encoder, cleanup=cleanup, tunings=()))

    def check_shape(self, antennas: int, subcarriers: int, name: str = "the chart") -> None:
        """Raise UserError, calling this chart `name`, unless it takes CSI of that shape."""
        widths = {self.subcarriers, self.reduction.subcarriers_in if self.reduction else self.subcarriers}
        if antennas != self.antennas or subcarriers not in widths:
            takes = f"{self.antennas} antennas x {' or '.join(map(str, sorted(widths)))} subcarriers"
            raise UserError(f"{name} is for {takes}, but the CSI has {antennas} x {subcarriers}")

    def save(self, path: StrPath) -> None:
        """Write the chart, replacing any file at `path` atomically."""
        save_archive(path, storage.KIND, storage.VERSION, *self._packed())

    @classmethod
    def load(cls, path: StrPath) -> "Chart":
        return cls(*storage.unpack(*load_archive(path, storage.KIND, storage.VERSION), os.fspath(path)))

    def to_bytes(self) -> bytes:
        return archive_to_bytes(storage.KIND, storage.VERSION, *self._packed())

    @classmethod
    def from_bytes(cls, data: bytes) -> "Chart":
        return cls(*storage.unpack(*archive_from_bytes(data, storage.KIND, storage.VERSION), "the message"))

    def __repr__(self) -> str:
        return f"<Chart from {self.antennas} x {self.subcarriers} CSI to {self.dims}-D>"

    def _packed(self) -> tuple[dict[str, object], dict[str, np.ndarray]]:
        return storage.pack(
            self.encoder, self.report, self.memory, self.reduction, self.geometry, self.accuracy
        )


def check_dims(dims: int) -> None:
    if dims not in (2, 3):
        raise UserError(f"a chart has 2 or 3 dimensions, not {dims}")
