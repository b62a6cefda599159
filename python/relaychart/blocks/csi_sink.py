"""Learns a channel chart from a stream of CSI."""

import logging
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pmt

from relaychart.blocks import keys
from relaychart.blocks.backlog import Backlog
from relaychart.blocks.base import Block
from relaychart.blocks.messages import BadMessage, Pmt, field, from_pmt, from_time
from relaychart.blocks.model_message import to_message
from relaychart.blocks.vector_clock import VectorClock
from relaychart.chart import Chart, Geometry
from relaychart.chart.calibration import load_phases
from relaychart.chart.online import FIRST_ROWS, Learner
from relaychart.errors import UserError
from relaychart.files.outputs import Output, StrPath
from relaychart.files.recording import CsiWriter, claim_recording

BACKLOG_BYTES = 64 << 20
BACKLOG_VECTORS = 1 << 14
EARLY_ROWS = 4096  # Up to here the chart is renewed at each doubling, however fast the vectors come.
MIN_FRESH_ROWS = 32
REST = 3.0  # Later updates wait this many times as long as the last one took.
SAVE_SECONDS = 10.0
_log = logging.getLogger(__name__)


class csi_sink(Block):
    """Takes vectors of antennas * subcarriers, as a stream or on `pdus`; publishes `model` and `status`.

    Times come from rx_time tags, else from `rate` in vectors a second. The model is saved as it goes and at
    the end, unless `model_path` is empty. `existing` ("refuse", "resume" or "overwrite") applies to it and to
    the recording at `record_path`. `when_busy="drop"` learns in a thread of its own and never holds up a
    radio. `groups`, `mask` and `geometry` are as for `Chart.fit`; a resumed model keeps its own.
    """

    def __init__(
        self,
        antennas: int,
        subcarriers: int,
        rate: float = 7.0,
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
    ) -> None:
        if when_busy not in ("wait", "drop"):
            raise UserError(f"when_busy must be 'wait' or 'drop', not {when_busy!r}")
        self._clock = VectorClock(rate)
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
            "segments": self._clock.segment + 1,
            "updates": self.updates,
            "atoms": len(chart.encoder.atoms) if chart else 0,
            "quality": chart.report.quality if chart else 0.0,
            "changed": bool(mismatch or (chart and chart.report.eras > 1)),
            "warnings": ((mismatch,) if mismatch else ()) + (chart.report.warnings if chart else ()),
        }

    def on_start(self) -> None:
        if self.received:
            self._clock.restart()
        self._first_segment = self._clock.segment
        if self._record_path:
            self._recording = CsiWriter(self._record_path, *self._shape, self._existing)
            self._existing = "resume"  # A restarted flowgraph adds to its own recording.
        if self._drops:
            self._backlog = Backlog(
                min(BACKLOG_VECTORS, BACKLOG_BYTES // (8 * self._shape[0] * self._shape[1]))
            )
        if self.chart:
            self._publish()

    def process(self, vectors: np.ndarray) -> None:
        self._take(vectors, [(index, from_time(value)) for index, value in self.tags(keys.RX_TIME)])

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

    def _take_pdu(self, message: Pmt) -> None:
        if not pmt.is_pair(message):
            raise BadMessage("not a PDU")
        meta = pmt.car(message)
        payload = field(meta, "csi")  # gr-ieee802-11 puts it beside the frame's bytes.
        payload = pmt.cdr(message) if payload is None else payload
        if not (pmt.is_c32vector(payload) or pmt.is_c64vector(payload)):
            raise BadMessage("a PDU needs complex CSI, as its vector or under the key 'csi'")
        if pmt.length(payload) != self._shape[0] * self._shape[1]:
            raise BadMessage(f"{pmt.length(payload)} values are not {self._shape[0]} x {self._shape[1]}")
        told = field(meta, keys.RX_TIME)
        self._take(from_pmt(payload)[None], [] if told is None else [(0, from_time(told))])

    def _take(self, vectors: np.ndarray, told: list[tuple[int, float]]) -> None:
        csi = vectors.reshape(-1, *self._shape)
        t, segment = self._clock.advance(len(csi), told)
        self.received += len(csi)
        if self._recording:
            self._recording.write(csi, t, segment - self._first_segment)
        if self._backlog is None:
            self._learn(csi, t, segment)
            return
        kept = min(len(csi), self._backlog.room)
        self.dropped += len(csi) - kept
        if kept:
            self._backlog.put(
                partial(self._guard, self._learn, csi[:kept].copy(), t[:kept], segment[:kept]), kept
            )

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
