"""Learning from an endless stream, in bounded memory, with the same core as the offline fit."""

from dataclasses import replace

import numpy as np

from relaychart.chart.calibration import antenna_turns
from relaychart.chart.cleanup import Cleaned, Cleanup
from relaychart.chart.encoder import Encoder
from relaychart.chart.fitting import MIN_ROWS
from relaychart.chart.memory import BATCH, Memory
from relaychart.chart.model import Chart, check_dims
from relaychart.chart.recipe import solve
from relaychart.chart.survey import Survey, rigid_fit
from relaychart.errors import UserError

FIRST_ROWS = 64  # Usable rows from which the clean-up is chosen and the first chart is made.


class Learner:
    """`add` samples as they come, and `update` the chart whenever a new one is wanted. For one thread.

    What it remembers depends only on the samples, not on how they were cut into chunks or on the updates.
    `phases` [antennas] is a calibration; charts stay in the phases of the day that they were begun.
    """

    def __init__(
        self,
        antennas: int,
        subcarriers: int,
        *,
        dims: int = 2,
        groups: np.ndarray | None = None,
        mask: np.ndarray | None = None,
        phases: np.ndarray | None = None,
        resume: Chart | None = None,
        seed: int = 0,
    ) -> None:
        self.chart, self._dims, self._seed = resume, dims, seed
        self.rows = self.unusable_rows = 0  # Added to this learner, so without a resumed chart's.
        self.mismatch: str | None = None  # Set if the first rows don't fit the resumed chart.
        self._turns = None if phases is None else antenna_turns(phases, antennas).conj()[:, None]
        self._pending: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._pending_rows = self._charted_rows = 0
        self._settled = False
        self._resumed, self._survey = resume, None
        self._reduction = resume.reduction if resume else None
        check_dims(dims)
        if resume is None:
            self._memory = Memory.empty(Cleanup.for_shape(antennas, subcarriers, mask, groups))
            return
        resume.check_shape(antennas, subcarriers)
        if resume.keyframes is None:
            raise UserError(
                "a chart from the paper's recipe keeps no times, so learning can't resume from it"
            )
        if resume.dims != dims:
            raise UserError(f"the chart to resume has {resume.dims} dimensions, not {dims}")
        report = resume.report
        self._memory = Memory(resume.encoder.cleanup, resume.keyframes, report.rows, report.unusable_rows)
        if report.units == "m":
            self._survey = Survey(resume.encoder.atoms, resume.keyframes.facts["time"], resume.encoder.points)

    @property
    def fresh_rows(self) -> int:
        """Usable rows that the chart doesn't have yet."""
        return self.rows - self.unusable_rows - self._charted_rows

    def add(self, csi: np.ndarray, t: np.ndarray, segment: np.ndarray | int = 0) -> None:
        """Take `csi` [n, antennas, subcarriers] at times `t` [n]. `segment` counts clock restarts."""
        if self._reduction and csi.shape[2] == self._reduction.subcarriers_in:
            csi = self._reduction.apply(csi)
        segment = np.broadcast_to(segment, len(t))
        self.rows += len(t)
        if not self._settled:
            # Dead subcarriers aren't known yet, so a row with NaN on some of them may still be usable.
            heard = np.nan_to_num(csi, posinf=0, neginf=0).any(axis=(1, 2))
            self.unusable_rows += int(np.sum(~heard))
            self._hold(csi[heard], t[heard], segment[heard])
            if self._pending_rows >= FIRST_ROWS:
                self._settle()
            return
        with np.errstate(invalid="ignore", over="ignore"):
            samples = self._memory.cleanup.apply(csi if self._turns is None else csi * self._turns)
        usable = samples.usable & np.isfinite(t)
        self.unusable_rows += int(np.sum(~usable))
        facts = np.c_[t, samples.slope]
        self._hold(samples.rows if usable.all() else samples.rows[usable], facts[usable], segment[usable])
        if self._pending_rows >= BATCH:
            pending = self._take_pending()
            whole = len(pending[0]) // BATCH * BATCH
            for start in range(0, whole, BATCH):
                self._memory = self._after(*(each[start : start + BATCH] for each in pending))
            self._hold(*(each[whole:].copy() for each in pending))

    def update(self) -> Chart | None:
        """Chart everything so far, in the frame of the chart before. None while there are too few rows."""
        if not self._settled and self._pending_rows >= MIN_ROWS:
            self._settle()
        if not self._settled or self.fresh_rows < (1 if self.chart else MIN_ROWS):
            return self.chart
        memory = self._memory
        if self._pending_rows:
            pending = self._take_pending()
            self._hold(*pending)
            memory = self._after(*pending)
        memory = replace(
            memory,
            rows=memory.rows + self.unusable_rows,
            unusable_rows=memory.unusable_rows + self.unusable_rows,
        )
        encoder, report = solve(memory, self._dims, np.random.default_rng(self._seed), self._survey)
        if self.chart and not self._survey:
            encoder = _in_frame_of(self.chart.encoder, encoder)
        self.chart = Chart(encoder, report, memory.keyframes, self._reduction)
        self._charted_rows = self.rows - self.unusable_rows
        return self.chart

    def _settle(self) -> None:
        """Choose the clean-up from the first rows, and then add them properly."""
        csi, t, segment = self._take_pending()
        first = csi[:FIRST_ROWS] if self._turns is None else csi[:FIRST_ROWS] * self._turns
        if self._resumed:
            self.mismatch = self._resumed.mismatch(self._resumed.locate(first)[1])
        else:
            self._memory = Memory.empty(self._memory.cleanup.adapted(first))
        self._settled = True
        self.rows -= len(t)
        self.add(csi, t, segment)

    def _hold(self, rows: np.ndarray, facts: np.ndarray, segment: np.ndarray) -> None:
        if len(rows):
            self._pending.append((rows, facts, segment))
            self._pending_rows += len(rows)

    def _take_pending(self) -> list[np.ndarray]:
        pending, self._pending, self._pending_rows = self._pending, [], 0
        return [np.concatenate(each) for each in zip(*pending, strict=True)]

    def _after(self, rows: np.ndarray, facts: np.ndarray, segment: np.ndarray) -> Memory:
        t, slope = facts.T
        order = np.lexsort((t, segment))
        samples = Cleaned(rows[order], np.ones(len(t), bool), slope[order])
        return self._memory.after(samples, t[order], segment[order])


def _in_frame_of(before: Encoder, encoder: Encoder) -> Encoder:
    """`encoder`, turned and moved to put the places that `before` knew where it had them."""
    some = slice(None, None, 1 + len(before.atoms) // 256)
    now, match = encoder.locate_cleaned(before.atoms[some])
    found = match > 0
    if not found.any():
        return encoder
    return replace(
        encoder, points=rigid_fit(now[found], before.points[some][found], match[found] ** 4)(encoder.points)
    )
