"""Learning from an endless stream, in bounded memory, with the same core as the offline fit."""

import numpy as np

from relaychart.chart import resuming
from relaychart.chart.calibration import antenna_turns
from relaychart.chart.csi.cleanup import Cleanup
from relaychart.chart.encoder import training
from relaychart.chart.fitting import MIN_ROWS
from relaychart.chart.geometry import Geometry
from relaychart.chart.memory import Memory
from relaychart.chart.model import Chart, check_dims
from relaychart.chart.recipe import solve
from relaychart.chart.thinning import Collector

FIRST_ROWS = 64  # Rows from which the first chart is made, and by which a resumed one is checked.


class Learner:
    """`add` samples as they come, and `update` the chart whenever a new one is wanted. For one thread.

    What it remembers depends only on the samples, not on how they were cut into chunks or on the updates.
    `phases` [antennas] is a calibration; charts stay in the phases of the day that they were begun. A resumed
    chart keeps its own groups, mask and geometry.
    """

    def __init__(
        self,
        antennas: int,
        subcarriers: int,
        *,
        dims: int = 2,
        groups: np.ndarray | None = None,
        geometry: Geometry | None = None,
        mask: np.ndarray | None = None,
        phases: np.ndarray | None = None,
        resume: Chart | None = None,
        seed: int = 0,
    ) -> None:
        check_dims(dims)
        training.warm_up()
        self.chart, self._resumed, self._dims, self._seed = resume, resume, dims, seed
        self.rows = self.charted_rows = 0  # Added to this learner, so without a resumed chart's.
        self.mismatch: str | None = None  # Set if the first rows don't fit the resumed chart.
        self._empty_rows = self._spoilt_rows = self._first_segment = 0
        self._turns = None if phases is None else antenna_turns(phases, antennas)
        self._first_rows: list[np.ndarray] = []
        if resume is None:
            self._collector = Collector(Cleanup.for_shape(antennas, subcarriers, mask, groups))
            self._geometry = geometry and geometry.for_csi(
                self._collector.given.groups, subcarriers, subcarriers
            )
            return
        resume.check_shape(antennas, subcarriers)
        memory, cleanup = resuming.remembered(resume, dims), resume.encoder.cleanup
        if cleanup.turns is not None:
            self._turns = cleanup.turns if self._turns is None else cleanup.turns * self._turns
            self._resumed = self.chart = resuming.uncalibrated(resume)
        self._collector, self._geometry = Collector(cleanup, [memory]), resume.geometry
        self._first_segment = int(memory.segment[-1]) + 1

    @property
    def unusable_rows(self) -> int:
        """Empty rows count at once. Those with some NaN count once the dead subcarriers are known."""
        return self._empty_rows + self._spoilt_rows

    @property
    def fresh_rows(self) -> int:
        """Rows that hold something, and that the chart doesn't have yet."""
        return self.rows - self._empty_rows - self.charted_rows

    def add(self, csi: np.ndarray, t: np.ndarray, segment: np.ndarray | int = 0) -> None:
        """Take `csi` [n, antennas, subcarriers] at times `t` [n]. `segment` numbers the walks."""
        reduction = self._resumed.reduction if self._resumed else None
        if reduction and csi.shape[2] == reduction.subcarriers_in:
            csi = reduction.apply(csi)
        if self._turns is not None:
            with np.errstate(invalid="ignore", over="ignore"):
                csi = csi * self._turns.conj()[:, None]
        segment, unknown = (
            np.broadcast_to(segment, len(t)) + self._first_segment,
            np.full((len(t), self._dims), np.nan),
        )
        rows = Memory.of(csi, np.array(t, float), segment, unknown, self.rows + np.arange(len(t)))
        missing = FIRST_ROWS - (self.rows - self._empty_rows)
        self.rows, self._empty_rows = self.rows + len(t), self._empty_rows + len(t) - len(rows)
        self._collector.add(rows)
        if self._resumed and missing > 0:
            self._first_rows.append(rows.csi[:missing].copy())
            if len(rows) >= missing:
                self._check_resumed()

    def update(self) -> Chart | None:
        """Chart everything so far, in the frame of the chart before. None while there are too few rows."""
        if self.fresh_rows < (1 if self.chart else MIN_ROWS):
            return self.chart
        if self.rows - self._empty_rows < FIRST_ROWS:
            self._check_resumed()
        memory, cleanup, self._spoilt_rows = self._collector.collected()
        self.charted_rows = self.rows - self._empty_rows
        if self.rows - self.unusable_rows < (1 if self._resumed else MIN_ROWS):
            return self.chart
        solution = solve(memory, cleanup, self._geometry, check=False, rng=np.random.default_rng(self._seed))
        resumed = self._resumed
        reduction = resumed.reduction if resumed else None
        self.chart = Chart.of(
            solution, self.rows, self.unusable_rows, reduction, self._geometry, resumed, self.chart
        )
        return self.chart

    def _check_resumed(self) -> None:
        if self._resumed:
            self.mismatch = self._resumed.mismatch(self._resumed.locate(np.concatenate(self._first_rows))[1])
