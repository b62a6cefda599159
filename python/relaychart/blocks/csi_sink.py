"""Learns a channel chart from a stream of CSI."""

import logging
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from relaychart.blocks.backlog import Backlog
from relaychart.blocks.base import Block
from relaychart.blocks.csi_input import CsiInput, Vectors
from relaychart.blocks.messages import Pmt
from relaychart.blocks.model_message import to_message
from relaychart.chart import Chart, Geometry
from relaychart.chart.calibration import load_phases
from relaychart.chart.online import FIRST_ROWS, Learner
from relaychart.errors import UserError
from relaychart.files.outputs import Output, StrPath
from relaychart.files.recording import CsiWriter, claim_recording
from relaychart.sim.site.survey import open_site

BACKLOG_BYTES = 64 << 20
BACKLOG_VECTORS = 1 << 14
EARLY_ROWS = 4096  # Up to here the chart is renewed at each doubling, however fast the vectors come.
MIN_FRESH_ROWS = 32
REST = 3.0  # Later updates wait this many times as long as the last one took.
SAVE_SECONDS = 10.0
_log = logging.getLogger(__name__)


class csi_sink(Block):
    """Takes vectors of antennas * subcarriers, as a stream or on `pdus`; publishes `model` and `status`.

    Times come from rx_time, else as `CsiInput` says of `rate`. Transmitters that a tag or a PDU names share
    the chart. The model is saved as it goes and at the end, unless `model_path` is empty. `existing`
    ("refuse", "resume" or "overwrite") applies to it and to the recording at `record_path`.
    `when_busy="drop"` never holds up a radio. `groups`, `mask` and `geometry` are as for `Chart.fit`, and a
    `site` file gives the first and the last; a resumed model keeps its own.
    """

    def __init__(
        self,
        antennas: int,
        subcarriers: int,
        rate: float = 0.0,
        model_path: StrPath | None = "walk.chart",
        existing: str = "refuse",
        when_busy: str = "wait",
        dims: int = 2,
        groups: Sequence[int] | None = None,
        mask: Sequence[bool] | None = None,
        calibration_path: StrPath | None = None,
        record_path: StrPath | None = None,
        seed: int = 0,
        geometry: Geometry | None = None,
        site: StrPath | None = None,
    ) -> None:
        if when_busy not in ("wait", "drop"):
            raise UserError(f"when_busy must be 'wait' or 'drop', not {when_busy!r}")
        self._input = CsiInput(antennas, subcarriers, rate)
        if site:
            if geometry:
                raise UserError("give the sink a site file or a geometry, not both")
            described = open_site(site)
            geometry = Geometry.of_site(described, subcarriers)
            if (groups is None or not len(groups)) and described.groups is not None:
                groups = described.groups.tolist()
        self._model = Output(model_path, existing) if model_path else None
        resumed = Chart.load(self._model) if self._model and self._model.resumes else None
        if resumed:
            resumed.check_shape(antennas, subcarriers, str(model_path))
        if record_path:
            claim_recording(record_path, existing)
        self._learner = Learner(
            antennas,
            subcarriers,
            dims=dims,
            groups=np.asarray(groups) if groups is not None and len(groups) else None,
            mask=np.asarray(mask) if mask is not None and len(mask) else None,
            phases=load_phases(calibration_path) if calibration_path else None,
            resume=resumed,
            seed=seed,
            geometry=geometry,
        )
        super().__init__("csi_sink", in_sig=[(np.complex64, (antennas * subcarriers,))], optional_input=True)
        self._shape, self._drops = (antennas, subcarriers), when_busy == "drop"
        self._record_path, self._existing = record_path, existing
        self._backlog: Backlog | None = None
        self._recording: CsiWriter | None = None
        self._saved, self._warned = resumed, set[str]()
        self._walks: dict[tuple[int, str], int] = {}  # A number for each clock segment and transmitter.
        self._next_update = self._next_save = 0.0
        self.received = self.dropped = self.updates = 0
        self.listen("pdus", self._take_pdu)
        self.offer("model")
        self.offer("status")

    @property
    def chart(self) -> Chart | None:
        """The newest chart. Once the flowgraph has stopped, it holds everything that was taken in."""
        return self._learner.chart

    def status(self) -> dict[str, Any]:
        """What the `status` port carries. Counts run on over restarts of the flowgraph."""
        chart, mismatch = self.chart, self._learner.mismatch
        return {
            "received": self.received,
            "unusable": self._learner.unusable_rows,
            "dropped": self.dropped,
            "bad_messages": self.bad_messages,
            "segments": self._input.clock.segment + 1,
            "transmitters": len({name for _, name in list(self._walks)}),
            "updates": self.updates,
            "atoms": len(chart.encoder.atoms) if chart else 0,
            "quality": chart.report.quality if chart else 0.0,
            "changed": bool(mismatch or (chart and (chart.report.eras > 1 or chart.report.retunes))),
            "warnings": ((mismatch,) if mismatch else ()) + (chart.report.warnings if chart else ()),
        }

    def on_start(self) -> None:
        if self.received:
            self._input.clock.restart()
        self._first_walk = len(self._walks)
        if self._record_path:
            self._recording = CsiWriter(self._record_path, *self._shape, self._existing)
            self._existing = "resume"  # A restarted flowgraph adds to its own recording.
        if self._drops:
            self._learn_aside()
        if self.chart:
            self._publish()

    def process(self, vectors: np.ndarray) -> None:
        self._take(self._input.of_stream(self, vectors))

    def on_stop(self) -> None:
        backlog, recording, self._backlog, self._recording = self._backlog, self._recording, None, None
        self._next_update = np.inf  # What still waits is learned in one last update.
        if backlog:
            backlog.close()
        if recording:
            recording.close()
        self._next_save = 0.0
        self._update()
        self._warn(self.status()["warnings"] if self.chart else ["too few usable vectors for a chart"])

    def _learn_aside(self) -> None:
        values = self._shape[0] * self._shape[1]
        self._backlog = self._backlog or Backlog(min(BACKLOG_VECTORS, BACKLOG_BYTES // (8 * values)))

    def _take_pdu(self, message: Pmt) -> None:
        vectors = self._input.of_pdu(message)
        if self._input.timed_by_arrival:
            self._learn_aside()  # A fit in this thread would make the next PDUs seem late.
        self._take(vectors)

    def _take(self, vectors: Vectors) -> None:
        csi, t, segment = (
            vectors.csi,
            vectors.t,
            np.array([self._number(walk) for walk in vectors.walks], int),
        )
        self.received += len(csi)
        if self._recording:
            self._recording.write(csi, t, segment - self._first_walk)
        if self._backlog is None:
            self._learn(csi, t, segment)
            return
        if not self._drops:
            self._backlog.wait_for_room()
        kept = min(len(csi), self._backlog.room) if self._drops else len(csi)
        self.dropped += len(csi) - kept
        if kept:
            self._backlog.put(
                partial(self._guard, self._learn, csi[:kept].copy(), t[:kept], segment[:kept]), kept
            )

    def _number(self, walk: tuple[int, str]) -> int:
        if walk not in self._walks:
            self._walks[walk] = len(self._walks)
            if self._recording and walk[1]:
                self._recording.name(self._walks[walk] - self._first_walk, walk[1])
        return self._walks[walk]

    def _learn(self, csi: np.ndarray, t: np.ndarray, segment: np.ndarray) -> None:
        learner = self._learner
        learner.add(csi, t, segment)
        self._warn([learner.mismatch] if learner.mismatch else [])
        charted = learner.charted_rows
        doubled = charted <= learner.fresh_rows and charted < EARLY_ROWS and not self._drops
        enough = learner.fresh_rows >= (MIN_FRESH_ROWS if charted else FIRST_ROWS)
        if enough and (doubled or time.monotonic() >= self._next_update):
            self._update()

    def _update(self) -> None:
        started, before = time.monotonic(), self.chart
        chart = self._learner.update()
        if chart and chart is not self._saved and self._model and started >= self._next_save:
            chart.save(self._model)
            self._saved, self._next_save = chart, started + SAVE_SECONDS
        if chart is not before:
            self.updates += 1
            self._publish()
        if chart and chart.report.eras > 1:
            self._warn(chart.report.warnings[-1:])
        self._next_update = started + (1 + REST) * (time.monotonic() - started)

    def _publish(self) -> None:
        if self.chart and self.subscribed("model"):
            self.publish("model", to_message(self.chart))
        self.publish("status", self.status())

    def _warn(self, warnings: Sequence[str]) -> None:
        for text in warnings:
            if text not in self._warned:
                self._warned.add(text)
                _log.warning("csi_sink: %s", text)
