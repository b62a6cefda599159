"""Learning from an endless stream, in bounded memory, with the same core as the offline fit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from relaychart.chart.calibration import antenna_turns
from relaychart.chart.cleanup import Cleanup
from relaychart.chart.encoder import Encoder
from relaychart.chart.fitting import MIN_ROWS, PROBE_RUN, PROBE_RUNS
from relaychart.chart.graph import Track
from relaychart.chart.memory import BATCH, Memory
from relaychart.chart.model import Chart, check_dims
from relaychart.chart.recipe import solve
from relaychart.chart.survey import Survey, rigid_fit
from relaychart.errors import UserError

FIRST_ROWS = 64  # Rows from which the first chart is made, and by which a resumed one is checked.


class _Rows(NamedTuple):
    csi: np.ndarray
    t: np.ndarray
    segment: np.ndarray


class _Probe(NamedTuple):
    """Short runs of raw rows, evenly spread over the whole stream, by which the clean-up is chosen."""

    csi: np.ndarray
    numbers: np.ndarray  # Of its rows in the stream.
    stride: int = PROBE_RUN  # From one run to the next. It doubles whenever there are too many.
    seen: int = 0

    def after(self, csi: np.ndarray) -> "_Probe":
        index, stride = np.r_[self.numbers, self.seen + np.arange(len(csi))], self.stride
        while np.count_nonzero(index % stride < PROBE_RUN) > PROBE_RUNS * PROBE_RUN:
            stride *= 2
        keep = index % stride < PROBE_RUN
        old, new = np.split(keep, [len(self.numbers)])
        return _Probe(np.concatenate([self.csi[old], csi[new]]), index[keep], stride, self.seen + len(csi))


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
        self.rows = self.charted_rows = 0  # Added to this learner, so without a resumed chart's.
        self.mismatch: str | None = None  # Set if the first rows don't fit the resumed chart.
        self._turns = None if phases is None else antenna_turns(phases, antennas).conj()[:, None]
        self._pending: list[_Rows] = []  # Raw, until they make a batch.
        self._pending_rows = self._empty_rows = self._spoilt_rows = 0
        self._resumed, self._survey = resume, None
        self._reduction = resume.reduction if resume else None
        self._probe = _Probe(np.empty((0, antennas, subcarriers), np.complex64), np.empty(0, int))
        check_dims(dims)
        if resume is None:
            self._given = Cleanup.for_shape(antennas, subcarriers, mask, groups)
            self._memory = Memory.empty(self._given)
            return
        resume.check_shape(antennas, subcarriers)
        if resume.keyframes is None:
            raise UserError(
                "a chart from the paper's recipe keeps no times, so learning can't resume from it"
            )
        if resume.dims != dims:
            raise UserError(f"the chart to resume has {resume.dims} dimensions, not {dims}")
        self._memory = Memory(resume.encoder.cleanup, resume.keyframes)
        if resume.report.units == "m":
            facts = resume.keyframes.facts
            self._survey = Survey(
                resume.encoder.atoms, facts["time"], resume.encoder.points, Track.of(facts).segment
            )

    @property
    def unusable_rows(self) -> int:
        """Empty rows count at once. Those with some NaN count once the dead subcarriers are known."""
        return self._empty_rows + self._spoilt_rows

    @property
    def fresh_rows(self) -> int:
        """Rows that hold something, and that the chart doesn't have yet."""
        return self.rows - self._empty_rows - self.charted_rows

    def add(self, csi: np.ndarray, t: np.ndarray, segment: np.ndarray | int = 0) -> None:
        """Take `csi` [n, antennas, subcarriers] at times `t` [n]. `segment` counts clock restarts."""
        if self._reduction and csi.shape[2] == self._reduction.subcarriers_in:
            csi = self._reduction.apply(csi)
        heard = (np.isfinite(csi) & (csi != 0)).any(axis=(1, 2)) & np.isfinite(t)
        before = self.rows - self._empty_rows
        self.rows += len(t)
        self._empty_rows += int(np.sum(~heard))
        with np.errstate(invalid="ignore", over="ignore"):
            csi = csi[heard] if self._turns is None else csi[heard] * self._turns
        self._hold(_Rows(csi, t[heard], np.broadcast_to(segment, len(t))[heard]))
        if before < FIRST_ROWS <= before + len(csi):
            self._check_resumed()
        if self._pending_rows >= BATCH:
            pending, whole = self._all_pending(), self._pending_rows // BATCH * BATCH
            for start in range(0, whole, BATCH):
                batch = _Rows(*(each[start : start + BATCH] for each in pending))
                self._memory, self._probe = self._after(batch)
            self._spoilt_rows = self._memory.unusable_rows
            self._pending, self._pending_rows = [], 0
            self._hold(_Rows(*(each[whole:].copy() for each in pending)))

    def update(self) -> Chart | None:
        """Chart everything so far, in the frame of the chart before. None while there are too few rows."""
        if self.fresh_rows < (1 if self.chart else MIN_ROWS):
            return self.chart
        if self.rows - self._empty_rows < FIRST_ROWS:
            self._check_resumed()
        memory = self._after(self._all_pending())[0] if self._pending_rows else self._memory
        self.charted_rows, self._spoilt_rows = self.rows - self._empty_rows, memory.unusable_rows
        if self.rows - self.unusable_rows < (1 if self._resumed else MIN_ROWS):
            return self.chart
        earlier = self._resumed.report if self._resumed else None
        memory = replace(
            memory,
            rows=self.rows + (earlier.rows if earlier else 0),
            unusable_rows=self.unusable_rows + (earlier.unusable_rows if earlier else 0),
        )
        encoder, report = solve(memory, self._dims, np.random.default_rng(self._seed), self._survey)
        if self.chart and not self._survey:
            encoder = _in_frame_of(self.chart.encoder, encoder)
        self.chart = Chart(encoder, report, memory.keyframes, self._reduction)
        return self.chart

    def _check_resumed(self) -> None:
        if self._resumed:
            first = self._all_pending().csi[:FIRST_ROWS]
            self.mismatch = self._resumed.mismatch(self._resumed.encoder.locate(first)[1])

    def _hold(self, rows: _Rows) -> None:
        if len(rows.t):
            self._pending.append(rows)
            self._pending_rows += len(rows.t)

    def _all_pending(self) -> _Rows:
        if len(self._pending) > 1:
            self._pending = [_Rows(*map(np.concatenate, zip(*self._pending, strict=True)))]
        return self._pending[0]

    def _after(self, rows: _Rows) -> tuple[Memory, _Probe]:
        """The memory and the probe with these further rows. A resumed chart keeps its clean-up."""
        order = np.lexsort((rows.t, rows.segment))
        csi, t, segment = (each[order] for each in rows)
        memory, probe = self._memory, self._probe if self._resumed else self._probe.after(csi)
        if not np.array_equal(probe.numbers, self._probe.numbers):
            memory = _revised(memory, self._given.adapted(probe.csi))
        return memory.after(memory.cleanup.apply(csi), t, segment), probe


def _revised(memory: Memory, cleanup: Cleanup) -> Memory:
    before = memory.cleanup
    if not len(memory.keyframes):
        return replace(memory, cleanup=cleanup)
    if before.align_timing:  # The keyframes can't be given each row's timing back.
        cleanup = replace(before, mask=cleanup.mask)
    if cleanup.align_timing == before.align_timing and (cleanup.mask == before.mask).all():
        return memory
    return memory.recleaned(cleanup)


def _in_frame_of(before: Encoder, encoder: Encoder) -> Encoder:
    """`encoder`, turned and moved to put the places that `before` knew where it had them."""
    some = slice(None, None, 1 + len(before.atoms) // 256)
    now, match = encoder.locate(before.cleanup.as_csi(before.atoms[some]))
    found = match > 0
    if not found.any():
        return encoder
    return replace(
        encoder, points=rigid_fit(now[found], before.points[some][found], match[found] ** 4)(encoder.points)
    )
