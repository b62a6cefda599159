"""`Chart`: fit it, encode with it, save it and load it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from relaychart.chart import fitting, storage
from relaychart.chart.calibration import antenna_turns
from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.csi.timeline import timeline
from relaychart.chart.encoder import Encoder
from relaychart.chart.geometry import Geometry
from relaychart.chart.memory import Memory
from relaychart.chart.reduction import Reduction
from relaychart.chart.report import Report
from relaychart.errors import UserError
from relaychart.files.archive import archive_from_bytes, archive_to_bytes, load_archive, save_archive
from relaychart.files.outputs import StrPath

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
        groups: np.ndarray | None = None,
        geometry: Geometry | None = None,
        mask: np.ndarray | None = None,
        reduction: Reduction | None = None,
        seed: int = 0,
        progress: Callable[[int], object] = lambda rows: None,
    ) -> "Chart":
        """Learn a chart from `csi` [N, antennas, subcarriers], which may be a memmap.

        t: [N] seconds, in any order. Without times that change, give the `rate` in rows a second.
        recipe: "default" or "paper".
        dims: 2 or 3.
        known: [N, dims] positions in metres, NaN where not surveyed. The chart is then in metres.
        segments: [N] a number for each recording; rows of different ones are never neighbours in time.
        groups: [antennas] a number for each set of antennas that share phase and timing.
        geometry: the antennas' places and the band. The chart is then in metres, in their frame.
        mask: [subcarriers] False for those to ignore, after any reduction. Dead ones are found anyway.
        reduction: applied, here and by `encode`, to CSI that still has its full width.
        progress: called with the number of further rows read.
        """
        if recipe not in RECIPES:
            raise UserError(f"recipe must be {' or '.join(map(repr, RECIPES))}, not {recipe!r}")
        check_dims(dims)
        csi = _checked(csi)
        if len(csi) < fitting.MIN_ROWS:
            raise UserError(f"a chart needs at least {fitting.MIN_ROWS} rows, not {len(csi)}")
        read = partial(_read, csi, reduction)
        _, antennas, subcarriers = read(slice(0)).shape
        given = Cleanup.for_shape(antennas, subcarriers, mask, groups)
        if geometry and recipe == "paper":
            raise UserError("the paper's recipe has no use for a geometry")
        if geometry:
            geometry = geometry.for_csi(given.groups, csi.shape[2], subcarriers)
        line, rng = timeline(len(csi), t, rate, segments), np.random.default_rng(seed)
        known = fitting.checked_known(known, len(csi), dims)
        memory, cleanup, unusable = fitting.remember(read, line, len(csi), dims, known, given, progress)
        if recipe == "paper":
            from relaychart.chart.paper_recipe import solve as solve_as_in_the_paper

            return cls(
                *solve_as_in_the_paper(read, line, memory, cleanup, len(csi), unusable, rng), None, reduction
            )
        from relaychart.chart.recipe import solve  # Loading and encoding shouldn't wait for torch to import.

        encoder, found = solve(memory, cleanup, geometry, check=True, rng=rng)
        memory.known[np.isin(memory.number, found.left_out)] = np.nan
        report = Report.of(found, cleanup, len(csi), unusable)
        return cls(encoder, report, memory.for_keeping(cleanup), reduction, geometry)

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

    def encode(self, csi: np.ndarray) -> np.ndarray:
        """Points [N, dims] of `csi` [N, antennas, subcarriers]; NaN for a row with no usable measurement."""
        return self.locate(csi)[0]

    def locate(self, csi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points [N, dims], and each row's correlation [N] with its best atom, from 0 to 1."""
        csi = _checked(csi)
        self.check_shape(csi.shape[1], csi.shape[2])
        points, match = np.empty((len(csi), self.dims)), np.empty(len(csi), np.float32)
        size = max(32, CHUNK_VALUES // (csi.shape[1] * csi.shape[2]))
        for start in range(0, len(csi), size):
            rows = slice(start, start + size)
            points[rows], match[rows] = self.encoder.locate(_read(csi, self.reduction, rows))
        return points, match

    def mismatch(self, match: np.ndarray) -> str | None:
        """A warning if the `match` [N] that `locate` gave says that this chart doesn't fit that CSI."""
        match = match[np.isfinite(match)]
        usual = self.report.usual_match
        if not len(match) or np.median(match) >= usual - min(0.2 * usual, 0.05 + 1.5 * (1 - usual)):
            return None
        return (
            f"the CSI matches the chart at {np.median(match):.2f} where {usual:.2f} is usual: "
            "the radio was retuned and needs calibrating, or the place or its surroundings are new"
        )

    def calibrated(self, phases: np.ndarray) -> "Chart":
        """This chart for a radio whose antennas have turned by `phases` [antennas], in radians."""
        cleanup, turns = self.encoder.cleanup, antenna_turns(phases, self.antennas)
        cleanup = replace(cleanup, turns=turns if cleanup.turns is None else turns * cleanup.turns)
        return replace(self, encoder=replace(self.encoder, cleanup=cleanup))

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
        return storage.pack(self.encoder, self.report, self.memory, self.reduction, self.geometry)


def check_dims(dims: int) -> None:
    if dims not in (2, 3):
        raise UserError(f"a chart has 2 or 3 dimensions, not {dims}")


def _checked(csi: np.ndarray) -> np.ndarray:
    csi = csi if hasattr(csi, "dtype") else np.asarray(csi)
    if len(csi.shape) != 3 or csi.dtype.kind not in "cfi":
        raise UserError(
            f"CSI must be complex [rows, antennas, subcarriers], not {csi.dtype} {list(csi.shape)}"
        )
    return csi


def _read(csi: np.ndarray, reduction: Reduction | None, rows: np.ndarray | slice) -> np.ndarray:
    if reduction is None or csi.shape[2] != reduction.subcarriers_in:
        return np.asarray(csi[rows])
    # Piece by piece, since rows of the full width may be a hundred times the size.
    index = np.arange(*rows.indices(len(csi))) if isinstance(rows, slice) else rows
    return np.concatenate(
        [reduction.apply(csi[part]) for part in np.array_split(index, 1 + len(index) // 128)]
    )
